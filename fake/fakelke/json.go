package fakelke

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

type pageJSON[T any] struct {
	Page    int `json:"page"`
	Pages   int `json:"pages"`
	Results int `json:"results"`
	Data    []T `json:"data"`
}

type poolJSON struct {
	ID             int               `json:"id"`
	Type           string            `json:"type"`
	Label          string            `json:"label"`
	Count          int               `json:"count"`
	Nodes          []nodeJSON        `json:"nodes"`
	Disks          []diskJSON        `json:"disks"`
	Autoscaler     autoscalerJSON    `json:"autoscaler"`
	Labels         map[string]string `json:"labels"`
	Taints         []taintJSON       `json:"taints"`
	Tags           []string          `json:"tags"`
	DiskEncryption string            `json:"disk_encryption"`
	Isolation      *isolationJSON    `json:"isolation,omitempty"`
	Locks          []string          `json:"locks,omitzero"`
	FirewallID     int               `json:"firewall_id,omitempty"`
	Version        string            `json:"k8s_version,omitempty"`
	UpdateStrategy string            `json:"update_strategy,omitempty"`
}

// changeJSON is the body of a create or an update. Nil means that a field was not sent.
type changeJSON struct {
	Type           string            `json:"type"`
	Count          *int              `json:"count"`
	Disks          []diskJSON        `json:"disks"`
	Autoscaler     *autoscalerJSON   `json:"autoscaler"`
	Labels         map[string]string `json:"labels"`
	Taints         []taintJSON       `json:"taints"`
	Tags           []string          `json:"tags"`
	DiskEncryption string            `json:"disk_encryption"`
	Isolation      isolationJSON     `json:"isolation"`
	FirewallID     *int              `json:"firewall_id"`
	Version        string            `json:"k8s_version"`
	UpdateStrategy string            `json:"update_strategy"`
}

type isolationJSON struct {
	PublicIPv4 *bool `json:"public_ipv4"`
	PublicIPv6 *bool `json:"public_ipv6"`
}

func (i isolationJSON) isolation() pool.Isolation {
	return pool.Isolation{NoPublicIPv4: i.PublicIPv4 != nil && !*i.PublicIPv4, NoPublicIPv6: i.PublicIPv6 != nil && !*i.PublicIPv6}
}

type nodeJSON struct {
	ID         string `json:"id"`
	InstanceID *int   `json:"instance_id"`
	Status     string `json:"status"`
}

type diskJSON struct {
	Size int    `json:"size"`
	Type string `json:"type"`
}

