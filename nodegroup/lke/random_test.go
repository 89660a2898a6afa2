package lke_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const maxSize = 5

var randomFaults = []fake.LKEFault{
	fake.LKEStatus(408), fake.LKEStatus(429), fake.LKEStatus(500), fake.LKEStatus(504).Applied(),
	fake.LKEEmptyReply(200), fake.LKEEmptyReply(404), fake.LKECutOffReply(), fake.LKELostReply(), fake.LKELostRequest(),
}

// runWithFaults grows and shrinks a group at random under faults, and returns the pools that are left.
func runWithFaults(t *testing.T, seed uint64) []pool.Pool {
	random := rand.New(rand.NewPCG(seed, 1))
	w := newWorld(t, fake.LKEOptions{Seed: seed, PageSize: 4}, fmt.Sprint(emptyGroup, "max-size = ", maxSize))
	w.add(small)
	group := w.group(small)
	w.OnCall(func(call fake.LKECall) (fault fake.LKEFault) {
		pools := w.Pools()
		at := slices.IndexFunc(pools, func(p pool.Pool) bool { return p.ID == call.PoolID })
		switch {
		case call.Op == fake.LKEDeletePool && at >= 0:
			require.Greater(t, len(pools), 1, "the last pool")
			require.Equal(t, 1, pools[at].Count, "a pool that has grown")
		case call.Op == fake.LKECreatePool:
			require.Less(t, len(singles(pools)), maxSize, "the maximum")
			require.False(t, slices.ContainsFunc(pools, func(p pool.Pool) bool { return slices.Equal(p.Tags, call.Tags) }), "an order bought twice")
		}
		if random.IntN(3) == 0 {
			fault = randomFaults[random.IntN(len(randomFaults))]
		}
		return fault
	})
	for range 60 {
		pools := w.Pools()
		some := pools[random.IntN(len(pools))].ID
		switch random.IntN(12) {
		case 0, 1, 2:
			_, _ = group.Grow(w.ctx, 1+random.IntN(3))
		case 3, 4, 5:
			all := members(group)
			_ = group.Remove(w.ctx, all[random.IntN(len(all)+1):]...)
		case 6:
			w.FreezeLists(30 * time.Second)
		case 7:
			w.RecyclePool(some)
		case 8:
			if len(pools) > 1 && random.IntN(4) > 0 {
				w.DeletePool(some)
			} else if len(pools) > 1 {
				w.UpdatePool(some, func(p *pool.Pool) { p.Count = 2 })
			}
		default:
			w.clock.Step(time.Duration(random.IntN(60)) * time.Second)
			_, _ = w.provider.Refresh(w.ctx)
		}
	}
	w.OnCall(nil)
	w.clock.Step(10 * time.Minute)
	require.ElementsMatch(t, singles(w.Pools()), members(w.group(small)), "once the faults stop")
	before := w.Requests(fake.LKEAnyCall) - w.Requests(fake.LKEListPools)
	w.refresh()
	require.Equal(t, before, w.Requests(fake.LKEAnyCall)-w.Requests(fake.LKEListPools), "nothing is left to ask")
	return w.Pools()
}

func singles(pools []pool.Pool) (all []nodegroup.InstanceID) {
	for _, p := range pools {
		if p.Count == 1 {
			all = append(all, id(p.ID))
		}
	}
	return all
}

func TestRandomFaultsBreakNoPromise(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runWithFaults(t, seed) })
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	first := runWithFaults(t, 1)
	for range 5 {
		require.Equal(t, first, runWithFaults(t, 1))
	}
	require.NotEqual(t, first, runWithFaults(t, 2))
}
