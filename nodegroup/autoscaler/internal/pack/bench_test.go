package pack_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack/packtest"
)

// mixes gives, in dollars an hour, bounds that were found independently.
var mixes = []struct {
	name                  string
	pods                  int
	lowerBound, bestKnown float64
}{
	{"ibm-code-engine", 1767, 38.667, 38.682},
	{"grid", 1000, 13.395, 13.464},
	{"manifests", 900, 2.026, 2.088},
}

func TestMixesCostWithinThreePercentOfTheBestKnown(t *testing.T) {
	for _, mix := range mixes {
		t.Run(mix.name, func(t *testing.T) {
			sizes, options := podmix.Read(t, mix.name), packtest.Options()
			result := packtest.Cheapest(sizes, options, pack.Unlimited)
			require.Equal(t, mix.pods, audit(t, result, sizes, options, pack.Unlimited))
			require.GreaterOrEqual(t, result.HourlyCost, mix.lowerBound)
			require.LessOrEqual(t, result.HourlyCost, mix.bestKnown*1.03)
		})
	}
}

func BenchmarkMix(b *testing.B) {
	for _, mix := range mixes {
		b.Run(mix.name, func(b *testing.B) {
			result := benchmark(b, podmix.Read(b, mix.name))
			require.LessOrEqual(b, result.HourlyCost, mix.bestKnown*1.03)
			b.ReportMetric(100*(result.HourlyCost/mix.bestKnown-1), "%over-best")
		})
	}
}

func BenchmarkDistinctSizes(b *testing.B) {
	for _, distinct := range []int{30, 100, 1000, 10_000} {
		b.Run(fmt.Sprint(distinct), func(b *testing.B) {
			sizes := randomSizes(rand.New(rand.NewPCG(1, 1)), distinct, 5)
			result := benchmark(b, sizes)
			require.Empty(b, result.Left)
			b.ReportMetric(100*(result.HourlyCost/liquidCost(sizes, packtest.Options())-1), "%over-bound")
		})
	}
}

func benchmark(b *testing.B, sizes []podmix.Size) (result pack.Result) {
	options := packtest.Options()
	b.ReportAllocs()
	for b.Loop() {
		result = packtest.Cheapest(sizes, options, pack.Unlimited)
	}
	audit(b, result, sizes, options, pack.Unlimited)
	b.ReportMetric(result.HourlyCost, "$/h")
	return result
}

func randomSizes(random *rand.Rand, distinct, mostOfEach int) []podmix.Size {
	sizes := make([]podmix.Size, distinct)
	for i := range sizes {
		sizes[i] = podmix.Size{MilliCPU: 20 + random.Int64N(1500), MiB: 30 + random.Int64N(4000), Count: 1 + random.IntN(mostOfEach)}
	}
	return sizes
}

// liquidCost is a lower bound on the bill: the cost if pods could be cut up and nodes bought in fractions.
func liquidCost(sizes []podmix.Size, options []pack.Option) (bound float64) {
	var milliCPU, mib float64
	for _, size := range sizes {
		milliCPU += float64(size.MilliCPU) * float64(size.Count)
		mib += float64(size.MiB) * float64(size.Count)
	}
	// Any prices for CPU and memory at which no node is worth more than it costs give a bound.
	for weight := 0.0; weight <= 1; weight += 0.001 {
		scale := 1.0
		for _, option := range options {
			freeCPU, freeMiB := roomOf(option)
			scale = min(scale, option.Template.HourlyCost/(weight*float64(freeCPU)+(1-weight)*float64(freeMiB)))
		}
		bound = max(bound, scale*(weight*milliCPU+(1-weight)*mib))
	}
	return bound
}

func roomOf(option pack.Option) (milliCPU, mib int64) {
	allocatable := option.Template.Allocatable
	return allocatable.Cpu().MilliValue() - podmix.Daemon.MilliCPU, allocatable.Memory().Value()>>20 - podmix.Daemon.MiB
}

// audit checks a result with plain arithmetic, and returns how many pods it places.
func audit(tb testing.TB, result pack.Result, sizes []podmix.Size, options []pack.Option, limits pack.Limits) (placed int) {
	tb.Helper()
	missing := map[[2]int64]int{}
	for _, size := range sizes {
		missing[[2]int64{size.MilliCPU, size.MiB}] += size.Count
	}
	var cost float64
	bought := make([]int, len(options))
	for _, node := range result.Nodes {
		option := options[node.Option]
		milliCPU, mib := roomOf(option)
		pods := 0
		for _, batch := range node.Pods {
			requests := batch.Shape.Requests()
			milliCPU -= requests.MilliCPU * int64(batch.Count)
			mib -= requests.Memory >> 20 * int64(batch.Count)
			missing[[2]int64{requests.MilliCPU, requests.Memory >> 20}] -= batch.Count
			pods += batch.Count
		}
		require.True(tb, milliCPU >= 0 && mib >= 0 && pods > 0 && pods < 110, "%s is empty or overfull", node.Node.Name())
		bought[node.Option]++
		require.LessOrEqual(tb, bought[node.Option], option.Max)
		cost += option.Template.HourlyCost
		placed += pods
	}
	for _, left := range result.Left {
		missing[[2]int64{left.Shape.Requests().MilliCPU, left.Shape.Requests().Memory >> 20}] -= left.Count
		require.NotEmpty(tb, left.Reason)
	}
	for size, count := range missing {
		require.Zero(tb, count, "pods of %v are lost or invented", size)
	}
	require.InDelta(tb, cost, result.HourlyCost, 1e-6)
	require.LessOrEqual(tb, cost, limits.HourlyCost+1e-6)
	require.LessOrEqual(tb, len(result.Nodes), limits.Nodes)
	return placed
}
