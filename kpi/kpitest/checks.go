package kpitest

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

// patience only keeps a source that ignores its context from hanging the whole test.
const patience = 30 * time.Second

var checks = []struct {
	name string
	run  func(*checker)
}{
	{"ValuesAreExact", valuesAreExact},
	{"SeriesKeepTheirLabels", seriesKeepTheirLabels},
	{"NoMatchIsEmpty", noMatchIsEmpty},
	{"OnlyFiniteValuesAreKnown", onlyFiniteValuesAreKnown},
	{"AScalarIsOneSeries", aScalarIsOneSeries},
	{"RangeCheckFindsNoFault", rangeCheckFindsNoFault},
	{"ConcurrentQueriesGetTheirOwnAnswers", concurrentQueriesGetTheirOwnAnswers},
	{"ResultsAreNotReused", resultsAreNotReused},
	{"ACancelledQueryLeavesNoTrace", aCancelledQueryLeavesNoTrace},
	{"CancellingEndsTheWait", cancellingEndsTheWait},
	{"AnInvalidQuerySaysSo", anInvalidQuerySaysSo},
	{"AnOutageIsAnError", anOutageIsAnError},
	{"ErrorsHoldNoSecret", errorsHoldNoSecret},
	{"TheDefaultEndpointCanBeNamed", theDefaultEndpointCanBeNamed},
	{"HistoryHasEachStepInOrder", historyHasEachStepInOrder},
	{"HistoryIsOfOneWorkload", historyIsOfOneWorkload},
	{"HistoryFailsInAnOutage", historyFailsInAnOutage},
}

// serveValue returns the nth query of a check, which matches one series.
func (c *checker) serveValue(n int, value float64) kpi.Query {
	return c.Serve(fmt.Sprint("q", n), []Sample{{Value: value}})
}

func valuesAreExact(c *checker) {
	for i, want := range []float64{0, 0.1, -3, 1e-9, 1<<40 + 1} {
		c.Equal(kpi.Known(want), c.valueOf(c.serveValue(i, want)))
	}
}

func seriesKeepTheirLabels(c *checker) {
	var samples []Sample
	want, got := map[string]kpi.Value{}, map[string]kpi.Value{}
	for i, host := range []string{"node-1", "Node-1", `a "quoted" name`, "köln"} {
		samples, want[host] = append(samples, Sample{map[string]string{"host": host}, float64(i)}), kpi.Known(float64(i))
	}
	series := c.answer(c.Serve("q0", samples))
	c.Len(series, len(samples), "every series must be returned, so that a query which matches too many is noticed")
	for _, each := range series {
		got[each.Labels["host"]] = each.Value
	}
	c.Equal(want, got)
}

func noMatchIsEmpty(c *checker) {
	c.Empty(c.answer(c.Serve("q0", nil)), "a zero in place of no data would meet any latency objective")
}

func onlyFiniteValuesAreKnown(c *checker) {
	c.ErrorIs(c.valueOf(c.serveValue(0, math.NaN())).Err(), kpi.ErrNaN, "NaN is how an idle service is told from a broken query")
	for i, sign := range []int{1, -1} {
		c.Error(c.valueOf(c.serveValue(i+1, math.Inf(sign))).Err(), "an infinite value must be unknown")
	}
}

func aScalarIsOneSeries(c *checker) {
	c.needs(c.Scalar != nil, "Scalar")
	series := c.answer(c.Scalar(2.5))
	c.Len(series, 1)
	c.Empty(series[0].Labels)
	c.Equal(kpi.Known(2.5), series[0].Value)
}

func rangeCheckFindsNoFault(c *checker) {
	query := c.serveValue(0, 1)
	query.Name, query.Expr = kpi.RangeCheckName, "count(count_over_time(kpitest_absent[10m]) >= 3)"
	c.Empty(c.answer(query), "a source that does not understand PromQL answers a range check with no series")
}

func concurrentQueriesGetTheirOwnAnswers(c *checker) {
	const distinct, callers = 8, 32
	var queries [distinct]kpi.Query
	for i := range queries {
		queries[i] = c.serveValue(i, float64(i))
	}
	var (
		results [callers][]kpi.Series
		errs    [callers]error
		running sync.WaitGroup
	)
	for i := range callers {
		running.Go(func() { results[i], errs[i] = c.Source.Query(c.ctx, queries[i%distinct]) })
	}
	running.Wait()
	for i, series := range results {
		c.NoError(errs[i])
		c.Len(series, 1)
		c.Equal(kpi.Known(float64(i%distinct)), series[0].Value)
	}
}

