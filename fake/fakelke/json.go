package fake

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/pool"
)

// These are the shapes of Linode's replies. linodego's types are not used, because they cannot
// express null, and because a mistake in them would be made by client and fake alike.

type lkePageJSON[T any] struct {
	Page    int `json:"page"`
	Pages   int `json:"pages"`
	Results int `json:"results"`
	Data    []T `json:"data"`
}

type lkePoolJSON struct {
	ID             int               `json:"id"`
	Type           string            `json:"type"`
	Label          string            `json:"label"`
	Count          int               `json:"count"`
	Nodes          []lkeNodeJSON     `json:"nodes"`
	Disks          []lkeDiskJSON     `json:"disks"`
	Autoscaler     lkeAutoscalerJSON `json:"autoscaler"`
	Labels         map[string]string `json:"labels"`
	Taints         []lkeTaintJSON    `json:"taints"`
	Tags           []string          `json:"tags"`
	DiskEncryption string            `json:"disk_encryption"`
	Isolation      *lkeIsolationJSON `json:"isolation,omitempty"`
	Locks          []string          `json:"locks,omitzero"`
	FirewallID     int               `json:"firewall_id,omitempty"`
	Version        string            `json:"k8s_version,omitempty"`
	UpdateStrategy string            `json:"update_strategy,omitempty"`
}

// lkeChangeJSON is the body of a create or an update. Nil means that a field was not sent.
type lkeChangeJSON struct {
	Type           string             `json:"type"`
	Count          *int               `json:"count"`
	Disks          []lkeDiskJSON      `json:"disks"`
	Autoscaler     *lkeAutoscalerJSON `json:"autoscaler"`
	Labels         map[string]string  `json:"labels"`
	Taints         []lkeTaintJSON     `json:"taints"`
	Tags           []string           `json:"tags"`
	DiskEncryption string             `json:"disk_encryption"`
	Isolation      lkeIsolationJSON   `json:"isolation"`
	FirewallID     *int               `json:"firewall_id"`
	Version        string             `json:"k8s_version"`
	UpdateStrategy string             `json:"update_strategy"`
}

type lkeIsolationJSON struct {
	PublicIPv4 *bool `json:"public_ipv4"`
	PublicIPv6 *bool `json:"public_ipv6"`
}

func (i lkeIsolationJSON) isolation() pool.Isolation {
	return pool.Isolation{NoPublicIPv4: i.PublicIPv4 != nil && !*i.PublicIPv4, NoPublicIPv6: i.PublicIPv6 != nil && !*i.PublicIPv6}
}

type lkeNodeJSON struct {
	ID         string `json:"id"`
	InstanceID *int   `json:"instance_id"`
	Status     string `json:"status"`
}

type lkeDiskJSON struct {
	Size int    `json:"size"`
	Type string `json:"type"`
}

