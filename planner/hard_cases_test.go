package planner_test

import (
	"context"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// edit changes what the planner sees on each pass.
func edit(loop *looptest.Loop, change func(*intent.Snapshot)) {
	inner := loop.Planner
	loop.Planner = planner.Func(func(ctx context.Context, _, _ intent.State) (planner.Plan, error) {
		s := loop.Snapshot
		change(&s)
		return inner.Plan(ctx, s.State(), s.Desired())
	})
}

// twoDays runs a daily wave of load, and returns each day's mean replicas.
func twoDays(loop *looptest.Loop, low, high float64) (mean []int) {
	for range 2 {
		sum := 0
		for i := range 288 {
			loop.Load = low + (high-low)*(1-math.Cos(2*math.Pi*float64(i)/288))/2
			loop.Run(5 * time.Minute)
			sum += replicas(loop)
		}
		mean = append(mean, sum/288)
	}
	return mean
}

func TestOverloadAtTheLimitIsNotShrunk(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 300, func(t *testing.T, loop *looptest.Loop) {
		loop.Subject.Limits.MaxReplicas = 20
		edit(loop, func(s *intent.Snapshot) {
			s.Observation.CPUUse = kpi.Known(min(loop.Load/podRate, float64(s.Observation.Ready)))
		})
		loop.Run(2 * time.Hour)
		loop.Load = 2500
		r := loop.Run(25 * time.Minute)
		assert.Equal(t, 20, replicas(loop), "pods at 100%% CPU: %v %s", r.Changes, loop.Plan.Reason)
		loop.Load = 1200
		assert.Less(t, loop.Run(40*time.Minute).Missed, 0.2, "18 pods would serve this")
	})
}

func TestUnreachableDoesNotRatchetWithTheLoad(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		mean := twoDays(loop, 50, 250)
		assert.Less(t, mean[1], 12, "mean replicas by day %v", mean)
	})
}

func TestUnreachableDoesNotRatchetWithNoise(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Noise = 0.1
		mean := twoDays(loop, 100, 100)
		assert.Less(t, mean[1], 10, "mean replicas by day %v", mean)
	})
}

func TestThroughputAboveDemandDoesNotRatchet(t *testing.T) {
	withLoad(t, looptest.Queue(podRate), 100, func(t *testing.T, loop *looptest.Loop) {
		edit(loop, func(s *intent.Snapshot) {
			s.Objectives[1].Value.Target = 200
			s.Observation.CPUUse = kpi.Known(loop.Load / podRate)
		})
		mean := twoDays(loop, 20, 250)
		assert.Less(t, mean[1], 8, "4 pods serve the peak; mean replicas by day %v", mean)
	})
}

func TestGrowsInAStuckRollout(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 300, func(t *testing.T, loop *looptest.Loop) {
		loop.Run(2 * time.Hour)
		loop.Observation.RollingOut, loop.Load = true, 900
		loop.Run(3 * time.Hour)
		assert.LessOrEqual(t, loop.Latency, looptest.Target, "%d replicas: %s", replicas(loop), loop.Plan.Reason)
	})
}

// At a cost limit, the room that is given back is all that the rollout can get.
func TestAStuckRolloutGivesBackReplicasButNoCPU(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 900, func(t *testing.T, loop *looptest.Loop) {
		loop.Observation.Resizable = true
		loop.Run(2 * time.Hour)
		before := loop.Observation.Settings
		loop.Observation.RollingOut, loop.Load = true, 200
		record := loop.Run(3 * time.Hour)
		assert.LessOrEqual(t, loop.Observation.Settings.Replicas, before.Replicas/2, loop.Plan.Reason)
		assert.GreaterOrEqual(t, loop.Observation.Settings.CPU, before.CPU)
		assert.Less(t, record.Missed, 0.03, "without the load, a planner finds the least size by trying a smaller one")
	})
}

func TestGrowsWhileReadinessFlaps(t *testing.T) {
	everyPlanner(t, looptest.Queue(podRate), 900, func(t *testing.T, loop *looptest.Loop) {
		edit(loop, func(s *intent.Snapshot) { s.Observation.Settled = s.Observation.Settled && loop.Latency < 3000 })
		loop.Run(3 * time.Hour)
		assert.LessOrEqual(t, loop.Latency, looptest.Target, "%d replicas: %s", replicas(loop), loop.Plan.Reason)
	})
}

func TestReleaseDoesNotKeepUselessGrowth(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Run(10 * time.Minute)
		loop.Observation.Revision = "b"
		loop.Run(50 * time.Minute)
		assert.LessOrEqual(t, replicas(loop), 3, loop.Plan.Reason)
	})
}

