package astar

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

func newDefault() *Planner { return New(actuator.Defaults(nil), Options{}) }

// trained has served 500 requests a second, at up to 70 for each pod, long enough to know the service.
func trained(t testing.TB) (*Planner, *looptest.Loop) {
	p := newDefault()
	loop := looptest.New(t, p, looptest.Queue(100), 500)
	loop.Noise = 0.03
	loop.Run(3 * time.Hour)
	return p, loop
}

func TestRisingLoadIsMetAheadOfTime(t *testing.T) {
	_, loop := trained(t)
	var missed float64
	for range 400 {
		loop.Load *= 1.004
		missed += loop.Run(looptest.Interval).Missed
	}
	assert.Less(t, missed/400, 0.01)
	assert.InDelta(t, loop.Load/70, loop.Observation.Settings.Replicas, 0.25*loop.Load/70)
}

func TestPodsThatArriveOneByOneAreNotRisingDemand(t *testing.T) {
	for _, gap := range []time.Duration{looptest.Interval, 3 * looptest.Interval} {
		p, loop := newDefault(), looptest.New(t, nil, looptest.Queue(100), 700)
		loop.Planner = planner.Func(func(ctx context.Context, _, desired intent.State) (planner.Plan, error) {
			loop.Observation.CPUUse = kpi.Known(min(loop.Load/100, float64(loop.Observation.Ready)))
			return p.Plan(ctx, loop.State(), desired)
		})
		loop.Observation.Ready, loop.Observation.Settings.Replicas = 0, 12
		for loop.Room = 1; loop.Room <= 12; loop.Room++ {
			loop.Run(gap)
		}
		loop.Room = 0
		loop.Run(20 * time.Minute)
		assert.LessOrEqual(t, loop.Run(2*time.Hour).MostReplicas, int32(11), "ten pods are enough")
	}
}

func TestLongMissThatBeginsAsPodsStartIsNoColdStart(t *testing.T) {
	for length, coldStart := range map[time.Duration]bool{3 * time.Minute: true, 10 * time.Minute: false, 25 * time.Minute: false} {
		p, loop := trained(t)
		healthy := loop.Service
		loop.Observation.Settings.Replicas, loop.Observation.Ready = 16, 16
		loop.Service = func(load float64, ready int32, cpu intent.MilliCPU) float64 { return 400 + healthy(load, ready, cpu) }
		loop.Run(length)
		assert.Equal(t, coldStart, p.knowledgeOf(loop.Subject).Budget.StartCost > 0.01, length)
	}
}

func TestChangedServiceIsLearnedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		rate     float64
		revision string
	}{"slower release": {60, "b"}, "slower without a release": {60, ""}, "faster release": {200, "b"}, "faster without a release": {200, ""}} {
		t.Run(name, func(t *testing.T) {
			_, loop := trained(t)
			loop.Service, loop.Observation.Revision = looptest.Queue(c.rate), c.revision
			assert.Less(t, loop.Run(time.Hour).Missed, 0.15)
			assert.Less(t, loop.Run(time.Hour).Missed, 0.01)
			assert.LessOrEqual(t, float64(loop.Observation.Settings.Replicas), math.Ceil(1.4*500/(c.rate-30)))
		})
	}
}

// renamed is a user's wrapper round an actuator.
type renamed struct{ actuator.Actuator }

func (r renamed) Name() string { return "my-" + r.Actuator.Name() }

func TestActuatorsOfAnyNameGiveTheSameSteps(t *testing.T) {
	changes := func(actuators ...actuator.Actuator) []intent.Settings {
		loop := looptest.New(t, New(actuators, Options{}), looptest.Queue(20), 5)
		loop.Observation.Resizable = true
		return loop.Run(time.Hour).Changes
	}
	replicas, cpu := actuator.NewReplicas(nil), actuator.NewCPU(nil)
	want := changes(replicas, cpu)
	require.LessOrEqual(t, want[0].Replicas, int32(4))
	require.Greater(t, want[len(want)-1].CPU, intent.MilliCPU(1000))
	assert.Equal(t, want, changes(renamed{replicas}, renamed{cpu}))
}

func TestDailyStepIsMetFromTheSecondDay(t *testing.T) {
	loop := looptest.New(t, newDefault(), looptest.Queue(100), 0)
	var ready []int32
	for range 3 {
		loop.Load = 300
		loop.Run(9 * time.Hour)
		ready, loop.Load = append(ready, loop.Observation.Ready), 1100
		loop.Run(2 * time.Hour)
		loop.Load = 300
		loop.Run(13 * time.Hour)
	}
	assert.LessOrEqual(t, ready[0], int32(6))
	assert.InDeltaSlice(t, []int32{16, 16}, ready[1:], 1, "the pods are ready before the load comes")
}

