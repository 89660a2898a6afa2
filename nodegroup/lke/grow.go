package lke

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// maxUncertainInARow ends a large Grow during an outage, which would otherwise leave
// every one of its orders with an unknown outcome.
const maxUncertainInARow = 8

// Grow orders n one-node pools, each at most once. An order whose outcome stays unknown
// is an error, and shows in Instances under its tag until its pool appears or two minutes pass.
func (g *group) Grow(ctx context.Context, n int) ([]nodegroup.Instance, error) {
	if n < 0 {
		return nil, fmt.Errorf("grow %s: cannot add %d nodes", g.id, n)
	}
	if n == 0 {
		return nil, nil
	}
	spec, err := g.nextSpec(ctx)
	if err != nil {
		return nil, fmt.Errorf("grow %s: %w", g.id, err)
	}
	results, err := g.reserveOrders(n)
	if err != nil {
		return nil, fmt.Errorf("grow %s: %w", g.id, err)
	}
	g.placeOrders(ctx, spec, results)
	g.provider.findLostPools(ctx, results)
	made, errs := g.recordResults(spec, results)
	if len(errs) > 0 {
		return made, fmt.Errorf("grow %s: made %d of %d: %w", g.id, len(made), n, joinErrors(errs, "; "))
	}
	return made, nil
}

func (g *group) nextSpec(ctx context.Context) (pool.Spec, error) {
	p := g.provider
	p.mu.RLock()
	spec, enterprise := g.spec, p.cluster.Enterprise
	err := g.checkProtection()
	p.mu.RUnlock()
	if err != nil {
		return spec, err
	}
	if !enterprise {
		spec.UpdateStrategy = ""
		return spec, nil
	}
	// Read now, as the cluster may have been upgraded since its oldest pool was made.
	cluster, err := p.client.Cluster(ctx)
	spec.KubernetesVersion, spec.UpdateStrategy = cluster.KubernetesVersion, cmp.Or(spec.UpdateStrategy, "on_recycle")
	return spec, err
}

// reserveOrders counts n orders against the maximum before any request is sent, so that
// concurrent callers cannot exceed it together. It returns a blank result for each.
func (g *group) reserveOrders(n int) (results []orderResult, err error) {
	p := g.provider
	p.update(func(time.Time) {
		if err = checkRoom(g.size(), g.limits.Max, n); err != nil {
			return
		}
		var tags []string
		if tags, err = p.orderTags.take(n, p.cache.orderTagsInUse()); err != nil {
			return
		}
		p.cache.invalidate()
		for _, tag := range tags {
			p.cache.orders[tag] = &order{group: g.id, after: p.cache.newestID}
			results = append(results, orderResult{tag: tag, after: p.cache.newestID})
		}
	})
	return results, err
}

func checkRoom(size, most, n int) error {
	if n > most-size {
		return fmt.Errorf("%w: it has %d of at most %d, and %d more were asked for", nodegroup.ErrTooLarge, size, most, n)
	}
	return nil
}

// checkProtection refuses to order more pools while one shows that Linode drops a protection from the order.
func (g *group) checkProtection() error {
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		if r := g.provider.cache.pools[id]; r != nil && r.madeUnprotected {
			if lost := lostProtection(g.spec, r.Spec); lost != "" {
				return fmt.Errorf("no more pools are ordered, as Linode made pool %d without the %s that was asked for", id, lost)
			}
		}
	}
	return nil
}

// orderResult is the result of one order. If it has neither pool nor error, the order was never sent.
type orderResult struct {
	tag string
	// after is that of its order.
	after int
	pool  pool.Pool
	err   error
}

func (g *group) placeOrders(ctx context.Context, spec pool.Spec, results []orderResult) {
	var aborted atomic.Bool
	var failuresInARow atomic.Int32
	place := func(i int) {
		o := &results[i]
		if aborted.Load() {
			return
		}
		tagged := spec
		tagged.Tags = append(slices.Clone(spec.Tags), o.tag)
		o.pool, o.err = g.provider.client.Create(ctx, tagged)
		switch {
		case o.err == nil && lostProtection(spec, o.pool.Spec) != "":
			aborted.Store(true)
		case o.err == nil:
			failuresInARow.Store(0)
		// The orders are identical, so if Linode refuses one it would refuse the rest.
		case !errors.Is(o.err, pool.ErrUncertain), failuresInARow.Add(1) >= maxUncertainInARow:
			aborted.Store(true)
		}
	}
	var workers errgroup.Group
	workers.SetLimit(g.provider.parallelism)
	for i := range results {
		if g.provider.parallelism == 1 {
			place(i)
			continue
		}
		workers.Go(func() error { place(i); return nil })
	}
	_ = workers.Wait() // The errors are in the results.
}

// findLostPools turns an uncertain order into a success if a list shows its tag.
func (p *Provider) findLostPools(ctx context.Context, results []orderResult) {
	if !slices.ContainsFunc(results, func(o orderResult) bool { return errors.Is(o.err, pool.ErrUncertain) }) {
		return
	}
	list, err := p.client.List(ctx)
	if err != nil {
		klog.FromContext(ctx).V(1).Info("Cannot look for pools whose reply was lost", "err", err)
		return
	}
	for i, o := range results {
		made := func(p pool.Pool) bool { return p.ID > o.after && slices.Contains(p.Tags, o.tag) }
		if at := slices.IndexFunc(list, made); at >= 0 && errors.Is(o.err, pool.ErrUncertain) {
			results[i].pool, results[i].err = list[at], nil
		}
	}
}

func (g *group) recordResults(spec pool.Spec, results []orderResult) (made []nodegroup.Instance, errs []error) {
	cache := &g.provider.cache
	g.provider.update(func(now time.Time) {
		for _, o := range results {
			if o.err != nil {
				errs = append(errs, toNodeGroupError(o.err))
			}
			if open := cache.orders[o.tag]; open != nil && errors.Is(o.err, pool.ErrUncertain) {
				open.uncertainSince = now
				continue
			}
			delete(cache.orders, o.tag)
			if o.pool.ID == 0 {
				continue
			}
			// A concurrent Refresh may have cached the pool already, and its copy is the newer one.
			r := cache.pools[o.pool.ID]
			if r == nil {
				r = cache.put(o.pool, now)
				r.unlistedSince, r.orderedBy = now, g.id
			}
			if lost := lostProtection(spec, o.pool.Spec); lost != "" {
				r.madeUnprotected = true
				errs = append(errs, fmt.Errorf("pool %d was made without the %s that was asked for", r.ID, lost))
			}
			made = append(made, r.instance())
		}
	})
	slices.SortFunc(made, compareInstances)
	return made, errs
}

// toNodeGroupError adds the nodegroup error that a caller branches on.
func toNodeGroupError(err error) error {
	switch {
	case errors.Is(err, pool.ErrSoldOut):
		return fmt.Errorf("%w: %w", nodegroup.ErrSoldOut, err)
	case errors.Is(err, pool.ErrOverQuota):
		return fmt.Errorf("%w: %w", nodegroup.ErrOverQuota, err)
	}
	return err
}
