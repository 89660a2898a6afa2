package intent_test

import (
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestEqualSettingsCompareEqualInAnyOrder(t *testing.T) {
	var none intent.Settings
	assert.Equal(t, none.With("a", "1").With("b", "2"), none.With("b", "0").With("a", "1").With("b", "2"))
	assert.Equal(t, none, none.With("a", "1").With("a", ""))
}

func FuzzSettingsKeepAnyText(f *testing.F) {
	f.Add(`a"b`, "line\nbreak\xff")
	f.Add("", `\`)
	f.Fuzz(func(t *testing.T, name, value string) {
		settings := intent.Settings{}.With(intent.Setting(name), value).With(intent.Setting(name+"2"), "other")
		assert.Equal(t, value, settings.Get(intent.Setting(name)))
		assert.Equal(t, "other", settings.Get(intent.Setting(name+"2")))
	})
}

func TestMissed(t *testing.T) {
	for name, c := range map[string]struct {
		objective intent.Objective
		want      bool
	}{
		"above a ceiling":      {intent.Objective{Minimize: true, Target: 10, Value: kpi.Known(10.5)}, true},
		"within its tolerance": {intent.Objective{Minimize: true, Target: 10, Tolerance: 0.1, Value: kpi.Known(11)}, false},
		"below a floor":        {intent.Objective{Target: 10, Tolerance: 0.1, Value: kpi.Known(8.9)}, true},
		"unknown":              {intent.Objective{Target: 10, Value: kpi.Known(math.NaN())}, false},
		"a placeholder":        {intent.Objective{Minimize: true, Value: kpi.Known(5)}, false},
	} {
		assert.Equal(t, c.want, c.objective.Missed(), name)
	}
}

func TestViewsLeaveTheMeasurementAlone(t *testing.T) {
	snapshot := intent.Snapshot{
		Objectives:  []intent.Named[intent.Objective]{{Name: "p95", Value: intent.Objective{Target: 200, Value: kpi.Known(240)}}},
		Observation: intent.Observation{Settings: intent.Settings{Replicas: 2}},
	}
	assert.Equal(t, kpi.Known(200), maps.Collect(snapshot.Desired().Objectives())["p95"].Value)
	assert.Equal(t, kpi.Known(240), maps.Collect(snapshot.State().Objectives())["p95"].Value)

	first := intent.Derive(snapshot.State(), intent.WithLimits(intent.Limits{MaxReplicas: 4}))
	second := intent.Derive(first, intent.WithSettings(intent.Settings{Replicas: 3}))
	assert.Equal(t, int32(2), first.Settings().Replicas)
	assert.Equal(t, int32(2), second.Observation().Settings.Replicas)
	assert.Equal(t, int32(4), second.Subject().Limits.MaxReplicas)
}
