package lke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// adoptedGroup is one pool of any number of nodes. It grows by its count, and shrinks by deleting a named node.
type adoptedGroup struct {
	provider *Provider
	poolID   int
	// changing admits one Grow or Remove at a time, since the count that is sent is absolute.
	changing *semaphore.Weighted

	// The provider's mu guards the rest.

	limits    nodegroup.Limits
	template  nodegroup.Template
	instances []nodegroup.Instance
}

func (g *adoptedGroup) rebuild(r *cachedPool) {
	p := g.provider
	g.template = newTemplate(p.plans[r.Type], p.cluster.Region, r.Spec, nil)
	g.template.Labels[poolIDLabel] = strconv.Itoa(r.ID)
	g.instances = make([]nodegroup.Instance, len(r.adoption.machines))
	for i, m := range r.adoption.machines {
		g.instances[i] = m.instance()
	}
	slices.SortFunc(g.instances, compareInstances)

	g.limits = p.config.poolLimits(r.ID)
	g.limits.Max = min(g.limits.Max, tierOf(p.cluster).poolNodes)
	g.limits.Min = min(g.limits.Min, g.limits.Max)
	if r.adoption.inDoubt {
		// Grow would refuse, so callers should not plan on it.
		g.limits.Max = max(min(len(g.instances), g.limits.Max), g.limits.Min)
	}
}

func (g *adoptedGroup) ID() string { return "pool-" + strconv.Itoa(g.poolID) }

func (g *adoptedGroup) Limits() nodegroup.Limits {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return g.limits
}

func (g *adoptedGroup) Template() nodegroup.Template {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return g.template
}

func (g *adoptedGroup) Instances() []nodegroup.Instance {
	g.provider.mu.RLock()
	defer g.provider.mu.RUnlock()
	return slices.Clone(g.instances)
}

// cached returns the pool, or why it is no longer adopted. The provider's mu must be held.
func (g *adoptedGroup) cached() (*cachedPool, error) {
	r := g.provider.cache.pools[g.poolID]
	switch {
	case r == nil:
		return nil, errors.New("the pool has been deleted")
	case r.adoption == nil:
		return nil, errors.New(g.provider.whyNotAdopted(r.Pool))
	}
	return r, nil
}

// Grow raises the pool's count to n above the group's size. Nodes that have been added since the last
// Refresh count towards n, so an order that an earlier process made is not made again. An order whose
// outcome stays unknown is an error, and shows in Instances until the count does or two minutes pass.
func (g *adoptedGroup) Grow(ctx context.Context, n int) (made []nodegroup.Instance, err error) {
	if n < 0 {
		return nil, fmt.Errorf("grow %s: cannot add %d nodes", g.ID(), n)
	}
	if n == 0 {
		return nil, nil
	}
	if err := g.changing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.changing.Release(1)

	before := g.Instances()
	if err := checkRoom(len(before), g.Limits().Max, n); err != nil {
		return nil, fmt.Errorf("grow %s: %w", g.ID(), err)
	}
	// Linode refuses the whole of a count that it cannot fill, so smaller steps get what is left.
	for left, step := n, n; left > 0 && step > 0; step = min(step, left) {
		err = g.raiseCount(ctx, len(before)+n-left, step)
		switch {
		case err == nil:
			left -= step
			made = g.addedSince(before, n-left)
		case errors.Is(err, pool.ErrSoldOut), errors.Is(err, pool.ErrOverQuota):
			step /= 2
		default:
			step = 0
		}
	}
	return made, toNodeGroupError(err)
}

// addedSince returns the newest instances, up to a number, that are not among the earlier ones.
func (g *adoptedGroup) addedSince(before []nodegroup.Instance, most int) []nodegroup.Instance {
	added := slices.DeleteFunc(g.Instances(), func(instance nodegroup.Instance) bool {
		return slices.ContainsFunc(before, func(old nodegroup.Instance) bool { return old.ID == instance.ID })
	})
	return added[max(len(added)-most, 0):]
}