func TestRolloutTeachesNothing(t *testing.T) {
	p, loop := trained(t)
	learned := func() string {
		encoded, err := json.Marshal(p.knowledgeOf(loop.Subject).Capacity.Sizes)
		require.NoError(t, err)
		return string(encoded)
	}
	before := learned()
	loop.Observation.RollingOut, loop.Service = true, looptest.Queue(10)
	loop.Run(20 * time.Minute)
	assert.Equal(t, before, learned())
}

func TestCPUGrowsWhenReplicasCannotHelp(t *testing.T) {
	// Without a load, replicas that were added in vain go only while latency has room to spare.
	for hideLoad, mostCPU := range map[bool]float64{false: 8000, true: 12000} {
		loop := looptest.New(t, newDefault(), looptest.Queue(20), 5) // 150 with no load at all, on one core
		loop.Observation.Resizable, loop.HideLoad = true, hideLoad
		loop.Run(4 * time.Hour)
		assert.LessOrEqual(t, loop.Latency, looptest.Target)
		assert.LessOrEqual(t, 1000*totalCPU(loop.Observation.Settings), mostCPU, "%v, load hidden: %v: %s", loop.Observation.Settings, hideLoad, loop.Plan.Reason)
	}
}

func TestCPUGrowsWhenNoiseAloneWouldMiss(t *testing.T) {
	slowWorkers := func(load float64, ready int32, cpu intent.MilliCPU) float64 {
		busy := load / float64(ready) / (0.1 * float64(cpu))
		return min(94_000/float64(cpu)*(1+math.Pow(busy, 8)), 3000)
	}
	loop := looptest.New(t, newDefault(), slowWorkers, 0)
	loop.Observation.Resizable, loop.Noise, loop.Subject.Limits.MinReplicas = true, 0.05, 4
	for _, loop.Load = range []float64{60, 90, 120, 60, 90, 120} {
		loop.Run(30 * time.Minute)
	}
	assert.Less(t, loop.Run(6*time.Hour).Missed, 0.02, "%v", loop.Observation.Settings)
}

func TestPodsThatAreAboutToGoAreNotEnlarged(t *testing.T) {
	// Twice the CPU takes three times the load, so larger pods save.
	p := newDefault()
	loop := looptest.New(t, p, looptest.Queue(50), 200)
	loop.Run(6 * time.Hour)
	loop.Observation.Resizable, loop.Observation.Settings.Replicas, loop.Observation.Ready = true, 40, 40
	changes := loop.Run(time.Hour).Changes
	resize := slices.IndexFunc(changes, func(each intent.Settings) bool { return each.CPU > 1000 })
	require.GreaterOrEqual(t, resize, 0, "larger pods are tried")
	assert.Less(t, changes[resize].Replicas, int32(20), changes)
}

func TestCPUShrinksAtTheFewestReplicas(t *testing.T) {
	loop := looptest.New(t, newDefault(), looptest.Queue(400), 20)
	loop.Observation.Resizable, loop.Subject.Limits.MinReplicas = true, 2
	assert.Zero(t, loop.Run(2*time.Hour).Missed)
	assert.LessOrEqual(t, loop.Observation.Settings.CPU, intent.MilliCPU(300))
}

// cache is a user's actuator that halves the latency.
type cache struct{ knob }

func (cache) Effect(settings intent.Settings, _ intent.Objective) float64 {
	if settings.Get("cache") == "1" {
		return 0.5
	}
	return 1
}

func TestUsersSettingIsTakenOnlyWhenWorthItsDisruption(t *testing.T) {
	for disruption, want := range map[float64]string{0.001: "1", 5: ""} {
		own := cache{knob{name: "cache", disruptions: []float64{disruption}}}
		loop := looptest.New(t, New(append(actuator.Defaults(nil), own), Options{}), nil, 1000)
		loop.Service = func(load float64, ready int32, cpu intent.MilliCPU) float64 {
			return looptest.Queue(100)(load, ready, cpu) * own.Effect(loop.Observation.Settings, intent.Objective{})
		}
		loop.Run(2 * time.Hour)
		assert.Equal(t, want, loop.Observation.Settings.Get("cache"))
		assert.LessOrEqual(t, loop.Latency, looptest.Target)
	}
}

// onePodPer predicts that a pod holds so many requests a second.
type onePodPer struct {
	rate    float64
	lessons *int
}

func (o onePodPer) Learn(intent.State) { *o.lessons++ }

func (o onePodPer) Predict(state intent.State, _ string) kpi.Value {
	load, _ := state.Load().Get()
	return kpi.Known(looptest.Target * load / float64(state.Settings().Replicas) / o.rate)
}

