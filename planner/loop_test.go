package planner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// A pod of this service meets the target up to 70 requests a second.
const podRate = 100

func shippedPlanners() map[string]func() planner.Planner {
	return map[string]func() planner.Planner{
		"astar":        func() planner.Planner { return astar.New(actuator.Defaults(nil), astar.Options{}) },
		"proportional": func() planner.Planner { return proportional.New(proportional.Options{}) },
	}
}

// withLoad runs a test under each shipped planner, with a throughput objective.
func withLoad(t *testing.T, service looptest.Service, load float64, test func(*testing.T, *looptest.Loop)) {
	for name, build := range shippedPlanners() {
		t.Run(name+" with load", func(t *testing.T) { test(t, looptest.New(t, build(), service, load)) })
	}
}

// everyPlanner runs it without one as well.
func everyPlanner(t *testing.T, service looptest.Service, load float64, test func(*testing.T, *looptest.Loop)) {
	withLoad(t, service, load, test)
	for name, build := range shippedPlanners() {
		t.Run(name+" latency only", func(t *testing.T) {
			loop := looptest.New(t, build(), service, load)
			loop.HideLoad = true
			test(t, loop)
		})
	}
}

func replicas(loop *looptest.Loop) int { return int(loop.Observation.Settings.Replicas) }

func startAt(loop *looptest.Loop, replicas int32) {
	loop.Observation.Ready, loop.Observation.Settings.Replicas = replicas, replicas
}

func flat(float64, int32, intent.MilliCPU) float64 { return 250 }

func TestColdStartMeetsTheObjectiveInBoundedSteps(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 1000, func(t *testing.T, loop *looptest.Loop) {
		record := loop.Run(30 * time.Minute)
		assert.LessOrEqual(t, loop.Latency, looptest.Target, "the flat latency of overload must not end the growth")
		before := int32(2)
		for _, change := range record.Changes {
			assert.LessOrEqual(t, change.Replicas, 3*before, "%v", record.Changes)
			before = change.Replicas
		}
	})
}

func TestCapacityIsGivenBackWhenLoadFalls(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 1000, func(t *testing.T, loop *looptest.Loop) {
		loop.Run(time.Hour)
		loop.Load = 200
		record := loop.Run(2 * time.Hour)
		assert.LessOrEqual(t, replicas(loop), 5, "3 are needed")
		assert.Less(t, record.Missed, 0.03)
	})
}

func TestSteadyLoadSettles(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 500, func(t *testing.T, loop *looptest.Loop) {
		loop.Observation.Resizable, loop.Noise = true, 0.03
		loop.Run(12 * time.Hour)
		record := loop.Run(24 * time.Hour)
		assert.LessOrEqual(t, len(record.Changes), 6, "%v", record.Changes)
		assert.Less(t, record.Missed, 0.01)
	})
}

func TestUselessGrowthIsUndoneAndReported(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		record := loop.Run(45 * time.Minute)
		assert.GreaterOrEqual(t, record.MostReplicas, int32(16), "a flat latency could be overload until growth is eightfold")
		assert.LessOrEqual(t, record.MostReplicas, int32(40))
		assert.Equal(t, 2, replicas(loop))
		assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)

		loop.Service = looptest.Queue(podRate)
		loop.Run(10 * time.Minute)
		assert.Empty(t, loop.Plan.Unreachable)
		assert.LessOrEqual(t, replicas(loop), 3)
	})
}

func TestIdleCPUEndsUselessGrowthEarly(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Observation.CPUUse = kpi.Known(0.4)
		record := loop.Run(30 * time.Minute)
		assert.Less(t, record.MostReplicas, int32(16))
		assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)
	})
}

func TestUselessGrowthIsUndoneInAFullCluster(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Room = 7
		loop.Run(45 * time.Minute)
		assert.Equal(t, 2, replicas(loop))
		assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)
	})
}

func TestGrowthThatHelpedIsKeptAtTheLimit(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 500, func(t *testing.T, loop *looptest.Loop) {
		loop.Subject.Limits.MaxReplicas = 6
		loop.Run(40 * time.Minute)
		assert.Equal(t, 6, replicas(loop))
		assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)

		loop.Subject.Limits.MaxReplicas = 20
		loop.Run(5 * time.Minute)
		assert.Less(t, loop.Run(2*time.Hour).Missed, 0.05)
		assert.Empty(t, loop.Plan.Unreachable)
	})
}

func TestLaggingKPIDoesNotFlap(t *testing.T) {
	for _, lag := range []time.Duration{2 * time.Minute, 5 * time.Minute, 10 * time.Minute} {
		t.Run(lag.String(), func(t *testing.T) {
			everyPlanner(t, looptest.Queue(podRate), 300, func(t *testing.T, loop *looptest.Loop) {
				loop.Lag = lag
				first := loop.Run(12 * time.Hour)
				assert.LessOrEqual(t, first.MostReplicas, int32(40), "5 are needed")
				record := loop.Run(12 * time.Hour)
				assert.LessOrEqual(t, len(record.Changes), 6, "%v", record.Changes)
				assert.Less(t, record.Missed, 0.02)
				assert.LessOrEqual(t, replicas(loop), 8)
			})
		})
	}
}

func TestNothingShrinksWhileBlindOrRollingOut(t *testing.T) {
	for name, c := range map[string]struct {
		hinder func(*looptest.Loop)
		holds  time.Duration
	}{
		"unknown": {func(loop *looptest.Loop) { loop.Blind = true }, time.Hour},
		"rollout": {func(loop *looptest.Loop) { loop.Observation.RollingOut = true }, 20 * looptest.Settle},
	} {
		t.Run(name, func(t *testing.T) {
			everyPlanner(t, looptest.Queue(podRate), 500, func(t *testing.T, loop *looptest.Loop) {
				loop.Observation.Resizable = true
				loop.Run(2 * time.Hour)
				c.hinder(loop)
				loop.Load = 10
				assert.Empty(t, loop.Run(c.holds).Changes)
				assert.Contains(t, loop.Plan.Reason, "holding")
			})
		})
	}
}

func TestSettingsOutsideTheLimitsAreBroughtIn(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 300, func(t *testing.T, loop *looptest.Loop) {
		startAt(loop, 50)
		loop.Subject.Limits.MinReplicas, loop.Subject.Limits.MaxReplicas = 10, 20
		record := loop.Run(2 * time.Hour)
		require.NotEmpty(t, record.Changes)
		assert.Equal(t, int32(20), record.Changes[0].Replicas)
		assert.Equal(t, 10, replicas(loop))
	})
}
