package model

import (
	"math"
	"math/rand/v2"
	"sort"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const bound = 100.0

// Both shapes saturate at 100 requests a second.
func queue(load float64) float64 { return 3000 / max(100-load, 1) }
func knee(load float64) float64  { return 40 + 300*math.Pow(load/100, 12)/max(100-load, 1)*10 }

func teach(m *Latency, shape func(float64) float64, from, to, noise float64, samples int) (changes int) {
	random := rand.New(rand.NewPCG(1, uint64(samples)))
	for range samples {
		load := from + (to-from)*random.Float64()
		sample := Sample{Pod: Pod{Load: load, CPU: 1000}, Latency: shape(load) * math.Exp(noise*random.NormFloat64())}
		if m.Learn(sample, bound) {
			changes++
		}
	}
	return changes
}

func highestMeeting(latency func(load float64) float64) float64 {
	return float64(sort.Search(5000, func(tenths int) bool { return latency(float64(tenths)/10) > bound })) / 10
}

func capacityOf(m *Latency, cpu intent.MilliCPU, trust Trust) float64 {
	return highestMeeting(func(load float64) float64 { return m.Predict(Pod{Load: load, CPU: cpu}, bound, trust) })
}

func TestCapacityIsLearnedForAnyShape(t *testing.T) {
	for name, shape := range map[string]func(float64) float64{"queue": queue, "knee": knee} {
		var m Latency
		truth := highestMeeting(shape)
		assert.Zero(t, teach(&m, shape, 20, 1.03*truth, 0.1, 3000), name)
		learned := capacityOf(&m, 1000, Proven)
		assert.LessOrEqual(t, learned, truth, name)
		assert.Greater(t, learned, 0.9*truth, name)
	}
}

func TestNoiseWidensTheMargin(t *testing.T) {
	var calm, noisy Latency
	teach(&calm, queue, 20, 75, 0.02, 3000)
	teach(&noisy, queue, 20, 75, 0.3, 3000)
	assert.Less(t, capacityOf(&noisy, 1000, Proven), 0.97*capacityOf(&calm, 1000, Proven))
}

func TestPredictionNeverFallsWithLoad(t *testing.T) {
	for samples := 1; samples < 400; samples += 7 {
		var m Latency
		teach(&m, knee, 5, 110, 0.4, samples)
		for _, cpu := range []intent.MilliCPU{500, 1000, 1500} {
			before := 0.0
			for load := 0.0; load < 300; load += 0.25 {
				now := m.Predict(Pod{Load: load, CPU: cpu}, bound, Likely)
				require.GreaterOrEqual(t, now, before*(1-1e-9), "%d samples, load %v", samples, load)
				before = now
			}
		}
	}
}

func TestCPUUseBoundsTheExtrapolation(t *testing.T) {
	var m Latency
	for range 50 {
		m.Learn(Sample{Pod: Pod{Load: 60, CPU: 1000}, Latency: 5, Cores: kpi.Known(0.6)}, bound)
	}
	assert.Less(t, capacityOf(&m, 1000, Proven), 100.0)
}

func TestUntriedSizesAreJudgedSafely(t *testing.T) {
	var m Latency
	teach(&m, queue, 20, 75, 0.05, 2000)
	own := capacityOf(&m, 1000, Proven)
	assert.InDelta(t, own, capacityOf(&m, 2000, Proven), 0.2, "the service may have one thread")
	assert.Greater(t, capacityOf(&m, 2000, Likely), 1.4*own)
	assert.Less(t, capacityOf(&m, 500, Likely), own/2)
}

func TestChangeIsNoticedAndAnOutlierIsNot(t *testing.T) {
	var m Latency
	teach(&m, queue, 20, 70, 0.1, 2000)
	assert.Zero(t, teach(&m, func(float64) float64 { return 3000 }, 40, 41, 0, 2))
	assert.Zero(t, teach(&m, queue, 20, 70, 0.1, 20))
	assert.Equal(t, 1, teach(&m, func(load float64) float64 { return 2 * queue(load) }, 20, 60, 0.1, 12))
	assert.Less(t, capacityOf(&m, 1000, Proven), 45.0)
}

func TestOverloadThatDoesNotRecurIsForgotten(t *testing.T) {
	overloaded := func(float64) float64 { return 3000 }
	var contradicted, outlived Latency
	teach(&contradicted, overloaded, 50, 50.1, 0, 10)
	teach(&contradicted, queue, 50, 50.1, 0, 1)
	assert.Greater(t, capacityOf(&contradicted, 1000, Proven), 50.0)

	teach(&outlived, overloaded, 50, 50.1, 0, 10)
	teach(&outlived, queue, 40, 45, 0, staleAge)
	assert.Greater(t, capacityOf(&outlived, 1000, Proven), 50.0)
}

func TestTriedSizeIsJudgedByWhatItShowed(t *testing.T) {
	capacityAfter := func(speed float64) float64 {
		var m Latency
		teach(&m, queue, 20, 75, 0.02, 1000)
		for range 5 {
			m.Learn(Sample{Pod: Pod{Load: 50, CPU: 2000}, Latency: queue(50/speed) / speed}, bound)
		}
		return capacityOf(&m, 2000, Likely)
	}
	assert.InDelta(t, 70, capacityAfter(1), 8, "one thread")
	assert.InDelta(t, 150, capacityAfter(1.8), 30)
}
