package fake

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

// Requests describe a workload's traffic, for objectives such as builtin:p95.
type Requests struct {
	// Load is in requests a second, and ErrorRate is the fraction of them that fail.
	Load, ErrorRate float64
	// P95 is in milliseconds. Latency is distributed exponentially, and counted in Istio's default buckets.
	P95 float64
	// ScrapeInterval defaults to 15 seconds, which gives a range and a settle time of a minute.
	ScrapeInterval time.Duration
}

// SetRequests answers as if Istio counted each workload's requests. A workload for which it returns false has no series.
func (s *KPISource) SetRequests(of func(kpi.Workload) (Requests, bool)) {
	answer := func(name string, series func(Requests) []kpi.Series) {
		s.Handle(name, func(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
			if requests, found := of(query.Workload); found {
				return series(requests), nil
			}
			return nil, nil
		})
	}
	single := func(value float64) []kpi.Series { return []kpi.Series{{Value: kpi.Known(value)}} }
	answer(preset.DiscoveryQuery, func(r Requests) []kpi.Series { return preset.DiscoveryReply("istio", r.Load) })
	answer(preset.IntervalQuery, func(r Requests) []kpi.Series { return single(cmp.Or(r.ScrapeInterval, 15*time.Second).Seconds()) })
	answer(preset.RequestsQuery, func(r Requests) []kpi.Series { return single(r.Load) })
	answer(preset.ErrorsQuery, func(r Requests) []kpi.Series { return single(r.Load * r.ErrorRate) })
	answer(preset.BucketsQuery, Requests.buckets)
}

func (r Requests) buckets() (series []kpi.Series) {
	for _, bound := range []float64{0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, math.Inf(1)} {
		series = append(series, kpi.Series{
			Labels: map[string]string{"le": strconv.FormatFloat(bound, 'f', -1, 64)},
			Value:  kpi.Known(r.Load * (1 - math.Pow(0.05, bound/r.P95))),
		})
	}
	return series
}
