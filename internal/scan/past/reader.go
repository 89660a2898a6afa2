// Package past reads a cluster's history from Prometheus, in pages, onto one grid of five-minute steps.
package past

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// Step is the time between two values. Each rate is the mean of the step that ends at its time.
	Step = kpi.HistoryRange
	// Hour is in steps.
	Hour = int(time.Hour / Step)
	// Day is in steps.
	Day = 24 * Hour
	// mostFailures is how many reads in a row may fail before the source is asked no more.
	mostFailures = 8
)

// The names of the queries, as a Source sees them, beside those of package preset.
const (
	NodesQuery    = "scan:nodes"
	ReplicasQuery = "scan:replicas"
	RequestsQuery = "scan:resource-requests"
	ResetsQuery   = "scan:resets"
)

// Source is what history is read from.
type Source interface {
	kpi.Source
	kpi.Historian
	kpi.Ranger
}

// Series has a value for each step, which is NaN if it is unknown. A nil Series knows nothing.
type Series []float64

// At returns the value of a step, and whether it is known.
func (s Series) At(step int) (float64, bool) {
	if step < 0 || step >= len(s) || math.IsNaN(s[step]) {
		return 0, false
	}
	return s[step], true
}

// Known counts the steps that have a value.
func (s Series) Known() (count int) {
	for _, value := range s {
		if !math.IsNaN(value) {
			count++
		}
	}
	return count
}

// First returns the first step that has a value, or -1.
func (s Series) First() int {
	return slices.IndexFunc(s, func(value float64) bool { return !math.IsNaN(value) })
}

// Reader reads the Steps that end at End. It is safe for concurrent use.
type Reader struct {
	Source Source
	End    time.Time
	Steps  int

	failures atomic.Int32
	last     atomic.Pointer[error]
}

// Time returns the time of a step.
func (r *Reader) Time(step int) time.Time { return r.End.Add(time.Duration(step-r.Steps+1) * Step) }

func (r *Reader) stepOf(t time.Time) (int, bool) {
	step := int(t.Sub(r.Time(0)).Round(Step) / Step)
	return step, step >= 0 && step < r.Steps
}

func (r *Reader) blank() Series { return slices.Repeat(Series{math.NaN()}, r.Steps) }

// pages asks for a day at a time, far below Prometheus's 11,000 points. A server that refuses gets smaller pages, down to an hour.
func (r *Reader) pages(ctx context.Context, read func(start, end time.Time) error) error {
	if r.failures.Load() >= mostFailures {
		return fmt.Errorf("not asked, as the last %d reads failed: %w", mostFailures, *r.last.Load())
	}
	for from, size := 0, Day; from < r.Steps; {
		to := min(from+size, r.Steps)
		switch err := read(r.Time(from), r.Time(to-1)); {
		case err == nil:
			from = to
		case size > Hour && ctx.Err() == nil:
			size = max(size/6, Hour)
		default:
			r.last.Store(&err)
			r.failures.Add(1)
			return err
		}
	}
	r.failures.Store(0)
	return nil
}

// read returns each series of a query under the key of its labels.
func read[K comparable](ctx context.Context, r *Reader, query kpi.Query, key func(labels map[string]string) K) (map[K]Series, error) {
	all := map[K]Series{}
	err := r.pages(ctx, func(start, end time.Time) error {
		reply, err := r.Source.QueryRange(ctx, kpi.RangeQuery{Query: query, Start: start, End: end, Step: Step})
		for _, each := range reply {
			name := key(each.Labels)
			series := all[name]
			if series == nil {
				series = r.blank()
				all[name] = series
			}
			for _, point := range each.Points {
				if step, within := r.stepOf(point.Time); within && point.Value >= 0 && !math.IsInf(point.Value, 0) {
					series[step] = point.Value
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, err // A part of the history could lack its peak.
	}
	return all, nil
}

func (r *Reader) readOne(ctx context.Context, query kpi.Query) (Series, error) {
	all, err := read(ctx, r, query, func(map[string]string) bool { return true })
	return all[true], err
}

// Length words a number of steps.
func Length(steps int) string {
	switch {
	case steps >= 2*Day:
		return fmt.Sprintf("%.3g days", math.Round(10*float64(steps)/float64(Day))/10)
	case steps >= 2*Hour:
		return fmt.Sprintf("%d hours", steps/Hour)
	}
	return fmt.Sprintf("%d minutes", steps*int(Step/time.Minute))
}
