package history_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/rightsize/history"
	"github.com/trimtab-go/trimtab/kpi"
)

const day = 24 * time.Hour

var start = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)

// sourceOf has a sample wherever bytes is positive.
func sourceOf(bytes func(sinceStart time.Duration) float64) *fake.KPISource {
	source := fake.NewKPISource()
	source.SetHistory(func(_ kpi.Workload, at time.Time) map[string]kpi.UseSample {
		if used := bytes(at.Sub(start)); used > 0 {
			return map[string]kpi.UseSample{"app": {Memory: kpi.Known(used)}}
		}
		return nil
	})
	return source
}

// weak refuses a long page.
type weak struct{ *fake.KPISource }

func (w weak) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	if query.End.Sub(query.Start) > 6*time.Hour {
		return nil, errors.New("too many samples")
	}
	return w.KPISource.History(ctx, query)
}

func TestAPeakCountsForAWindowAndAGapNotAtAll(t *testing.T) {
	source := weak{sourceOf(func(at time.Duration) float64 {
		switch {
		case at >= -7*day && at < -7*day+kpi.HistoryRange:
			return 900
		case at > -3*day && at <= -2*day:
			return 0
		}
		return 100
	})}
	var reader history.Reader
	read := func(at time.Duration) error {
		reader.Update(t.Context(), source, kpi.HistoryQuery{End: start.Add(at)}, day)
		return reader.Err(start.Add(at))
	}
	require.ErrorContains(t, read(0), "too many samples")
	require.Error(t, read(time.Minute))
	require.NoError(t, read(2*time.Minute), "with smaller pages")
	assert.InDelta(t, 900, reader.Use("app").PeakMemory, 0)
	assert.InDelta(t, 7*24, reader.Use("app").MemoryHistory.Hours(), 0.1)

	source.SetOutage(errors.New("away"))
	require.NoError(t, read(10*time.Minute), "a short outage")
	require.Error(t, read(20*time.Minute))
	source.SetOutage(nil)
	require.NoError(t, read(25*time.Hour))
	assert.InDelta(t, 100, reader.Use("app").PeakMemory, 0)
}

func TestAShortMinHistoryFillsInItsOwnTime(t *testing.T) {
	source := sourceOf(func(at time.Duration) float64 { return at.Seconds() })
	var reader history.Reader
	for at := time.Duration(0); at <= 75*time.Second; at += 15 * time.Second {
		reader.Update(t.Context(), source, kpi.HistoryQuery{End: start.Add(at)}, time.Minute)
	}
	assert.Equal(t, time.Minute, reader.Use("app").MemoryHistory)
}
