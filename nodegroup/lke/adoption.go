package lke

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// adoption follows the nodes of an adopted pool. It corrects what Linode says of
// the pool with the provider's own changes, which may take time to show. It does no I/O.
type adoption struct {
	// machines has one for each node that is listed, counted or possibly ordered.
	machines []*machine
	// deletedAt holds a tombstone for each deleted node, by its node ID.
	deletedAt map[string]time.Time
	// sent is the last count that the provider sent, less the nodes that it has deleted since.
	sent   int
	sentAt time.Time
	// inDoubt is true while that count may yet take effect, as its reply was lost.
	inDoubt bool
	// changes counts the provider's changes, so that a read that one overtook can be dropped.
	changes int
	// unnamed counts the machines that were given an ID before LKE listed their node.
	unnamed int
}

// doubts reports whether a listed pool must be read by its ID. Nothing in a
// list says how old it is, so one that shows other nodes may be stale.
func (a *adoption) doubts(known, listed pool.Pool) bool {
	sameMachine := func(a, b pool.Node) bool { return a.ID == b.ID && a.LinodeID == b.LinodeID }
	return a.inDoubt || known.Count != listed.Count || !slices.EqualFunc(known.Nodes, listed.Nodes, sameMachine) ||
		slices.ContainsFunc(listed.Nodes, a.wasDeleted)
}

func (a *adoption) wasDeleted(node pool.Node) bool {
	_, deleted := a.deletedAt[node.ID]
	return deleted
}

// remaining returns a pool's nodes and count without the nodes that the provider has deleted.
func (a *adoption) remaining(p pool.Pool) (nodes []pool.Node, count int) {
	nodes = slices.DeleteFunc(slices.Clone(p.Nodes), a.wasDeleted)
	// Nodes that are listed beyond the count have been taken off it already.
	stillCounted := len(p.Nodes) - len(nodes) - max(len(p.Nodes)-p.Count, 0)
	return nodes, p.Count - max(stillCounted, 0)
}

// sync brings the machines into line with the pool. A machine keeps its ID when LKE lists its node.
func (a *adoption) sync(p pool.Pool, now time.Time) {
	maps.DeleteFunc(a.deletedAt, func(_ string, since time.Time) bool { return now.Sub(since) >= deletionGracePeriod })
	nodes, count := a.remaining(p)
	if a.inDoubt = a.inDoubt && count < a.sent && now.Sub(a.sentAt) < uncertainOrderTimeout; a.inDoubt {
		count = a.sent
	}
	byNode := make(map[string]*machine, len(a.machines))
	var unlisted []*machine
	for _, m := range a.machines {
		if m.node.ID == "" {
			unlisted = append(unlisted, m)
		} else {
			byNode[m.node.ID] = m
		}
	}
	a.machines = make([]*machine, 0, count)
	for _, node := range nodes {
		m := byNode[node.ID]
		switch {
		case node.ID == "":
			continue
		case m != nil:
		case len(unlisted) > 0:
			m, unlisted = unlisted[0], unlisted[1:]
		default:
			m = new(newMachine(nodegroup.InstanceID(node.ID), node, now))
		}
		m.observe(node, now)
		a.machines = append(a.machines, m)
	}
	a.machines = append(a.machines, unlisted[:min(max(count-len(a.machines), 0), len(unlisted))]...)
	for len(a.machines) < count {
		// The time keeps the ID apart from those of an earlier process.
		a.unnamed++
		id := nodegroup.InstanceID(fmt.Sprintf("%d-new-%d-%d", p.ID, now.Unix(), a.unnamed))
		a.machines = append(a.machines, new(newMachine(id, pool.Node{}, now)))
	}
}

func (a *adoption) machine(id nodegroup.InstanceID) *machine {
	if at := slices.IndexFunc(a.machines, func(m *machine) bool { return m.id == id }); at >= 0 {
		return a.machines[at]
	}
	return nil
}

// whyUnsettled returns why the pool, as just read, may not show its true count, or "".
// A count that is worked out from it could then buy too many nodes, or delete some.
func (a *adoption) whyUnsettled(p pool.Pool, now time.Time) string {
	switch _, count := a.remaining(p); {
	case a.inDoubt:
		return "an order whose reply was lost may yet change its count"
	case count < a.sent && now.Sub(a.sentAt) < creationGracePeriod:
		return fmt.Sprintf("it has a count of %d, although it has just been raised to %d", count, a.sent)
	}
	return ""
}
