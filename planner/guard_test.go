package planner_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

func errorRate(target, value float64) intent.Objective {
	return intent.Objective{Type: kpi.Errors, Minimize: true, Target: target, Value: kpi.Known(value)}
}

// guardAlone leaves the errors as the only objective with a target, and lets each pass set them and the CPU use.
func guardAlone(loop *looptest.Loop, measure func(pods float64) (errors, cores float64)) {
	inner := loop.Planner
	loop.Planner = planner.Func(func(ctx context.Context, _, _ intent.State) (planner.Plan, error) {
		s := loop.Snapshot
		errors, cores := measure(float64(s.Observation.Ready))
		s.Objectives = append(slices.Clone(s.Objectives[1:]), intent.Named[intent.Objective]{Name: "errors", Value: errorRate(0.01, errors)})
		s.Observation.CPUUse = kpi.Known(cores)
		return inner.Plan(ctx, s.State(), s.Desired())
	})
}

func TestConstantErrorsNeitherGrowNorShrinkAWorkload(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 100, func(t *testing.T, loop *looptest.Loop) {
		startAt(loop, 5)
		loop.Errors, loop.Observation.Resizable = errorRate(0.01, 0.02), true
		assert.Empty(t, loop.Run(2*time.Hour).Changes)
		loop.Observation.CPUUse = kpi.Known(1)
		assert.Empty(t, loop.Run(2*time.Hour).Changes)
		assert.Equal(t, "holding: errors is missed", loop.Plan.Reason)

		loop.Errors = errorRate(0.01, 0.001)
		loop.Run(time.Hour)
		assert.Less(t, milliCores(loop.Observation.Settings), 4000.0)
	})
}

func TestErrorsAddCapacityOnlyWhileThePodsAreBusy(t *testing.T) {
	for name, c := range map[string]struct {
		measure     func(pods float64) (errors, cores float64)
		least, most int
	}{
		"idle":       {func(float64) (float64, float64) { return 0.02, 1 }, 3, 3},
		"overloaded": {func(pods float64) (float64, float64) { return max(1-pods/20, 0), min(pods, 20) }, 20, 29},
		"spinning":   {func(pods float64) (float64, float64) { return 0.5, pods }, 12, 12},
		"well":       {func(float64) (float64, float64) { return 0, 1.2 }, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withLoad(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
				startAt(loop, 3)
				loop.Observation.Resizable = true
				guardAlone(loop, c.measure)
				loop.Run(time.Hour)
				assert.Empty(t, loop.Run(time.Hour).Changes)
				assert.GreaterOrEqual(t, replicas(loop), c.least)
				assert.LessOrEqual(t, replicas(loop), c.most)
			})
		})
	}
}

func TestNothingIsLearnedWhileRequestsFail(t *testing.T) {
	for name, target := range map[string]float64{"with a target": 0.01, "without": 0} {
		t.Run(name, func(t *testing.T) {
			loop := looptest.New(t, shippedPlanners()["astar"](), looptest.Queue(podRate), 500)
			learned := func() (stored struct{ Capacity, Budget json.RawMessage }) {
				saved, err := loop.Planner.(planner.Memory).Save(loop.Subject)
				require.NoError(t, err)
				require.NoError(t, json.Unmarshal(saved, &stored))
				return stored
			}
			loop.Errors = errorRate(target, 0.001)
			loop.Run(2 * time.Hour)
			before := learned()
			// Half of the requests fail at once, which halves the work.
			loop.Errors, loop.Service = errorRate(target, 0.5), looptest.Queue(2*podRate)
			assert.Empty(t, loop.Run(time.Hour).Changes)
			assert.Equal(t, before, learned())
		})
	}
}

func TestAUsualErrorRateWithNoTargetChangesNoPlan(t *testing.T) {
	for name, build := range shippedPlanners() {
		run := func(errors intent.Objective) []intent.Settings {
			loop := looptest.New(t, build(), looptest.Queue(podRate), 1000)
			loop.Errors = errors
			changes := loop.Run(time.Hour).Changes
			loop.Load = 200
			return append(changes, loop.Run(time.Hour).Changes...)
		}
		assert.Equal(t, run(intent.Objective{}), run(errorRate(0, 0.2)), name)
	}
}

func TestWorkersThatFailFastAreNotTakenForFastOnes(t *testing.T) {
	eachTrainedWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
		worker.Errors, worker.Rate, worker.CPUTime = errorRate(0.01, 1), 20*workerRate, worker.CPUTime/20
		worker.Add(2e5, worker.Observation.Time)
		worker.Run(time.Hour)
		worker.Errors, worker.Rate, worker.CPUTime = errorRate(0.01, 0), workerRate, 20*worker.CPUTime
		assert.Zero(t, worker.Run(time.Hour).Missed)
		assertSized(t, worker, neededWorkers)
	})
}

func TestABacklogGetsWorkersDespiteErrors(t *testing.T) {
	eachWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.Errors = errorRate(0.01, 0.02)
		assert.LessOrEqual(t, worker.Run(time.Hour).MostReplicas, int32(4*neededWorkers))
		assert.Zero(t, worker.Run(time.Hour).Missed)
	})
}
