package world

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

// steady lasts 100 minutes, and needs a core for 100 requests a second.
func steady(rate float64) Service {
	return Service{
		Rates: slices.Repeat([]float64{rate}, 100*StepsPerMinute), Objective: 200 * time.Millisecond,
		Shape: service.Shape{CPUTime: 10 * time.Millisecond, Threads: 8},
	}
}

func onePodEach(requests ...int) (fleet Fleet) {
	node := &Node{CPU: 4000, OtherUse: 1000}
	for _, request := range requests {
		fleet.Ready = append(fleet.Ready, []*Pod{{Request: request, Node: node}})
	}
	return fleet
}

// serve returns the mean cores of each service over some steps.
func serve(run *Run, fleet Fleet, steps int) []float64 {
	cores := make([]float64, len(fleet.Ready))
	for range steps {
		for i, m := range run.Serve(fleet) {
			cores[i] += m.Cores / float64(steps)
		}
	}
	return cores
}

func TestPodsWithNoLimitShareIdleCPUByTheirRequests(t *testing.T) {
	for name, tc := range map[string]struct {
		limit CPULimit
		rate  float64
		want  []float64
	}{
		"beside a quiet pod":         {NoLimit, 20, []float64{2.8, 0.2}},
		"beside a pod at its limit":  {LimitAtRequest, 1000, []float64{2, 1}},
		"beside another that bursts": {NoLimit, 1000, []float64{1, 2}},
	} {
		w := &World{Services: []Service{steady(1000), steady(tc.rate)}}
		w.Services[0].Limit, w.Services[1].Limit = NoLimit, tc.limit
		run, fleet := w.NewRun(), onePodEach(500, 1000)
		serve(run, fleet, 1)
		assert.InDeltaSlice(t, tc.want, serve(run, fleet, 20), 0.03, name)
	}
}

func TestOnlyAdmittedRequestsMakeCalls(t *testing.T) {
	// The callee comes first, to show that the order of the list does not matter.
	w := &World{Services: []Service{steady(10), steady(200)}}
	w.Services[1].Calls = []Call{{Service: 0, PerRequest: 0.5}}
	assert.InDelta(t, 110, w.OfferedRates()[0][0], 0)
	for callerCPU, want := range map[int]float64{3000: 1.1, 1000: 0.6} {
		run, fleet := w.NewRun(), onePodEach(2000, callerCPU)
		serve(run, fleet, 2)
		assert.InEpsilon(t, want, serve(run, fleet, 40)[0], 0.03)
	}
}

func TestASlowDependencyIsNotScoredForThoseThatWaitOnIt(t *testing.T) {
	w := &World{WarmUp: 20 * StepsPerMinute, Services: []Service{steady(10), steady(0), steady(0)}}
	w.Services[0].Calls, w.Services[1].Calls = []Call{{1, 1}}, []Call{{2, 1}}
	w.Services[1].SlowDependency = SlowDependency{Schedule{0, 50 * StepsPerMinute}, 10 * time.Minute, time.Second}
	run := w.NewRun()
	serve(run, onePodEach(1000, 1000, 1000), w.Steps()-7*StepsPerMinute)
	serve(run, Fleet{Ready: [][]*Pod{nil, nil, nil}}, 7*StepsPerMinute)

	result := run.Result("", "")
	for i, want := range []int{10, 10, 0} {
		assert.Equal(t, want, result.Services[i].SlowMinutes)
		assert.Equal(t, want, result.Services[i].SlowViolated)
	}
	assert.InDelta(t, 10, result.ViolatedPercent, 0, "the 7 minutes with no pods, of the 70 that are scored")
}

func TestNewPodsAreColdAndRunTheirRelease(t *testing.T) {
	w := &World{Services: []Service{steady(500)}}
	w.Services[0].ColdStart = ColdStart{Duration: 2 * time.Minute, Factor: 3}
	w.Services[0].Shape.CPUTime = time.Millisecond
	w.Services[0].Deploys = []Deploy{{Step: 1, CPUTime: 2 * time.Millisecond}}
	run := w.NewRun()
	assert.InEpsilon(t, 0.5, serve(run, onePodEach(4000), 1)[0], 0.05, "the first pods are warm")

	fleet := onePodEach(4000)
	fleet.Ready[0][0].Release = w.Services[0].Release(1)
	for _, want := range []float64{3, 2, 1, 1} {
		assert.InEpsilon(t, want, serve(run, fleet, 1)[0], 0.05)
		serve(run, fleet, 3)
	}
	assert.Equal(t, 1, run.Result("", "").PodStarts)
}
