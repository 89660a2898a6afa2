package autoscaler_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest"
)

// settle runs a Deployment for each size until the cluster has been quiet for a time, and
// returns the hourly cost over that of the best packing.
func settle(t *testing.T, w *world, sizes []podmix.Size, quiet time.Duration) float64 {
	for _, option := range packtest.Options() {
		w.group(option.Group, 100)
	}
	w.cluster.Add(fake.DaemonSet("agent", "350m", "100Mi"))
	for i, size := range sizes {
		w.cluster.Add(fake.Deployment("app"+strconv.Itoa(i), int32(size.Count), fmt.Sprintf("%dm", size.MilliCPU), fmt.Sprintf("%dMi", size.MiB)))
	}
	actions := func() int {
		return w.cloud.Requests(fake.LKECreatePool) + w.count(func(r fake.Request) bool { return isWrite(r) && r.Resource != "configmaps" })
	}
	for before, rounds := -1, 0; before != actions(); rounds++ {
		require.Less(t, rounds, 8, "the cluster never settles")
		before = actions()
		w.run(quiet)
	}
	for i, size := range sizes {
		assert.Len(t, w.cluster.ReadyPods("app"+strconv.Itoa(i)), size.Count)
	}
	for _, node := range w.cluster.Nodes() {
		assert.False(t, hasMarks(node), node.Name)
	}
	return w.hourlyCost() / packtest.Cheapest(sizes, packtest.Options(), pack.Unlimited).HourlyCost
}

func TestRandomClustersSettleForGood(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			sizes := make([]podmix.Size, 8)
			for i := range sizes {
				sizes[i] = podmix.Size{MilliCPU: 100 * (1 + random.Int64N(25)), MiB: 256 * (1 + random.Int64N(20)), Count: 1 + random.IntN(6)}
			}
			w := newWorld(t, fake.ClusterOptions{PodStartup: 15 * time.Second, PodShutdown: 15 * time.Second})
			assert.Less(t, settle(t, w, sizes, 2*time.Hour), 1.2)
		})
	}
}

func TestDrawsOfARealMixSettleNearTheBestPacking(t *testing.T) {
	var all []podmix.Size
	for _, size := range podmix.Read(t, "ibm-code-engine") {
		if one := (podmix.Size{MilliCPU: size.MilliCPU, MiB: size.MiB, Count: 1}); one.Hostable() {
			for range size.Count {
				all = append(all, one)
			}
		}
	}
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var sizes []podmix.Size
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(all))[:100] {
				sizes = append(sizes, all[i])
			}
			w := newWorld(t, fake.ClusterOptions{})
			w.hasty()
			assert.Less(t, settle(t, w, sizes, 20*time.Minute), 1.08)
		})
	}
}
