package bounds_test

import (
	"fmt"
	"go/build"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// factsAt is an intent of 3 to 10 replicas under an operator who allows 1 to 50, with a lead of ten minutes.
func factsAt(t *testing.T, utc string, schedules ...v1alpha1.Schedule) bounds.Facts {
	object := &v1alpha1.Intent{Spec: v1alpha1.IntentSpec{
		TargetRef: v1alpha1.TargetRef{Name: "web"}, Objectives: []v1alpha1.Objective{{Name: "p95", MeasuredBy: "p95"}},
		Limits: v1alpha1.Limits{MinReplicas: new(int32(3)), MaxReplicas: new(int32(10))}, Schedules: schedules,
	}}
	object.Namespace = "default"
	operator := intent.Limits{MinReplicas: 1, MaxReplicas: 50, MinCPU: 100, MaxCPU: 4000}
	parsed, err := spec.Parse(object, spec.Policy{Limits: operator})
	require.NoError(t, err)
	now, err := time.Parse("2006-01-02 15:04", utc)
	require.NoError(t, err)
	seen := intent.Observation{Time: now, SettleTime: time.Minute, Settings: intent.Settings{Replicas: 4}, Ready: 4}
	return bounds.Facts{Spec: &parsed, Operator: operator, Snapshot: &intent.Snapshot{Observation: seen}, Lead: 10 * time.Minute}
}

func decide(facts bounds.Facts) *v1alpha1.BoundsStatus {
	decision := new(bounds.History).Decide(facts)
	return decision.Status()
}

func span(status *v1alpha1.BoundsStatus) string {
	return fmt.Sprintf("%d-%d", status.MinReplicas, status.MaxReplicas)
}

// window takes a negative bound as none.
func window(start, duration string, least, most int32) v1alpha1.Schedule {
	schedule := v1alpha1.Schedule{Name: fmt.Sprint(start, least, most), Start: start, Duration: duration}
	if least >= 0 {
		schedule.MinReplicas = &least
	}
	if most >= 0 {
		schedule.MaxReplicas = &most
	}
	return schedule
}

func TestOverlappingWindows(t *testing.T) {
	open := func(least, most int32) v1alpha1.Schedule { return window("0 8 * * *", "8h", least, most) }
	for name, c := range map[string]struct {
		a, b v1alpha1.Schedule
		want string
	}{
		"the highest minimum":                {open(5, -1), open(7, -1), "7-10"},
		"the lowest maximum":                 {open(-1, 8), open(-1, 6), "3-6"},
		"one of each":                        {open(5, -1), open(-1, 20), "5-20"},
		"a minimum beats a maximum":          {open(7, -1), open(-1, 4), "7-7"},
		"a minimum sets a zero aside":        {open(5, -1), open(-1, 0), "5-10"},
		"a minimum of 0 does not":            {open(0, -1), open(-1, 0), "0-0"},
		"zero is the lowest maximum":         {open(-1, 5), open(0, 0), "0-0"},
		"a minimum of 0 asks for no zero":    {open(0, -1), open(-1, 5), "1-5"},
		"a minimum below the limits":         {open(1, -1), open(2, -1), "2-10"},
		"a maximum below the limits":         {open(-1, 2), open(-1, 9), "2-2"},
		"a minimum above the limits":         {open(15, -1), open(5, -1), "15-15"},
		"nothing passes the operator":        {open(60, -1), open(-1, 80), "50-50"},
		"a closed window does nothing":       {open(5, -1), window("0 20 * * *", "1h", 9, 9), "5-10"},
		"a coming minimum ends a zero early": {open(-1, 0), window("5 12 * * *", "1h", 6, -1), "6-10"},
	} {
		assert.Equal(t, c.want, span(decide(factsAt(t, "2026-06-01 12:00", c.a, c.b))), name)
		assert.Equal(t, c.want, span(decide(factsAt(t, "2026-06-01 12:00", c.b, c.a))), "%s, in the other order", name)
	}
}

func TestOnlyMoreReplicasComeEarly(t *testing.T) {
	for schedule, want := range map[*v1alpha1.Schedule][6]string{
		new(window("0 8 * * *", "1h", 6, 8)):  {"3-10", "6-10", "6-8", "6-8", "6-8", "3-10"},
		new(window("0 8 * * *", "1h", 1, -1)): {"3-10", "3-10", "1-10", "1-10", "3-10", "3-10"},
		new(window("0 8 * * *", "1h", 0, 0)):  {"3-10", "3-10", "0-0", "0-0", "0-0", "3-10"},
	} {
		for i, at := range []string{"07:49", "07:50", "08:00", "08:49", "08:59", "09:00"} {
			assert.Equal(t, want[i], span(decide(factsAt(t, "2026-06-01 "+at, *schedule))), "%s at %s", schedule.Name, at)
		}
	}
}

func TestAShorterLeadDoesNotUndoAPreparation(t *testing.T) {
	sale := window("0 8 * * *", "1h", 6, -1)
	facts := factsAt(t, "2026-06-01 07:52", sale)
	facts.Lead = 5 * time.Minute
	assert.Equal(t, "3-10", span(decide(facts)))
	facts.Previous = decide(factsAt(t, "2026-05-31 07:51", sale))
	assert.Equal(t, "3-10", span(decide(facts)), "that was yesterday's")
	facts.Previous = decide(factsAt(t, "2026-06-01 07:51", sale))
	assert.Equal(t, "6-10", span(decide(facts)))
}

// Berlin's clocks skip from 02:00 to 03:00 on 29 March 2026, and repeat that hour on 25 October.
func TestDaylightSaving(t *testing.T) {
	for _, c := range []struct{ name, start, duration, now, opens, closes string }{
		{"winter", "0 9 * * *", "1h", "2026-03-28 00:00", "03-28 08:00", "03-28 09:00"},
		{"summer", "0 9 * * *", "1h", "2026-03-29 00:00", "03-29 07:00", "03-29 08:00"},
		{"a skipped start opens nothing that day", "30 2 * * *", "15m", "2026-03-28 12:00", "03-30 00:30", "03-30 00:45"},
		{"a repeated start opens once", "30 2 * * *", "15m", "2026-10-24 12:00", "10-25 00:30", "10-25 00:45"},
		{"and again", "30 2 * * *", "15m", "2026-10-25 00:45", "10-25 01:30", "10-25 01:45"},
		{"a night in spring ends at 09:00", "0 20 * * *", "12h", "2026-03-28 12:00", "03-28 19:00", "03-29 07:00"},
		{"a night in autumn ends at 07:00", "0 20 * * *", "12h", "2026-10-24 12:00", "10-24 18:00", "10-25 06:00"},
	} {
		schedule := window(c.start, c.duration, 5, -1)
		schedule.TimeZone = "Europe/Berlin"
		next := decide(factsAt(t, c.now, schedule)).Windows[0]
		assert.Equal(t, []string{c.opens, c.closes}, []string{next.Opens.Format("01-02 15:04"), next.Closes.Format("01-02 15:04")}, c.name)
	}
}

// The machines that run tests have zone files, so loading a zone would prove nothing.
func TestTheZonesAreCompiledIn(t *testing.T) {
	parser, err := build.ImportDir("../spec", 0)
	require.NoError(t, err)
	assert.Contains(t, parser.Imports, "time/tzdata")
}
