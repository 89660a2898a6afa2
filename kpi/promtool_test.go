//go:build controlplane

package kpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
)

// requireResult has Prometheus's own engine evaluate a query over series that have a place
// for a sample every 10 seconds. An empty want stands for no result.
func requireResult(t *testing.T, expr, at, want string, series map[string]string) {
	t.Helper()
	var file strings.Builder
	// promtool loads samples only up to its last evaluation of the rules.
	file.WriteString("evaluation_interval: 5s\ntests:\n- interval: 10s\n  input_series:\n")
	for name, values := range series {
		fmt.Fprintf(&file, "  - {series: %q, values: %q}\n", name, values)
	}
	if want != "" {
		want = "{labels: '{}', value: " + want + "}"
	}
	fmt.Fprintf(&file, "  promql_expr_test:\n  - {expr: %q, eval_time: %s, exp_samples: [%s]}\n", expr, at, want)
	path := filepath.Join(t.TempDir(), "test.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file.String()), 0o600))
	output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", path).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// gap stands for places without a sample.
func gap(places int) string { return strings.Repeat("_ ", places) }

func TestCPUUseLeavesOutADeadContainer(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{})
	meter.CPUUse(t.Context(), web, "app", []string{"a", "b"})
	series := func(pod, id string) string {
		return fmt.Sprintf(`container_cpu_usage_seconds_total{namespace="shop",pod=%q,container="app",id=%q}`, pod, id)
	}
	// Pod a uses two cores until its container dies at 300 s. The next one uses an eighth, like pod b.
	samples := map[string]string{series("a", "dead"): "0+20x30", series("a", "new"): gap(31) + "0+1.25x60", series("b", "only"): "0+1.25x90"}
	for at, cores := range map[string]string{"300s": "2.125", "310s": "0.25", "330s": "0.25", "450s": "0.25", "800s": "0.25"} {
		requireResult(t, source.queries[0].Expr, at, cores, samples)
	}
}

func TestRangeCheckFindsOnlySeriesThatAreScrapedTooSeldom(t *testing.T) {
	meter, source := newMeter(t, kpi.Config{})
	metric, err := meter.Resolve(kpi.Profile{Type: kpi.Throughput, Query: `sum(rate(requests{app="web"}[1m]))`})
	require.NoError(t, err)
	require.NoError(t, meter.CheckRange(t.Context(), metric, web))
	for name, c := range map[string]struct{ samples, want string }{
		"every minute":              {strings.Repeat("1 "+gap(5), 21), "1"},
		"every two minutes":         {strings.Repeat("1 "+gap(11), 11), "1"},
		"every 30 seconds":          {strings.Repeat("1 "+gap(2), 41), ""},
		"a target that went":        {strings.Repeat("1 "+gap(2), 30) + "stale", ""},
		"a target that just came":   {gap(120) + "1", ""},
		"a target that just woke":   {"1+0x100 stale " + gap(18) + "1", ""},
		"a seldom target that went": {strings.Repeat("1 "+gap(5), 18) + "stale", ""},
	} {
		t.Run(name, func(t *testing.T) {
			requireResult(t, source.queries[0].Expr, "1205s", c.want, map[string]string{`requests{app="web"}`: c.samples})
		})
	}
}
