package faults

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
)

var (
	seeds     = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
	oneSeed   = flag.Uint64("seed", 0, "run only this seed, and log all that happens")
)

func TestMain(m *testing.M) {
	// The live heap is tiny, so by default much of the time would go on collecting.
	debug.SetGCPercent(1000)
	goleak.VerifyTestMain(m)
}

func TestRandomFaults(t *testing.T) {
	if *oneSeed != 0 {
		_, err := Run(t.Context(), *oneSeed, os.Stdout)
		require.NoError(t, err)
		return
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	total, failFast := Counts{}, flag.Lookup("test.failfast").Value.String() == "true"
	for seed := *firstSeed; seed < *firstSeed+*seeds && (!failFast || !t.Failed()); seed++ {
		group.Go(func() error {
			counts, err := Run(t.Context(), seed, nil)
			if err != nil {
				t.Errorf("seed %d: %v\nrun it again with: go test ./internal/sim/faults -run RandomFaults -seed %d", seed, err, seed)
			}
			mu.Lock()
			defer mu.Unlock()
			for what, count := range counts {
				total[what] += count
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	t.Logf("%d seeds: %v", *seeds, total)

	if *seeds < 300 || t.Failed() {
		return
	}
	for _, what := range []string{
		"Linode: 408", "Linode: 429", "Linode: 500", "Linode: empty 200", "Linode: cut-off reply", "Linode: lost reply", "Linode outage",
		"stale lists", "stale caches", "order refused", "nodes never join", "node recycled", "another tool resizes a pool", "another tool deletes a pool",
		"API server conflict", "API server outage", "API server loses a reply", "passes with an unknown KPI",
		"killed after Linode's CreatePool", "killed before Linode's DeletePool", "killed after a write to nodes", "killed after a write to pods",
		"frozen as it reads a pool", "frozen after a request about nodes", "frozen after a request about pods", "frozen after a request about configmaps",
		"the operator sets paused to true", "grows an adopted pool", "deletes a node of an adopted pool", "killed after Linode's UpdatePool",
		"Linode: lost reply to a new count",
		"pod lands on a draining node", "rollout", "buys", "deletes", "evicts", "scales",
		"sleeps in a window", "sleeps when idle", "wakes", "wakes the workload of a deleted intent", "a person sets zero", "passes at the fallback",
		"resizes memory", "raises a memory limit", "lowers a memory limit", "sizes a new pod", "webhook outage", "replaces a shared node",
	} {
		assert.Positive(t, total[what], "no seed got as far as %q", what)
	}
}

// A failure can be debugged only if its seed gives the same events again.
func TestASeedIsReproducible(t *testing.T) {
	events := func(seed uint64) (lines []string) {
		var log strings.Builder
		_, _ = Run(t.Context(), seed, &log)
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, "SIMULATION") && !strings.Contains(line, "the turn failed") {
				lines = append(lines, line)
			}
		}
		return lines
	}
	for seed := range uint64(3) {
		first := events(seed + 1)
		require.NotEmpty(t, first)
		assert.Equal(t, first, events(seed+1))
	}
}
