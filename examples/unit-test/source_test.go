package unittest

import (
	"context"
	"errors"
	"testing"

	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/kpitest"
)

// gauges is a source of KPIs other than Prometheus. A query is the name of a gauge.
type gauges struct {
	values map[string][]kpitest.Sample
	down   bool
}

func (g *gauges) Query(ctx context.Context, query kpi.Query) (series []kpi.Series, _ error) {
	if g.down {
		return nil, errors.New("the gauges cannot be read")
	}
	for _, sample := range g.values[query.Expr] {
		series = append(series, kpi.Series{Labels: sample.Labels, Value: kpi.Known(sample.Value)})
	}
	return series, ctx.Err()
}

func TestAnotherSourceKeepsTheContract(t *testing.T) {
	kpitest.Run(t, func(*testing.T) kpitest.Harness {
		source := &gauges{values: map[string][]kpitest.Sample{}}
		return kpitest.Harness{
			Source: source,
			Serve: func(name string, samples []kpitest.Sample) kpi.Query {
				source.values[name] = samples
				return kpi.Query{Expr: name}
			},
			Disconnect: func() { source.down = true },
		}
	})
}
