package lke

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// group is the one-node pools of one type. It lasts as long as its provider, even when empty.
type group struct {
	provider   *Provider
	linodeType string
	config     GroupConfig

	// The provider's mu guards the rest.

	// source is the pool that new pools inherit their settings from: the group's oldest or,
	// if the group is empty, the last one that it had.
	source    pool.Spec
	spec      pool.Spec
	template  nodegroup.Template
	instances []nodegroup.Instance
	// inFlight counts the orders that Linode has not answered yet.
	inFlight int
	// warned keeps warnIfSettingsUnsaved from repeating itself while the group stays empty.
	warned bool
}

func newGroup(p *Provider, linodeType string) *group {
	config := p.config.Groups[linodeType]
	config.Limits = cmp.Or(config.Limits, p.config.DefaultLimits)
	return &group{provider: p, linodeType: linodeType, config: config}
}

// rebuild derives the group's template and instances from its pools, which come oldest first.
func (g *group) rebuild(members []*cachedPool) {
	p := g.provider
	if len(members) > 0 {
		g.source, g.warned = members[0].Spec, false
	}
	g.spec = newPoolSpec(g.linodeType, g.config, g.source, p.config.PoolTag)
	g.template = newTemplate(p.plans[g.linodeType], p.cluster.Region, g.spec, g.config.Resources)

	g.instances, g.inFlight = make([]nodegroup.Instance, 0, len(members)), 0
	for _, r := range members {
		g.instances = append(g.instances, r.instance())
	}
	for tag, o := range p.cache.orders {
		switch {
		case o.linodeType != g.linodeType:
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
	_, configured := g.provider.config.Groups[g.linodeType]
	if len(g.instances) > 0 || g.warned || configured && g.provider.persisted {
		return
	}
	g.warned = true
	remembered := g.source
	remembered.DiskEncryption, remembered.UpdateStrategy = "", ""
	tag := g.provider.config.PoolTag
	if !reflect.DeepEqual(newPoolSpec(g.linodeType, g.config, remembered, tag), newPoolSpec(g.linodeType, g.config, pool.Spec{}, tag)) {
		log.Info("An empty group's settings are now only in memory; put them in the cloud-config to keep them across a restart",
			"group", g.linodeType, "labels", g.spec.Labels, "taints", g.spec.Taints, "tags", g.spec.Tags, "disks", g.spec.Disks, "firewall", g.spec.FirewallID)
	}
}

func (g *group) ID() string { return g.linodeType }

func (g *group) Limits() nodegroup.Limits { return g.config.Limits }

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
