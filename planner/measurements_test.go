package planner_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// trained runs a test on a service that has been steady at 900 requests a second, which need 13 pods.
// What the test puts in fault changes each later measurement.
func trained(t *testing.T, test func(t *testing.T, loop *looptest.Loop, fault *func(*intent.Snapshot))) {
	for name, cpuKnown := range map[string]bool{"with CPU use": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			withLoad(t, looptest.Queue(podRate), 900, func(t *testing.T, loop *looptest.Loop) {
				fault := func(*intent.Snapshot) {}
				startAt(loop, 16)
				edit(loop, func(s *intent.Snapshot) {
					if cpuKnown {
						s.Observation.CPUUse = kpi.Known(min(loop.Load/podRate, float64(s.Observation.Ready)))
					}
					fault(s)
				})
				loop.Run(5 * time.Hour)
				test(t, loop, &fault)
			})
		})
	}
}

func scaleUse(s *intent.Snapshot, factor float64) {
	if use, known := s.Observation.CPUUse.Get(); known {
		s.Observation.CPUUse = kpi.Known(use * factor)
	}
}

func TestLoadThatJumpsAloneIsNotBelieved(t *testing.T) {
	for _, reading := range []float64{90_000, 2500, 0} {
		trained(t, func(t *testing.T, loop *looptest.Loop, fault *func(*intent.Snapshot)) {
			*fault = func(s *intent.Snapshot) { s.Load = kpi.Known(reading) }
			assert.Empty(t, loop.Run(2*looptest.Settle).Changes, reading)
			*fault = func(*intent.Snapshot) {}
			assert.Empty(t, loop.Run(10*time.Minute).Changes, reading)
		})
	}
}

func TestLoadInAnotherUnitIsLearnedAgain(t *testing.T) {
	trained(t, func(t *testing.T, loop *looptest.Loop, fault *func(*intent.Snapshot)) {
		*fault = func(s *intent.Snapshot) { s.Load = kpi.Known(60 * loop.Load) }
		assert.LessOrEqual(t, loop.Run(3*time.Hour).MostReplicas, int32(32))
	})
}

func TestLatencyOfFastErrorsIsNotBelieved(t *testing.T) {
	trained(t, func(t *testing.T, loop *looptest.Loop, fault *func(*intent.Snapshot)) {
		*fault = func(s *intent.Snapshot) {
			s.Objectives[0].Value.Value = kpi.Known(3)
			scaleUse(s, 0.05)
		}
		loop.Run(2 * time.Hour)
		assert.GreaterOrEqual(t, replicas(loop), 13)
		*fault = func(*intent.Snapshot) {}
		assert.Zero(t, loop.Run(30*time.Minute).Missed)
	})
}

func TestFewRequestsTeachNothing(t *testing.T) {
	trained(t, func(t *testing.T, loop *looptest.Loop, fault *func(*intent.Snapshot)) {
		before, pass := replicas(loop), 0
		loop.Load = 0.02
		*fault = func(s *intent.Snapshot) {
			// Idle pods use some CPU, and the slowest of two requests is now and then slow.
			if pass++; pass%10 == 0 {
				s.Objectives[0].Value.Value = kpi.Known(140)
			}
			scaleUse(s, 200)
		}
		assert.LessOrEqual(t, int(loop.Run(3*time.Hour).MostReplicas), before)
		assert.LessOrEqual(t, replicas(loop), 2)
		loop.Load, *fault = 900, func(*intent.Snapshot) {}
		assert.LessOrEqual(t, int(loop.Run(time.Hour).MostReplicas), 2*before+2)
		assert.LessOrEqual(t, loop.Latency, looptest.Target)
	})
}

func TestSlowDependencyGetsOneTrialAndLeavesNoTrace(t *testing.T) {
	for _, length := range []time.Duration{4 * time.Minute, 8 * time.Minute, 25 * time.Minute} {
		trained(t, func(t *testing.T, loop *looptest.Loop, _ *func(*intent.Snapshot)) {
			before, healthy := replicas(loop), loop.Service
			loop.Service = func(load float64, ready int32, cpu intent.MilliCPU) float64 { return 400 + healthy(load, ready, cpu) }
			assert.LessOrEqual(t, int(loop.Run(length).MostReplicas), 2*before, length)
			loop.Service = healthy
			loop.Run(time.Hour)
			assert.LessOrEqual(t, replicas(loop), before+1, length)
		})
	}
}

func TestObjectiveOutOfReachFollowsTheDemandUpAndDown(t *testing.T) {
	everyPlanner(t, flat, 400, func(t *testing.T, loop *looptest.Loop) {
		startAt(loop, 10)
		edit(loop, func(s *intent.Snapshot) { s.Observation.CPUUse = kpi.Known(loop.Load / podRate) })
		for _, loop.Load = range []float64{400, 700, 1200, 700, 300} {
			loop.Run(45 * time.Minute)
			assert.InDelta(t, 0.45, loop.Load/podRate/float64(replicas(loop)), 0.13, "utilization at %v", loop.Load)
		}
		assert.Equal(t, []string{"p95"}, loop.Plan.Unreachable)
		assert.Contains(t, loop.Plan.UnreachableCause, "did not help")
	})
}

func TestTargetInTheWrongUnitNeverSizesBelowUse(t *testing.T) {
	everyPlanner(t, func(float64, int32, intent.MilliCPU) float64 { return 0.05 }, 40, func(t *testing.T, loop *looptest.Loop) {
		loop.Observation.Resizable, loop.Observation.CPUUse = true, kpi.Known(0.76)
		for _, change := range loop.Run(6 * time.Hour).Changes {
			assert.GreaterOrEqual(t, int(change.Replicas)*int(change.CPU), 760, change)
		}
	})
}

func TestProposalsDoNotPileUp(t *testing.T) {
	for _, cpu := range []kpi.Value{{}, kpi.Known(3)} {
		everyPlanner(t, looptest.Queue(podRate), 400, func(t *testing.T, loop *looptest.Loop) {
			startAt(loop, 3)
			loop.Observation.CPUUse = cpu
			acting := loop.Planner
			loop.Planner = planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
				_, err := acting.Plan(ctx, current, desired)
				return planner.Plan{}, err
			})
			loop.Run(3 * time.Hour)
			loop.Planner = acting
			changes := loop.Run(looptest.Interval).Changes
			require.Len(t, changes, 1)
			assert.InDelta(t, 5.5, changes[0].Replicas, 0.5)
			assert.Empty(t, loop.Plan.Unreachable, "no trial was ever performed")
		})
	}
}