func TestUsersPredictorDecides(t *testing.T) {
	predictor := onePodPer{rate: 20, lessons: new(int)}
	loop := looptest.New(t, New(actuator.Defaults(nil), Options{Predictor: predictor}), looptest.Queue(100), 200)
	loop.Run(3 * time.Hour)
	assert.InDelta(t, 11, loop.Observation.Settings.Replicas, 1)
	assert.Positive(t, *predictor.lessons)
}

func TestOtherObjectives(t *testing.T) {
	availability := intent.Objective{Type: kpi.Availability, Target: 0.9995, Value: kpi.Known(0.99)}
	slow := intent.Objective{Type: kpi.Latency, Minimize: true, Target: 100, Value: kpi.Known(110)}
	tolerant := slow
	tolerant.Tolerance = 0.15
	for name, c := range map[string]struct {
		objective intent.Objective
		want      int32
	}{
		"availability needs a nine from each pod": {availability, 7},
		"throughput grows in proportion":          {intent.Objective{Type: kpi.Throughput, Target: 150, Value: kpi.Known(100)}, 6},
		"a missed latency":                        {slow, 5},
		"a latency within its tolerance":          {tolerant, 4},
		"a placeholder":                           {intent.Objective{Type: kpi.Latency, Minimize: true, Value: kpi.Known(500)}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			web := looptest.New(t, nil, nil, 0).Snapshot
			web.Observation.Settings.Replicas, web.Observation.Ready, web.Observation.Settled = 4, 4, true
			web.Objectives = []intent.Named[intent.Objective]{{Name: "it", Value: c.objective}}
			plan, err := newDefault().Plan(t.Context(), web.State(), web.Desired())
			require.NoError(t, err)
			got := int32(4)
			for _, action := range plan.Actions {
				got = action.Settings.Replicas
			}
			assert.Equal(t, c.want, got, plan.Reason)
		})
	}
}

func TestOnlyPlaceholdersChangeNothing(t *testing.T) {
	p, web := newDefault(), looptest.New(t, nil, nil, 0).Snapshot
	web.Observation.Settled, web.Observation.MayShrink = true, true
	web.Objectives = []intent.Named[intent.Objective]{{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Value: kpi.Known(500)}}}
	for range 100 {
		web.Observation.Time = web.Observation.Time.Add(looptest.Interval)
		plan, err := p.Plan(t.Context(), web.State(), web.Desired())
		require.NoError(t, err)
		require.Empty(t, plan.Actions)
	}
}

func TestInvalidOptionsAreNamed(t *testing.T) {
	web := looptest.New(t, nil, nil, 0)
	for want, options := range map[string]Options{"ViolationBudget": {ViolationBudget: 1}, "CoreHourlyCost": {CoreHourlyCost: -1}} {
		_, err := New(nil, options).Plan(t.Context(), web.State(), web.Desired())
		assert.ErrorContains(t, err, want)
	}
}

func TestRestartDoesNotStartCold(t *testing.T) {
	missedAfterRestart := func(restore bool) float64 {
		old, loop := trained(t)
		loop.Load = 50
		loop.Run(2 * time.Hour)
		saved, err := old.Save(loop.Subject)
		require.NoError(t, err)
		restarted := newDefault()
		if restore {
			require.NoError(t, restarted.Restore(loop.Subject, saved))
		}
		loop.Planner, loop.Load = restarted, 1000
		return loop.Run(time.Hour).Missed
	}
	assert.Less(t, missedAfterRestart(true), missedAfterRestart(false)/2)
}

func TestStoredKnowledgeOpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/knowledge-v1.json")
	require.NoError(t, err)
	p := newDefault()
	loop := looptest.New(t, p, looptest.Queue(100), 500)
	require.NoError(t, p.Restore(loop.Subject, stored))
	saved, err := p.Save(loop.Subject)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(saved))

	p.Forget(loop.Subject)
	loop.Subject.Workload.Name = "other"
	require.NoError(t, p.Restore(loop.Subject, stored))
	saved, err = p.Save(loop.Subject)
	require.NoError(t, err)
	assert.Nil(t, saved, "what was learned of one workload says nothing of another")
}