// raiseCount adds n nodes to a group of a size.
func (g *adoptedGroup) raiseCount(ctx context.Context, size, n int) error {
	var count int
	grown, err := g.provider.client.Grow(ctx, g.poolID, func(current pool.Pool) (_ int, err error) {
		count, err = g.nextCount(current, size, n)
		return count, err
	})
	if errors.Is(err, pool.ErrUncertain) {
		if fresh, readErr := g.provider.client.Get(ctx, g.poolID); readErr != nil {
			klog.FromContext(ctx).V(1).Info("Cannot read a pool whose reply was lost", "pool", g.poolID, "err", readErr)
		} else if fresh.Count >= count {
			grown, err = fresh, nil
		}
	}
	if err == nil || errors.Is(err, pool.ErrUncertain) {
		g.recordCount(count, grown)
	}
	return err
}

// nextCount returns the count that adds n nodes to a group of a size, given the pool as just read.
func (g *adoptedGroup) nextCount(current pool.Pool, size, n int) (count int, err error) {
	p := g.provider
	p.update(func(now time.Time) { p.cache.put(current, now) })
	p.mu.RLock()
	defer p.mu.RUnlock()
	r, err := g.cached()
	if err != nil {
		return 0, err
	}
	if why := r.adoption.whyUnsettled(current, p.clock.Now()); why != "" {
		return 0, errors.New(why)
	}
	if _, remaining := r.adoption.remaining(current); remaining != current.Count {
		return 0, errors.New("its count still includes a node that has been deleted")
	}
	return max(min(size, current.Count)+n, current.Count), nil
}

// recordCount notes a count that was sent, and the pool that came of it, which is zero if that is unknown.
func (g *adoptedGroup) recordCount(count int, grown pool.Pool) {
	p := g.provider
	p.update(func(now time.Time) {
		r, err := g.cached()
		if err != nil {
			return
		}
		p.cache.invalidate()
		a := r.adoption
		a.sent, a.sentAt, a.inDoubt = count, now, grown.ID == 0
		if a.changes++; !a.inDoubt {
			p.cache.put(grown, now)
		}
	})
}

// Remove deletes the instances' nodes by name. It returns nodegroup.ErrSpared for the pool's last node,
// for one that has been recycled since the last Refresh, and while the pool's count is changing.
func (g *adoptedGroup) Remove(ctx context.Context, ids ...nodegroup.InstanceID) error {
	return removeEach(ctx, g.ID(), ids, g.remove)
}

func (g *adoptedGroup) remove(ctx context.Context, id nodegroup.InstanceID) error {
	p := g.provider
	if err := g.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.changing.Release(1)

	known := slices.ContainsFunc(g.Instances(), func(instance nodegroup.Instance) bool { return instance.ID == id })
	if !known && !strings.HasPrefix(string(id), strconv.Itoa(g.poolID)+"-") {
		return nodegroup.ErrNotFound
	}
	if _, err := p.reread(ctx, g.poolID); errors.Is(err, pool.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	nodeID, err := g.nodeToDelete(id, known)
	if err != nil || nodeID == "" {
		return err
	}
	if err := p.client.DeleteNode(ctx, nodeID); err != nil {
		return err
	}
	p.update(func(now time.Time) {
		if r, err := g.cached(); err == nil {
			p.cache.invalidate()
			r.adoption.deletedAt[nodeID] = now
			r.adoption.sent--
			r.adoption.changes++
		}
	})
	return nil
}

// nodeToDelete returns the ID of an instance's node, or "" if it is gone. The pool has just been
// read, and known says whether the group had the instance before that.
func (g *adoptedGroup) nodeToDelete(id nodegroup.InstanceID, known bool) (string, error) {
	p := g.provider
	p.mu.RLock()
	defer p.mu.RUnlock()
	r, err := g.cached()
	if err != nil {
		return "", fmt.Errorf("%w: %w", nodegroup.ErrSpared, err)
	}
	m := r.adoption.machine(id)
	if m == nil {
		return "", nil
	}
	nodes, count := r.adoption.remaining(r.Pool)
	why := r.adoption.whyUnsettled(r.Pool, p.clock.Now())
	switch {
	case !known:
		return "", nodegroup.ErrNotFound
	case why != "":
	case m.node.ID == "":
		why = "LKE does not list its node yet"
	case wasReplaced(m.reported, m.node):
		why = replacedReason
	case min(len(nodes), count) <= 1:
		why = "it is its pool's last node, which can be replaced only if max-size allows a second"
	case len(nodes) > count:
		why = fmt.Sprintf("its pool lists %d nodes for a count of %d, so LKE is removing some", len(nodes), count)
	default:
		return m.node.ID, nil
	}
	return "", fmt.Errorf("%w: %s", nodegroup.ErrSpared, why)
}
