package fakelke

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/pool"
)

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
	Type           string                `json:"type"`
	Label          *string               `json:"label"`
	Count          *int                  `json:"count"`
	Disks          []diskJSON            `json:"disks"`
	Autoscaler     *autoscalerChangeJSON `json:"autoscaler"`
	Labels         map[string]string     `json:"labels"`
	Taints         []taintJSON           `json:"taints"`
	Tags           []string              `json:"tags"`
	DiskEncryption string                `json:"disk_encryption"`
	Isolation      isolationJSON         `json:"isolation"`
	FirewallID     *int                  `json:"firewall_id"`
	Version        string                `json:"k8s_version"`
	UpdateStrategy string                `json:"update_strategy"`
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
	Value  *string            `json:"value"`
	Effect corev1.TaintEffect `json:"effect"`
}

type autoscalerJSON struct {
	Enabled bool `json:"enabled"`
	Min     int  `json:"min"`
	Max     int  `json:"max"`
}

type autoscalerChangeJSON struct {
	Enabled bool `json:"enabled"`
	Min     *int `json:"min"`
	Max     *int `json:"max"`
}

// dropBeta forgets the fields that only /v4beta has.
func (c *changeJSON) dropBeta() {
	c.FirewallID, c.Isolation, c.Version, c.UpdateStrategy = nil, isolationJSON{}, "", ""
}

func (l *LKE) poolJSON(p *nodePool) poolJSON {
	now := l.describe(p)
	out := poolJSON{
		ID: p.id, Label: p.label, Type: now.Type, Count: now.Count, Autoscaler: p.autoscaler,
		Nodes:  mapAll(now.Nodes, nodeToJSON),
		Disks:  mapAll(now.Disks, func(d pool.Disk) diskJSON { return diskJSON{Size: d.SizeMiB, Type: d.Type} }),
		Taints: mapAll(now.Taints, func(t corev1.Taint) taintJSON { return taintJSON{Key: t.Key, Value: &t.Value, Effect: t.Effect} }),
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
	if p.cluster.enterprise {
		out.Version, out.UpdateStrategy = p.version, cmp.Or(now.UpdateStrategy, onRecycle)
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
