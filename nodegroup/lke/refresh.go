package lke

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	// listLinodesThreshold is the number of new Linodes from which one list of the whole
	// account is used to get their creation times, in place of a request for each.
	listLinodesThreshold = 10
	creationTimesRetry   = time.Minute
)

// Refresh reviews every pool. In a steady cluster that is one request. A new machine
// costs one more, for its creation time, and so does a pool that has left the list.
// The Inventory's slices are shared: never modify them.
func (p *Provider) Refresh(ctx context.Context) (nodegroup.Inventory, error) {
	if err := p.refreshing.Acquire(ctx, 1); err != nil {
		return nodegroup.Inventory{}, err
	}
	defer p.refreshing.Release(1)
	if err := p.loadCatalogue(ctx); err != nil {
		return nodegroup.Inventory{}, err
	}
	list, err := p.client.List(ctx)
	if err != nil {
		return nodegroup.Inventory{}, err
	}
	p.mu.RLock()
	steady := p.cache.inSyncWith(list)
	p.mu.RUnlock()
	if !steady {
		if err := p.reconcile(ctx, list); err != nil {
			return nodegroup.Inventory{}, err
		}
	}
	p.loadCreationTimes(ctx)

	p.mu.RLock()
	inventory := p.view.inventory
	p.mu.RUnlock()
	logInventory(klog.FromContext(ctx).V(2), inventory)
	return inventory, nil
}

func (p *Provider) reconcile(ctx context.Context, list []pool.Pool) error {
	var mismatched []int
	p.update(func(now time.Time) {
		p.warnOfNewerTags(klog.FromContext(ctx), list)
		mismatched = p.cache.merge(list, now)
	})
	for _, id := range mismatched {
		if _, err := p.reread(ctx, id); err != nil && !errors.Is(err, pool.ErrNotFound) {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cache.finishRefresh(list)
	log := klog.FromContext(ctx)
	for _, g := range p.view.groups {
		g.warnIfSettingsUnsaved(log)
	}
	for _, id := range slices.Sorted(maps.Keys(p.config.Pools)) {
		if p.cache.pools[id] == nil && !p.warnedMissing[id] {
			p.warnedMissing[id] = true
			log.Info("The cloud-config names a pool that the cluster does not have", "pool", id)
		}
	}
	idle := len(p.view.inventory.Groups) == 0
	if idle && !p.warnedIdle {
		cure := "set adopt-pools = all in the cloud-config's [global] section, or add a [nodegroup] section"
		if p.config.AdoptAllPools || len(p.config.AdoptedPools) > 0 {
			cure = "the pools in adopt-pools are ignored or missing"
		}
		log.Info("No pool is managed, so no node can be added: "+cure, "ignored", p.view.inventory.Ignored)
	}
	p.warnedIdle = idle
	return nil
}

// reread reads one pool by its ID, and caches the pool or the fact that it is gone.
func (p *Provider) reread(ctx context.Context, id int) (pool.Pool, error) {
	asked := p.clock.Now()
	p.mu.RLock()
	changes := p.cache.changesTo(id)
	p.mu.RUnlock()
	fresh, err := p.client.Get(ctx, id)
	switch {
	case err == nil:
		p.update(func(now time.Time) {
			// If the pool was deleted or resized while this request was in flight, the reply is out of date.
			since, gone := p.cache.deletedAt[id]
			if (!gone || asked.Sub(since) >= deletionGracePeriod) && p.cache.changesTo(id) == changes {
				p.cache.put(fresh, now)
			}
		})
	case errors.Is(err, pool.ErrNotFound):
		p.update(func(now time.Time) { p.cache.drop(id, now) })
	}
	return fresh, err
}

// update changes the cache under the lock, and then rebuilds the groups from it.
func (p *Provider) update(change func(now time.Time)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	change(now)
	p.rebuildView(now)
}

// loadCreationTimes reads when new machines were created, which is when their billing began.
// Scaling works without that, so a failure is only logged.
func (p *Provider) loadCreationTimes(ctx context.Context) {
	p.mu.RLock()
	needCreationTime := p.view.needCreationTime
	p.mu.RUnlock()
	if len(needCreationTime) == 0 || p.clock.Now().Before(p.creationTimesDue) {
		return
	}
	created, err := p.readCreationTimes(ctx, needCreationTime)
	if err != nil {
		p.creationTimesDue = p.clock.Now().Add(creationTimesRetry)
		klog.FromContext(ctx).Error(err, "Cannot tell when some Linodes were created; counting their paid hours from when they were first seen")
	}
	p.update(func(time.Time) {
		for m := range p.cache.machines {
			if at, ok := created[m.node.LinodeID]; ok {
				m.created, m.createdIsExact = at, true
			}
		}
	})
}

func (p *Provider) readCreationTimes(ctx context.Context, ids []int) (map[int]time.Time, error) {
	created := make(map[int]time.Time, len(ids))
	if len(ids) >= listLinodesThreshold {
		linodes, err := p.client.Linodes(ctx)
		if err != nil {
			return nil, err
		}
		for _, linode := range linodes {
			created[linode.ID] = linode.Created
		}
	}
	var missing error
	for _, id := range ids {
		if _, ok := created[id]; ok {
			continue
		}
		linode, err := p.client.Linode(ctx, id)
		switch {
		case err == nil:
			created[id] = linode.Created
		case errors.Is(err, pool.ErrNotFound):
			missing = err
		default:
			return created, err
		}
	}
	return created, missing
}

func (p *Provider) warnOfNewerTags(log klog.Logger, list []pool.Pool) {
	for _, listed := range list {
		if at := slices.IndexFunc(listed.Tags, isNewerOrderTag); at >= 0 && p.cache.pools[listed.ID] == nil {
			log.Info("A pool carries a tag from a newer version of Trimtab; the tag is left as it is", "pool", listed.ID, "tag", listed.Tags[at])
		}
	}
}

func logInventory(log klog.Logger, inventory nodegroup.Inventory) {
	if !log.Enabled() {
		return
	}
	for _, g := range inventory.Groups {
		var members []string
		for _, instance := range g.Instances() {
			members = append(members, string(instance.ID)+" "+string(instance.State)+" "+instance.ProviderID)
		}
		log.Info("Node group", "group", g.ID(), "size", len(members), "min", g.Limits().Min, "max", g.Limits().Max, "pools", members)
	}
	for _, ignored := range inventory.Ignored {
		log.Info("Ignored pool", "pool", ignored.ID, "nodes", ignored.Nodes, "reason", ignored.Reason)
	}
}
