// Package history keeps a workload's past use up to date, and asks its source for each sample only once.
package history

import (
	"context"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// Window is a week and a day, so that it always holds a weekly peak. Prometheus keeps 10 days or more by default.
	Window = 8 * 24 * time.Hour
	step   = kpi.HistoryRange
	// A page is 288 points, far below Prometheus's 11,000. A server that finds it too heavy gets smaller ones.
	largestPage  = 24 * time.Hour
	smallestPage = time.Hour
	// staleAfter is how old the last read may be for the history to count as complete.
	staleAfter = 3 * step
)

// Reader holds the history of one workload. The zero value is ready.
type Reader struct {
	samples map[string][]kpi.UseSample
	use     map[string]recommend.Use
	// from and until bound the times that have been asked for.
	from, until time.Time
	page        time.Duration
	retryAt     time.Time
	err         error
}

// Update reads what is new by the query's End, if that is due. It sets the query's other times itself.
// It reads at least the Window, and more if minHistory needs it. What it has read before an error is kept.
func (r *Reader) Update(ctx context.Context, source kpi.Historian, query kpi.HistoryQuery, minHistory time.Duration) {
	now := query.End
	from := now.Add(-max(Window, minHistory+largestPage).Truncate(step))
	if r.samples == nil || from.Before(r.from) {
		*r = Reader{samples: map[string][]kpi.UseSample{}, from: from, page: largestPage}
	}
	if r.until.Before(from) {
		r.until = from
	}
	query.Step = r.step(minHistory)
	if now.Before(r.retryAt) || now.Sub(r.until) < query.Step {
		return
	}
	for r.err = nil; now.Sub(r.until) >= query.Step; r.until = query.End {
		query.Start, query.End = r.until.Add(query.Step), r.until.Add(min(now.Sub(r.until), r.page).Truncate(query.Step))
		var page map[string][]kpi.UseSample
		if page, r.err = source.History(ctx, query); r.err != nil {
			r.page, r.retryAt = max(r.page/2, smallestPage), now.Add(time.Minute)
			break
		}
		for container, samples := range page {
			r.samples[container] = append(r.samples[container], samples...)
		}
	}
	r.from, r.use = from, make(map[string]recommend.Use, len(r.samples))
	for container, samples := range r.samples {
		first := countBefore(samples, from)
		if r.samples[container] = samples[first:]; first == len(samples) {
			delete(r.samples, container)
			continue
		}
		r.use[container] = recommend.Summarize(samples[first:])
	}
}

func countBefore(samples []kpi.UseSample, t time.Time) int {
	count, _ := slices.BinarySearchFunc(samples, t, func(s kpi.UseSample, t time.Time) int { return s.Time.Compare(t) })
	return count
}

// step is shorter than usual while a minHistory of minutes has yet to fill, which would otherwise take whole steps.
func (r *Reader) step(minHistory time.Duration) time.Duration {
	if r.use == nil || r.err != nil || minHistory >= 2*step {
		return step
	}
	for _, use := range r.use {
		if max(use.CPUHistory, use.MemoryHistory) >= minHistory {
			return step
		}
	}
	return 15 * time.Second
}

// Reaches reports whether all that was due by t has been read.
func (r *Reader) Reaches(t time.Time) bool { return t.Sub(r.until) < step }

// History answers a query from what has been read, with no I/O. Each sample stands for the step up to
// its time, so those are returned that lie after the step before Start, and up to End.
func (r *Reader) History(_ context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	found := make(map[string][]kpi.UseSample, len(r.samples))
	for container, samples := range r.samples {
		upTo := func(t time.Time) int { return countBefore(samples, t.Add(time.Nanosecond)) }
		found[container] = samples[upTo(query.Start.Add(-query.Step)):upTo(query.End)]
	}
	return found, nil
}

// Use sums up a container's history. It is zero for one that has none.
func (r *Reader) Use(container string) recommend.Use { return r.use[container] }

// Err returns the failure that has kept the history from being complete and recent, or nil.
// A peak may be missing from it then.
func (r *Reader) Err(now time.Time) error {
	if now.Sub(r.until) <= staleAfter {
		return nil
	}
	return r.err
}