// The file has curves that end at 70 requests a second on a pod, which a cold planner would have to find by trials.
func TestVersion1ModelIsMigrated(t *testing.T) {
	const stored = `{"version":1,"workload":"Deployment shop/web","budget":{"correction":-1},
		"models":{"p95":{"curves":[{"cpu":1000,"bins":[{"x":3,"y":3.6,"weight":100},{"x":4.24,"y":4.59,"weight":100},{"x":4.4,"y":5.1,"weight":9}]}]}},
		"forecaster":{"time":"2026-01-01T00:00:00Z","last":600,"levels":[600,600,600,600,600],"history":900,"recentError":3,"usualError":0.005}}`
	for _, cpuKnown := range []bool{false, true} {
		p := newDefault()
		loop := looptest.New(t, p, looptest.Queue(100), 600)
		if cpuKnown {
			loop.Observation.CPUUse = kpi.Known(6)
		}
		loop.Observation.Ready, loop.Observation.Settings.Replicas = 8, 8
		require.NoError(t, p.Restore(loop.Subject, []byte(stored)))
		loop.Run(looptest.Interval)
		assert.Equal(t, int32(9), loop.Observation.Settings.Replicas, "the first plan, with no more headroom than was learned")
		known := p.knowledgeOf(loop.Subject)
		assert.Equal(t, knowledgeVersion, known.Version)
		assert.InDelta(t, 900, known.Forecaster.History, 0)
	}
}

func TestVersion1UnreachableObjectiveIsNotTriedAgainEarly(t *testing.T) {
	const stored = `{"version":1,"workload":"Deployment shop/web","governor":{"chases":{"p95":{
		"base":{"ready":2,"cpu":1000,"load":100,"strain":2.5},"changed":"2025-12-31T23:50:00Z","retryAt":"2026-01-01T02:00:00Z","retries":2}}}}`
	p := newDefault()
	loop := looptest.New(t, p, func(float64, int32, intent.MilliCPU) float64 { return 250 }, 100)
	require.NoError(t, p.Restore(loop.Subject, []byte(stored)))
	assert.Empty(t, loop.Run(time.Hour).Changes)
	assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)
}

func TestVersion2OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/knowledge-v2.json")
	require.NoError(t, err)
	p, subject := newDefault(), looptest.New(t, nil, nil, 0).Subject
	require.NoError(t, p.Restore(subject, stored))
	saved, err := p.Save(subject)
	require.NoError(t, err)
	assert.JSONEq(t, string(stored), string(saved))
}

func TestUnreadableKnowledgeIsRefused(t *testing.T) {
	subject := looptest.New(t, nil, nil, 0).Subject
	require.ErrorIs(t, newDefault().Restore(subject, []byte(`{"version":3,"capacity":"anything"}`)), planner.ErrNewerVersion)
	for _, data := range []string{
		``, `{}`, `{"version":1,"models":{"p95":null}}`, `{"version":1,"models":{"p95":{"curves":[{"cpu":1}]}}}`,
		`{"version":1,"governor":{"chases":{"p95":null}}}`, `{"version":1,"forecaster":{"history":-10}}`,
		`{"version":2,"capacity":{"sizes":[{"cpu":1}]}}`, `{"version":2,"vetter":{"coreSeconds":-1}}`,
		`{"version":2,"envelope":{"miss":{"trial":{}}}}`, `{"version":2,"forecaster":{"week":{"minutes":"AA=="}}}`,
	} {
		err := newDefault().Restore(subject, []byte(data))
		require.Error(t, err, data)
		assert.NotErrorIs(t, err, planner.ErrNewerVersion)
	}
}

func FuzzRestore(f *testing.F) {
	for _, file := range []string{"testdata/knowledge-v1.json", "testdata/knowledge-v2.json"} {
		stored, err := os.ReadFile(file)
		require.NoError(f, err)
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := newDefault()
		loop := looptest.New(t, p, looptest.Queue(100), 500)
		if p.Restore(loop.Subject, data) == nil {
			assert.LessOrEqual(t, loop.Run(3*time.Minute).MostReplicas, loop.Subject.Limits.MaxReplicas)
		}
	})
}

func TestObjectivesThatAreMetDoNotHoldPodsThatTheDemandNoLongerNeeds(t *testing.T) {
	for name, other := range map[string]intent.Objective{
		"errors that are not the pods'": {Type: kpi.Availability, Target: 0.999, Value: kpi.Known(0.9992)},
		"a least throughput":            {Type: kpi.Throughput, Target: 95, Value: kpi.Known(100)},
	} {
		p, loop := trained(t)
		loop.Load = 100
		loop.Planner = planner.Func(func(ctx context.Context, _, _ intent.State) (planner.Plan, error) {
			s := loop.Snapshot
			s.Objectives = append(s.Objectives, intent.Named[intent.Objective]{Name: "other", Value: other})
			s.Pods = []intent.Named[intent.PodState]{{Name: "a", Value: intent.PodState{Ready: true, Availability: 1}}}
			return p.Plan(ctx, s.State(), s.Desired())
		})
		loop.Run(time.Hour)
		assert.Equal(t, int32(2), loop.Observation.Settings.Replicas, name)
	}
}