func resultsAreNotReused(c *checker) {
	first, second := c.serveValue(0, 1), c.serveValue(1, 2)
	kept := c.answer(first)
	c.Len(kept, 1)
	c.answer(second)
	c.Equal(kpi.Known(1), kept[0].Value, "a later query must not change a result that a caller holds")
}

func aCancelledQueryLeavesNoTrace(c *checker) {
	query := c.serveValue(0, 1)
	cancelled, cancel := context.WithCancel(c.ctx)
	cancel()
	_, err := c.Source.Query(cancelled, query)
	c.ErrorIs(err, context.Canceled)
	c.Equal(kpi.Known(1), c.valueOf(query), "one caller's cancellation must not fail the next")
}

func cancellingEndsTheWait(c *checker) {
	c.needs(c.Hang != nil, "Hang")
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	query, ended := c.Hang(cancel), make(chan error, 1)
	go func() {
		_, err := c.Source.Query(ctx, query)
		ended <- err
	}()
	select {
	case err := <-ended:
		c.ErrorIs(err, context.Canceled)
	case <-time.After(patience):
		c.Fail("Query must return when its context ends")
	}
}

func anInvalidQuerySaysSo(c *checker) {
	c.needs(c.Invalid != nil, "Invalid")
	_, err := c.Source.Query(c.ctx, c.Invalid())
	c.ErrorIs(err, kpi.ErrInvalidQuery)
}

// outage returns the error of a query that the backend could not answer.
func (c *checker) outage() error {
	c.needs(c.Disconnect != nil, "Disconnect")
	query := c.serveValue(0, 1)
	c.Disconnect()
	_, err := c.Source.Query(c.ctx, query)
	c.Error(err, "a failure must not look like a query that matches nothing")
	return err
}

func anOutageIsAnError(c *checker) {
	err := c.outage()
	c.NotErrorIs(err, kpi.ErrInvalidQuery, "the query is not at fault")
	c.NotErrorIs(err, kpi.ErrNoSeries, "the query did not run")
}

func errorsHoldNoSecret(c *checker) {
	c.needs(c.Secret != "", "Secret")
	c.NotContains(c.outage().Error(), c.Secret, "an error's text is shown in an intent's status")
}

func theDefaultEndpointCanBeNamed(c *checker) {
	endpoint := optional[kpi.Remote](c, "Remote").DefaultEndpoint()
	if endpoint == "" {
		c.t.Skip("the source has no default endpoint")
	}
	query := c.serveValue(0, 1)
	query.Endpoint = endpoint
	c.Equal(kpi.Known(1), c.valueOf(query))
}

const historyCores, historyBytes = 0.25, 64 << 20

func (c *checker) history() (kpi.Historian, kpi.HistoryQuery) {
	historian := optional[kpi.Historian](c, "Historian")
	c.needs(c.ServeHistory != nil, "ServeHistory")
	query := c.ServeHistory(historyCores, historyBytes)
	c.True(query.Step > 0 && query.End.Sub(query.Start) >= query.Step, "the harness's query must span several steps")
	return historian, query
}

func historyHasEachStepInOrder(c *checker) {
	historian, query := c.history()
	history, err := historian.History(c.ctx, query)
	c.NoError(err)
	c.Len(history["app"], int(query.End.Sub(query.Start)/query.Step)+1)
	for i, sample := range history["app"] {
		c.WithinDuration(query.Start.Add(time.Duration(i)*query.Step), sample.Time, time.Second)
		for want, value := range map[float64]kpi.Value{historyCores: sample.CPU, historyBytes: sample.Memory} {
			got, _ := value.Get()
			c.InEpsilon(want, got, 0.05, "CPU is in cores, and memory in bytes")
		}
	}
}

func historyIsOfOneWorkload(c *checker) {
	historian, query := c.history()
	query.Workload.Namespace += "-other"
	history, err := historian.History(c.ctx, query)
	c.NoError(err, "no data is no error")
	c.Empty(history["app"], "a workload of the same name in another namespace has no share in it")
}

func historyFailsInAnOutage(c *checker) {
	historian, query := c.history()
	c.needs(c.Disconnect != nil, "Disconnect")
	c.Disconnect()
	_, err := historian.History(c.ctx, query)
	c.Error(err, "a failure must not look like a workload that used nothing")
}