type taintJSON struct {
	Key    string             `json:"key"`
	Value  string             `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

type autoscalerJSON struct {
	Enabled bool `json:"enabled"`
	Min     int  `json:"min"`
	Max     int  `json:"max"`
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
	} `json:"control_plane"`
	APLEnabled bool     `json:"apl_enabled"`
	Tags       []string `json:"tags"`
}

type linodeJSON struct {
	ID        int    `json:"id"`
	Label     string `json:"label"`
	Status    string `json:"status"`
	Created   string `json:"created"`
	Type      string `json:"type"`
	Region    string `json:"region"`
	ClusterID int    `json:"lke_cluster_id"`
}

type planJSON struct {
	ID           string      `json:"id"`
	Label        string      `json:"label"`
	Class        string      `json:"class"`
	Price        priceJSON   `json:"price"`
	RegionPrices []priceJSON `json:"region_prices"`
	Memory       int         `json:"memory"`
	Disk         int         `json:"disk"`
	VCPUs        int         `json:"vcpus"`
	GPUs         int         `json:"gpus"`
}

type priceJSON struct {
	Region  string   `json:"id,omitempty"`
	Hourly  float64  `json:"hourly"`
	Monthly *float64 `json:"monthly"`
}

type errorJSON struct {
	Reason string `json:"reason"`
	Field  string `json:"field,omitempty"`
}

func success[T any](value T) response {
	body, err := json.Marshal(value)
	if err != nil {
		return failure(http.StatusInternalServerError, err.Error(), "")
	}
	return response{status: http.StatusOK, contentType: jsonType, body: body}
}

func failure(status int, reason, field string) response {
	reply := success(map[string][]errorJSON{"errors": {{Reason: reason, Field: field}}})
	reply.status = status
	return reply
}

func notFound() response { return failure(http.StatusNotFound, "Not found", "") }

// mapAll never returns nil, since Linode writes an empty list as [].
func mapAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }

func (l *LKE) clusterJSON() clusterJSON {
	cluster := clusterJSON{
		ID: l.opts.ClusterID, Status: "ready", Created: timestamp(l.created), Updated: timestamp(l.created),
		Label: "fake", Region: l.opts.Region, Version: defaultVersion, Tier: "standard", Tags: []string{},
	}
	if l.opts.Enterprise {
		cluster.Tier, cluster.Version = "enterprise", "v"+defaultVersion+".0+lke1"
	}
	return cluster
}

func (l *LKE) poolJSON(p *nodePool) poolJSON {
	now := l.describe(p)
	out := poolJSON{
		ID: p.id, Type: now.Type, Count: now.Count, Autoscaler: p.autoscaler,
		Nodes:  mapAll(now.Nodes, nodeToJSON),
		Disks:  mapAll(now.Disks, func(d pool.Disk) diskJSON { return diskJSON{Size: d.SizeMiB, Type: d.Type} }),
		Taints: mapAll(now.Taints, func(t corev1.Taint) taintJSON { return taintJSON{Key: t.Key, Value: t.Value, Effect: t.Effect} }),
		Labels: map[string]string{}, Tags: append([]string{}, now.Tags...), Locks: []string{},
		DiskEncryption: now.DiskEncryption, FirewallID: now.FirewallID,
	}
	maps.Copy(out.Labels, now.Labels)
	slices.Sort(out.Tags)
	if now.Isolation != (pool.Isolation{}) {
		out.Isolation = &isolationJSON{PublicIPv4: new(!now.Isolation.NoPublicIPv4), PublicIPv6: new(!now.Isolation.NoPublicIPv6)}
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
func (r apiRequest) shown(p poolJSON) poolJSON {
	if !r.beta {
		p.Locks, p.FirewallID, p.Isolation, p.Version, p.UpdateStrategy = nil, 0, nil, "", ""
	}
	return p
}

func nodeToJSON(node pool.Node) nodeJSON {
	out := nodeJSON{ID: node.ID, Status: "not_ready"}
	if node.LinodeID != 0 {
		out.InstanceID = &node.LinodeID
	}
	if node.Ready {
		out.Status = "ready"
	}
	return out
}

func (l *LKE) linodesJSON() []linodeJSON {
	linodes := []linodeJSON{}
	for _, p := range l.pools {
		for _, m := range p.machines {
			if m.stage == MachineOrdered {
				continue
			}
			status := "running"
			if m.stage == MachineBooting {
				status = "provisioning"
			}
			linodes = append(linodes, linodeJSON{
				ID: m.linodeID, Label: l.machineName(m), Status: status, Created: timestamp(m.created),
				Type: p.spec.Type, Region: l.opts.Region, ClusterID: l.opts.ClusterID,
			})
		}
	}
	return linodes
}

func planToJSON(plan pool.Plan) planJSON {
	price := func(region string) priceJSON {
		in := plan.PriceIn(region)
		out := priceJSON{Region: region, Hourly: in.Hourly}
		if in.Monthly > 0 {
			out.Monthly = &in.Monthly
		}
		return out
	}
	return planJSON{
		ID: plan.ID, Label: plan.ID, Class: plan.Class, Memory: plan.MemoryMiB, Disk: plan.DiskMiB, VCPUs: plan.CPUs, GPUs: plan.GPUs,
		Price: price(""), RegionPrices: mapAll(slices.Sorted(maps.Keys(plan.RegionPrices)), price),
	}
}
