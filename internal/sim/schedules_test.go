package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func missedMinutes(minutes []world.ServiceMinute) int {
	return len(slices.DeleteFunc(slices.Clone(minutes), func(minute world.ServiceMinute) bool { return !minute.Violated }))
}

func TestAScheduledSaleMissesNoMinute(t *testing.T) {
	t.Parallel()
	const shop = `
days: 0.2
warmUp: 1h
services:
  - name: shop
    load: {shape: flat, peak: 60, surges: [{schedule: "0 2 * * *", duration: 1h, factor: 8}]}
    objective: 250ms
    startup: 90s
`
	const schedule = `    schedules: [{name: sale, start: "0 3 * * *", timeZone: Europe/Berlin, duration: 1h, minReplicas: 18}]`
	results, err := Compare(t.Context(), scenarioOf(t, shop+schedule), Setup{NewPlanner: newAStar, Baselines: []baseline.Name{baseline.Tuned}})
	require.NoError(t, err)
	for _, each := range results {
		assert.GreaterOrEqual(t, each.Services[0].Minutes[119].Replicas, 18, "%s has the pods ready", each.Name)
	}
	scheduled := results[0]
	assert.Zero(t, missedMinutes(scheduled.Services[0].Minutes[60:]))
	assert.Less(t, scheduled.Minutes[287].Nodes, scheduled.Minutes[120].Nodes, "the sale's nodes go again")

	results, err = Compare(t.Context(), scenarioOf(t, shop), Setup{NewPlanner: newAStar})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, missedMinutes(results[0].Services[0].Minutes[120:180]), 5, "no planner can foresee the sale")
}

// The load steps up at 08:00 on each day, two hours after the workload has woken.
func TestTheDailyPatternOutlastsANightAtZero(t *testing.T) {
	t.Parallel()
	results, err := Compare(t.Context(), scenarioOf(t, `
days: 2.4
services:
  - name: office
    load: {shape: timetable, peak: 150, surges: [{schedule: "0 10 * * *", duration: 20h15m, factor: 0}]}
    objective: 300ms
    cpuTime: 25ms
    schedules: [{name: night, start: "0 10 * * *", duration: 20h, maxReplicas: 0}]
`), Setup{NewPlanner: newAStar})
	require.NoError(t, err)
	const day = 24 * 60
	minutes := results[0].Services[0].Minutes
	assert.Zero(t, minutes[day].Replicas)
	assert.Positive(t, missedMinutes(minutes[7*60:9*60]), "the first step comes as a surprise")
	assert.Zero(t, missedMinutes(minutes[2*day+6*60:2*day+9*60]), "the third does not")
}
