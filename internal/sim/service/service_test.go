package service

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const objective = 200 * time.Millisecond

var standard = Shape{CPUTime: 20 * time.Millisecond}

func podsOf(n int, cores float64) (pods []*Pod) {
	for range n {
		pods = append(pods, &Pod{Cores: cores})
	}
	return pods
}

func TestDistributionsHaveMeanAndDeviationOne(t *testing.T) {
	for name, d := range map[string]*distribution{"exponential": tabulate(exponential), "lognormal": tabulate(lognormal)} {
		const n = 2_000_000
		var random generator
		var sum, squares float64
		for range n {
			x := d.sample(random.next())
			sum, squares = sum+x, squares+x*x
		}
		assert.InDelta(t, 1, sum/n, 0.003, name)
		assert.InDelta(t, 1, math.Sqrt(squares/n-sum*sum/n/n), 0.01, name)
	}
}

// plainQueue is the same model for one pod, with the standard library's random numbers and a sort.
func plainQueue(rate, speed float64) (p95, badShare float64) {
	random := rand.New(rand.NewPCG(3, 4))
	latencies := make([]float64, 300_000)
	var backlog float64
	for i := range latencies {
		backlog = max(0, backlog-random.ExpFloat64()/rate)
		if backlog <= 2 {
			backlog += 0.02 * math.Exp(math.Sqrt(math.Ln2)*random.NormFloat64()-math.Ln2/2) / speed
		}
		latencies[i] = backlog + 0.005
	}
	sort.Float64s(latencies)
	return latencies[len(latencies)*95/100], 1 - float64(sort.SearchFloat64s(latencies, 0.2))/float64(len(latencies))
}

func TestAgreesWithAPlainQueue(t *testing.T) {
	for _, tc := range []struct{ cores, speed, rate float64 }{{0.5, 0.5, 8}, {1, 1, 35}, {2, 1 / 0.6, 65}, {1, 1, 80}} {
		t.Run(fmt.Sprint(tc), func(t *testing.T) {
			const pods = 5
			m := New(standard, objective, 1).Serve(podsOf(pods, tc.cores), pods*tc.rate, time.Hour)
			p95, badShare := plainQueue(tc.rate, tc.speed)
			assert.InEpsilon(t, pods*tc.rate*3600, m.Requests, 0.01)
			assert.InEpsilon(t, p95, m.P95, 0.05)
			assert.InDelta(t, badShare, float64(m.Bad)/float64(m.Requests), 0.01)
			assert.InEpsilon(t, pods*min(tc.rate*0.02, tc.speed), m.Cores, 0.01)
		})
	}
}

func TestBacklogOutlastsItsStep(t *testing.T) {
	s, pods := New(standard, objective, 1), podsOf(1, 1)
	s.Serve(pods, 500, 15*time.Second)
	idle := s.Serve(pods, 0, 15*time.Second)
	assert.InDelta(t, 2.0/15, idle.Cores, 0.01)
	assert.True(t, math.IsNaN(idle.P95))
	assert.Zero(t, s.Serve(pods, 0, 15*time.Second).Cores)
}

func TestRequestsDoNotDependOnThePods(t *testing.T) {
	none := New(standard, objective, 7).Serve(nil, 100, time.Minute)
	many := New(standard, objective, 7).Serve(podsOf(9, 1), 100, time.Minute)
	assert.Equal(t, none.Requests, many.Requests)
	assert.Equal(t, none.Requests, none.Bad, "with no pod every request is dropped")
	assert.NotEqual(t, many, New(standard, objective, 8).Serve(podsOf(9, 1), 100, time.Minute))
}

func TestWorkersShareThePodsCPU(t *testing.T) {
	shared := standard
	shared.Workers = 4
	light := New(shared, objective, 1).Serve(podsOf(1, 2), 1, 10*time.Hour)
	assert.InEpsilon(t, 0.005+0.02*lognormal(0.95)/0.5, light.P95, 0.03)
	assert.InEpsilon(t, 2, New(shared, objective, 1).Serve(podsOf(1, 2), 500, time.Minute).Cores, 0.01)
}

