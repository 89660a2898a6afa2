//go:build controlplane

package prometheus_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/kpitest"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// The samples are written as PromQL, so that the server needs nothing to scrape.
func TestConformanceOnARealPrometheus(t *testing.T) {
	server := controlplane.StartPrometheus(t)
	kpitest.Run(t, func(t *testing.T) kpitest.Harness {
		return kpitest.Harness{
			Source: newSource(t, prometheus.Options{Endpoint: server.URL}),
			Serve: func(name string, samples []kpitest.Sample) kpi.Query {
				var terms []string
				for _, sample := range samples {
					term := fmt.Sprintf("vector(%v)", sample.Value)
					for label, value := range sample.Labels {
						term = fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, term, label, value)
					}
					terms = append(terms, term)
				}
				return kpi.Query{Expr: cmp.Or(strings.Join(terms, " or "), name)}
			},
			Scalar:  func(value float64) kpi.Query { return kpi.Query{Expr: fmt.Sprint(value)} },
			Invalid: func() kpi.Query { return kpi.Query{Expr: "sum("} },
		}
	})
}
