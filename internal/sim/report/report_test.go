package report

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/sim/trace"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

func twoRuns(t *testing.T) (*world.World, []world.Result) {
	w, err := world.New(trace.Generated(), world.Defaults())
	require.NoError(t, err)
	minutes := make([]world.Minute, w.Steps()/world.StepsPerMinute)
	web := []world.ServiceResult{{Name: "web", Minutes: make([]world.ServiceMinute, len(minutes))}}
	web[0].Minutes[len(minutes)/2].Violated = true
	return w, []world.Result{
		{Name: "trimtab", Dollars: 7.5, ViolatedPercent: 1.25, PodStarts: 30, Evictions: 4, Minutes: minutes, Services: web},
		{Name: "tuned", Dollars: 10, ViolatedPercent: 0.5, PodStarts: 20, Evictions: 3, Minutes: minutes, Services: web, Settings: "HPA at 60%"},
	}
}

func TestJSON(t *testing.T) {
	w, results := twoRuns(t)
	var out strings.Builder
	require.NoError(t, JSON(&out, w, results))
	assert.JSONEq(t, `{
		"trimtab": {"dollars": 7.5, "violated_percent": 1.25, "pod_starts": 30, "evictions": 4},
		"tuned": {"dollars": 10, "violated_percent": 0.5, "pod_starts": 20, "evictions": 3}
	}`, out.String())
}

func TestTableGivesASavingOnlyWithItsPrice(t *testing.T) {
	w, results := twoRuns(t)
	var out strings.Builder
	require.NoError(t, Table(&out, w, results))
	assert.Contains(t, out.String(), "2 days of the built-in generated trace")
	assert.Regexp(t, `tuned +\$10.00 +0.50% +20 +3 +HPA at 60%`, out.String())
	assert.Contains(t, out.String(), "trimtab overspent the budget of 1% of minutes and cost 25% less than tuned.")
}

func TestPageStandsAloneAndKeepsTextAsText(t *testing.T) {
	w, results := twoRuns(t)
	w.Name = `<script>alert("x")</script>.csv`
	var out strings.Builder
	require.NoError(t, HTML(&out, w, results))
	page := out.String()
	assert.Contains(t, page, "&lt;script&gt;")
	assert.NotRegexp(t, `<script|src=|href=|url\(|@import|NaN|Inf|ZgotmplZ`, page)
	assert.Equal(t, 1+4*len(results), strings.Count(page, "<polyline"), "the load, and four charts for each run")
	assert.Contains(t, page, `d="M500.0 0v10"`, "the violated minute")
}
