package lke

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// group is a set of like one-node pools: a role of a type, or a named group. It outlasts its pools.
type group struct {
	provider   *Provider
	id         string
	linodeType string
	config     GroupConfig
	// family is nil for a named group.
	family *family

	// The provider's mu guards the rest.

	// members are its pools, each with the labels and taints that it had when it joined.
	members map[int]roleKey
	// source comes from the group's oldest pool or, if the group is empty, from the last one that it had.
	source    inheritance
	spec      pool.Spec
	limits    nodegroup.Limits
	template  nodegroup.Template
	instances []nodegroup.Instance
	// inFlight counts the orders that Linode has not answered yet.
	inFlight int
	// warned keeps warnIfSettingsUnsaved from repeating itself while the group stays empty.
	warned bool
}

func newGroup(p *Provider, id, linodeType string, config GroupConfig) *group {
	config.Limits = cmp.Or(config.Limits, p.config.DefaultLimits)
	return &group{provider: p, id: id, linodeType: linodeType, config: config, limits: config.Limits, members: map[int]roleKey{}}
}

// hasSource reports whether the group has ever had a pool.
func (g *group) hasSource() bool { return g.source.Type != "" }

// specFrom returns the spec of the group's next pool, given the pool that it inherits from.
func (g *group) specFrom(source pool.Spec) pool.Spec {
	if g.family == nil {
		source.Labels, source.Taints = nil, nil
	}
	return newPoolSpec(g.linodeType, g.config, source, g.provider.config.PoolTag)
}

func (g *group) keyFrom(source pool.Spec) roleKey {
	spec := g.specFrom(source)
	return roleKeyOf(spec.Labels, spec.Taints)
}

// key stands for the labels and taints of the group's next pool.
func (g *group) key() roleKey { return g.keyFrom(g.source.Spec) }

func (g *group) size() int { return len(g.instances) + g.inFlight }

// rebuild derives the group's template and instances from its members. The cluster's pools come oldest first.
func (g *group) rebuild(pools []*cachedPool) {
	p := g.provider
	members := make([]*cachedPool, 0, len(g.members))
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, p.cache.pools[id])
	}
	if len(members) > 0 {
		if !g.hasSource() && members[0].orderedBy == g.id {
			// What the first pool was ordered with counts, even if it did not get it.
			g.source.protectLike(g.spec)
		}
		g.source.follow(members)
		g.warned = false
	}
	if g.hasSource() {
		g.spec = g.specFrom(g.source.Spec)
	} else {
		g.spec = g.specFrom(commonProtection(pools))
	}
	// The tag keeps a pool in the group that bought it, where its labels and taints could lead to another.
	if g.family == nil {
		g.spec.Tags = append(g.spec.Tags, groupTagPrefix+g.id)
	} else if p.namedGroupLike(g.linodeType, g.key()) != nil {
		g.spec.Tags = append(g.spec.Tags, groupTagPrefix+g.linodeType)
	}
	g.template = newTemplate(p.plans[g.linodeType], p.cluster.Region, g.spec, g.config.Resources)

	g.instances, g.inFlight = make([]nodegroup.Instance, 0, len(members)), 0
	for _, r := range members {
		g.instances = append(g.instances, r.instance())
	}
	for tag, o := range p.cache.orders {
		switch {
		case o.group != g.id:
		case o.uncertainSince.IsZero():
			g.inFlight++
		default:
			// The pool may exist and be billed, so it counts towards every limit and is not ordered again.
			g.instances = append(g.instances, nodegroup.Instance{ID: nodegroup.InstanceID(tag), State: nodegroup.Creating, Created: o.uncertainSince})
		}
	}
	slices.SortFunc(g.instances, compareInstances)
}

// warnIfSettingsUnsaved warns if an empty group would lose its inherited settings at a restart.
func (g *group) warnIfSettingsUnsaved(log klog.Logger) {
	if len(g.instances) > 0 || g.warned || g.provider.persisted && (g.family == nil || g.family.outlivesRestart()) {
		return
	}
	g.warned = true
	remembered := g.source.Spec
	remembered.DiskEncryption, remembered.UpdateStrategy = "", ""
	if !reflect.DeepEqual(g.specFrom(remembered), g.specFrom(pool.Spec{})) {
		log.Info("An empty group's settings are now only in memory; put them in the cloud-config to keep them across a restart",
			"group", g.id, "labels", g.spec.Labels, "taints", g.spec.Taints, "tags", g.spec.Tags, "disks", g.spec.Disks, "firewall", g.spec.FirewallID)
	}
}

func (g *group) ID() string { return g.id }

func (g *group) Limits() nodegroup.Limits {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return g.limits
}

var _ nodegroup.Sharing = (*group)(nil)

// SharedLimits returns the type's limits for a role, and its own for a named group.
func (g *group) SharedLimits() (string, nodegroup.Limits) {
	if g.family == nil {
		return g.id, g.config.Limits
	}
	return g.linodeType, g.config.Limits
}

func (g *group) Template() nodegroup.Template {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return g.template
}

func (g *group) Instances() []nodegroup.Instance {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return slices.Clone(g.instances)
}
