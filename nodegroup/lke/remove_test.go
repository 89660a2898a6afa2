package lke_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAPoolThatChangedSinceTheScanIsSpared(t *testing.T) {
	edit := func(change func(*pool.Pool)) func(*world, int) {
		return func(w *world, id int) { w.UpdatePool(id, change) }
	}
	for reason, change := range map[string]func(*world, int){
		"it has 2 nodes":    edit(func(p *pool.Pool) { p.Count = 2 }),
		"own autoscaler":    edit(func(p *pool.Pool) { p.Autoscaled = true }),
		"resource lock":     edit(func(p *pool.Pool) { p.Locked = true }),
		"lacks the tag":     edit(func(p *pool.Pool) { p.Tags = nil }),
		"has been replaced": func(w *world, id int) { w.RecyclePool(id); w.clock.Step(time.Minute) },
		"holds 2 machines": func(w *world, _ int) {
			w.Fail(fake.LKEGetPool, 1, fake.LKEFault{})
			w.Fail(fake.LKEGetPool, 1, fake.LKEReply(200, "application/json",
				`{"id":101,"type":"g6-standard-2","count":1,"tags":["trimtab"],"nodes":[{"id":"a"},{"id":"b"}]}`))
		},
	} {
		w := newWorld(t, fake.LKEOptions{}, "only-owned-pools = true")
		victim := w.AddPool(pool.Spec{Type: small, Tags: []string{"trimtab"}}).ID
		w.add(large)
		group := w.group(small)
		change(w, victim)
		err := group.Remove(w.ctx, id(victim))
		require.ErrorIs(t, err, nodegroup.ErrSpared, reason)
		require.ErrorContains(t, err, reason)
		require.Zero(t, w.Requests(fake.LKEDeletePool))
	}
}

func TestTheLastPoolIsNeverDeleted(t *testing.T) {
	for name, remove := range map[string]func(w *world, group nodegroup.NodeGroup, pools []int){
		"in one call": func(w *world, group nodegroup.NodeGroup, pools []int) {
			require.ErrorIs(t, group.Remove(w.ctx, ids(pools...)...), nodegroup.ErrSpared)
		},
		"concurrently": func(w *world, group nodegroup.NodeGroup, pools []int) {
			var callers sync.WaitGroup
			for _, poolID := range pools {
				callers.Go(func() { _ = group.Remove(w.ctx, id(poolID)) })
			}
			callers.Wait()
		},
		"when the others went unseen": func(w *world, _ nodegroup.NodeGroup, pools []int) {
			w.FreezeLists(time.Hour)
			w.DeletePool(pools[0])
			w.DeletePool(pools[1])
			require.ErrorContains(t, w.group(small).Remove(w.ctx, id(pools[2])), "last pool")
		},
		"when deletions seem to fail": func(w *world, group nodegroup.NodeGroup, pools []int) {
			w.Fail(fake.LKEDeletePool, -1, fake.LKELostReply())
			require.ErrorIs(t, group.Remove(w.ctx, ids(pools...)...), nodegroup.ErrSpared)
		},
	} {
		w := newWorld(t, fake.LKEOptions{}, "")
		pools := []int{w.add(small), w.add(small), w.add(small)}
		remove(w, w.group(small), pools)
		require.Len(t, w.Pools(), 1, name)
	}
}

func TestNothingIsDeletedUnread(t *testing.T) {
	for unreadable := range 2 {
		w := newWorld(t, fake.LKEOptions{}, "")
		pools := []int{w.add(small), w.add(small)}
		group := w.group(small)
		w.OnCall(func(call fake.LKECall) (fault fake.LKEFault) {
			if call.PoolID == pools[unreadable] {
				fault = fake.LKEEmptyReply(404)
			}
			return fault
		})
		require.Error(t, group.Remove(w.ctx, id(pools[0])))
		require.Zero(t, w.Requests(fake.LKEDeletePool))
		require.Len(t, group.Instances(), 2)
	}
}

func TestRemovingWhatIsGoneOrWasNeverThere(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	kept, gone := w.add(small), w.add(small)
	group := w.group(small)
	w.DeletePool(gone)
	require.NoError(t, group.Remove(w.ctx, id(gone), id(99999)))
	require.Equal(t, ids(kept), members(group))

	unseen := w.add(small)
	for _, odd := range []nodegroup.InstanceID{id(unseen), "", "-1", "0" + id(kept), "../1"} {
		require.ErrorIs(t, group.Remove(w.ctx, odd), nodegroup.ErrNotFound, odd)
	}
	require.Zero(t, w.Requests(fake.LKEDeletePool))
}

// A removal reads pools afresh, but its caller has drained only what the last Refresh showed.
func TestAnEarlierRemovalDoesNotHideARecycling(t *testing.T) {
	for name, first := range map[string]int{"of the same pool": 0, "of another": 1} {
		w := newWorld(t, fake.LKEOptions{}, "")
		pools := []int{w.add(small), w.add(small), w.add(small)}
		group := w.group(small)
		w.RecyclePool(pools[0])
		w.clock.Step(time.Minute)
		_ = group.Remove(w.ctx, id(pools[first]))
		require.ErrorIs(t, group.Remove(w.ctx, id(pools[0])), nodegroup.ErrSpared, name)
		require.NoError(t, w.group(small).Remove(w.ctx, id(pools[0])), name)
	}
}
