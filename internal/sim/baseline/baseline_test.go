package baseline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/trace"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func quiet(int) {}

func shortWorld(t *testing.T, objective time.Duration) *world.World {
	options := world.Defaults()
	options.SkipDays, options.Days, options.Peak, options.Objective = 0.3, 0.2, 200, objective
	w, err := world.New(trace.Generated(), options)
	require.NoError(t, err)
	return w
}

func TestANodeThatRunsAllMonthCostsItsMonthlyPrice(t *testing.T) {
	w := shortWorld(t, time.Second)
	w.Start = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	const month = 31 * 24 * time.Hour
	c, bill := newCluster(w, 0), 0.0
	for ; c.now < month; c.now += time.Hour {
		bill = c.fleet().Bill
	}
	assert.InDelta(t, 48, bill, 1e-6)

	w.Services[0].Rates = slices.Repeat([]float64{1}, int(month/world.Step))
	bills := layout{world.FirstNode(), 1000, 3}.plan(w).bills
	assert.InDelta(t, 48, bills[len(bills)-1], 1e-6, "the clairvoyant's")
}

func TestParseList(t *testing.T) {
	names, err := ParseList(" Expert,tuned, expert")
	require.NoError(t, err)
	assert.Equal(t, []Name{Expert, Tuned}, names)
	names, err = ParseList("none")
	require.NoError(t, err)
	assert.Empty(t, names)
	for _, bad := range []string{"", "tuned,none", "hpa"} {
		_, err = ParseList(bad)
		assert.ErrorContains(t, err, "unknown baseline")
	}
}

func TestHPA(t *testing.T) {
	for name, tc := range map[string]struct {
		current, ready int
		busy           float64
		want           int
	}{
		"within the tolerance":  {10, 10, 5.4, 10},
		"above it":              {10, 10, 5.6, 12},
		"below it":              {10, 10, 4.4, 9},
		"unready pods are idle": {14, 10, 6.5, 14},
		"at most double":        {3, 3, 9, 6},
		"at most the maximum":   {15, 15, 14, 20},
		"never below two":       {3, 3, 0, 2},
		"no ready pod":          {3, 0, 0, 3},
	} {
		assert.Equal(t, tc.want, (&hpa{target: 0.5, minReplicas: 2, maxReplicas: 20}).decide(tc.current, tc.ready, tc.busy), name)
	}

	h := hpa{target: 0.5, minReplicas: 2, maxReplicas: 20}
	h.decide(10, 10, 5)
	for range 19 {
		require.Equal(t, 10, h.decide(10, 10, 2), "the highest wish holds for 300 s")
	}
	assert.Equal(t, 4, h.decide(10, 10, 2))
}

func TestNodesComeAndGoOnTime(t *testing.T) {
	c, nodes := newCluster(shortWorld(t, time.Second), 0), clusterAutoscaler{threshold: 0.5}
	waitFor := func(done func() bool) time.Duration {
		start := c.now
		for c.reconcile(); ; c.reconcile() {
			if nodes.scan(c); done() {
				return c.now - start
			}
			c.now += world.Step
		}
	}
	c.services[0].replicas = 4
	assert.Equal(t, 210*time.Second, waitFor(func() bool { return len(c.fleet().Ready[0]) == 4 }))
	assert.Equal(t, time.Hour, waitFor(func() bool { return len(c.fleet().Ready[0]) < 4 || c.now >= time.Hour+210*time.Second }),
		"a little-used node stays while its pod fits nowhere else")
	assert.InDelta(t, 4*0.072, c.fleet().Bill, 1e-9)

	c.services[0].replicas = 3
	c.reconcile()
	assert.Equal(t, []int{2, 1}, []int{len(c.nodes[0].pods), len(c.nodes[1].pods)}, "the fullest node loses a pod")
	assert.InDelta(t, 10*time.Minute, waitFor(func() bool { return len(c.nodes) == 1 }), float64(world.Step))
	assert.Equal(t, world.PodStart, waitFor(func() bool { return len(c.fleet().Ready[0]) == 3 }))
	assert.Equal(t, 1, c.fleet().Evictions)
}

func TestHindsightPicksTheHighestTargetThatKeepsTheBudget(t *testing.T) {
	w := shortWorld(t, 200*time.Millisecond)
	tuned := autoscalers{world: w, threshold: 0.5, progress: quiet}
	got, err := Run(t.Context(), Tuned, w, quiet)
	require.NoError(t, err)
	assert.LessOrEqual(t, got.ViolatedPercent, 1.0)

	var target int
	_, err = fmt.Sscanf(got.Settings, "HPA at %d", &target)
	require.NoError(t, err)
	require.Less(t, target, highestTarget)
	higher := tuned.simulate(t.Context(), []int{target + targetStep}, toTheEnd)
	assert.Greater(t, higher.Violated(0), higher.Budget(0))
}

func TestAnImpossibleObjectiveIsNotChased(t *testing.T) {
	w := shortWorld(t, 10*time.Millisecond)
	got, err := Run(t.Context(), Expert, w, quiet)
	require.NoError(t, err)
	assert.Contains(t, got.Settings, "HPA at 80%")
	assert.Contains(t, got.Settings, "no target keeps the budget")
	assert.InDelta(t, 100, got.ViolatedPercent, 0)
}

func TestClairvoyantPaysForAWholeHourOfAShortBurst(t *testing.T) {
	w := shortWorld(t, 200*time.Millisecond)
	w.Services[0].Rates = slices.Repeat([]float64{10}, 3*240)
	w.Services[0].Rates[300] = 150
	s := layout{world.FirstNode(), 1200, 3}.plan(w)
	assert.Equal(t, []int{1, 2, 2, 1}, []int{s.nodes[299], s.nodes[300], s.nodes[479], s.nodes[540]})
	assert.InDelta(t, 4*0.072, s.bills[len(s.bills)-1], 1e-9)
}

func TestPodCapacityIsWhereTheObjectiveIsJustMet(t *testing.T) {
	w := shortWorld(t, 200*time.Millisecond)
	capacity := podCapacity(w, w.Options.Service.CPUTime, 1000)
	measured := service.New(w.Options.Service, w.Options.Objective, 9).Serve([]*service.Pod{{Cores: 1}}, capacity, 5*time.Hour)
	assert.InEpsilon(t, 0.2, measured.P95, 0.05)
}
