package sim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func TestWorkersKeepTheirQueuesForNoMoreThanKEDACosts(t *testing.T) {
	if testing.Short() {
		t.Skip("takes about 6 s of CPU")
	}
	options := world.Defaults()
	options.Days, options.Backlog = 1, 60_000
	alone, err := world.Load("", options)
	require.NoError(t, err)
	scraped, err := scenario.Load("../../examples/simulate/scenarios/queue-workers.yaml", scenario.Options{Days: new(1.0), Seed: 1})
	require.NoError(t, err)
	for _, w := range []*world.World{alone, scraped} {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			results, err := Compare(t.Context(), w, Setup{NewPlanner: newAStar, Baselines: []baseline.Name{baseline.Expert}})
			require.NoError(t, err)
			got, keda := results[0], results[1]
			require.Contains(t, keda.Services[0].Settings, "KEDA")
			require.LessOrEqual(t, keda.ViolatedPercent, float64(world.BudgetPercent), "the baseline shows that the budget can be kept")
			assert.LessOrEqual(t, got.ViolatedPercent, float64(world.BudgetPercent))
			assert.LessOrEqual(t, got.Dollars, keda.Dollars)
			assert.LessOrEqual(t, got.PodStarts, keda.PodStarts)
		})
	}
}

func TestAQueueBeyondItsBoundViolatesTheMinute(t *testing.T) {
	options := world.Defaults()
	options.Days, options.Backlog = 0.05, 1000
	w, err := world.Load("", options)
	require.NoError(t, err)
	w.Services[0].MaxReplicas = 2
	results, err := Compare(t.Context(), w, Setup{NewPlanner: newAStar, Baselines: []baseline.Name{baseline.Tuned}})
	require.NoError(t, err)
	for _, result := range results {
		assert.InDelta(t, 100, result.ViolatedPercent, 0, result.Name)
	}
}
