package kpi

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/trimtab-go/trimtab/internal/input/promql"
)

// sparseSeries counts the live series that are scraped too seldom for a range. A series
// counts if the range holds fewer than two of its samples both now and on average over a
// longer time. Three samples in that time rule out a target that has only just appeared.
const sparseSeries = `count((count_over_time(%[1]s[%[3]s]) >= 3 < 2 * %[4]d and %[1]s) unless count_over_time(%[1]s[%[2]s]) >= 2)`

// rangeCheckTime is the least time over which samples are counted. It holds five at the slowest usual scrape interval.
const rangeCheckTime = 10 * time.Minute

// CheckRange explains a metric that has no series although its target is scraped: a
// rate needs two samples, and the query's range holds fewer. It sends one query, and
// returns nil if the range is not at fault or the source cannot tell.
func (m *Meter) CheckRange(ctx context.Context, metric Metric, workload Workload) error {
	shortest, found := promql.ShortestRange(metric.Expr(workload))
	if !found {
		return nil
	}
	window, ranges := model.Duration(shortest.Window), max(int64(rangeCheckTime/shortest.Window), 5)
	check := promql.Literal(fmt.Sprintf(sparseSeries, shortest.Selector, window, window*model.Duration(ranges), ranges))
	if sparse, _ := single(m.send(ctx, request{RangeCheckName, metric.endpoint, check}, workload)).Get(); sparse > 0 {
		return fmt.Errorf("the range [%s] is too short for the scrape interval: it holds fewer than two samples, so make it four times the interval", window)
	}
	return nil
}
