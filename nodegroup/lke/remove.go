package lke

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// Remove deletes the instances' pools. It returns nodegroup.ErrSpared for the cluster's last pool,
// and for one that has grown, been recycled or left the group since the last Refresh.
func (g *group) Remove(ctx context.Context, ids ...nodegroup.InstanceID) error {
	return removeEach(ctx, g.id, ids, g.remove)
}

// removeEach goes on after a failure.
func removeEach(ctx context.Context, group string, ids []nodegroup.InstanceID, remove func(context.Context, nodegroup.InstanceID) error) error {
	var errs []error
	for _, id := range ids {
		if err := remove(ctx, id); err != nil {
			errs = append(errs, fmt.Errorf("remove %s from %s: %w", id, group, err))
		}
	}
	return joinErrors(errs, "; ")
}

func (g *group) remove(ctx context.Context, instance nodegroup.InstanceID) error {
	p := g.provider
	if strings.HasPrefix(string(instance), orderTagPrefix) {
		return fmt.Errorf("%w: it is an order whose pool has not been seen", nodegroup.ErrSpared)
	}
	id, err := strconv.Atoi(string(instance))
	if err != nil || id <= 0 || instanceID(id) != instance {
		return nodegroup.ErrNotFound
	}
	// Removals run one at a time. Otherwise two could each see the other's pool, and delete the last two.
	if err := p.removing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.removing.Release(1)

	before, gone, member := g.lastReported(id)
	if gone {
		return nil
	}
	// The pool itself is read last, to leave the least time for it to change.
	var isLast error
	if member {
		isLast = p.confirmAnotherPool(ctx, id)
	}
	fresh, err := p.reread(ctx, id)
	switch {
	case errors.Is(err, pool.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !member:
		return nodegroup.ErrNotFound
	case isLast != nil:
		return isLast
	}
	if reason := g.whyNotDeletable(before, fresh); reason != "" {
		return fmt.Errorf("%w: %s", nodegroup.ErrSpared, reason)
	}
	if err := p.client.Delete(ctx, id); err != nil {
		return err
	}
	p.update(func(now time.Time) { p.cache.drop(id, now) })
	return nil
}

// lastReported returns what the caller knew of a pool when it chose to remove it.
func (g *group) lastReported(id int) (node pool.Node, gone, member bool) {
	p := g.provider
	p.mu.RLock()
	defer p.mu.RUnlock()
	if r := p.cache.pools[id]; r != nil {
		_, member = g.members[id]
		return r.reported, false, member
	}
	_, gone = p.cache.deletedAt[id]
	return pool.Node{}, gone, false
}

func (g *group) whyNotDeletable(before pool.Node, fresh pool.Pool) string {
	p := g.provider
	p.mu.RLock()
	defer p.mu.RUnlock()
	if reason := p.whyIgnored(fresh); reason != "" {
		return reason
	}
	if machines := max(len(fresh.Nodes), fresh.Count); machines > 1 {
		return fmt.Sprintf("it holds %d machines for now", machines)
	}
	if _, member := g.members[fresh.ID]; !member {
		return "it has left the group"
	}
	if wasReplaced(before, primaryNode(fresh.Nodes)) {
		return replacedReason
	}
	return ""
}

// confirmAnotherPool reads other pools until one proves to exist, as a list could be stale.
func (p *Provider) confirmAnotherPool(ctx context.Context, except int) error {
	p.mu.RLock()
	var others []int
	for id, r := range p.cache.pools {
		if id != except && r.Count > 0 {
			others = append(others, id)
		}
	}
	p.mu.RUnlock()
	slices.Sort(others)
	for _, id := range others {
		other, err := p.reread(ctx, id)
		if err == nil && other.Count > 0 {
			return nil
		}
		if err != nil && !errors.Is(err, pool.ErrNotFound) {
			return err
		}
	}
	return fmt.Errorf("%w: it is the cluster's last pool", nodegroup.ErrSpared)
}
