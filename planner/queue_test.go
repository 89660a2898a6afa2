package planner_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// A worker finishes 10 items a second and 100 arrive, so ten are needed. Either objective allows three minutes' arrivals.
const workerRate, arrivalRate, neededWorkers = 10, 100, 10

var bothQueueTypes = []kpi.Type{kpi.Backlog, kpi.QueueAge}

// eachWorker runs a test under each shipped planner, for workers that compute, that wait on I/O, and whose CPU use is unknown.
func eachWorker(t *testing.T, kinds []kpi.Type, test func(*testing.T, *looptest.Worker)) {
	targets := map[kpi.Type]float64{kpi.Backlog: 180 * arrivalRate, kpi.QueueAge: 180}
	for name, build := range shippedPlanners() {
		for _, kind := range kinds {
			for work, cpuTime := range map[string]float64{"CPU": 1.0 / workerRate, "IO": 0.05 / workerRate, "unseen": 0} {
				t.Run(fmt.Sprint(name, " ", kind, " ", work), func(t *testing.T) {
					worker := looptest.NewWorker(t, build(), kind, targets[kind], workerRate, arrivalRate)
					worker.CPUTime = cpuTime
					test(t, worker)
				})
			}
		}
	}
}

// eachTrainedWorker starts each test once the workers' rate has been learned.
func eachTrainedWorker(t *testing.T, kinds []kpi.Type, test func(*testing.T, *looptest.Worker)) {
	eachWorker(t, kinds, func(t *testing.T, worker *looptest.Worker) {
		worker.Run(90 * time.Minute)
		test(t, worker)
	})
}

func assertSized(t *testing.T, worker *looptest.Worker, needed float64) {
	t.Helper()
	assert.LessOrEqual(t, worker.Value, worker.Target)
	assert.InDelta(t, 1.1*needed, replicas(worker.Loop), 0.2*needed+1, worker.Plan.Reason)
	assert.Empty(t, worker.Plan.Unreachable)
}

func TestWorkersSettleAtTheArrivalsFromEitherSide(t *testing.T) {
	for _, first := range []int32{2, 40} {
		eachWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
			startAt(worker.Loop, first)
			record := worker.Run(90 * time.Minute)
			assert.LessOrEqual(t, record.MostReplicas, int32(40), "%v", record.Changes)
			assert.Less(t, record.Missed, 0.25)
			record = worker.Run(8 * time.Hour)
			assert.Zero(t, record.Missed)
			assert.LessOrEqual(t, len(record.Changes), 24, "%v", record.Changes)
			assertSized(t, worker, neededWorkers)
		})
	}
}

func TestWorkersFollowArrivalsBeforeTheQueueIsLong(t *testing.T) {
	eachTrainedWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.Load = 3 * arrivalRate
		assert.Zero(t, worker.Run(time.Hour).Missed)
		assertSized(t, worker, 3*neededWorkers)
		worker.Load = arrivalRate / 5
		assert.Zero(t, worker.Run(time.Hour).Missed)
		assertSized(t, worker, neededWorkers/5)
	})
}

func TestABacklogIsDrainedAndLeavesNoMark(t *testing.T) {
	eachTrainedWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.Load = 20 * arrivalRate
		worker.Run(time.Minute)
		worker.Load = arrivalRate
		worker.Run(15 * time.Minute)
		assert.LessOrEqual(t, worker.Value, worker.Target)
		worker.Run(2 * time.Hour)
		assertSized(t, worker, neededWorkers)
	})
}

func TestWorkersThatSlowDownGetHelpUntilTheyRecover(t *testing.T) {
	eachTrainedWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.Rate, worker.CPUTime = worker.Rate/3, 3*worker.CPUTime
		assert.Less(t, worker.Run(90*time.Minute).Missed, 0.2)
		assertSized(t, worker, 3*neededWorkers)
		worker.Rate, worker.CPUTime = workerRate, worker.CPUTime/3
		assert.Zero(t, worker.Run(4*time.Hour).Missed)
		assertSized(t, worker, neededWorkers)
	})
}

func TestGrowthThatDoesNotDrainTheQueueIsUndoneAndReported(t *testing.T) {
	for _, c := range []struct {
		name  string
		kinds []kpi.Type
		fault func(*looptest.Worker)
	}{
		{"a poison message", []kpi.Type{kpi.QueueAge}, func(w *looptest.Worker) { w.Poisoned = w.Observation.Time }},
		{"a stuck consumer", []kpi.Type{kpi.Backlog}, func(w *looptest.Worker) { w.Stuck = 0.25 }},
		{"an outage", bothQueueTypes, func(w *looptest.Worker) { w.Rate = 0 }},
		{"too few partitions", bothQueueTypes, func(w *looptest.Worker) { w.Partitions = 6 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachTrainedWorker(t, c.kinds, func(t *testing.T, worker *looptest.Worker) {
				c.fault(worker)
				record := worker.Run(3 * time.Hour)
				assert.LessOrEqual(t, record.MostReplicas, int32(4*neededWorkers), "%v", record.Changes)
				assert.InDelta(t, neededWorkers+1, replicas(worker.Loop), 3, "%v", record.Changes)
				assert.Equal(t, []string{"queue"}, worker.Plan.Unreachable)
				assert.Contains(t, worker.Plan.UnreachableCause, "partitions")

				worker.Poisoned, worker.Stuck, worker.Rate, worker.Partitions = time.Time{}, 0, workerRate, 0
				if c.name == "a stuck consumer" {
					worker.Purge()
				}
				worker.Run(3 * time.Hour)
				assertSized(t, worker, neededWorkers)
			})
		})
	}
}

