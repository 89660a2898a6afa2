package lke_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

const emptyGroup = "[nodegroup \"g6-standard-2\"]\nmin-size = 0\n"

var modelPool = pool.Spec{
	Type: small, Count: 1, FirewallID: 5, DiskEncryption: "disabled",
	Disks:  []pool.Disk{{SizeMiB: 1000, Type: "raw"}},
	Labels: map[string]string{"from": "pool"},
	Taints: []corev1.Taint{{Key: "from", Value: "pool", Effect: corev1.TaintEffectNoSchedule}},
	Tags:   []string{"from pool"},
}

// withoutOurTags checks and strips the ownership tag and the order tag.
func withoutOurTags(t *testing.T, spec pool.Spec) pool.Spec {
	last := len(spec.Tags) - 1
	require.Equal(t, "trimtab", spec.Tags[last-1])
	require.Regexp(t, `^trimtab\.dev/order/v1/[0-9a-f]{16}$`, spec.Tags[last])
	spec.Tags = spec.Tags[:last-1]
	return spec
}

func TestNewPoolsTakeAfterTheOldestEvenOnceItIsGone(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, "")
	w.add(large)
	oldest, newer := w.AddPool(modelPool).ID, w.AddPool(pool.Spec{Type: small, Labels: modelPool.Labels, Taints: modelPool.Taints, DiskEncryption: "disabled"}).ID
	w.RecyclePool(oldest)
	child := w.grow()
	require.Equal(t, modelPool, withoutOurTags(t, child.Spec))

	require.NoError(t, w.group(small).Remove(w.ctx, ids(newer, oldest)...))
	w.DeletePool(child.ID)
	require.Empty(t, w.group(small).Instances())
	require.Equal(t, modelPool.Taints, w.group(small).Template().Taints)
	require.Equal(t, 1, strings.Count(w.log(), "only in memory"))
	grandchild := w.grow()
	require.NotEqual(t, child.Tags, grandchild.Tags)
	require.Equal(t, modelPool, withoutOurTags(t, grandchild.Spec))
}

func TestTheConfigOverridesThePoolSettingBySetting(t *testing.T) {
	for line, change := range map[string]func(*pool.Spec){
		"label = a=b":         func(s *pool.Spec) { s.Labels = map[string]string{"a": "b"} },
		"taint = a:NoExecute": func(s *pool.Spec) { s.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoExecute}} },
		"tag = abc":           func(s *pool.Spec) { s.Tags = []string{"abc"} },
		"disk = ext4:9":       func(s *pool.Spec) { s.Disks = []pool.Disk{{SizeMiB: 9, Type: "ext4"}} },
		"firewall-id = 6":     func(s *pool.Spec) { s.FirewallID = 6 },
	} {
		w := newWorld(t, fake.LKEOptions{}, emptyGroup+line)
		w.AddPool(modelPool)
		want := modelPool
		change(&want)
		require.Equal(t, want, withoutOurTags(t, w.grow().Spec), line)
	}
}

func TestTheStoredTagFormat(t *testing.T) {
	var stored struct{ V1, Newer []string }
	require.NoError(t, json.Unmarshal([]byte(fixture(t, "pool-tags.json")), &stored))
	for _, tags := range [][]string{stored.V1, stored.Newer} {
		w := newWorld(t, fake.LKEOptions{}, "")
		w.AddPool(pool.Spec{Type: small, Tags: tags})
		var err error
		w.provider, err = lke.NewProvider(lke.Config{OnlyOwnedPools: true}, lke.Options{Client: w.Client(), Entropy: bytes.NewReader([]byte{0, 0, 0, 0, 0, 0, 0, 7})})
		require.NoError(t, err)
		require.Equal(t, []string{"trimtab", "trimtab.dev/order/v1/0000000000000007"}, w.grow().Tags)
		require.Equal(t, tags, w.Pools()[0].Tags)
		require.Equal(t, tags[1] == stored.Newer[1], strings.Contains(w.log(), "newer version"))
	}
}

func TestGrowOrdersInParallelWithinItsBound(t *testing.T) {
	const bound = 4
	w := newWorld(t, fake.LKEOptions{}, "")
	w.add(small)
	var err error
	w.provider, err = lke.NewProvider(lke.Config{}, lke.Options{Client: w.Client(), Parallelism: bound})
	require.NoError(t, err)
	group := w.group(small)

	var arrived atomic.Int32
	full := make(chan struct{})
	w.OnCall(func(fake.LKECall) fake.LKEFault {
		n := arrived.Add(1)
		if n == bound {
			close(full)
		}
		<-full // Orders made in turn would wait here for ever.
		assert.LessOrEqual(t, int(n)-(len(w.Pools())-1), bound)
		return fake.LKEFault{}
	})
	made, err := group.Grow(w.ctx, 15)
	require.NoError(t, err)
	require.Len(t, made, 15)
}

