package main

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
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
