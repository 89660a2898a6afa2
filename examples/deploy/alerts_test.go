//go:build controlplane

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// alertCase gives a sample a minute of each series, for a leader and its standby.
type alertCase struct {
	alert  string
	series map[string]string
	// The alert is quiet a minute before firesAt, and then has these labels. A firesAt of 0 means that it never fires.
	firesAt int
	labels  string
}

const (
	on, off = "1x400", "0x400"
	// The gauges with a time stand still, or follow the clock.
	stale, fresh = "0x400", "0+60x400"
	// briefly is a trouble that passes before any alert's time.
	briefly = "1x8 stale"

	warning, critical = `severity="warning"`, `severity="critical"`
	aboutWeb          = `namespace="shop", intent="web", ` + warning

	lastScan = `cluster_autoscaler_last_activity{activity="main", pod="%s"}`
	foreign  = `trimtab_autoscaler_lease_held_by_another_program{pod="a"}`
)

func replicas(metric, leader, standby string) map[string]string {
	return map[string]string{metric + `{pod="a"}`: leader, metric + `{pod="b"}`: standby}
}

func scans(leader, heldByAnother string) map[string]string {
	return map[string]string{fmt.Sprintf(lastScan, "a"): leader, fmt.Sprintf(lastScan, "b"): off, foreign: heldByAnother}
}

func health(leader, nodes string) map[string]string {
	series := replicas("cluster_autoscaler_cluster_safe_to_autoscale", leader, off)
	series[`trimtab_autoscaler_nodes{pod="a", reason="Utilized"}`] = nodes
	return series
}

func clusterCases() []alertCase {
	return []alertCase{
		{"Down", replicas("trimtab_intent_paused", "0x4 stale", "0x9 stale"), 20, critical},
		{"Down", replicas("trimtab_intent_paused", "0x4 stale", off), 0, ""},
		{"Down", replicas("trimtab_autoscaler_paused", off, off), 0, ""},
		{"ControllerStalled", replicas("trimtab_intent_last_sweep_timestamp_seconds", stale, off), 16, critical},
		{"ControllerStalled", replicas("trimtab_intent_last_sweep_timestamp_seconds", fresh, off), 0, ""},
		{"AutoscalerStalled", scans(stale, off), 16, critical},
		{"AutoscalerStalled", scans(stale, on), 0, ""},
		{"AutoscalerStalled", scans(fresh, off), 0, ""},
		{"LeaseHeldByAnotherProgram", scans(stale, on), 15, warning},
		{"LeaseHeldByAnotherProgram", scans(fresh, off), 0, ""},
		{"Paused", replicas("trimtab_intent_paused", on, off), 120, warning},
		{"Paused", replicas("trimtab_autoscaler_paused", on, off), 120, warning},
		{"Paused", replicas("trimtab_intent_paused", "1x60 0x340", off), 0, ""},
		{"ScansFailing", replicas("trimtab_failed_scans_total", "0+6x400", off), 16, warning},
		{"ScansFailing", replicas("trimtab_failed_scans_total", "0+6x3 18x400", off), 0, ""},
		{"ClusterUnhealthy", health(off, on), 15, critical},
		{"ClusterUnhealthy", health(on, on), 0, ""},
		{"ClusterUnhealthy", health(off, "_"), 0, ""},
		{"PodsWaitForNodes", replicas("cluster_autoscaler_unschedulable_pods_count", on, off), 20, warning},
		{"PodsWaitForNodes", replicas("cluster_autoscaler_unschedulable_pods_count", "3x8 0x400", off), 0, ""},
		{"OrdersFailing", map[string]string{`cluster_autoscaler_failed_scale_ups_total{reason="soldOut"}`: "0x59 1x9 2x9 3x9"}, 80, `reason="soldOut", ` + warning},
		{"OrdersFailing", map[string]string{`cluster_autoscaler_failed_scale_ups_total{reason="soldOut"}`: "0x59 1x9 2x300"}, 0, ""},
		{"NodeBlocked", map[string]string{`trimtab_autoscaler_nodes{reason="LocalStorage"}`: on}, 360, `reason="LocalStorage", severity="info"`},
		{"NodeBlocked", map[string]string{`trimtab_autoscaler_nodes{reason="Utilized"}`: on}, 0, ""},
	}
}

