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

const (
	adoptAll  = "adopt-pools = all\n"
	firstPool = 101
	adopted   = "pool-101"
)

// newAdoptedWorld has one adopted pool of three nodes. It fails the test if a lower count is ever sent, or the pool is emptied.
func newAdoptedWorld(t *testing.T, opts fake.LKEOptions, lines string) *world {
	w := newWorld(t, opts, adoptAll+lines)
	w.AddPool(pool.Spec{Type: small, Count: 3, Taints: batchTaints, Tags: []string{"mine"}})
	w.OnCall(func(call fake.LKECall) fake.LKEFault {
		w.checkAdoptedCall(call)
		return fake.LKEFault{}
	})
	return w
}

func (w *world) count() int { return w.Pools()[0].Count }

func (w *world) setCount(count int) { w.UpdatePool(firstPool, func(p *pool.Pool) { p.Count = count }) }

func (w *world) checkAdoptedCall(call fake.LKECall) {
	require.NotContains(w.t, []fake.LKEOp{fake.LKECreatePool, fake.LKEDeletePool}, call.Op)
	if call.Op == fake.LKEUpdatePool {
		require.Greater(w.t, call.Count, w.count(), "a count that does not grow the pool")
	}
	if call.Op == fake.LKEDeleteNode && slices.ContainsFunc(w.Pools()[0].Nodes, func(n pool.Node) bool { return n.ID == call.NodeID }) {
		require.Greater(w.t, w.count(), 1, "the last node")
	}
}

func TestWhichPoolsAreAdopted(t *testing.T) {
	for config, want := range map[string][]string{
		"":                                       {small},
		adoptAll:                                 {small, "pool-101", "pool-102", "pool-103"},
		"adopt-pools = 101, 104":                 {small, "pool-101"},
		adoptAll + "do-not-import-pool-id = 102": {small, "pool-101", "pool-103"},
		adoptAll + "only-owned-pools = true":     {small},
		"adopt-pools = 102\nonly-owned-pools = true": {small, "pool-102"},
	} {
		w := newWorld(t, fake.LKEOptions{}, "")
		w.AddPool(pool.Spec{Type: small, Count: 3})
		w.AddPool(pool.Spec{Type: small, Count: 2})
		w.add(small)
		w.UpdatePool(w.AddPool(pool.Spec{Type: small, Count: 2}).ID, func(p *pool.Pool) { p.Autoscaled = true })
		bought := w.grow().ID
		w.restart(config)
		require.Equal(t, want, w.groupIDs(), config)
		require.Equal(t, small, w.groupOf(bought), "a pool that Trimtab bought stays in its type's group")
	}
}

func TestAnAdoptedPoolsLimitsAndTemplate(t *testing.T) {
	for lines, want := range map[string]nodegroup.Limits{
		"default-max-size-per-linode-type = 2":         {Min: 1, Max: 100},
		"[pool \"101\"]\nmin-size = 2\nmax-size = 5":   {Min: 2, Max: 5},
		"[pool \"101\"]\nmin-size = 2\nmax-size = 900": {Min: 2, Max: 100},
	} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, lines)
		group := w.group(adopted)
		require.Equal(t, want, group.Limits())
		require.Equal(t, "101", group.Template().Labels["lke.linode.com/pool-id"])
		require.Equal(t, batchTaints, group.Template().Taints)
	}
}

func TestAnAdoptedPoolIsNeverEmptiedAndKeepsItsSettings(t *testing.T) {
	w := newAdoptedWorld(t, fake.LKEOptions{}, "")
	before := w.Pools()[0]
	group := w.group(adopted)
	err := group.Remove(w.ctx, members(group)...)
	require.ErrorIs(t, err, nodegroup.ErrSpared)
	require.ErrorContains(t, err, "last node")
	require.Equal(t, 1, w.count())

	w.restart(adoptAll)
	_, err = w.group(adopted).Grow(w.ctx, 2)
	require.NoError(t, err)
	require.Equal(t, before.Spec, w.Pools()[0].Spec)
}

func TestGrowingStartsFromThePoolAsItIsNow(t *testing.T) {
	for others, want := range map[int]int{1: 3, 3: 5, 4: 5, 5: 5, 9: 9} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		group := w.group(adopted)
		w.setCount(others)
		made, err := group.Grow(w.ctx, 2)
		require.NoError(t, err)
		require.Len(t, made, 2)
		require.Equal(t, want, w.count(), "another writer had set %d", others)
	}
}

