package fakelke

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxRequestSize = 1 << 20

// Op names a kind of API call.
type Op string

// The calls that the fake serves.
const (
	// AnyCall matches every call, in Fail and Requests.
	AnyCall Op = ""

	ListClusters   Op = "ListClusters"
	CreateCluster  Op = "CreateCluster"
	GetCluster     Op = "GetCluster"
	UpdateCluster  Op = "UpdateCluster"
	DeleteCluster  Op = "DeleteCluster"
	RecycleCluster Op = "RecycleCluster"

	GetKubeconfig    Op = "GetKubeconfig"
	DeleteKubeconfig Op = "DeleteKubeconfig"
	ListAPIEndpoints Op = "ListAPIEndpoints"
	GetACL           Op = "GetACL"
	UpdateACL        Op = "UpdateACL"
	DeleteACL        Op = "DeleteACL"

	ListPools   Op = "ListPools"
	GetPool     Op = "GetPool"
	CreatePool  Op = "CreatePool"
	UpdatePool  Op = "UpdatePool"
	DeletePool  Op = "DeletePool"
	RecyclePool Op = "RecyclePool"
	GetNode     Op = "GetNode"
	DeleteNode  Op = "DeleteNode"
	RecycleNode Op = "RecycleNode"
	ListLinodes Op = "ListLinodes"
	GetLinode   Op = "GetLinode"

	ListPlans             Op = "ListPlans"
	GetPlan               Op = "GetPlan"
	ListControlPlaneTypes Op = "ListControlPlaneTypes"
	ListVersions          Op = "ListVersions"
	GetVersion            Op = "GetVersion"
	ListTierVersions      Op = "ListTierVersions"
	GetTierVersion        Op = "GetTierVersion"
)

// Call is an API call that is about to be served.
type Call struct {
	Op Op
	// ClusterID is set for a call on one cluster, or on a part of it.
	ClusterID int
	// PoolID is set for a call on one pool, or on one of its nodes.
	PoolID int
	// NodeID is set for a call on one node.
	NodeID string
	// Count is what CreatePool or UpdatePool asks for, or 0 if it sends none.
	Count int
	// Type and Tags are those of the pool that CreatePool orders.
	Type string
	Tags []string
}

type route struct {
	op    Op
	serve func(*LKE, apiRequest) response
	// A public route needs no token.
	public bool
}

// routes is keyed by method and path, with * for each ID.
var routes = map[string]route{
	"GET lke/clusters":            {op: ListClusters, serve: (*LKE).listClusters},
	"POST lke/clusters":           {op: CreateCluster, serve: (*LKE).createCluster},
	"GET lke/clusters/*":          {op: GetCluster, serve: (*LKE).getCluster},
	"PUT lke/clusters/*":          {op: UpdateCluster, serve: (*LKE).updateCluster},
	"DELETE lke/clusters/*":       {op: DeleteCluster, serve: (*LKE).deleteCluster},
	"POST lke/clusters/*/recycle": {op: RecycleCluster, serve: (*LKE).recycleCluster},

	"GET lke/clusters/*/kubeconfig":           {op: GetKubeconfig, serve: (*LKE).getKubeconfig},
	"DELETE lke/clusters/*/kubeconfig":        {op: DeleteKubeconfig, serve: (*LKE).deleteKubeconfig},
	"GET lke/clusters/*/api-endpoints":        {op: ListAPIEndpoints, serve: (*LKE).listAPIEndpoints},
	"GET lke/clusters/*/control_plane_acl":    {op: GetACL, serve: (*LKE).getACL},
	"PUT lke/clusters/*/control_plane_acl":    {op: UpdateACL, serve: (*LKE).updateACL},
	"DELETE lke/clusters/*/control_plane_acl": {op: DeleteACL, serve: (*LKE).deleteACL},

	"GET lke/clusters/*/pools":            {op: ListPools, serve: (*LKE).listPools},
	"POST lke/clusters/*/pools":           {op: CreatePool, serve: (*LKE).createPool},
	"GET lke/clusters/*/pools/*":          {op: GetPool, serve: (*LKE).servePool},
	"PUT lke/clusters/*/pools/*":          {op: UpdatePool, serve: (*LKE).servePool},
	"DELETE lke/clusters/*/pools/*":       {op: DeletePool, serve: (*LKE).servePool},
	"POST lke/clusters/*/pools/*/recycle": {op: RecyclePool, serve: (*LKE).servePool},
	"GET lke/clusters/*/nodes/*":          {op: GetNode, serve: (*LKE).serveNode},
	"DELETE lke/clusters/*/nodes/*":       {op: DeleteNode, serve: (*LKE).serveNode},
	"POST lke/clusters/*/nodes/*/recycle": {op: RecycleNode, serve: (*LKE).serveNode},
	"GET linode/instances":                {op: ListLinodes, serve: (*LKE).listLinodes},
	"GET linode/instances/*":              {op: GetLinode, serve: (*LKE).getLinode},

	"GET linode/types":           {op: ListPlans, serve: (*LKE).listPlans, public: true},
	"GET linode/types/*":         {op: GetPlan, serve: (*LKE).getPlan, public: true},
	"GET lke/types":              {op: ListControlPlaneTypes, serve: (*LKE).listControlPlaneTypes, public: true},
	"GET lke/versions":           {op: ListVersions, serve: (*LKE).listVersions},
	"GET lke/versions/*":         {op: GetVersion, serve: (*LKE).getVersion},
	"GET lke/tiers/*/versions":   {op: ListTierVersions, serve: (*LKE).listVersions},
	"GET lke/tiers/*/versions/*": {op: GetTierVersion, serve: (*LKE).getTierVersion},
}

