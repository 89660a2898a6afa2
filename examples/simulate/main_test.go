package main

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func simulate(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	var out, diagnostics strings.Builder
	err = run(ctx, append([]string{"--days=0.05", "--peak=100"}, args...), &out, &diagnostics)
	return out.String(), diagnostics.String(), err
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestDefaultRunIsLabelledAsGenerated(t *testing.T) {
	stdout, stderr, err := simulate(t.Context())
	require.NoError(t, err)
	assert.Contains(t, stdout, "generated trace")
	assert.Regexp(t, `(?m)^trimtab +\$\d.*\ntuned +\$\d`, stdout)
	assert.Empty(t, stderr, "progress is only for a terminal")
}

func TestJSONReportAndPasses(t *testing.T) {
	page, passes := write(t, "report.html", strings.Repeat("old", 1e5)), filepath.Join(t.TempDir(), "passes.jsonl")
	stdout, _, err := simulate(t.Context(), "--trace", write(t, "shop.csv", "seconds,rps\n0,1\n3600,2\n"),
		"--json", "--planner=proportional", "--baselines=expert", "--report", page, "--passes", passes)
	require.NoError(t, err)

	var scores map[string]map[string]float64
	require.NoError(t, json.Unmarshal([]byte(stdout), &scores))
	assert.Len(t, scores, 2)
	for _, name := range []string{"trimtab", "expert"} {
		assert.Positive(t, scores[name]["dollars"])
		assert.Contains(t, scores[name], "violated_percent")
	}
	assert.Contains(t, read(t, page), "shop.csv")
	assert.True(t, strings.HasSuffix(read(t, page), "</html>\n"))

	lines := strings.Split(strings.TrimSpace(read(t, passes)), "\n")
	assert.GreaterOrEqual(t, len(lines), 72*4, "a pass for each step")
	assert.True(t, json.Valid([]byte(lines[len(lines)-1])))
}

func TestBadInputNamesThePlaceAndTheCause(t *testing.T) {
	trace := write(t, "bad.csv", "seconds,rps\n0,1\n600,lots\n")
	for want, args := range map[string][]string{
		`bad.csv: line 3: "lots" is not a number`: {"--trace", trace},
		"missing.csv: no such file":               {"--trace", "missing.csv"},
		"the file name is empty":                  {"--trace="},
		"give a duration with its unit":           {"--objective", "200"},
		"peak is -5, but must be from":            {"--peak", "-5"},
		`unknown planner "magic"`:                 {"--planner", "magic"},
		`unknown baseline "hpa"`:                  {"--baselines", "tuned,hpa"},
		"not defined: -nope":                      {"--nope"},
		"a trace is given with --trace":           {"load.csv"},
		"must be different files":                 {"--trace", trace, "--report", trace},
		"--report: open":                          {"--report", filepath.Join(trace, "report.html")},
	} {
		stdout, _, err := simulate(t.Context(), args...)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, stdout)
	}
}

func simulateScenario(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := run(ctx, append([]string{"--days=0.02"}, args...), &out, io.Discard)
	return out.String(), err
}

func TestTheExampleScenariosRun(t *testing.T) {
	traces := t.TempDir()
	for _, name := range regexp.MustCompile(`[\w-]+\.csv`).FindAllString(read(t, "scenarios/public-traces.yaml"), -1) {
		assert.Contains(t, read(t, "../../docs/simulator.md"), "`"+name+"`", "the manual says where to get it")
		require.NoError(t, os.WriteFile(filepath.Join(traces, name), []byte("0,1\n3600,2\n"), 0o600))
	}
	files, _ := filepath.Glob("scenarios/*.yaml")
	require.NotEmpty(t, files)
	for _, file := range files {
		stdout, err := simulateScenario(t.Context(), "--scenario", file, "--trace-dir", traces, "--baselines=none")
		require.NoError(t, err)
		assert.Contains(t, stdout, "28 minutes of "+filepath.Base(file))
	}
}