func TestAnAdoptedPoolGetsWhatTheAccountHasLeft(t *testing.T) {
	for left := range 7 {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		w.SetAccountLimit(3 + left)
		made, err := w.group(adopted).Grow(w.ctx, 7)
		require.ErrorIs(t, err, nodegroup.ErrOverQuota)
		require.Len(t, made, left)
		require.Equal(t, 3+left, w.count())
	}
}

func TestEachAttemptToGrowReadsThePoolAgain(t *testing.T) {
	w := newAdoptedWorld(t, fake.LKEOptions{}, "")
	w.OnCall(func(call fake.LKECall) (fault fake.LKEFault) {
		if w.checkAdoptedCall(call); call.Op == fake.LKEUpdatePool {
			w.setCount(8)
			fault = fake.LKEStatus(429).RetryAfter(20 * time.Second)
		}
		return fault
	})
	_, err := w.group(adopted).Grow(w.ctx, 1)
	require.NoError(t, err)
	require.Equal(t, 8, w.count())
}

func TestALostReplyToGrowingNeverBuysTwice(t *testing.T) {
	for _, fault := range []fake.LKEFault{fake.LKELostReply(), fake.LKECutOffReply(), fake.LKEStatus(504).Applied()} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		w.Fail(fake.LKEUpdatePool, 1, fault)
		made, err := w.group(adopted).Grow(w.ctx, 2)
		require.NoError(t, err)
		require.Len(t, made, 2)
		require.Equal(t, 5, w.count())
	}
}

func TestANewProcessDoesNotRepeatAnOrderThatListsHide(t *testing.T) {
	w := newAdoptedWorld(t, fake.LKEOptions{}, "")
	w.FreezeLists(time.Hour)
	for range 3 {
		w.restart(adoptAll)
		_, err := w.group(adopted).Grow(w.ctx, 2)
		require.NoError(t, err)
		require.Equal(t, 5, w.count())
		require.Len(t, w.group(adopted).Instances(), 5)
	}
}

func TestACountOfUnknownOutcomeHoldsThePoolStill(t *testing.T) {
	for _, landsLate := range []bool{false, true} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		w.Fail(fake.LKEUpdatePool, 1, fake.LKEStatus(504))
		_, err := w.group(adopted).Grow(w.ctx, 2)
		require.ErrorIs(t, err, pool.ErrUncertain)

		w.clock.Step(90 * time.Second)
		group := w.group(adopted)
		expected := members(group)
		require.Len(t, expected, 5)
		_, err = group.Grow(w.ctx, 1)
		require.ErrorIs(t, err, nodegroup.ErrTooLarge)
		require.ErrorIs(t, group.Remove(w.ctx, expected[0]), nodegroup.ErrSpared)

		if landsLate {
			w.setCount(5)
		} else {
			expected = expected[:3]
			w.clock.Step(30 * time.Second)
		}
		require.ElementsMatch(t, expected, members(w.group(adopted)))
		require.NoError(t, group.Remove(w.ctx, expected[0]))
		require.Equal(t, 1, w.Requests(fake.LKEUpdatePool))
	}
}

func TestAStaleReadOfAnAdoptedPoolSetsNoCount(t *testing.T) {
	for name, change := range map[string]func(*world, nodegroup.NodeGroup) error{
		"after growing":  func(w *world, g nodegroup.NodeGroup) error { _, err := g.Grow(w.ctx, 3); return err },
		"after deleting": func(w *world, g nodegroup.NodeGroup) error { return g.Remove(w.ctx, members(g)[0]) },
	} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		nodes := w.Pools()[0].Nodes
		group := w.group(adopted)
		require.NoError(t, change(w, group))
		count := w.count()
		w.Fail(fake.LKEGetPool, 1, fake.LKEReply(200, "application/json",
			fmt.Sprintf(`{"id":101,"type":%q,"count":3,"nodes":[{"id":%q},{"id":%q},{"id":%q}]}`, small, nodes[0].ID, nodes[1].ID, nodes[2].ID)))
		_, err := group.Grow(w.ctx, 1)
		require.Error(t, err, name)
		require.Equal(t, count, w.count(), name)
		require.Len(t, w.group(adopted).Instances(), count, name)
	}
}