func TestABurstKeepsItsPartialSuccess(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.Fail(fake.LKECreatePool, 3, fake.LKEFault{})
	w.Fail(fake.LKECreatePool, 2, fake.LKEStatus(429).RetryAfter(5*time.Second))
	w.Fail(fake.LKECreatePool, 2, fake.LKEStatus(408))
	w.Fail(fake.LKECreatePool, 2, fake.LKEStatus(408).Applied())
	made, err := w.group(small).Grow(w.ctx, 15)
	require.ErrorContains(t, err, "made 13 of 15")
	require.Len(t, made, 13)
	require.Len(t, w.Pools(), 13)
}

func TestARefusalStopsTheOrdersAndCountsForNothing(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.SetAccountLimit(0)
	group := w.group(small)
	_, err := group.Grow(w.ctx, 20)
	require.ErrorIs(t, err, nodegroup.ErrOverQuota)
	require.ErrorContains(t, err, "Please open a support ticket")
	require.Equal(t, 1, w.Requests(fake.LKECreatePool))
	require.Empty(t, group.Instances())

	_, err = group.Grow(w.ctx, -1)
	require.ErrorContains(t, err, "cannot add -1")
}

func TestAnOutageStopsTheOrders(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	group := w.group(small)
	w.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(504))
	_, err := group.Grow(w.ctx, 200)
	require.ErrorIs(t, err, pool.ErrUncertain)
	require.Equal(t, 8, w.Requests(fake.LKECreatePool))
	require.Len(t, group.Instances(), 8)
}

func TestALostReplyIsRecognisedByItsTag(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	w.Fail(fake.LKECreatePool, 1, fake.LKELostReply())
	made, err := w.group(small).Grow(w.ctx, 1)
	require.NoError(t, err)
	require.Len(t, w.Pools(), 1)
	require.Equal(t, id(w.Pools()[0].ID), made[0].ID)
}

func TestAnOrderOfUnknownOutcomeHoldsItsPlace(t *testing.T) {
	for fault, bought := range map[fake.LKEFault]int{fake.LKELostReply(): 1, fake.LKELostRequest(): 0} {
		w := newWorld(t, fake.LKEOptions{}, emptyGroup+"max-size = 1")
		w.FreezeLists(100 * time.Second)
		w.Fail(fake.LKECreatePool, 1, fault)
		made, err := w.group(small).Grow(w.ctx, 1)
		require.ErrorIs(t, err, pool.ErrUncertain)
		require.Empty(t, made)

		w.clock.Step(90 * time.Second)
		group := w.group(small)
		require.Equal(t, nodegroup.Creating, group.Instances()[0].State)
		_, err = group.Grow(w.ctx, 1)
		require.ErrorIs(t, err, nodegroup.ErrTooLarge)
		require.ErrorIs(t, group.Remove(w.ctx, members(group)...), nodegroup.ErrSpared)

		w.clock.Step(10 * time.Second)
		require.Len(t, w.group(small).Instances(), 1, "the pool replaces its order")
		w.clock.Step(20 * time.Second)
		require.Len(t, w.group(small).Instances(), bought)
		require.Len(t, w.Pools(), bought)
	}
}

func TestAnOrderCancelledInFlightIsFoundLater(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup)
	group := w.group(small)
	ctx, cancel := context.WithCancel(w.ctx)
	w.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			w.AddPool(pool.Spec{Type: call.Type, Tags: call.Tags})
			cancel()
		}
		return fake.LKEFault{}
	})
	_, err := group.Grow(ctx, 3)
	require.ErrorIs(t, err, context.Canceled)
	require.Len(t, group.Instances(), 1)
	require.Equal(t, ids(w.Pools()[0].ID), members(w.group(small)))
	require.Empty(t, w.log(), "a group with nothing to forget gets no warning")
}

func TestARefreshDuringAGrowCountsEachPoolOnce(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+"max-size = 4")
	group := w.group(small)
	w.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			require.LessOrEqual(t, w.Requests(fake.LKECreatePool), 3, "the Grow below must order nothing")
			require.Len(t, w.group(small).Instances(), len(w.Pools()))
			_, err := group.Grow(w.ctx, 2)
			require.ErrorIs(t, err, nodegroup.ErrTooLarge)
		}
		return fake.LKEFault{}
	})
	made, err := group.Grow(w.ctx, 3)
	require.NoError(t, err)
	require.Equal(t, made, group.Instances())
}