func TestAScenarioReportsEachService(t *testing.T) {
	file := write(t, "shop.yaml", `
services:
  - {name: web, load: {shape: flat, peak: 10}}
  - {name: api, load: {shape: flat, peak: 10}, slowDependency: {schedule: "10 * * * *", duration: 5m, delay: 1s}}
`)
	page := filepath.Join(t.TempDir(), "report.html")
	stdout, err := simulateScenario(t.Context(), "--scenario", file, "--report", page)
	require.NoError(t, err)
	const note = "not scored: 5 minutes with a slow dependency, 5 violated"
	assert.Regexp(t, `(?m)^api +tuned +0.00% +0 +2 +HPA at 90% of 1000m; `+note, stdout)
	assert.Equal(t, 2, strings.Count(read(t, page), note), "for each run")
	assert.Equal(t, 2, strings.Count(read(t, page), "<h2>p95 latency"), "for each service")
	assert.NotRegexp(t, `NaN|Inf|ZgotmplZ`, read(t, page))

	stdout, err = simulateScenario(t.Context(), "--scenario", file, "--json")
	require.NoError(t, err)
	var runs map[string]struct{ Services map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(stdout), &runs))
	assert.JSONEq(t, `{"violated_percent": 0, "slow_dependency_minutes": 5, "slow_dependency_minutes_violated": 5,
		"pod_starts": 0, "peak_replicas": 2, "settings": "HPA at 90% of 1000m"}`, string(runs["tuned"].Services["api"]))
}

func TestWhatMakesNoSenseWithAScenarioIsRefused(t *testing.T) {
	trace := write(t, "web.csv", "0,1\n3600,2\n")
	file := write(t, "shop.yaml", "services: [{name: web, load: {trace: web.csv, peak: 10}}]")
	refused := map[string]string{
		"--baselines=clairvoyant": "cannot run a scenario",
		"--report=" + file:        "must be different files",
		"--passes=" + trace:       "must be different files",
	}
	for _, arg := range []string{
		"--trace=a.csv", "--skip-days=0", "--peak=1000", "--objective=1s", "--service-time=1s", "--halve-speed", "--workers=2", "--bottleneck=9",
	} {
		name, _, _ := strings.Cut(arg, "=")
		refused[arg] = name + " cannot be used with --scenario"
	}
	for arg, want := range refused {
		_, err := simulateScenario(t.Context(), "--scenario", file, "--trace-dir", filepath.Dir(trace), arg)
		assert.ErrorContains(t, err, want)
	}
	_, err := simulateScenario(t.Context(), "--trace-dir", ".")
	assert.ErrorContains(t, err, "--trace-dir needs --scenario")
}

func TestAnInterruptedRunLeavesFilesAsTheyWere(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	page, passes := write(t, "report.html", "old"), filepath.Join(t.TempDir(), "passes.jsonl")
	_, _, err := simulate(ctx, "--report", page, "--passes", passes)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "old", read(t, page))
	assert.NoFileExists(t, passes)
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	help, _, err := simulate(t.Context(), "--help")
	require.ErrorIs(t, err, flag.ErrHelp)
	manual := read(t, "../../docs/simulator.md")
	require.Contains(t, help, "\n  -trace")
	for line := range strings.Lines(help) {
		if name, isFlag := strings.CutPrefix(line, "  -"); isFlag {
			assert.Contains(t, manual, "`--"+strings.Fields(name)[0])
		}
	}
}

func TestProgressRewritesOneLine(t *testing.T) {
	var out strings.Builder
	line := newProgress(&out)
	line.update("trimtab", 0)
	line.update("tuned", 0)
	line.update("trimtab", 42)
	line.update("trimtab", 42)
	assert.Equal(t, 3, strings.Count(out.String(), "\r"))
	assert.True(t, strings.HasSuffix(out.String(), "\rtrimtab  42%   tuned   0%   "))
}