func TestAnAdoptedPoolThatChangedSinceTheScanIsLeftAlone(t *testing.T) {
	for reason, change := range map[string]func(*pool.Pool){
		"own autoscaler": func(p *pool.Pool) { p.Autoscaled = true },
		"resource lock":  func(p *pool.Pool) { p.Locked = true },
	} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		group := w.group(adopted)
		w.UpdatePool(firstPool, change)
		err := group.Remove(w.ctx, members(group)[0])
		require.ErrorIs(t, err, nodegroup.ErrSpared)
		require.ErrorContains(t, err, reason)
		_, err = group.Grow(w.ctx, 1)
		require.ErrorContains(t, err, reason)
		require.Equal(t, 3, w.count())
		require.Empty(t, w.groupIDs())
	}
}

func TestANodeThatWasNotDrainedIsNotDeleted(t *testing.T) {
	for reason, nodes := range map[string]string{
		"has been replaced": `{"id":%q,"instance_id":9},{"id":"101-b"},{"id":"101-c"}`,
		"LKE is removing":   `{"id":%q},{"id":"101-b"},{"id":"101-c"},{"id":"101-d"}`,
		"last node":         `{"id":%q}`,
	} {
		w := newAdoptedWorld(t, fake.LKEOptions{}, "")
		group := w.group(adopted)
		victim := members(group)[0]
		w.Fail(fake.LKEGetPool, 1, fake.LKEReply(200, "application/json", fmt.Sprintf(`{"id":101,"type":%q,"count":3,"nodes":[`+nodes+`]}`, small, victim)))
		require.ErrorContains(t, group.Remove(w.ctx, victim), reason)
		require.Zero(t, w.Requests(fake.LKEDeleteNode))
	}

	w := newAdoptedWorld(t, fake.LKEOptions{}, "")
	group := w.group(adopted)
	leftover := w.Machines()[0].Node()
	w.RecyclePool(firstPool)
	require.NoError(t, group.Remove(w.ctx, members(group)...), "they are gone")
	require.Equal(t, 3, w.count())
	_, known := w.provider.Identify(leftover)
	require.False(t, known)
}

func TestASteadyRefreshOfAnAdoptedPoolIsOneRequest(t *testing.T) {
	w := newAdoptedWorld(t, fake.LKEOptions{}, "")
	born := w.clock.Now()
	w.clock.Step(time.Hour)
	group := w.group(adopted)
	require.Equal(t, born, group.Instances()[2].Created)
	require.NoError(t, group.Remove(w.ctx, members(group)[0]))
	w.refresh()
	before := w.Requests(fake.LKEAnyCall)
	w.refresh()
	require.Equal(t, before+1, w.Requests(fake.LKEAnyCall))
}

func TestRandomFaultsBreakNoPromiseOfAnAdoptedPool(t *testing.T) {
	const config = "[pool \"101\"]\nmax-size = 6"
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 2))
		w := newAdoptedWorld(t, fake.LKEOptions{Seed: seed, Enterprise: seed%2 == 0}, config)
		group := w.group(adopted)
		faulty := func(call fake.LKECall) (fault fake.LKEFault) {
			if w.checkAdoptedCall(call); random.IntN(3) == 0 {
				fault = randomFaults[random.IntN(len(randomFaults))]
			}
			return fault
		}
		for range 60 {
			w.OnCall(faulty)
			before, n := w.count(), 1+random.IntN(3)
			switch random.IntN(10) {
			case 0, 1, 2:
				_, _ = group.Grow(w.ctx, n)
				require.LessOrEqual(t, w.count(), min(before+n, 6), "seed %d", seed)
			case 3, 4:
				all := members(group)
				_ = group.Remove(w.ctx, all[random.IntN(len(all))])
				require.GreaterOrEqual(t, w.count(), before-1, "seed %d", seed)
			case 5:
				w.FreezeLists(time.Minute)
			case 6:
				w.setCount(n)
			case 7:
				w.OnCall(nil)
				w.restart(adoptAll + config)
				group = w.group(adopted)
			default:
				w.clock.Step(time.Duration(random.IntN(90)) * time.Second)
				_, _ = w.provider.Refresh(w.ctx)
			}
		}
		w.OnCall(nil)
		w.clock.Step(10 * time.Minute)
		w.refresh()
		var identified []nodegroup.InstanceID
		for _, machine := range w.Machines() {
			instance, _ := w.provider.Identify(machine.Node())
			identified = append(identified, instance)
		}
		require.ElementsMatch(t, identified, members(group), "seed %d", seed)
	}
}
