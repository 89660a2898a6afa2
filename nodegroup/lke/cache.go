package lke

import (
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/pool"
)

const (
	// uncertainOrderTimeout is how long an order of unknown outcome counts as an upcoming node.
	uncertainOrderTimeout = 2 * time.Minute
	// creationGracePeriod is how long a new pool may be missing from lists before it is read by its ID.
	creationGracePeriod = time.Minute
	// deletionGracePeriod is how long a deleted pool may stay in lists before it is read by its ID.
	deletionGracePeriod = 5 * time.Minute
	tombstoneTTL        = time.Hour
)

// poolCache holds the cluster's pools. Linode's lists can lag, so the cache corrects them
// with what the provider has created, deleted and read since. It does no I/O.
type poolCache struct {
	pools map[int]*cachedPool
	// deletedAt holds a tombstone for each deleted pool, so that a stale list cannot bring it back.
	deletedAt map[int]time.Time
	// orders holds, by tag, the requests to create a pool that are in flight or of unknown outcome.
	orders map[string]*order
	// syncedList is the last list, if the cache still matches it exactly.
	syncedList []pool.Pool
}

type cachedPool struct {
	pool.Pool
	// node is the pool's primaryNode. It is zero while LKE lists none.
	node pool.Node
	// reported is node as of the last Refresh, which is the one that a caller would have drained.
	reported pool.Node
	// created is the Linode's creation time if createdIsExact. Until that has been read, it is
	// when the pool was first seen, or when its machine was seen to be replaced.
	created        time.Time
	createdIsExact bool
	// unlistedSince is when the provider created the pool. It is zero once a list has shown the pool.
	unlistedSince time.Time
}

type order struct {
	linodeType string
	// uncertainSince is when the request ended with an unknown outcome. It is zero while it is in flight.
	uncertainSince time.Time
}

func newPoolCache() poolCache {
	return poolCache{pools: map[int]*cachedPool{}, deletedAt: map[int]time.Time{}, orders: map[string]*order{}}
}

func (c *poolCache) invalidate() { c.syncedList = nil }

// inSyncWith reports whether merging a list would change nothing. Comparing addresses is
// enough, because the client returns the same slice for an unchanged reply.
func (c *poolCache) inSyncWith(list []pool.Pool) bool {
	return len(list) > 0 && len(list) == len(c.syncedList) && &list[0] == &c.syncedList[0]
}

// put stores a pool, and forgets the order that created it.
func (c *poolCache) put(p pool.Pool, now time.Time) *cachedPool {
	c.invalidate()
	delete(c.deletedAt, p.ID)
	for _, tag := range p.Tags {
		delete(c.orders, tag)
	}
	r, node := c.pools[p.ID], primaryNode(p.Nodes)
	if r == nil {
		r = &cachedPool{created: now, reported: node}
		c.pools[p.ID] = r
	}
	if r.node.LinodeID != 0 && r.node.LinodeID != node.LinodeID {
		r.created, r.createdIsExact = now, false
	}
	r.Pool, r.node = p, node
	return r
}

// primaryNode picks the node that represents a one-node pool. It prefers a ready one,
// because a pool lists two nodes during a rolling update.
func primaryNode(nodes []pool.Node) pool.Node {
	if len(nodes) == 0 {
		return pool.Node{}
	}
	return nodes[max(slices.IndexFunc(nodes, func(n pool.Node) bool { return n.Ready }), 0)]
}

func (c *poolCache) drop(id int, now time.Time) {
	c.invalidate()
	delete(c.pools, id)
	c.deletedAt[id] = now
}

// merge applies a list to the cache. It returns the pools on which the two disagree.
// The caller must read those by their IDs, because the list may be stale.
func (c *poolCache) merge(list []pool.Pool, now time.Time) (mismatched []int) {
	listed := make(map[int]bool, len(list))
	for _, p := range list {
		listed[p.ID] = true
		if since, gone := c.deletedAt[p.ID]; !gone {
			c.put(p, now).unlistedSince = time.Time{}
		} else if now.Sub(since) >= deletionGracePeriod {
			mismatched = append(mismatched, p.ID)
		}
	}
	for id, r := range c.pools {
		if !listed[id] && now.Sub(r.unlistedSince) >= creationGracePeriod {
			mismatched = append(mismatched, id)
		}
	}
	maps.DeleteFunc(c.deletedAt, func(id int, since time.Time) bool { return !listed[id] && now.Sub(since) >= tombstoneTTL })
	maps.DeleteFunc(c.orders, func(_ string, o *order) bool {
		return !o.uncertainSince.IsZero() && now.Sub(o.uncertainSince) >= uncertainOrderTimeout
	})
	slices.Sort(mismatched)
	return mismatched
}

// finishRefresh notes which nodes the caller is about to see. If the cache matches the list
// and no order is open, later refreshes can skip the same list.
func (c *poolCache) finishRefresh(list []pool.Pool) {
	for _, r := range c.pools {
		r.reported = r.node
	}
	if len(c.orders) == 0 && len(c.pools) == len(list) && !slices.ContainsFunc(list, func(p pool.Pool) bool { return c.pools[p.ID] == nil }) {
		c.syncedList = list
	}
}

// byAge returns the pools from oldest to newest.
func (c *poolCache) byAge() []*cachedPool {
	return slices.SortedFunc(maps.Values(c.pools), func(a, b *cachedPool) int { return a.ID - b.ID })
}
