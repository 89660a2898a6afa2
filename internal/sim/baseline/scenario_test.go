package baseline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func scenarioOf(t *testing.T, text string) *world.World {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	w, err := scenario.Load(path, scenario.Options{Seed: 1})
	require.NoError(t, err)
	return w
}

func TestEachServiceGetsItsOwnTarget(t *testing.T) {
	if testing.Short() {
		t.Skip("takes dozens of runs")
	}
	w := scenarioOf(t, `
days: 0.25
services:
  - {name: front, load: {shape: flat, peak: 100}, objective: 150ms, cpuTime: 1ms, cpu: 200m, calls: [{service: back}]}
  - {name: back, objective: 10s, cpuTime: 20ms}
  - {name: relaxed, load: {shape: flat, peak: 100}, objective: 2s}
  - {name: hopeless, load: {shape: flat, peak: 5}, ioWait: 1s}
`)
	got, err := Run(t.Context(), Tuned, w, quiet)
	require.NoError(t, err)
	targets := make([]int, len(got.Services))
	for i, s := range got.Services {
		_, err := fmt.Sscanf(s.Settings, "HPA at %d", &targets[i])
		require.NoError(t, err)
		if s.Name == "hopeless" {
			assert.Contains(t, s.Settings, "no target keeps the budget")
		} else {
			assert.LessOrEqual(t, s.ViolatedPercent, 1.0, s.Name)
		}
	}
	assert.Equal(t, []int{90, 90, 90}, []int{targets[0], targets[2], targets[3]}, "these gain nothing from a lower target")

	targets[1] += targetStep
	higher := autoscalers{world: w, threshold: 0.5, progress: quiet}.simulate(t.Context(), targets, toTheEnd)
	assert.Greater(t, higher.Violated(0), higher.Budget(0), "the callee's target is the highest that keeps its caller's budget")

	_, err = Run(t.Context(), Clairvoyant, w, quiet)
	assert.ErrorContains(t, err, "cannot run a scenario")
}

func TestARollingUpdateKeepsThreeQuartersReady(t *testing.T) {
	c := newCluster(scenarioOf(t, "services: [{name: web, load: {shape: flat, peak: 1}, cpu: 100m, replicas: 8}]"), 0)
	web := c.services[0]
	web.release = 1
	for c.reconcile(); slices.ContainsFunc(web.pods, func(p *pod) bool { return p.Release == 0 || !c.isReady(p) }); c.reconcile() {
		require.GreaterOrEqual(t, len(c.fleet().Ready[0]), 6)
		require.LessOrEqual(t, len(web.pods), 10)
		require.Less(t, c.now, time.Hour)
		c.now += world.Step
	}
	assert.Len(t, web.pods, 8)
	assert.Equal(t, 2*world.PodStart, c.now)
}

func TestMemoryBuysAndKeepsNodes(t *testing.T) {
	w := scenarioOf(t, `
days: 0.125
services: [{name: web, load: {shape: flat, peak: 1}, cpu: 100m}]
background: [{name: cache, replicas: 2, cpu: 10m, memory: 5Gi}]
cronJobs: [{name: report, schedule: "0 1 * * *", duration: 20m, parallelism: 2, cpu: 10m, memory: 5Gi}]
`)
	got, err := Run(t.Context(), Tuned, w, quiet)
	require.NoError(t, err)
	nodes := func(minute int) int { return got.Minutes[minute].Nodes }
	assert.Equal(t, []int{2, 4, 4, 2}, []int{nodes(59), nodes(60), nodes(92), nodes(94)}, "3 minutes to boot, 20 to run and 10 unneeded")
}
