package fakelke

import (
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
)

type cluster struct {
	id                     int
	label, region, version string
	tags                   []string
	created, updated       time.Time

	enterprise, highAvailability, auditLogs, appPlatform bool
	network                                              networkJSON

	// reachable is when its kubeconfig and endpoints become available.
	reachable time.Time
	// revocations counts the deletions of its kubeconfig.
	revocations int
	acl         aclJSON
}

// networkJSON is what only a cluster on Enterprise has.
type networkJSON struct {
	VPCID     int    `json:"vpc_id,omitempty"`
	SubnetID  int    `json:"subnet_id,omitempty"`
	StackType string `json:"stack_type,omitempty"`
}

type clusterJSON struct {
	ID           int    `json:"id"`
	Status       string `json:"status"`
	Created      string `json:"created"`
	Updated      string `json:"updated"`
	Label        string `json:"label"`
	Region       string `json:"region"`
	Version      string `json:"k8s_version"`
	Tier         string `json:"tier,omitempty"`
	ControlPlane struct {
		HighAvailability bool `json:"high_availability"`
		AuditLogs        bool `json:"audit_logs_enabled,omitempty"`
	} `json:"control_plane"`
	APLEnabled bool     `json:"apl_enabled"`
	Tags       []string `json:"tags"`
	networkJSON
}

// clusterChangeJSON is the body of a create or an update. Nil means that a field was not sent.
type clusterChangeJSON struct {
	Label        *string  `json:"label"`
	Version      string   `json:"k8s_version"`
	Tags         []string `json:"tags"`
	ControlPlane struct {
		HighAvailability *bool          `json:"high_availability"`
		AuditLogs        *bool          `json:"audit_logs_enabled"`
		ACL              *aclChangeJSON `json:"acl"`
	} `json:"control_plane"`

	// An update ignores the rest.
	Region     string       `json:"region"`
	Tier       string       `json:"tier"`
	APLEnabled bool         `json:"apl_enabled"`
	Pools      []changeJSON `json:"node_pools"`
	networkJSON
}

func (r apiRequest) clusterChange() (clusterChangeJSON, *response) {
	change, refusal := decode[clusterChangeJSON](r)
	if !r.beta {
		change.Tier, change.ControlPlane.AuditLogs, change.networkJSON = "", nil, networkJSON{}
		for i := range change.Pools {
			change.Pools[i].dropBeta()
		}
	}
	return change, refusal
}

func (r apiRequest) clusterJSON(c *cluster) clusterJSON {
	out := clusterJSON{
		ID: c.id, Status: "ready", Created: timestamp(c.created), Updated: timestamp(c.updated),
		Label: c.label, Region: c.region, Version: c.version, APLEnabled: c.appPlatform, Tags: append([]string{}, c.tags...),
	}
	slices.Sort(out.Tags)
	out.ControlPlane.HighAvailability = c.highAvailability
	switch {
	case r.beta && c.enterprise:
		out.Tier, out.networkJSON, out.ControlPlane.AuditLogs = enterpriseTier, c.network, c.auditLogs
	case r.beta:
		out.Tier = standardTier
	}
	return out
}

func (l *LKE) findCluster(id int) *cluster {
	if at := slices.IndexFunc(l.clusters, func(c *cluster) bool { return c.id == id }); at >= 0 {
		return l.clusters[at]
	}
	return nil
}

func (l *LKE) listClusters(req apiRequest) response {
	return list(req, l.opts.PageSize, mapAll(l.clusters, req.clusterJSON), "k8s_version", "label", "region", "tags", "tier")
}

func (l *LKE) getCluster(req apiRequest) response { return success(req.clusterJSON(req.cluster)) }

func (l *LKE) createCluster(req apiRequest) response {
	change, refusal := req.clusterChange()
	c := &cluster{
		id: l.lastClusterID + 1, region: change.Region, created: req.now, reachable: req.now.Add(l.opts.ControlPlaneStartup),
		enterprise: change.Tier == enterpriseTier, appPlatform: change.APLEnabled, network: change.networkJSON,
	}
	c.highAvailability = c.enterprise || c.appPlatform
	if refusal = cmp.Or(refusal, l.checkNewCluster(c, change)); refusal != nil {
		return *refusal
	}
	l.lastClusterID, l.clusters = c.id, append(l.clusters, c)
	l.applyClusterChange(c, change, req.now)
	for _, order := range change.Pools {
		l.orderPool(c, order, req.now)
	}
	return success(req.clusterJSON(c))
}

