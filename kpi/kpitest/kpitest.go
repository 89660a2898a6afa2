// Package kpitest checks that a kpi.Source keeps the promises that the intent
// controller relies on. Call Run from a test of your own source.
package kpitest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/kpi"
)

// Sample is one series as a backend holds it. Its value may be NaN or infinite.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Harness is a source on a backend of its own, usually a fake one.
type Harness struct {
	Source kpi.Source
	// Serve returns a query that matches just these samples, which may be none. Each call
	// has a different name, such as "q1", and must leave the answers of earlier calls as they are.
	Serve func(name string, samples []Sample) kpi.Query

	// If one of the following is not set, the checks that need it are reported as skipped.

	// Scalar returns a query whose result is a bare number.
	Scalar func(value float64) kpi.Query
	// Invalid returns a query that the backend refuses for its text.
	Invalid func() kpi.Query
	// Hang returns a query that the backend never answers. The backend calls arrived when it has the query.
	Hang func(arrived func()) kpi.Query
	// Disconnect makes every call to the backend fail until the check ends.
	Disconnect func()
	// Secret is a credential that the source uses. Have the backend repeat it in its failures, as some do.
	Secret string
	// ServeHistory is for a kpi.Historian. It gives the backend a workload whose one pod has a container
	// "app" that has steadily used so many cores and bytes. It returns a query for several steps of that time.
	ServeHistory func(cores, bytes float64) kpi.HistoryQuery
}

// Run runs every check as a subtest, each on a new Harness.
func Run(t *testing.T, newHarness func(t *testing.T) Harness) {
	t.Helper()
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) { check.run(start(t.Context(), t, newHarness(t))) })
	}
}

// reporter is the part of testing.T that checks use, so that they can be shown to fail.
type reporter interface {
	require.TestingT
	Skip(args ...any)
}

// checker holds the state of one check.
type checker struct {
	*require.Assertions
	Harness
	t   reporter
	ctx context.Context
}

func start(ctx context.Context, t reporter, h Harness) *checker {
	c := &checker{Assertions: require.New(t), Harness: h, t: t, ctx: ctx}
	c.True(h.Source != nil && h.Serve != nil, "the harness needs a Source and Serve")
	return c
}

func (c *checker) needs(has bool, field string) {
	if !has {
		c.t.Skip("the harness has no " + field)
	}
}

// optional returns one of the source's optional interfaces, or skips the check.
func optional[T any](c *checker, name string) T {
	found, ok := kpi.As[T](c.Source)
	if !ok {
		c.t.Skip("the source is no " + name + "; a wrapper of one needs an Unwrap method")
	}
	return found
}

func (c *checker) answer(query kpi.Query) []kpi.Series {
	series, err := c.Source.Query(c.ctx, query)
	c.NoError(err)
	return series
}

// valueOf asks a query that matches one series.
func (c *checker) valueOf(query kpi.Query) kpi.Value {
	series := c.answer(query)
	c.Len(series, 1)
	return series[0].Value
}