// intentCases takes the labels that a scrape gives an intent of the namespace shop.
func intentCases(namespace string) []alertCase {
	conditions := func(values, met, acting string) map[string]string {
		series := map[string]string{}
		for condition, state := range map[string]string{"Met": met, "Acting": acting} {
			status, reason, _ := strings.Cut(state, " ")
			series[fmt.Sprintf(`trimtab_intent_condition{%s, intent="web", pod="a", condition=%q, status=%q, reason=%q}`, namespace, condition, status, reason)] = values
		}
		return series
	}
	return []alertCase{
		{"ObjectiveMissed", conditions(on, "false Missed", "true Active"), 15, aboutWeb},
		{"ObjectiveMissed", conditions(on, "false Unreachable", "false Paused"), 15, aboutWeb},
		{"ObjectiveMissed", conditions(briefly, "false Missed", "true Active"), 0, ""},
		{"ObjectiveMissed", conditions(on, "false Missed", "false Inactive"), 0, ""},
		{"ObjectiveMissed", conditions(on, "true Met", "true Active"), 0, ""},
		{"ObjectiveUnknown", conditions(on, "unknown NotMeasured", "true Active"), 15, aboutWeb},
		{"ObjectiveUnknown", conditions(on, "unknown NotMeasured", "false ScaledToZero"), 0, ""},
		{"IntentCannotAct", conditions(on, "true Met", "false Conflict"), 15, aboutWeb},
		{"IntentCannotAct", conditions(on, "unknown Invalid", "false Invalid"), 15, aboutWeb},
		{"IntentCannotAct", conditions(on, "true Met", "false DryRun"), 0, ""},
	}
}

// promtoolTest is the case as an item of promtool's tests. One that must stay quiet is watched until the given minute.
func (c alertCase) promtoolTest(until int) string {
	text := "- interval: 1m\n  input_series:\n"
	for name, values := range c.series {
		text += fmt.Sprintf("  - {series: %q, values: %q}\n", name, values)
	}
	text += "  promql_expr_test:\n"
	expect := func(expr string, minute int, samples string) {
		text += fmt.Sprintf("  - {expr: %q, eval_time: %dm, exp_samples: [%s]}\n", expr, minute, samples)
	}
	firing := fmt.Sprintf(`ALERTS{alertname="Trimtab%s", alertstate="firing"}`, c.alert)
	if c.firesAt == 0 {
		expect("count_over_time("+firing+"[1d])", until, "")
		return text
	}
	expect("count_over_time("+firing+"[1d])", c.firesAt-1, "")
	expect(firing, c.firesAt, fmt.Sprintf("{labels: %q, value: 1}", strings.Replace(firing, "}", ", "+c.labels+"}", 1)))
	return text
}

func TestEachAlertFiresOnlyWhenItShould(t *testing.T) {
	path, err := filepath.Abs("chart/monitoring/alerts.yaml")
	require.NoError(t, err)
	cases := append(clusterCases(), intentCases(`namespace="shop"`)...)
	cases = append(cases, intentCases(`namespace="kube-system", exported_namespace="shop"`)...)
	tests := fmt.Sprintf("rule_files: [%q]\nevaluation_interval: 1m\ntests:\n", path)
	firesAt, staysQuiet := map[string]int{}, map[string]bool{}
	for _, c := range cases {
		firesAt[c.alert], staysQuiet[c.alert] = max(firesAt[c.alert], c.firesAt), staysQuiet[c.alert] || c.firesAt == 0
	}
	for _, c := range cases {
		tests += c.promtoolTest(firesAt[c.alert] + 5)
	}
	rules, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`alert: (?:Trimtab)?(\w+)`).FindAllStringSubmatch(string(rules), -1) {
		assert.True(t, firesAt[name[1]] > 0 && staysQuiet[name[1]], "%s needs a case in which it fires, and one in which it does not", name[1])
	}
	file := filepath.Join(t.TempDir(), "tests.yaml")
	require.NoError(t, os.WriteFile(file, []byte(tests), 0o600))
	for _, args := range [][]string{{"check", "rules", path}, {"test", "rules", file}} {
		output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
}