func TestItemsInFlightAreNoBacklog(t *testing.T) {
	for _, seconds := range []float64{5, 45, 60, 120} {
		eachTrainedWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
			worker.InFlight, worker.Noise = seconds, 0.1
			record := worker.Run(6 * time.Hour)
			assert.LessOrEqual(t, record.MostReplicas, int32(3*neededWorkers), "%v s: %v", seconds, record.Changes)
			assert.LessOrEqual(t, replicas(worker.Loop), 2*neededWorkers, "%v s", seconds)
		})
	}
}

func TestAPurgeIsNotTakenForWork(t *testing.T) {
	eachTrainedWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
		worker.Subject.Limits.MaxReplicas = 15
		worker.Add(5e6, worker.Observation.Time)
		worker.Run(20 * time.Minute)
		worker.Purge()
		assert.Zero(t, worker.Run(time.Hour).Missed)
		assertSized(t, worker, neededWorkers)
	})
}

func TestWorkersWakeToALargeBacklog(t *testing.T) {
	for _, trained := range []bool{false, true} {
		eachWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
			if trained {
				worker.Run(90 * time.Minute)
			}
			// The planner is not asked while the workload is at zero, and it is woken with one pod.
			seen := &worker.Observation
			seen.Time, seen.Settings.Replicas, seen.Ready, worker.Load = seen.Time.Add(8*time.Hour), 1, 0, 0
			for minute := range 200 {
				worker.Add(1000, seen.Time.Add(time.Duration(minute-200)*time.Minute))
			}
			record := worker.Run(45 * time.Minute)
			assert.LessOrEqual(t, worker.Value, worker.Target, "one pod would take over five hours: %v", record.Changes)
			assert.LessOrEqual(t, record.MostReplicas, int32(64), "%v", record.Changes)
			worker.Run(2 * time.Hour)
			assert.Equal(t, 1, replicas(worker.Loop))
		})
	}
}

func TestOneWorkerGrowsToASurge(t *testing.T) {
	for name, c := range map[string]struct {
		before float64
		asleep bool
	}{
		"awake, with no work before": {0, false}, "awake, with a little": {workerRate / 3, false},
		"woken, with no work before": {0, true}, "woken, with a little": {workerRate / 3, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
				worker.Load = c.before
				worker.Run(30 * time.Minute)
				require.Equal(t, 1, replicas(worker.Loop))
				if seen := &worker.Observation; c.asleep {
					// The surge began before the planner was asked again.
					seen.Time, seen.Ready = seen.Time.Add(8*time.Hour), 0
					for second := range 45 {
						worker.Add(4*arrivalRate, seen.Time.Add(time.Duration(second-45)*time.Second))
					}
				}
				worker.Load = 4 * arrivalRate
				record := worker.Run(12 * time.Minute)
				assert.GreaterOrEqual(t, replicas(worker.Loop), 4*neededWorkers, "%v", record.Changes)
				worker.Run(time.Hour)
				assertSized(t, worker, 4*neededWorkers)
			})
		})
	}
}

func TestAPoisonMessageIsFoundOutByWorkersThatHaveDoneNothing(t *testing.T) {
	eachWorker(t, []kpi.Type{kpi.QueueAge}, func(t *testing.T, worker *looptest.Worker) {
		worker.Load = 0
		worker.Run(30 * time.Minute)
		worker.Load, worker.Rate, worker.Poisoned = arrivalRate, 0, worker.Observation.Time
		record := worker.Run(30 * time.Minute)
		assert.LessOrEqual(t, record.MostReplicas, int32(8), "%v", record.Changes)
		assert.Equal(t, 1, replicas(worker.Loop), "%v", record.Changes)
		assert.Equal(t, []string{"queue"}, worker.Plan.Unreachable)
	})
}

func TestSlowJobsAreSizedToo(t *testing.T) {
	eachWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
		worker.Rate, worker.Load, worker.Target, worker.CPUTime = 1.0/120, 5.0/60, 50, 1200*worker.CPUTime
		worker.Run(3 * time.Hour)
		assert.Zero(t, worker.Run(6*time.Hour).Missed)
		assertSized(t, worker, neededWorkers)
	})
}

