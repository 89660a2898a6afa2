package sim

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

func scenarioOf(t *testing.T, text string) *world.World {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	w, err := scenario.Load(path, scenario.Options{Seed: 1})
	require.NoError(t, err)
	return w
}

func doNothing(context.Context, intent.State, intent.State) (planner.Plan, error) {
	return planner.Plan{}, nil
}

func TestEachServiceHasItsOwnKPIs(t *testing.T) {
	s, err := newSimulation(scenarioOf(t, `
services:
  - {name: waits, load: {shape: flat, peak: 50}, cpuTime: 1ms, ioWait: 1s, prometheus: {buckets: [50ms, 10s], cpuUse: false}}
  - {name: saturated, load: {shape: flat, peak: 500}, cpu: 500m}
`), scripted(doNothing))
	require.NoError(t, err)
	ctx := s.Logging(t.Context(), nil, 0)
	defer func() { assert.NoError(t, s.process.Controller.Stop(ctx)) }()
	query := func(name, service string) []kpi.Series {
		series, err := s.KPIs.Query(ctx, kpi.Query{Name: name, Workload: kpi.Workload{Name: service}})
		require.NoError(t, err)
		return series
	}
	value := func(name, service string) float64 {
		value, _ := query(name, service)[0].Value.Get()
		return value
	}
	assert.Empty(t, query(testenv.Latency, "waits"), "nothing has been scraped")
	for range 12 {
		require.NoError(t, s.step(ctx))
	}
	assert.InDelta(t, 50+0.95*9950, value(testenv.Latency, "waits"), 1e-6, "the bucket, not the latency")
	assert.Empty(t, query(kpi.CPUUseName, "waits"))
	assert.InEpsilon(t, 50, value(testenv.Throughput, "saturated"), 0.1, "only completed requests")
	assert.InEpsilon(t, 1, value(kpi.CPUUseName, "saturated"), 0.01)
}

func TestEachServiceTakesItsOwnTimeToStart(t *testing.T) {
	w := scenarioOf(t, `
days: 0.01
services:
  - {name: quick, load: {shape: flat, peak: 1}, cpu: 100m, startup: 15s}
  - {name: usual, load: {shape: flat, peak: 1}, cpu: 100m}
  - {name: slow, load: {shape: flat, peak: 1}, cpu: 100m, startup: 4m}
`)
	asked, took := map[string]time.Time{}, map[string]time.Duration{}
	_, err := Compare(t.Context(), w, scripted(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		name, seen := current.Subject().Workload.Name, current.Observation()
		if asked[name].IsZero() {
			asked[name] = seen.Time
			return planner.Plan{Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: intent.Settings{Replicas: 3, CPU: 100}}}}, nil
		}
		if seen.Ready == 3 && took[name] == 0 {
			took[name] = seen.Time.Sub(asked[name])
		}
		return planner.Plan{}, nil
	}))
	require.NoError(t, err)
	assert.Equal(t, map[string]time.Duration{"quick": 15 * time.Second, "usual": 30 * time.Second, "slow": 4 * time.Minute}, took)
}

// With replicas fixed, the fake cluster and the baselines' own model must show the same.
func TestTrimtabAndTheBaselinesGetTheSameDeploysAndJobs(t *testing.T) {
	w := scenarioOf(t, `
days: 0.17
warmUp: 0s
services:
  - {name: web, load: {shape: flat, peak: 10}, cpuTime: 5ms, cpu: 500m, minReplicas: 4, maxReplicas: 4}
background: [{name: cache, cpu: 1}]
cronJobs: [{name: report, schedule: "0 1 * * *", duration: 70m, parallelism: 2, cpu: 3}]
deploys:
  - {service: web, schedule: "30 0 * * *"}
  - {service: web, schedule: "30 3 * * *", cpuTime: 100ms}
`)
	setup := scripted(doNothing)
	setup.Baselines = []baseline.Name{baseline.Tuned}
	results, err := Compare(t.Context(), w, setup)
	require.NoError(t, err)
	for _, r := range results {
		web := r.Services[0].Minutes
		assert.Equal(t, 2*4, r.PodStarts, r.Name)
		assert.Equal(t, []bool{false, true}, []bool{web[209].Violated, web[212].Violated}, "%s: the second release is slow", r.Name)
		assert.Equal(t, []int{1, 3, 3, 1}, []int{r.Minutes[59].Nodes, r.Minutes[62].Nodes, r.Minutes[130].Nodes, r.Minutes[200].Nodes}, r.Name)
		assert.InDelta(t, (5+2*2)*0.072, r.Dollars, 1e-9, r.Name)
	}
}

func TestEvictionsAreCounted(t *testing.T) {
	w := scenarioOf(t, `
days: 0.125
warmUp: 0s
services: [{name: web, load: {shape: flat, peak: 1}, cpu: 500m, minReplicas: 1}]
background: [{name: cache, replicas: 2, cpu: 1700m}]
`)
	results, err := Compare(t.Context(), w, scripted(doNothing))
	require.NoError(t, err)
	minutes := results[0].Minutes
	require.Less(t, minutes[179].Bill-minutes[119].Bill, minutes[59].Bill, "a node has given way to a smaller one")
	assert.Positive(t, results[0].Evictions)
}

func TestAPlannerThatRunsAwayGetsItsBill(t *testing.T) {
	w := scenarioOf(t, "{days: 0.01, services: [{name: web, load: {shape: flat, peak: 1}, cpu: 3600m}]}")
	results, err := Compare(t.Context(), w, scripted(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
		return planner.Plan{Actions: []actuator.Action{{Actuator: actuator.ReplicasName, Settings: intent.Settings{Replicas: 300, CPU: 3600}}}}, nil
	}))
	require.NoError(t, err)
	assert.Equal(t, world.MaxNodes, results[0].Minutes[len(results[0].Minutes)-1].Nodes)
}

// BenchmarkSharedCluster shows what a day of eight services costs, without a baseline.
func BenchmarkSharedCluster(b *testing.B) {
	w, err := scenario.Load("../../examples/simulate/scenarios/shared-cluster.yaml", scenario.Options{Days: new(1.0)})
	require.NoError(b, err)
	for b.Loop() {
		_, err := Compare(b.Context(), w, Setup{NewPlanner: newAStar})
		require.NoError(b, err)
	}
}