func TestNoNumberOfPodsPassesTheBottleneck(t *testing.T) {
	limited := standard
	limited.Bottleneck = 300
	assert.Less(t, New(limited, objective, 1).Serve(podsOf(100, 1), 200, time.Minute).P95, 0.1)
	over := New(limited, objective, 1).Serve(podsOf(100, 1), 400, 10*time.Minute)
	assert.Greater(t, over.P95, 2.0)
	assert.InEpsilon(t, 300*0.02, over.Cores, 0.02)
}

func TestThreadsBoundTheCoresThatAPodUses(t *testing.T) {
	for threads, want := range map[int]float64{1: 1, 2: 2, 64: 3} {
		shape := Shape{CPUTime: standard.CPUTime, Threads: threads}
		assert.InEpsilon(t, want, New(shape, objective, 1).Serve(podsOf(1, 3), 500, time.Minute).Cores, 0.01)
		light := New(shape, objective, 1).Serve(podsOf(1, 3), 1, 10*time.Hour)
		assert.InEpsilon(t, 0.005+0.02*lognormal(0.95), light.P95, 0.03, "a request runs on one core")
	}
}

func TestWaitingAddsLatencyAndNoCPU(t *testing.T) {
	s := New(Shape{CPUTime: 100 * time.Microsecond, IOWait: 100 * time.Millisecond}, objective, 1)
	m := s.Serve(podsOf(1, 1), 1000, time.Minute)
	assert.InEpsilon(t, 0.005+0.1*narrowLognormal(0.95), m.P95, 0.02)
	assert.InEpsilon(t, 0.1, m.Cores, 0.02)

	s.SetSlowdown(time.Second)
	slow := s.Serve(podsOf(1, 1), 1000, time.Minute)
	assert.InEpsilon(t, m.P95+1, slow.P95, 0.02)
	assert.InEpsilon(t, 0.1, slow.Cores, 0.02)
}

func TestEachPodCountsItsOwnCPU(t *testing.T) {
	pods := []*Pod{{Cores: 1}, {Cores: 1, Overhead: 2}}
	m := New(standard, objective, 1).Serve(pods, 20, time.Hour)
	assert.InEpsilon(t, 0.2, pods[0].Use, 0.03)
	assert.InEpsilon(t, 0.6, pods[1].Use, 0.03)
	assert.InEpsilon(t, m.Cores*3600, pods[0].CPUSeconds+pods[1].CPUSeconds, 1e-6)
}

func TestDroppedRequestsAreNotCompleted(t *testing.T) {
	s := New(standard, objective, 1)
	m := s.Serve(podsOf(1, 1), 200, 10*time.Minute)
	assert.InEpsilon(t, 50*600, m.Admitted, 0.03)
	assert.Equal(t, []float64{0, float64(m.Admitted)}, s.Completed([]float64{0.001}))

	m = s.Serve(podsOf(1, 1), 40, 10*time.Minute)
	assert.InEpsilon(t, m.Requests-m.Bad, s.Completed([]float64{objective.Seconds()})[0], 0.002)
}

func TestCallersWaitForTheirCallsAndFailWithThem(t *testing.T) {
	serve := func(perRequest float64, calleePods int) Measurement {
		quick := Shape{CPUTime: 10 * time.Microsecond}
		caller, callee := New(quick, objective, 1), New(quick, objective, 2)
		caller.Call(callee, perRequest)
		callee.SetSlowdown(145 * time.Millisecond)
		callee.Serve(podsOf(calleePods, 1), 100, time.Minute)
		return caller.Serve(podsOf(1, 1), 1000, time.Minute)
	}
	badShare := func(m Measurement) float64 { return float64(m.Bad) / float64(m.Requests) }
	assert.InEpsilon(t, 0.155, serve(1, 1).P95, 0.02)
	assert.InEpsilon(t, 0.455, serve(3, 1).P95, 0.02)
	assert.InDelta(t, 0.25, badShare(serve(1.25, 1)), 0.01, "a quarter make a second call")
	assert.InDelta(t, 0.1, badShare(serve(0.1, 0)), 0.01, "a tenth call a service with no pods")
}

func BenchmarkRequest(b *testing.B) {
	s, pods, requests := New(standard, objective, 1), podsOf(12, 1), 0
	for b.Loop() {
		requests += s.Serve(pods, 400, 15*time.Second).Requests
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(requests), "ns/request")
}