func TestWorkersWithoutArrivalsFollowTheQueue(t *testing.T) {
	eachWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.HideLoad = true
		worker.Run(2 * time.Hour)
		record := worker.Run(8 * time.Hour)
		assert.Less(t, record.Missed, 0.01)
		assert.LessOrEqual(t, record.MostReplicas, int32(2*neededWorkers), "%v", record.Changes)

		worker.Rate = 0
		record = worker.Run(3 * time.Hour)
		assert.LessOrEqual(t, record.MostReplicas, int32(128), "%v", record.Changes)
		assert.LessOrEqual(t, replicas(worker.Loop), 2*neededWorkers, "%v", record.Changes)
		assert.Equal(t, []string{"queue"}, worker.Plan.Unreachable)
	})
}

func TestAnAbsentQueueIsEmptyOnlyIfNothingArrives(t *testing.T) {
	eachTrainedWorker(t, bothQueueTypes, func(t *testing.T, worker *looptest.Worker) {
		worker.Blind, worker.Load = true, arrivalRate/5
		before := replicas(worker.Loop)
		worker.Run(30 * time.Minute)
		assert.GreaterOrEqual(t, replicas(worker.Loop), before)
		worker.Load = 2 * arrivalRate
		worker.Run(30 * time.Minute)
		assert.GreaterOrEqual(t, replicas(worker.Loop), 2*neededWorkers, "arrivals are enough to grow on")
		worker.Blind = false
		worker.Run(30 * time.Minute)
		worker.Blind, worker.Load = true, 0
		worker.Run(time.Hour)
		assert.Equal(t, 1, replicas(worker.Loop))
	})
}

func TestALongQueueThatVanishesKeepsItsWorkers(t *testing.T) {
	eachTrainedWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
		worker.Load = 0
		worker.Add(1e6, worker.Observation.Time)
		worker.Run(time.Minute)
		worker.Blind = true
		assert.Empty(t, worker.Run(time.Hour).Changes)
	})
}

func TestTheWorkersRateOutlivesARestart(t *testing.T) {
	build := shippedPlanners()["astar"]
	worker := looptest.NewWorker(t, build(), kpi.Backlog, 180*arrivalRate, workerRate, arrivalRate)
	worker.Run(90 * time.Minute)
	saved, err := worker.Planner.(planner.Memory).Save(worker.Subject)
	require.NoError(t, err)
	worker.Planner = build()
	require.NoError(t, worker.Planner.(planner.Memory).Restore(worker.Subject, saved))
	worker.Load = 3 * arrivalRate
	assert.Zero(t, worker.Run(time.Hour).Missed)
}

func TestWorkersStayBoundedAndStorableUnderArbitraryKPIs(t *testing.T) {
	eachSeed(t, func(t *testing.T, p planner.Planner, random *rand.Rand) {
		queue, load := &arbitrary{random: random, usual: 50}, &arbitrary{random: random, usual: 5}
		use, errors := &arbitrary{random: random, usual: 3}, &arbitrary{random: random, usual: 0.002}
		kind, hasLoad := bothQueueTypes[random.IntN(2)], random.IntN(4) > 0
		var subject intent.Subject
		walk(t, p, random, 600, func(s *intent.Snapshot) {
			s.Objectives[0].Value.Type, s.Objectives[0].Value.Value, s.Observation.CPUUse = kind, queue.next(), use.next()
			guard := intent.Objective{Type: kpi.Errors, Minimize: true, Target: 0.01, Value: errors.next()}
			if s.Objectives = append(s.Objectives, intent.Named[intent.Objective]{Name: "errors", Value: guard}); hasLoad {
				s.Load = load.next()
			}
		}, func(s *intent.Snapshot, plan planner.Plan) bool {
			subject = s.Subject
			for _, action := range plan.Actions {
				from, to := s.Observation.Settings, action.Settings
				require.Equal(t, from.CPU, to.CPU, plan.Reason)
				require.LessOrEqual(t, to.Replicas, min(2*from.Replicas, subject.Limits.MaxReplicas), plan.Reason)
				require.GreaterOrEqual(t, to.Replicas, max(from.Replicas/2, subject.Limits.MinReplicas), plan.Reason)
				require.True(t, to.Replicas > from.Replicas || s.Observation.MayShrink && !s.Objectives[1].Value.Missed(), plan.Reason)
			}
			return true
		})
		if memory, ok := p.(planner.Memory); ok {
			saved, err := memory.Save(subject)
			require.NoError(t, err)
			require.NoError(t, memory.Restore(subject, saved))
		}
	})
}

func TestSmallerPodsAreSlowerOnlyIfTheirCPUHoldsThemBack(t *testing.T) {
	eachTrainedWorker(t, []kpi.Type{kpi.Backlog}, func(t *testing.T, worker *looptest.Worker) {
		// Sizing has cut the request.
		worker.Observation.Settings.CPU = 250
		worker.Rate = min(worker.Rate, 0.25/worker.CPUTime)
		needed := arrivalRate / worker.Rate
		record := worker.Run(time.Hour)
		assert.Zero(t, record.Missed)
		assert.LessOrEqual(t, float64(record.MostReplicas), 1.5*needed, "%v", record.Changes)
		assertSized(t, worker, needed)
	})
}
