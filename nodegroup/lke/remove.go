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

// Remove deletes the instances' pools. It spares one that has grown, been recycled or
// left the group since the last Refresh, and the cluster's last.
func (g *group) Remove(ctx context.Context, ids ...nodegroup.InstanceID) error {
	var errs []error
	for _, id := range ids {
		if err := g.remove(ctx, id); err != nil {
			errs = append(errs, fmt.Errorf("remove %s from %s: %w", id, g.linodeType, err))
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
	// One at a time, or two removals could each count on the other's pool to be the last.
	if err := p.removing.enter(ctx); err != nil {
		return err
	}
	defer p.removing.leave()

	before, gone, member := g.recall(id)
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
	if reason := p.whySpared(before, fresh); reason != "" {
		return fmt.Errorf("%w: %s", nodegroup.ErrSpared, reason)
	}
	if err := p.client.Delete(ctx, id); err != nil {
		return err
	}
	p.update(func(now time.Time) { p.ledger.drop(id, now) })
	return nil
}

// recall returns what the caller knew of a pool when it chose to remove it.
func (g *group) recall(id int) (node pool.Node, gone, member bool) {
	p := g.provider
	p.mu.RLock()
	defer p.mu.RUnlock()
	if r := p.ledger.pools[id]; r != nil {
		return r.reported, false, r.Type == g.linodeType && p.whyIgnored(r.Pool) == ""
	}
	_, gone = p.ledger.gone[id]
	return pool.Node{}, gone, false
}

func (p *Provider) whySpared(before pool.Node, fresh pool.Pool) string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if reason := p.whyIgnored(fresh); reason != "" {
		return reason
	}
	if len(fresh.Nodes) > 1 {
		return fmt.Sprintf("it holds %d machines for now", len(fresh.Nodes))
	}
	if now := leadNode(fresh.Nodes); before.LinodeID != 0 && now.LinodeID != 0 && now.LinodeID != before.LinodeID {
		return "its machine has been replaced by one that was not drained"
	}
	return ""
}

// confirmAnotherPool reads other pools until one proves to exist, as a list could be stale.
func (p *Provider) confirmAnotherPool(ctx context.Context, except int) error {
	p.mu.RLock()
	var others []int
	for id, r := range p.ledger.pools {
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
