package cronwindow_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

func TestNext(t *testing.T) {
	window := func(schedule string, duration time.Duration, zone string) cronwindow.Window {
		w, err := cronwindow.Parse(schedule, duration, zone)
		require.NoError(t, err)
		return w
	}
	nightly := window("0 22 * * *", 4*time.Hour, "")
	berlin := func(schedule string, duration time.Duration) cronwindow.Set {
		return cronwindow.Set{window(schedule, duration, "Europe/Berlin")}
	}
	// Times are in UTC, in 2026. Berlin's clocks go from 2:00 to 3:00 on 29 March, and from 3:00 to 2:00 on 25 October.
	for name, c := range map[string]struct {
		set            cronwindow.Set
		at, start, end string
	}{
		"before it opens":        {cronwindow.Set{nightly}, "01-01 21:59", "01-01 22:00", "01-02 02:00"},
		"as it opens":            {cronwindow.Set{nightly}, "01-01 22:00", "01-01 22:00", "01-02 02:00"},
		"past midnight":          {cronwindow.Set{nightly}, "01-02 01:59", "01-02 01:59", "01-02 02:00"},
		"as it closes":           {cronwindow.Set{nightly}, "01-02 02:00", "01-02 22:00", "01-03 02:00"},
		"the earlier of two":     {cronwindow.Set{nightly, window("0 12 * * *", time.Hour, "UTC")}, "01-01 03:00", "01-01 12:00", "01-01 13:00"},
		"two that touch":         {cronwindow.Set{window("0 2 * * *", time.Hour, ""), nightly}, "01-01 12:00", "01-01 22:00", "01-02 03:00"},
		"overlapping itself":     {cronwindow.Set{window("0 1-3 * * *", 90*time.Minute, "")}, "01-01 01:10", "01-01 01:10", "01-01 04:30"},
		"never closing":          {cronwindow.Set{window(" @hourly ", time.Hour, "")}, "01-01 00:30", "01-01 00:30", "01-02 01:00"},
		"the zone's weekday":     {cronwindow.Set{window("0 1 * * sat", time.Hour, "Asia/Kolkata")}, "01-01 00:00", "01-02 19:30", "01-02 20:30"},
		"winter time":            {berlin("0 4 * * *", time.Hour), "03-28 00:00", "03-28 03:00", "03-28 04:00"},
		"summer time":            {berlin("0 4 * * *", time.Hour), "03-28 12:00", "03-29 02:00", "03-29 03:00"},
		"open across the change": {berlin("0 1 * * *", 4*time.Hour), "03-29 03:30", "03-29 03:30", "03-29 04:00"},
		"a skipped time":         {berlin("30 2 * * *", time.Hour), "03-28 12:00", "03-30 00:30", "03-30 01:30"},
		"a repeated time":        {berlin("30 2 * * *", 10*time.Minute), "10-24 12:00", "10-25 00:30", "10-25 00:40"},
		"its repetition":         {berlin("30 2 * * *", 10*time.Minute), "10-25 00:40", "10-25 01:30", "10-25 01:40"},
	} {
		const layout = "01-02 15:04"
		at, err := time.Parse("2006-"+layout, "2026-"+c.at)
		require.NoError(t, err)
		span := c.set.Next(at.In(time.FixedZone("elsewhere", -7*3600)))
		assert.Equal(t, []string{c.start, c.end}, []string{span.Start.UTC().Format(layout), span.End.UTC().Format(layout)}, name)
		assert.Equal(t, c.at == c.start, span.Contains(at), name)
		assert.False(t, span.Contains(span.End), name)
	}
	assert.Zero(t, cronwindow.Set{}.Next(time.Unix(0, 0)))
}

func TestParseNamesTheFault(t *testing.T) {
	for _, c := range []struct {
		schedule string
		duration time.Duration
		zone     string
		want     string
	}{
		{"", time.Hour, "", "empty"},
		{"0 0 2 * * *", time.Hour, "", "exactly 5 fields"},
		{"0 25 * * *", time.Hour, "", "above maximum"},
		{"0 8 * * 6-7", time.Hour, "", "0 to 6 from Sunday"},
		{"0 8 * * SAT-SUN", time.Hour, "", "SAT,SUN"},
		{"0 0 30 2 *", time.Hour, "", "no such date"},
		{"@every 1h", time.Hour, "", "no time of day"},
		{"TZ=UTC", time.Hour, "", "apart from the schedule"},
		{"@daily", 0, "", "at least a minute"},
		{"@daily", time.Hour, "Europe/Atlantis", `"Europe/Atlantis" is unknown`},
		{"@daily", time.Hour, "Local", `"Local" is unknown`},
	} {
		_, err := cronwindow.Parse(c.schedule, c.duration, c.zone)
		assert.ErrorContains(t, err, c.want)
	}
}
