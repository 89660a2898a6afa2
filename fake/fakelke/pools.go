package fakelke

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/pool"
)

// The update strategies of a pool on Enterprise.
const (
	onRecycle     = "on_recycle"
	rollingUpdate = "rolling_update"
)

func (l *LKE) servePool(req apiRequest) response {
	p := l.findPool(req.PoolID)
	switch {
	case p == nil || p.cluster != req.cluster:
		return notFound()
	case req.Op == GetPool:
		return success(req.shown(l.poolJSON(p)))
	case req.Op == UpdatePool:
		return l.updatePool(p, req)
	case p.locked:
		return *invalid("", "This pool is locked")
	case req.Op == DeletePool:
		// Whether Linode refuses to delete a cluster's last pool is not known, so the fake does not.
		l.deletePool(p, req.now)
	default:
		l.recyclePool(p, req.now)
	}
	return success(struct{}{})
}

func (l *LKE) serveNode(req apiRequest) response {
	p := l.findPool(req.PoolID)
	if p == nil || p.cluster != req.cluster {
		return notFound()
	}
	switch at := slices.IndexFunc(p.machines, func(m *machine) bool { return m.nodeID == req.NodeID }); {
	case at < 0:
		return notFound()
	case req.Op == GetNode:
		return success(nodeToJSON(p.machines[at].describe()))
	case req.Op == RecycleNode:
		l.recycle(p, at, req.now)
	default:
		l.removeMachine(p, at, req.now)
		l.changed(req.now)
	}
	return success(struct{}{})
}

// poolListing is the pools of each cluster at one revision, with the last page that was cut from them.
type poolListing struct {
	pools map[*cluster][]poolJSON
	asked listQuestion
	reply response
}

type listQuestion struct {
	cluster            *cluster
	page, size, filter string
	beta               bool
}

func (l *LKE) currentListing() *poolListing {
	if l.listing == nil {
		l.listing = &poolListing{pools: map[*cluster][]poolJSON{}}
		for _, p := range l.pools {
			l.listing.pools[p.cluster] = append(l.listing.pools[p.cluster], l.poolJSON(p))
		}
	}
	return l.listing
}

func (l *LKE) listPools(req apiRequest) response {
	listing := l.script.stale
	if !req.now.Before(l.script.staleUntil) || listing == nil {
		listing = l.currentListing()
	}
	if asked := (listQuestion{req.cluster, req.query.Get("page"), req.query.Get("page_size"), req.filter, req.beta}); listing.asked != asked {
		listing.asked, listing.reply = asked, list(req, l.opts.PageSize, mapAll(listing.pools[req.cluster], req.shown), "id", "tags")
	}
	return listing.reply
}

func (l *LKE) createPool(req apiRequest) response {
	change, refusal := req.poolChange()
	if refusal = cmp.Or(refusal, l.checkNewPool(req.cluster, change)); refusal != nil {
		return *refusal
	}
	if req.cluster.enterprise && (change.Version == "" || change.UpdateStrategy == "") {
		return *invalid("k8s_version", "k8s_version and update_strategy are required")
	}
	if refusal := l.checkRoom(req.cluster, *change.Count, change.Type); refusal != nil {
		return *refusal
	}
	return success(req.shown(l.poolJSON(l.orderPool(req.cluster, change, req.now))))
}

// orderPool makes the pool that a checked request describes.
func (l *LKE) orderPool(c *cluster, change changeJSON, now time.Time) *nodePool {
	spec := pool.Spec{Type: change.Type, Count: *change.Count, DiskEncryption: change.DiskEncryption, KubernetesVersion: change.Version}
	spec.Isolation = change.Isolation.isolation()
	for _, disk := range change.Disks {
		spec.Disks = append(spec.Disks, pool.Disk{SizeMiB: disk.Size, Type: disk.Type})
	}
	p := l.addPool(c, spec)
	change.applyTo(p, spec.Count)
	l.resize(p, spec.Count, now, l.opts.BootTime)
	return p
}

func (l *LKE) updatePool(p *nodePool, req apiRequest) response {
	change, refusal := req.poolChange()
	count := ptr.Deref(change.Count, p.spec.Count)
	upgrade := p.cluster.enterprise && change.Version != "" && change.Version != p.version
	refusal = cmp.Or(refusal, checkPool(p.cluster, change), l.checkRoom(p.cluster, count-p.spec.Count, p.spec.Type))
	if refusal == nil && upgrade {
		refusal = l.checkPoolUpgrade(p, change.Version, count)
	}
	if refusal != nil {
		return *refusal
	}
	change.applyTo(p, count)
	if upgrade {
		p.version, p.spec.KubernetesVersion = change.Version, change.Version
		if p.spec.UpdateStrategy == rollingUpdate {
			l.resize(p, min(count, p.spec.Count), req.now, l.opts.BootTime) // Nodes that are to go are not replaced first.
			l.recyclePool(p, req.now)
		}
	}
	l.resize(p, count, req.now, l.opts.BootTime)
	return success(req.shown(l.poolJSON(p)))
}

// applyTo replaces the fields that were sent, each as a whole. Count is the size that the pool is to have.
func (c changeJSON) applyTo(p *nodePool, count int) {
	spec := &p.spec
	p.label = ptr.Deref(c.Label, p.label)
	spec.FirewallID = ptr.Deref(c.FirewallID, spec.FirewallID)
	spec.UpdateStrategy = cmp.Or(c.UpdateStrategy, spec.UpdateStrategy)
	if c.Labels != nil {
		spec.Labels = c.Labels
	}
	if c.Tags != nil {
		spec.Tags = c.Tags
	}
	if c.Taints != nil {
		spec.Taints = mapAll(c.Taints, func(t taintJSON) corev1.Taint { return corev1.Taint{Key: t.Key, Value: *t.Value, Effect: t.Effect} })
	}
	if a := c.Autoscaler; a != nil {
		p.autoscaler = autoscalerJSON{Enabled: a.Enabled, Min: ptr.Deref(a.Min, count), Max: ptr.Deref(a.Max, count)}
	}
}
