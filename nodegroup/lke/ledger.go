package lke

import (
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/pool"
)

const (
	// orderPatience is how long an order of unknown outcome counts as a node on its way.
	orderPatience = 2 * time.Minute
	// listingPatience is how long a new pool may be missing from lists without being asked after.
	listingPatience = time.Minute
	// deletionPatience is how long a deleted pool may linger in lists without being asked after.
	deletionPatience = 5 * time.Minute
	tombstoneLife    = time.Hour
)

// ledger is what the provider believes to exist: Linode's lists, corrected by what
// it has done and read since. It does no I/O.
type ledger struct {
	pools map[int]*record
	// gone holds when pools were deleted, so that a stale list cannot bring them back.
	gone map[int]time.Time
	// orders, by tag, are the creates in flight and those of unknown outcome.
	orders map[string]*order
	// agreed is the list that the ledger matches exactly, if any.
	agreed []pool.Pool
}

type record struct {
	pool.Pool
	// node is the one that stands for the pool. It is zero while LKE lists none.
	node pool.Node
	// reported is node as of the last Refresh, which is the one that a caller would have drained.
	reported pool.Node
	// created is the Linode's creation time if dated, else when it was first seen or missed.
	created time.Time
	dated   bool
	// unlistedSince is when we made the pool, until a list has shown it.
	unlistedSince time.Time
}

type order struct {
	linodeType string
	// doubtedSince is zero while the order is in flight.
	doubtedSince time.Time
}

func newLedger() ledger {
	return ledger{pools: map[int]*record{}, gone: map[int]time.Time{}, orders: map[string]*order{}}
}

func (l *ledger) unsettle() { l.agreed = nil }

// agrees reports that a list holds no news. The client returns the very same slice for an unchanged reply.
func (l *ledger) agrees(list []pool.Pool) bool {
	return len(list) > 0 && len(list) == len(l.agreed) && &list[0] == &l.agreed[0]
}

// put records a pool, and closes the order that it answers.
func (l *ledger) put(p pool.Pool, now time.Time) *record {
	l.unsettle()
	delete(l.gone, p.ID)
	for _, tag := range p.Tags {
		delete(l.orders, tag)
	}
	r, node := l.pools[p.ID], leadNode(p.Nodes)
	if r == nil {
		r = &record{created: now, reported: node}
		l.pools[p.ID] = r
	}
	if r.node.LinodeID != 0 && r.node.LinodeID != node.LinodeID {
		r.created, r.dated = now, false
	}
	r.Pool, r.node = p, node
	return r
}

// leadNode prefers a ready node, since a pool lists two while it is being rolled.
func leadNode(nodes []pool.Node) pool.Node {
	if len(nodes) == 0 {
		return pool.Node{}
	}
	return nodes[max(slices.IndexFunc(nodes, func(n pool.Node) bool { return n.Ready }), 0)]
}

func (l *ledger) drop(id int, now time.Time) {
	l.unsettle()
	delete(l.pools, id)
	l.gone[id] = now
}

// merge takes in a list. It returns the pools on which list and ledger disagree,
// and which must be read one by one, because lists can be stale.
func (l *ledger) merge(list []pool.Pool, now time.Time) (disputed []int) {
	listed := make(map[int]bool, len(list))
	for _, p := range list {
		listed[p.ID] = true
		if since, gone := l.gone[p.ID]; !gone {
			l.put(p, now).unlistedSince = time.Time{}
		} else if now.Sub(since) >= deletionPatience {
			disputed = append(disputed, p.ID)
		}
	}
	for id, r := range l.pools {
		if !listed[id] && now.Sub(r.unlistedSince) >= listingPatience {
			disputed = append(disputed, id)
		}
	}
	maps.DeleteFunc(l.gone, func(id int, since time.Time) bool { return !listed[id] && now.Sub(since) >= tombstoneLife })
	maps.DeleteFunc(l.orders, func(_ string, o *order) bool {
		return !o.doubtedSince.IsZero() && now.Sub(o.doubtedSince) >= orderPatience
	})
	slices.Sort(disputed)
	return disputed
}

// settle ends a refresh. It lets later ones skip this list, if nothing is left open.
func (l *ledger) settle(list []pool.Pool) {
	for _, r := range l.pools {
		r.reported = r.node
	}
	if len(l.orders) == 0 && len(l.pools) == len(list) && !slices.ContainsFunc(list, func(p pool.Pool) bool { return l.pools[p.ID] == nil }) {
		l.agreed = list
	}
}

// byAge returns the pools from oldest to newest.
func (l *ledger) byAge() []*record {
	return slices.SortedFunc(maps.Values(l.pools), func(a, b *record) int { return a.ID - b.ID })
}
