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
	// newestID is the highest pool ID that has been seen.
	newestID int
	// syncedList is the last list, if the cache still matches it exactly.
	syncedList []pool.Pool
}

type cachedPool struct {
	pool.Pool
	// machine stands for the whole of a one-node pool. Its node is the pool's primaryNode.
	machine
	key roleKey
	// orderedBy is the group that this process ordered the pool for, until its labels or taints are edited.
	orderedBy string
	// adoption is nil unless the pool is adopted.
	adoption *adoption
	// unlistedSince is when the provider created the pool. It is zero once a list has shown the pool.
	unlistedSince time.Time
	// madeUnprotected is true if Linode made the pool without a protection that its order asked for.
	madeUnprotected bool
}

type order struct {
	group string
	// after is the newest pool at the time of the order. Tags are used again, and a stale list may show an older pool with this one.
	after int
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
	c.newestID = max(c.newestID, p.ID)
	r, node := c.pools[p.ID], primaryNode(p.Nodes)
	if r == nil {
		r = &cachedPool{machine: newMachine(instanceID(p.ID), node, now)}
		c.pools[p.ID] = r
	}
	r.observe(node, now)
	key := roleKeyOf(p.Labels, p.Taints)
	if key != r.key {
		r.orderedBy = ""
	}
	r.Pool, r.key = p, key
	for _, tag := range p.Tags {
		if o := c.orders[tag]; o != nil && p.ID > o.after {
			r.orderedBy = o.group
			delete(c.orders, tag)
		}
	}
	return r
}

// changesTo counts how often the provider has resized a pool.
func (c *poolCache) changesTo(id int) int {
	if r := c.pools[id]; r != nil && r.adoption != nil {
		return r.adoption.changes
	}
	return 0
}

// orderTagsInUse returns the order tags of the pools and of the open orders.
func (c *poolCache) orderTagsInUse() map[string]bool {
	inUse := map[string]bool{}
	for tag := range c.orders {
		inUse[tag] = true
	}
	for _, r := range c.pools {
		if at := slices.IndexFunc(r.Tags, isOrderTag); at >= 0 {
			inUse[r.Tags[at]] = true
		}
	}
	return inUse
}

// machines yields the machine of each pool that is not adopted, and the machines of those that are.
func (c *poolCache) machines(yield func(*machine) bool) {
	for _, r := range c.pools {
		machines := []*machine{&r.machine}
		if r.adoption != nil {
			machines = r.adoption.machines
		}
		for _, m := range machines {
			if !yield(m) {
				return
			}
		}
	}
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
		if r := c.pools[p.ID]; r != nil && r.adoption != nil && r.adoption.doubts(r.Pool, p) {
			mismatched = append(mismatched, p.ID)
		} else if since, gone := c.deletedAt[p.ID]; !gone {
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
	for m := range c.machines {
		m.reported = m.node
	}
	differs := func(listed pool.Pool) bool {
		r := c.pools[listed.ID]
		return r == nil || r.adoption != nil && r.adoption.doubts(r.Pool, listed)
	}
	if len(c.orders) == 0 && len(c.pools) == len(list) && !slices.ContainsFunc(list, differs) {
		c.syncedList = list
	}
}

// byAge returns the pools from oldest to newest.
func (c *poolCache) byAge() []*cachedPool {
	return slices.SortedFunc(maps.Values(c.pools), func(a, b *cachedPool) int { return a.ID - b.ID })
}
