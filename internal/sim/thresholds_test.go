package sim

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/baseline"
	"github.com/trimtab-go/trimtab/internal/sim/scenario"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// The thresholds say what a user should expect, not what the planner achieves. Each is
// a share of the expert baseline's figure, whose targets are picked with hindsight.
const (
	// Nobody should pay more than with an HPA.
	sameBill = 1.0
	// A planner that sees no CPU use, as the HPA does, may hold a little more.
	blindBill = 1.1
	// Pods may be half the size of the baseline's, and so twice as many.
	mostPodStarts = 2.0
	// Half-size pods and half as much headroom again. More than that is a runaway.
	mostPeakReplicas = 3.0
)

func TestTheDefaultPlannerMeetsItsThresholds(t *testing.T) {
	if testing.Short() {
		t.Skip("takes about 90 s of CPU")
	}
	mostBill := map[string]float64{
		"bucketed-latency": sameBill,
		"io-wait":          sameBill,
		"single-thread":    sameBill,
		"burstable":        sameBill,
		"cold-start":       sameBill,
		"slow-dependency":  sameBill,
		"call-chain":       sameBill,
		"timetable":        sameBill,
		"no-cpu-telemetry": blindBill,
		"shared-cluster":   sameBill,
	}
	files, err := filepath.Glob("testdata/*.yaml")
	require.NoError(t, err)
	require.Len(t, files, len(mostBill), "each file has a threshold")
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, err := scenario.Load(file, scenario.Options{Seed: 1})
			require.NoError(t, err)
			results, err := Compare(t.Context(), w, Setup{NewPlanner: newAStar, Baselines: []baseline.Name{baseline.Expert}})
			require.NoError(t, err)
			got, expert := results[0], results[1]
			t.Logf("$%.2f against $%.2f (%.2f), %.2f%% violated, %d pod starts against %d",
				got.Dollars, expert.Dollars, got.Dollars/expert.Dollars, got.ViolatedPercent, got.PodStarts, expert.PodStarts)
			require.LessOrEqual(t, expert.ViolatedPercent, float64(world.BudgetPercent), "the baseline shows that the budget can be kept")

			assert.LessOrEqual(t, got.Dollars/expert.Dollars, mostBill[name], "the bill")
			assert.LessOrEqual(t, float64(got.PodStarts)/float64(expert.PodStarts), mostPodStarts, "pod starts")
			for i, s := range got.Services {
				assert.LessOrEqual(t, s.ViolatedPercent, float64(world.BudgetPercent), "minutes violated by %s", s.Name)
				assert.LessOrEqual(t, float64(s.PeakReplicas)/float64(expert.Services[i].PeakReplicas), mostPeakReplicas, "peak replicas of %s", s.Name)
			}
		})
	}
}
