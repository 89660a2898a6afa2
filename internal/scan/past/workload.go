package past

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/internal/rightsize/history"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/kpi"
)

// Workload is the history of one workload. The zero value is none.
type Workload struct {
	// Use and Cores are by container. Cores are those of all the pods together.
	Use   map[string]recommend.Use
	Cores map[string]Series
	// Preset names the standard series that count its requests, or is empty.
	Preset string
	// Load and Errors are in requests a second, and P95 in milliseconds. Resets counts those of the counters.
	Load, Errors, P95, Resets Series
	// Bounds are those of the latency's buckets.
	Bounds []float64
	Gaps   gap.List
}

// Use reads what a workload's containers used.
func (r *Reader) Use(ctx context.Context, w *inventory.Workload) (found Workload) {
	query := kpi.HistoryQuery{Workload: w.Workload, ReplicaSets: w.ReplicaSets, Step: Step}
	for _, pod := range w.Pods {
		query.Pods = append(query.Pods, pod.Name)
	}
	samples := map[string][]kpi.UseSample{}
	err := r.pages(ctx, func(start, end time.Time) error {
		query.Start, query.End = start, end
		page, err := r.Source.History(ctx, query)
		for container, more := range page {
			samples[container] = append(samples[container], more...)
		}
		return err
	})
	switch {
	case err != nil:
		found.Gaps.Add(gap.Unreadable, "its use cannot be read: %v", err)
		return found
	case len(samples) == 0:
		found.Gaps.Add(gap.NoSeries, "Prometheus has no container_cpu_usage_seconds_total for its pods")
		return found
	}
	found.Use, found.Cores = map[string]recommend.Use{}, map[string]Series{}
	for container, all := range samples {
		// Sizing looks no further back than this.
		first, _ := slices.BinarySearchFunc(all, r.End.Add(-history.Window), func(s kpi.UseSample, t time.Time) int { return s.Time.Compare(t) })
		cores := r.blank()
		for i := range all {
			step, within := r.stepOf(all[i].Time)
			if used, known := all[i].TotalCPU.Get(); known && within {
				cores[step] = used
			}
		}
		found.Use[container], found.Cores[container] = recommend.Summarize(all[first:]), cores
	}
	return found
}

// Requests adds the load and latency, if standard series count them.
func (r *Reader) Requests(ctx context.Context, target preset.Target, to *Workload) {
	if r.failures.Load() >= mostFailures {
		return
	}
	series, err := preset.Discover(ctx, r.Source, preset.Search{Target: target, Latency: true})
	if errors.Is(err, kpi.ErrNoSeries) {
		return
	}
	var found Workload
	if err == nil {
		series.Range = max(series.Range, Step)
		found, err = r.requests(ctx, series)
	}
	if err != nil {
		to.Gaps.Add(gap.Unreadable, "its requests cannot be read: %v", err)
		return
	}
	found.Use, found.Cores, found.Gaps = to.Use, to.Cores, append(to.Gaps, found.Gaps...)
	*to = found
}

func (r *Reader) requests(ctx context.Context, series *preset.Series) (found Workload, err error) {
	queries := series.Queries()
	query := func(name, expr string) kpi.Query {
		return kpi.Query{Name: name, Workload: series.Target.Workload, Expr: expr}
	}
	buckets, err := read(ctx, r, query(preset.BucketsQuery, queries.Buckets), func(l map[string]string) string { return l["le"] })
	if err != nil {
		return found, err
	}
	if found.Preset = series.Preset(); len(buckets) == 0 {
		found.Gaps.Add(gap.NoSeries, "%v", series.Histogram(nil).Err())
		return found, nil
	}
	found.P95, found.Bounds = r.quantiles(series, buckets)
	if found.Load, err = r.readOne(ctx, query(preset.RequestsQuery, queries.Requests)); err != nil {
		return found, err
	}
	if found.Errors, err = r.readOne(ctx, query(preset.ErrorsQuery, queries.Errors)); err != nil {
		return found, err
	}
	found.Resets, err = r.readOne(ctx, query(ResetsQuery, "sum(resets("+series.String()+"["+model.Duration(series.Range).String()+"])) > 0"))
	if resets := found.Resets.Known(); resets > 0 {
		found.Gaps.Add(gap.CounterReset, "its counters were reset, so %s do not count as evidence", Length(resets))
	}
	return found, err
}

// quantiles returns the p95 of each step, and the latest bounds.
func (r *Reader) quantiles(series *preset.Series, buckets map[string]Series) (p95 Series, bounds []float64) {
	names := slices.Sorted(maps.Keys(buckets))
	labels, rates := make([]map[string]string, len(names)), make([]Series, len(names))
	for i, name := range names {
		labels[i], rates[i] = map[string]string{"le": name}, buckets[name]
	}
	p95 = r.blank()
	var reply []kpi.Series
	for step := range p95 {
		reply = reply[:0]
		for i := range names {
			if rate, known := rates[i].At(step); known {
				reply = append(reply, kpi.Series{Labels: labels[i], Value: kpi.Known(rate)})
			}
		}
		if len(reply) == 0 {
			continue
		}
		histogram := series.Histogram(reply)
		if value, known := histogram.Quantile(0.95, 0).Get(); known {
			p95[step], bounds = value, histogram.Bounds()
		}
	}
	return p95, bounds
}
