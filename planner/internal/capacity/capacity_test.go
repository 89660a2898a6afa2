package capacity

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// steady is a settled minute of ten pods, each of which uses so many cores.
func steady(cpu intent.MilliCPU, cores, latency float64) *sample.Sample {
	return &sample.Sample{
		Observation: intent.Observation{Settings: intent.Settings{Replicas: 10, CPU: cpu}, Ready: 10, Settled: true},
		Elapsed:     1, Trust: 1, MostReady: 10, InCores: true, Demand: kpi.Known(10 * cores), Latency: latency, Ratio: latency,
	}
}

func (m *Model) watch(minutes int, s *sample.Sample) *Model {
	for range minutes {
		m.Learn(s)
	}
	return m
}

// bounded has found that a pod of one core takes about 0.7.
func bounded() *Model {
	return new(Model).watch(30, steady(1000, 0.3, 0.4)).watch(30, steady(1000, 0.75, 1.05))
}

func TestOnlyANarrowMissOfBusyPodsLowersCapacity(t *testing.T) {
	before := bounded().Proven(1000)
	assert.InDelta(t, 0.7, before, 0.02)
	assert.Less(t, bounded().watch(10, steady(1000, 0.65, 1.2)).Proven(1000), 0.9*before)

	starting := steady(1000, 0.65, 1.2)
	starting.Starting = true
	for name, s := range map[string]*sample.Sample{"idle pods": steady(1000, 0.52, 1.2), "a wide miss": steady(1000, 0.65, 3), "cold pods": starting} {
		assert.InDelta(t, before, bounded().watch(60, s).Proven(1000), 0, name)
	}
}

func TestMissesNeverTakeCapacityFarBelowAModestUtilization(t *testing.T) {
	m := bounded()
	for range 100 {
		m.watch(10, steady(1000, m.Proven(1000), 1.2))
	}
	assert.Greater(t, m.Proven(1000), 0.8*ModestUtilization)
}

func TestCapacityRisesSlowlyOnceAMissHasBoundedIt(t *testing.T) {
	hopeful := steady(1000, 0.62, 0.6)
	assert.Less(t, bounded().watch(60, hopeful).Proven(1000), 0.73)
	assert.Greater(t, new(Model).watch(30, steady(1000, 0.3, 0.4)).watch(60, hopeful).Proven(1000), 0.8)
	assert.Greater(t, bounded().watch(60, steady(1000, 0.62, 0.2)).Proven(1000), 0.85, "the service has become faster")
}

func TestCapacityNeverPassesThePodsCPUByMuch(t *testing.T) {
	for unlimited, most := range map[bool]float64{false: 0.475, true: 0.625} {
		bursting := steady(500, 3, 0.3)
		bursting.Unlimited = unlimited
		assert.InDelta(t, most, new(Model).watch(60, bursting).Proven(500), 1e-9)
	}
}

func TestLargerSizeGetsCreditOnlyForAGainThatItHasShown(t *testing.T) {
	m := bounded()
	assert.InDelta(t, m.Proven(1000), m.Proven(2000), 0)
	assert.Greater(t, m.Likely(2000), 2*m.Proven(1000))

	m.watch(60, steady(2000, 0.72, 0.7)).watch(60, steady(2000, 1.05, 1.1))
	assert.Less(t, m.Likely(2000), 1.05)
	assert.InDelta(t, m.Proven(2000), m.Likely(4000), 0, "it gave too little")

	release := steady(1000, 0.3, 0.4)
	release.Changed = true
	assert.Greater(t, m.watch(1, release).Likely(2000), 1.4, "a release may be different")
}

func TestTrialOfASizeEndsAtItsFirstMissAlthoughOneThreadLooksIdle(t *testing.T) {
	m := bounded().watch(300, steady(1000, 0.5, 0.8)).watch(60, steady(2000, 0.65, 0.7))
	assert.Greater(t, m.Likely(2000), 1.4)
	assert.InDelta(t, m.Proven(1000), m.watch(2, steady(2000, 0.9, 5)).Likely(2000), 0.05)
}

func TestSmallerPodsNeverTakeMoreThanLargerOnesDid(t *testing.T) {
	m := bounded().watch(30, steady(1200, 0.65, 1.2))
	assert.Less(t, m.Proven(1200), 0.65)
	assert.LessOrEqual(t, m.Proven(1000), m.Proven(1200))

	// Otherwise the smaller size looks the better one as soon as the larger begins to recover, and the pods flap.
	m.Confirm(steady(1200, 0.3, 0.5))
	m.watch(1, steady(1200, 0.3, 0.4))
	assert.LessOrEqual(t, m.Proven(1000), m.Proven(1200))
}

func TestLatencyThatIsMetFarBeyondCapacityOverturnsItWithoutSettling(t *testing.T) {
	m := new(Model).watch(30, &sample.Sample{
		Observation: intent.Observation{Ready: 1, Settled: true}, Elapsed: 1, Trust: 1, MostReady: 1, Demand: kpi.Known(1), Latency: 0.5,
	})
	m.Learn(&sample.Sample{Observation: intent.Observation{Ready: 2}, Trust: 1, MostReady: 2, Demand: kpi.Known(100), Latency: 0.5})
	assert.InDelta(t, 50, m.Proven(0), 0)
}