// apiRequest is a routed request.
type apiRequest struct {
	Call
	route route
	beta  bool
	// outerID and innerID stand for the first and the second * of the route.
	outerID, innerID string
	namesCluster     bool
	query            url.Values
	filter           string
	body             []byte

	// These are set under the lock.
	now     time.Time
	cluster *cluster
}

func parseRequest(r *http.Request) (req apiRequest, found bool) {
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if req.beta = parts[0] == "v4beta"; parts[0] != "v4" && !req.beta {
		return req, false
	}
	parts = parts[1:]
	if len(parts) > 2 {
		req.outerID, parts[2] = parts[2], "*"
	}
	if len(parts) > 4 {
		req.innerID, parts[4] = parts[4], "*"
	}
	if req.route, found = routes[r.Method+" "+strings.Join(parts, "/")]; !found {
		return req, false
	}
	req.Op, req.query, req.filter = req.route.op, r.URL.Query(), r.Header.Get("X-Filter")
	if r.Body != nil {
		req.body, _ = io.ReadAll(io.LimitReader(r.Body, maxRequestSize)) // A body that is cut off fails to decode.
	}
	if req.namesCluster = parts[1] == "clusters" && len(parts) > 2; req.namesCluster {
		// An ID that is not a number is left 0, which nothing has.
		req.ClusterID, _ = strconv.Atoi(req.outerID)
		poolID := req.innerID
		if len(parts) > 4 && parts[3] == "nodes" {
			req.NodeID = req.innerID
			poolID, _, _ = strings.Cut(req.NodeID, "-")
		}
		req.PoolID, _ = strconv.Atoi(poolID)
	}
	if req.Op == CreatePool || req.Op == UpdatePool {
		change, _ := req.poolChange() // It is refused when it is served.
		req.Type, req.Tags = change.Type, change.Tags
		if change.Count != nil {
			req.Count = *change.Count
		}
	}
	return req, true
}

// decode reads a request's body. It ignores fields that it does not know.
func decode[T any](req apiRequest) (body T, refusal *response) {
	err := json.Unmarshal(req.body, &body)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return body, invalid(mistyped.Field, "Must not be a %s", mistyped.Value)
	}
	if err != nil {
		return body, invalid("", "Invalid JSON")
	}
	return body, nil
}

func (r apiRequest) poolChange() (changeJSON, *response) {
	change, refusal := decode[changeJSON](r)
	if !r.beta {
		change.dropBeta()
	}
	return change, refusal
}
