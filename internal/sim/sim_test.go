package sim

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
	"github.com/trimtab-go/trimtab/pool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newAStar(actuators []actuator.Actuator) planner.Planner {
	return astar.New(actuators, astar.Options{})
}

func newProportional([]actuator.Actuator) planner.Planner {
	return proportional.New(proportional.Options{})
}

func scripted(plan planner.Func) Setup {
	return Setup{NewPlanner: func([]actuator.Actuator) planner.Planner { return plan }}
}

// evening is the rise to the generated trace's highest peak, and the fall after it.
func evening(t *testing.T, days float64) *world.World {
	options := world.Defaults()
	options.SkipDays, options.Days, options.Peak = 0.65, days, 500
	w, err := world.Load("", options)
	require.NoError(t, err)
	return w
}

func TestReplicasAndPoolsFollowTheLoad(t *testing.T) {
	for name, newPlanner := range map[string]func([]actuator.Actuator) planner.Planner{"astar": newAStar, "proportional": newProportional} {
		t.Run(name, func(t *testing.T) {
			results, err := Compare(t.Context(), evening(t, 0.5), Setup{NewPlanner: newPlanner})
			require.NoError(t, err)
			cluster, web := results[0].Minutes, results[0].Services[0].Minutes
			peak, night := 4*60+24, len(web)-1
			assert.GreaterOrEqual(t, cluster[peak].Nodes, 4)
			assert.LessOrEqual(t, cluster[night].Nodes, cluster[peak].Nodes/2)
			assert.LessOrEqual(t, web[night].Cores, web[peak].Cores/2)
			assert.Less(t, results[0].ViolatedPercent, 5.0)
		})
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	run := func(seed uint64) []world.Result {
		w := evening(t, 0.15)
		w.Seed = seed
		results, err := Compare(t.Context(), w, Setup{NewPlanner: newAStar})
		require.NoError(t, err)
		return results
	}
	assert.Equal(t, run(1), run(1))
	assert.NotEqual(t, run(1), run(2))
}

// The baselines take these from package world, and Trimtab from the fakes.
func TestTheFakesHaveTheWorldsNodes(t *testing.T) {
	for _, want := range world.NodeTypes() {
		cloud := fake.NewLKE(fake.LKEOptions{Clock: fake.NewClock()})
		cloud.AddPool(pool.Spec{Type: want.Name})
		allocatable := cloud.Machines()[0].Node().Status.Allocatable
		assert.EqualValues(t, want.CPU, allocatable.Cpu().MilliValue())
		assert.EqualValues(t, want.AllocatableMemory(), allocatable.Memory().Value()>>20)
		assert.EqualValues(t, 110, allocatable.Name(corev1.ResourcePods, "").Value())
		assert.InDelta(t, want.HourlyCost, cloud.Bill(), 0)
	}
}

func TestTrimtabWaitsAsLongAsTheWorldSays(t *testing.T) {
	var asked time.Time
	readyAfter := map[int32]time.Duration{}
	_, err := Compare(t.Context(), evening(t, 0.01), scripted(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		seen := current.Observation()
		if asked.IsZero() {
			asked = seen.Time
			return planner.Plan{Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: intent.Settings{Replicas: 4, CPU: 1000}}}}, nil
		}
		if _, known := readyAfter[seen.Ready]; !known {
			readyAfter[seen.Ready] = seen.Time.Sub(asked)
		}
		return planner.Plan{}, nil
	}))
	require.NoError(t, err)
	assert.Equal(t, world.PodStart, readyAfter[3], "the first node has room for one more pod")
	assert.Equal(t, world.NodeBoot+world.PodStart, readyAfter[4])
}

func TestAResizeCountsOnlyWhereTheNodeHasRoom(t *testing.T) {
	results, err := Compare(t.Context(), evening(t, 0.01), scripted(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
		return planner.Plan{Actions: []actuator.Action{{Actuator: actuator.CPUName, Settings: intent.Settings{Replicas: 2, CPU: 2000}}}}, nil
	}))
	require.NoError(t, err)
	assert.InDelta(t, 3.0, results[0].Services[0].Minutes[0].Cores, 0, "3,650m holds one pod of 2000m beside one of 1000m")
}

func TestAFailingPlannerGetsNoScore(t *testing.T) {
	_, err := Compare(t.Context(), evening(t, 0.01), scripted(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
		return planner.Plan{}, errors.New("out of ideas")
	}))
	assert.ErrorContains(t, err, "15s into the run: the planner failed")
	assert.ErrorContains(t, err, "out of ideas")
}

func TestMemoryStaysFlatForThirtyDays(t *testing.T) {
	if os.Getenv("TRIMTAB_LONG_TESTS") == "" {
		t.Skip("takes a minute or two: set TRIMTAB_LONG_TESTS=1")
	}
	w, err := world.Load("", world.Defaults())
	require.NoError(t, err)
	w.Services[0].Rates = slices.Repeat(w.Services[0].Rates, 15)

	// Every second day ends at the same load.
	const stepsPerDay = int(world.Day / world.Step)
	var live []uint64
	_, err = simulate(t.Context(), w, Setup{NewPlanner: newAStar}, func(step int) {
		if step%(2*stepsPerDay) == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live = append(live, stats.HeapAlloc)
			t.Logf("day %2d: %d KiB live, %d goroutines", step/stepsPerDay, stats.HeapAlloc>>10, runtime.NumGoroutine())
		}
	})
	require.NoError(t, err)
	// The heap wanders by about half of this. A leak of ten bytes a step would exceed it.
	const allowed = 1 << 20
	assert.Less(t, slices.Max(live[5:]), slices.Max(live[:5])+allowed)
}

// BenchmarkDay is the one to profile: it shows what a step of all of Trimtab costs.
func BenchmarkDay(b *testing.B) {
	options := world.Defaults()
	options.Days = 1
	w, err := world.Load("", options)
	require.NoError(b, err)
	for b.Loop() {
		_, err := Compare(b.Context(), w, Setup{NewPlanner: newAStar})
		require.NoError(b, err)
	}
}