func TestUnreachableDoesNotRatchetWithReleases(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		var sizes []int
		for i := range 7 {
			loop.Load = []float64{100, 300}[i%2]
			loop.Run(10 * time.Minute)
			loop.Observation.Revision = strconv.Itoa(i)
			loop.Run(45 * time.Minute)
			sizes = append(sizes, replicas(loop))
		}
		assert.LessOrEqual(t, replicas(loop), 7, "%v", sizes)
	})
}

func TestOverloadEndsARest(t *testing.T) {
	slow := func(load float64, ready int32, cpu intent.MilliCPU) float64 {
		return max(120, looptest.Queue(podRate)(load, ready, cpu))
	}
	everyPlanner(t, slow, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Run(4*time.Hour + 30*time.Minute)
		loop.Load = 400
		loop.Run(45 * time.Minute)
		assert.Less(t, loop.Latency, 200.0, "%d replicas: %s", replicas(loop), loop.Plan.Reason)
	})
}

func TestPodsThatIdleAboveTheirRequestDoNotRunAway(t *testing.T) {
	everyPlanner(t, flat, 100, func(t *testing.T, loop *looptest.Loop) {
		loop.Observation.Settings.CPU = 100
		edit(loop, func(s *intent.Snapshot) { s.Observation.CPUUse = kpi.Known(0.1 + 0.12*float64(s.Observation.Ready)) })
		loop.Run(90 * time.Minute)
		assert.LessOrEqual(t, replicas(loop), 16, loop.Plan.Reason)
	})
}

func TestUnreachableObjectiveUndoesOnlyTheSizeOfItsOwnTrial(t *testing.T) {
	loop := looptest.New(t, shippedPlanners()["astar"](), flat, 100)
	loop.Observation.Resizable, loop.Observation.CPUUse = true, kpi.Known(0.4)
	assert.Equal(t, intent.MilliCPU(2000), loop.Run(30 * time.Minute).Changes[0].CPU)
	assert.Equal(t, intent.MilliCPU(1000), loop.Observation.Settings.CPU)
	loop.Observation.Settings.CPU = 1200 // as when pods grow into CPU that is left over
	loop.Run(5 * time.Hour)
	assert.Equal(t, intent.MilliCPU(1200), loop.Observation.Settings.CPU)
}

func TestPodsThatAPersonMakesSmallerDoNotRunAway(t *testing.T) {
	// Most of this latency is I/O, so a queue of half the speed would be predicted to miss at any load.
	waitsForIO := func(load float64, ready int32, cpu intent.MilliCPU) float64 {
		return 60 + 10/max(1-load/podRate/(float64(ready)*float64(cpu)/1000), 0.01)
	}
	tooSlowIfSmall := func(load float64, ready int32, cpu intent.MilliCPU) float64 {
		return waitsForIO(load, ready, cpu) * 1000 / float64(cpu)
	}
	for name, service := range map[string]looptest.Service{"as quick": waitsForIO, "too slow": tooSlowIfSmall} {
		for how, revision := range map[string]string{"by a release": "new", "by a limit": "old"} {
			t.Run(name+" "+how, func(t *testing.T) {
				withLoad(t, service, 400, func(t *testing.T, loop *looptest.Loop) {
					startAt(loop, 8)
					loop.Observation.Revision = "old"
					edit(loop, func(s *intent.Snapshot) { s.Observation.CPUUse = kpi.Known(loop.Load / podRate) })
					loop.Run(time.Hour)
					before := loop.Observation.Settings.Replicas
					loop.Observation.Revision, loop.Observation.Settings.CPU = revision, 500
					record := loop.Run(30 * time.Minute)
					assert.LessOrEqual(t, record.MostReplicas, 5*before, "half the size needs about twice the pods: %v", record.Changes)
				})
			})
		}
	}
}

func TestShrinkingDuringAMissGivesItsTrueCause(t *testing.T) {
	for want, most := range map[string]int32{"the limit is 8 replicas": 8, "more capacity does not help p95": 128} {
		everyPlanner(t, flat, 500, func(t *testing.T, loop *looptest.Loop) {
			startAt(loop, 12)
			loop.Subject.Limits.MaxReplicas = most
			for range 240 {
				before := replicas(loop)
				if loop.Run(looptest.Interval); replicas(loop) < before {
					assert.Equal(t, want+": replicas ", strings.SplitAfter(loop.Plan.Reason, "replicas ")[0])
					return
				}
			}
			assert.Fail(t, "it never shrank", want)
		})
	}
}
