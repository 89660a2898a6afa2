package preset

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

// The names of the queries, as a kpi.Source sees them.
const (
	JobsQuery      = "builtin:jobs"
	DiscoveryQuery = "builtin:discovery"
	IntervalQuery  = "builtin:scrape-interval"
	RequestsQuery  = "builtin:requests"
	ErrorsQuery    = "builtin:errors"
	BucketsQuery   = "builtin:buckets"
)

// ErrNoBuckets is wrapped by the reason of a latency whose requests are counted, but not timed.
var ErrNoBuckets = errors.New("there is no histogram")

// Series are those of one preset that count a workload's requests.
type Series struct {
	// Target may be given newer Pods between reads.
	Target Target
	// Interval is the scrape interval, or 0 if it could not be told yet. Range is what the queries cover.
	Interval, Range time.Duration
	// IntervalErr is why the query for the interval failed, if it did. The series can be read all the same.
	IntervalErr error

	variant
}

// variant is one of a preset's families with one of its selectors.
type variant struct {
	preset           *preset
	family, selector int
}

func (v variant) id() string { return fmt.Sprintf("%s/%d/%d", v.preset.name, v.family, v.selector) }

func (v variant) resolve(target Target) (family, selector) {
	f := v.preset.families[v.family]
	return f, v.preset.selectors(target)[v.selector].and(f.only)
}

// Preset returns the preset's name.
func (s *Series) Preset() string { return s.preset.name }

// String returns the selector of the counter of requests.
func (s *Series) String() string {
	f, selector := s.resolve(s.Target)
	return selector.of(f.requests)
}

// Queries hold the PromQL of some Series.
type Queries struct {
	// Requests and Errors give a rate a second. There is no series of errors until the first one.
	Requests, Errors string
	// Buckets gives a rate for each bucket, which Series.Histogram reads.
	Buckets string
}

// Queries returns the zero value for a workload that is known only by its pods, and has none.
func (s *Series) Queries() Queries {
	f, selector := s.resolve(s.Target)
	if !selector.applies() {
		return Queries{}
	}
	counter, failed := f.requests, make([]string, len(f.failed))
	if f.errors != "" {
		counter = f.errors
	}
	for i, matcher := range f.failed {
		failed[i] = selector.and(matcher).rate(counter, s.Range)
	}
	return Queries{
		Requests: "sum(" + selector.rate(f.requests, s.Range) + ")",
		Errors:   "sum(" + strings.Join(failed, " or ") + ")",
		Buckets:  "sum by (le) (" + selector.rate(f.buckets, s.Range) + ")",
	}
}

// Reading is what the series show at one time.
type Reading struct {
	// Load is in requests a second, and ErrorRate is the share of them that fail.
	Load, ErrorRate kpi.Value
	Latency         Histogram
}

// Read sends up to three queries. With no requests, the error rate and every quantile are NaN.
func (s *Series) Read(ctx context.Context, source kpi.Source, withLatency bool) Reading {
	queries := s.Queries()
	load, err := s.sum(ctx, source, RequestsQuery, queries.Requests)
	if errors.Is(err, kpi.ErrNoSeries) {
		err = fmt.Errorf("%w (%s: %s)", err, s.Preset(), queries.Requests)
	}
	if err != nil {
		return UnknownReading(err)
	}
	reading := Reading{Load: kpi.Known(load), ErrorRate: kpi.Unknown(kpi.ErrNaN)}
	if load > 0 {
		failed, err := s.sum(ctx, source, ErrorsQuery, queries.Errors)
		// A scrape may fall between the two queries.
		if reading.ErrorRate = kpi.Known(min(failed/load, 1)); err != nil && !errors.Is(err, kpi.ErrNoSeries) {
			reading.ErrorRate = kpi.Unknown(err)
		}
	}
	if withLatency {
		buckets, err := ask(ctx, source, s.Target, BucketsQuery, queries.Buckets)
		if reading.Latency = s.Histogram(buckets); err != nil {
			reading.Latency = Histogram{err: err}
		} else if len(buckets) == 0 && load == 0 && s.preset.enableBuckets == "" {
			// A proxy may make its histogram only at the first response.
			reading.Latency = Histogram{err: kpi.ErrNaN}
		}
	}
	return reading
}

// UnknownReading returns a Reading whose every value is unknown for the reason.
func UnknownReading(reason error) Reading {
	return Reading{Load: kpi.Unknown(reason), ErrorRate: kpi.Unknown(reason), Latency: Histogram{err: reason}}
}

// Histogram reads a reply to the query for buckets.
func (s *Series) Histogram(reply []kpi.Series) Histogram {
	f, selector := s.resolve(s.Target)
	histogram := newHistogram(reply, f.unit)
	if errors.Is(histogram.err, ErrNoBuckets) {
		histogram.err = fmt.Errorf("%s counts the requests, but %w %s", s.Preset(), ErrNoBuckets, f.buckets)
		if advice := s.preset.enableBuckets; advice != "" {
			histogram.err = fmt.Errorf("%w: %s", histogram.err, advice)
		} else {
			histogram.err = fmt.Errorf("%w: check that Prometheus keeps %s", histogram.err, selector.of(f.buckets))
		}
	}
	return histogram
}

func (s *Series) sum(ctx context.Context, source kpi.Source, name, expr string) (float64, error) {
	reply, err := ask(ctx, source, s.Target, name, expr)
	switch {
	case err != nil:
		return 0, err
	case len(reply) == 0:
		return 0, kpi.ErrNoSeries
	}
	return rateOf(reply[0])
}

func rateOf(series kpi.Series) (float64, error) {
	rate, _ := series.Value.Get()
	if rate < 0 {
		return 0, fmt.Errorf("%w: the rate %v is negative", kpi.ErrInvalidQuery, series.Value)
	}
	return rate, series.Value.Err()
}

// ask sends a query to the source's default endpoint. An empty query has no series.
func ask(ctx context.Context, source kpi.Source, target Target, name, expr string) ([]kpi.Series, error) {
	if expr == "" {
		return nil, nil
	}
	return source.Query(ctx, kpi.Query{Name: name, Workload: target.Workload, Expr: expr})
}