type lkeTaintJSON struct {
	Key    string             `json:"key"`
	Value  string             `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

type lkeAutoscalerJSON struct {
	Enabled bool `json:"enabled"`
	Min     int  `json:"min"`
	Max     int  `json:"max"`
}

type lkeClusterJSON struct {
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
	} `json:"control_plane"`
	APLEnabled bool     `json:"apl_enabled"`
	Tags       []string `json:"tags"`
}

type lkeLinodeJSON struct {
	ID        int    `json:"id"`
	Label     string `json:"label"`
	Status    string `json:"status"`
	Created   string `json:"created"`
	Type      string `json:"type"`
	Region    string `json:"region"`
	ClusterID int    `json:"lke_cluster_id"`
}

type lkePlanJSON struct {
	ID           string         `json:"id"`
	Label        string         `json:"label"`
	Class        string         `json:"class"`
	Price        lkePriceJSON   `json:"price"`
	RegionPrices []lkePriceJSON `json:"region_prices"`
	Memory       int            `json:"memory"`
	Disk         int            `json:"disk"`
	VCPUs        int            `json:"vcpus"`
	GPUs         int            `json:"gpus"`
}

type lkePriceJSON struct {
	Region  string   `json:"id,omitempty"`
	Hourly  float64  `json:"hourly"`
	Monthly *float64 `json:"monthly"`
}

type lkeErrorJSON struct {
	Reason string `json:"reason"`
	Field  string `json:"field,omitempty"`
}

func lkeSuccess[T any](value T) lkeReply {
	body, err := json.Marshal(value)
	if err != nil {
		return lkeFailure(http.StatusInternalServerError, err.Error(), "")
	}
	return lkeReply{status: http.StatusOK, contentType: lkeContentType, body: body}
}

func lkeFailure(status int, reason, field string) lkeReply {
	reply := lkeSuccess(map[string][]lkeErrorJSON{"errors": {{Reason: reason, Field: field}}})
	reply.status = status
	return reply
}

func lkeNotFound() lkeReply { return lkeFailure(http.StatusNotFound, "Not found", "") }

// lkeMap never returns nil, since Linode writes an empty list as [].
func lkeMap[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func lkeTimestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }

func (l *LKE) clusterJSON() lkeClusterJSON {
	cluster := lkeClusterJSON{
		ID: l.opts.ClusterID, Status: "ready", Created: lkeTimestamp(l.created), Updated: lkeTimestamp(l.created),
		Label: "fake", Region: l.opts.Region, Version: lkeVersion, Tier: "standard", Tags: []string{},
	}
	if l.opts.Enterprise {
		cluster.Tier, cluster.Version = "enterprise", "v"+lkeVersion+".0+lke1"
	}
	return cluster
}

func (l *LKE) poolJSON(p *lkePool) lkePoolJSON {
	now := l.describe(p)
	out := lkePoolJSON{
		ID: p.id, Type: now.Type, Count: now.Count, Autoscaler: p.autoscaler,
		Nodes:  lkeMap(now.Nodes, lkeNodeToJSON),
		Disks:  lkeMap(now.Disks, func(d pool.Disk) lkeDiskJSON { return lkeDiskJSON{Size: d.SizeMiB, Type: d.Type} }),
		Taints: lkeMap(now.Taints, func(t corev1.Taint) lkeTaintJSON { return lkeTaintJSON{Key: t.Key, Value: t.Value, Effect: t.Effect} }),
		Labels: map[string]string{}, Tags: append([]string{}, now.Tags...), Locks: []string{},
		DiskEncryption: now.DiskEncryption, FirewallID: now.FirewallID,
	}
	maps.Copy(out.Labels, now.Labels)
	slices.Sort(out.Tags)
	if now.Isolation != (pool.Isolation{}) {
		out.Isolation = &lkeIsolationJSON{PublicIPv4: new(!now.Isolation.NoPublicIPv4), PublicIPv6: new(!now.Isolation.NoPublicIPv6)}
	}
	if p.locked {
		out.Locks = []string{"cannot_delete"}
	}
	if l.opts.Enterprise {
		out.Version, out.UpdateStrategy = cmp.Or(now.KubernetesVersion, l.clusterJSON().Version), cmp.Or(now.UpdateStrategy, "on_recycle")
	}
	return out
}

// shown leaves out the fields that only /v4beta has, unless the request went there.
func (r lkeRequest) shown(p lkePoolJSON) lkePoolJSON {
	if !r.beta {
		p.Locks, p.FirewallID, p.Isolation, p.Version, p.UpdateStrategy = nil, 0, nil, "", ""
	}
	return p
}

func lkeNodeToJSON(node pool.Node) lkeNodeJSON {
	out := lkeNodeJSON{ID: node.ID, Status: "not_ready"}
	if node.LinodeID != 0 {
		out.InstanceID = &node.LinodeID
	}
	if node.Ready {
		out.Status = "ready"
	}
	return out
}

func (l *LKE) linodesJSON() []lkeLinodeJSON {
	linodes := []lkeLinodeJSON{}
	for _, p := range l.pools {
		for _, m := range p.machines {
			if m.stage == MachineOrdered {
				continue
			}
			status := "running"
			if m.stage == MachineBooting {
				status = "provisioning"
			}
			linodes = append(linodes, lkeLinodeJSON{
				ID: m.linodeID, Label: l.machineName(m), Status: status, Created: lkeTimestamp(m.created),
				Type: p.spec.Type, Region: l.opts.Region, ClusterID: l.opts.ClusterID,
			})
		}
	}
	return linodes
}

func lkePlanToJSON(plan pool.Plan) lkePlanJSON {
	price := func(region string) lkePriceJSON {
		in := plan.PriceIn(region)
		out := lkePriceJSON{Region: region, Hourly: in.Hourly}
		if in.Monthly > 0 {
			out.Monthly = &in.Monthly
		}
		return out
	}
	return lkePlanJSON{
		ID: plan.ID, Label: plan.ID, Class: plan.Class, Memory: plan.MemoryMiB, Disk: plan.DiskMiB, VCPUs: plan.CPUs, GPUs: plan.GPUs,
		Price: price(""), RegionPrices: lkeMap(slices.Sorted(maps.Keys(plan.RegionPrices)), price),
	}
}
