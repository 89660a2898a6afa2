package kpitest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/kpitest"
)

// tableSource answers each query from a table.
type tableSource map[string][]kpitest.Sample

func (s tableSource) Query(ctx context.Context, query kpi.Query) (series []kpi.Series, _ error) {
	for _, sample := range s[query.Expr] {
		series = append(series, kpi.Series{Labels: sample.Labels, Value: kpi.Known(sample.Value)})
	}
	return series, ctx.Err()
}

func newHarness(*testing.T) kpitest.Harness {
	source := tableSource{}
	return kpitest.Harness{Source: source, Serve: func(name string, samples []kpitest.Sample) kpi.Query {
		source[name] = samples
		return kpi.Query{Expr: name}
	}}
}

func TestTableSource(t *testing.T) { kpitest.Run(t, newHarness) }

// A check has the harness store samples, and then asks the source for them.
func ExampleHarness() {
	harness := newHarness(nil)
	series, err := harness.Source.Query(context.Background(), harness.Serve("q0", []kpitest.Sample{{Value: 0.25}}))
	fmt.Println(series[0].Value, err)
	// Output: 0.25 <nil>
}
