//go:build controlplane

package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

var drawSeed = flag.Uint64("draw", 1, "the seed with which the pods are drawn from the mix")

// quiet is how long nothing must change for the cluster to count as settled. It is several times the longest wait.
const quiet = 15 * time.Second

// draw picks pods at random from those of a mix that some type can host.
func draw(mix []podmix.Size, pods int, seed uint64) []podmix.Size {
	var urn []int
	for i, size := range mix {
		if size.Hostable() {
			urn = append(urn, slices.Repeat([]int{i}, size.Count)...)
		}
		mix[i].Count = 0
	}
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(urn))[:pods] {
		mix[urn[i]].Count++
	}
	return slices.DeleteFunc(mix, func(size podmix.Size) bool { return size.Count == 0 })
}

func deploymentOf(i int, size podmix.Size) *appsv1.Deployment {
	return fake.Deployment(fmt.Sprint("app-", i), int32(size.Count), fmt.Sprint(size.MilliCPU, "m"), fmt.Sprint(size.MiB, "Mi"))
}

// bestPacking is the hourly cost of what one scan buys for all of the pods at once, in an empty fake cluster.
func bestPacking(t *testing.T, sizes []podmix.Size, prices map[string]float64) (cost float64) {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock})
	cluster := fake.NewCluster(fake.ClusterOptions{Clock: clock, LKE: cloud})
	cluster.Add(fake.DaemonSet("agent", "350m", "100Mi"))
	for i, size := range sizes {
		cluster.Add(deploymentOf(i, size))
	}
	cluster.Step()
	config := lke.Config{Groups: map[string]lke.GroupConfig{}}
	for name := range prices {
		config.Groups[name] = lke.GroupConfig{Limits: nodegroup.Limits{Max: 100}}
	}
	provider, err := cloud.Provider(config)
	require.NoError(t, err)
	scaler, err := autoscaler.New(cluster.Client(), provider, autoscaler.Options{Clock: clock, Informers: cluster.Informers()})
	require.NoError(t, err)
	require.NoError(t, scaler.Scan(t.Context()))
	for _, machine := range cloud.Machines() {
		cost += prices[machine.Type]
	}
	return cost
}

func TestMixedPodsSettleNearTheBestPacking(t *testing.T) {
	t.Parallel()
	const pods = 100
	sizes, prices := draw(podmix.Read(t, "ibm-code-engine"), pods, *drawSeed), map[string]float64{}
	for _, plan := range podmix.Types() {
		prices[plan.Name] = plan.HourlyCost
	}
	best := bestPacking(t, sizes, prices)
	env := newTestEnv(t, 3*time.Second, 0, slices.Sorted(maps.Keys(prices))...)
	env.run(shortWaits...).awaitFirstScan(t)

	began := time.Now()
	for i, size := range sizes {
		env.deploy(t, deploymentOf(i, size))
	}
	var cost, firstCost float64
	changed, revision := began, env.cloud.Revision()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ; time.Since(changed) < quiet; <-ticker.C {
		require.Less(t, time.Since(began), 4*time.Minute, "the cluster does not settle: %v", env.mix())
		cost = 0
		for group, nodes := range env.mix() {
			cost += prices[group] * float64(nodes)
		}
		running := len(env.readyPods(t, "app!=agent")) == pods
		if running && firstCost == 0 {
			firstCost = cost
		}
		if now := env.cloud.Revision(); !running || now != revision {
			changed, revision = time.Now(), now
		}
	}
	t.Logf("best packing $%.3f/h; all pods first ran on $%.3f/h; settled after %v and %d evictions on $%.3f/h (%+.1f%%): %v",
		best, firstCost, changed.Sub(began).Round(time.Second), env.evictions(t), cost, 100*(cost/best-1), env.mix())
	assert.LessOrEqual(t, cost, 1.08*best)
	assert.Empty(t, env.tainted(t, drainTaint))
	assert.Empty(t, env.tainted(t, "trimtab.dev/steering"))
}
