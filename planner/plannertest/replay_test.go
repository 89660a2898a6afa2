package plannertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/planner"
)

func TestReplayScoresEachServiceOfAScenario(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
services:
  - {name: quiet, load: {shape: flat, peak: 5}, cpu: 800m}
  - {name: busy, load: {shape: flat, peak: 150}, cpu: 800m}
deploys: [{service: quiet, schedule: "0 2 * * *"}]
`), 0o600))
	options := ReplayOptions{Scenario: path, Days: 1.0 / 6, Baselines: []Baseline{Expert}}
	idle, err := Replay(t.Context(), editing(func(p *planner.Plan) { p.Actions = nil }), options)
	require.NoError(t, err)
	assert.Equal(t, ServiceScore{ViolatedPercent: 100, PeakReplicas: 2}, idle.Services["busy"])
	assert.LessOrEqual(t, idle.Services["quiet"].ViolatedPercent, 1.0)
	assert.GreaterOrEqual(t, idle.Services["quiet"].PodStarts, 2)
	assert.InDelta(t, 100, idle.Planner.ViolatedPercent, 0)
	assert.LessOrEqual(t, idle.Baselines[Expert].ViolatedPercent, 1.0)

	options.Peak = 10
	_, err = Replay(t.Context(), newProportional, options)
	assert.ErrorContains(t, err, "a scenario describes its own services")
	_, err = Replay(t.Context(), newProportional, ReplayOptions{TraceDir: "."})
	assert.ErrorContains(t, err, "TraceDir needs a Scenario")
}