func (l *LKE) checkNewCluster(c *cluster, change clusterChangeJSON) *response {
	for _, field := range []struct {
		name  string
		given bool
	}{{"label", change.Label != nil}, {"region", change.Region != ""}, {"k8s_version", change.Version != ""}, {"node_pools", change.Pools != nil}} {
		if !field.given {
			return invalid(field.name, "%s is required", field.name)
		}
	}
	refusal := cmp.Or(
		checkOneOf("tier", change.Tier, standardTier, enterpriseTier),
		checkOneOf("stack_type", change.StackType, "ipv4", "ipv4-ipv6"),
		l.checkCluster(c, change),
	)
	var machines int
	var types []string
	for _, order := range change.Pools {
		refusal = cmp.Or(refusal, l.checkNewPool(c, order))
		machines, types = machines+ptr.Deref(order.Count, 0), append(types, order.Type)
	}
	return cmp.Or(refusal, l.checkRoom(c, machines, types...))
}

// checkCluster checks the fields that both a create and an update may send.
func (l *LKE) checkCluster(c *cluster, change clusterChangeJSON) *response {
	label := ptr.Deref(change.Label, c.label)
	newVersion := change.Version != "" && change.Version != c.version
	switch length := utf8.RuneCountInString(label); {
	case length < 1 || length > maxLabelLength:
		return invalid("label", "Length must be 1-%d characters", maxLabelLength)
	case slices.ContainsFunc([]rune(label), func(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }):
		return invalid("label", "Characters of four bytes are not supported")
	case slices.ContainsFunc(l.clusters, func(other *cluster) bool { return other != c && other.label == label }):
		return invalid("label", "Label must be unique among your clusters")
	case newVersion && !l.offers(change.Version, c.enterprise):
		return invalid("k8s_version", "%q is not on offer", change.Version)
	case newVersion && isOlder(change.Version, c.version):
		return invalid("k8s_version", "A cluster cannot be downgraded")
	case c.highAvailability && !ptr.Deref(change.ControlPlane.HighAvailability, true):
		return invalid("control_plane.high_availability", "High availability cannot be turned off for this cluster")
	}
	return cmp.Or(checkTags(change.Tags), change.ControlPlane.ACL.check())
}

func isOlder(a, b string) bool {
	first, errFirst := version.ParseGeneric(a)
	second, errSecond := version.ParseGeneric(b)
	return errFirst == nil && errSecond == nil && first.LessThan(second)
}

func (l *LKE) applyClusterChange(c *cluster, change clusterChangeJSON, now time.Time) {
	c.label, c.version, c.updated = ptr.Deref(change.Label, c.label), cmp.Or(change.Version, c.version), now
	c.highAvailability = ptr.Deref(change.ControlPlane.HighAvailability, c.highAvailability)
	c.auditLogs = ptr.Deref(change.ControlPlane.AuditLogs, c.auditLogs)
	if change.Tags != nil {
		c.tags = change.Tags
	}
	if acl := change.ControlPlane.ACL; acl != nil {
		l.setACL(c, acl)
	}
}

// updateCluster leaves the nodes at their version until they are recycled.
func (l *LKE) updateCluster(req apiRequest) response {
	change, refusal := req.clusterChange()
	if refusal = cmp.Or(refusal, l.checkCluster(req.cluster, change)); refusal != nil {
		return *refusal
	}
	l.applyClusterChange(req.cluster, change, req.now)
	return success(req.clusterJSON(req.cluster))
}

func (l *LKE) deleteCluster(req apiRequest) response {
	for _, p := range l.poolsOf(req.cluster) {
		l.deletePool(p, req.now)
	}
	l.clusters = slices.DeleteFunc(l.clusters, func(c *cluster) bool { return c == req.cluster })
	return success(struct{}{})
}

func (l *LKE) recycleCluster(req apiRequest) response {
	for _, p := range l.poolsOf(req.cluster) {
		l.recyclePool(p, req.now)
	}
	return success(struct{}{})
}
