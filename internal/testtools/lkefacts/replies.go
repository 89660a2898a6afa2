// Package lkefacts states what Linode's real replies hold, so that tests can hold the
// fake LKE and the client to them with no account.
//
// The facts were read off the replies that linodego's integration tests recorded, at its
// commit 676b9db. Those marked "documented" come from Linode's documentation alone.
// The replies about clusters and pools were all from /v4beta.
package lkefacts

// Cluster is the reply to reading a cluster.
var Cluster = Schema{
	"id":                              Number,
	"label":                           String,
	"region":                          String,
	"status":                          String,
	"tier":                            String,
	"k8s_version":                     String,
	"created":                         String,
	"updated":                         String,
	"apl_enabled":                     Bool,
	"control_plane":                   Object,
	"control_plane.high_availability": Bool,
	"tags":                            List,
	"tags[]":                          String,
}

// PoolNode is the reply to reading one node of a pool.
var PoolNode = Schema{
	"id":     String,
	"status": String,
	// It is null for the first seconds of a new node.
	"instance_id": Number | Null,
}

var anyPool = Schema{
	"id":                 Number,
	"type":               String,
	"count":              Number,
	"disk_encryption":    String,
	"autoscaler":         Object,
	"autoscaler.enabled": Bool,
	"autoscaler.min":     Number,
	"autoscaler.max":     Number,
	"disks":              List,
	"disks[]":            Object,
	"disks[].size":       Number,
	"disks[].type":       String,
	"labels":             Object,
	"labels.*":           String,
	"tags":               List,
	"tags[]":             String,
	"taints":             List,
	"taints[]":           Object,
	"taints[].key":       String,
	"taints[].value":     String,
	"taints[].effect":    String,
}.withList("nodes", PoolNode)

// Pool is the reply to creating, reading or updating a pool of a standard cluster.
// No recorded pool had a lock, so the type of a lock is not stated.
var Pool = anyPool.with(Schema{"label": String, "locks": List})

// EnterprisePool is Pool on LKE Enterprise, where a new pool lists no nodes.
var EnterprisePool = anyPool.with(Schema{
	"k8s_version":     String,
	"update_strategy": String,
	"firewall_id":     Number | Null | Absent, // Only null was recorded; the rest is documented.
	// The recording is older than these two fields.
	"label": String | Absent,
	"locks": List | Absent,
})

// A plan that is billed only by the hour has a null monthly price (documented).
var price = Schema{"hourly": Number, "monthly": Number | Null}

var prices = Schema{}.withObject("price", price).withList("region_prices", price.with(Schema{"id": String}))

// Plan is one item of the catalogue.
var Plan = prices.with(Schema{
	"id":          String,
	"label":       String,
	"class":       String,
	"vcpus":       Number,
	"gpus":        Number,
	"memory":      Number,
	"disk":        Number,
	"transfer":    Number,
	"network_out": Number,
	"successor":   Null,
}).withObject("addons", Schema{}.withObject("backups", prices))

// Failure is the reply to a request that fails.
var Failure = Schema{}.withList("errors", Schema{"reason": String, "field": String | Absent})

// Reasons holds the only reason that a Failure gives, for the HTTP statuses that have a fixed one.
var Reasons = map[int]string{401: "Invalid Token", 404: "Not found", 429: "Too many requests"}

// PageOf is the reply to listing items.
func PageOf(item Schema) Schema {
	return Schema{"page": Number, "pages": Number, "results": Number}.withList("data", item)
}
