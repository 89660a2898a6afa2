package kpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/kpi"
)

func ExampleMeter() {
	source := kpi.SourceFunc(func(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
		fmt.Println(query.Expr)
		return []kpi.Series{{Value: kpi.Known(182)}}, nil
	})
	meter, err := kpi.NewMeter(source, kpi.Config{Queries: kpi.Queries{
		"default/p95": {Query: `max(p95_ms{namespace="%s",%s="%s"}) by (%s)`},
	}})
	if err != nil {
		log.Fatal(err)
	}
	metric, err := meter.Resolve(kpi.Profile{Name: "default/p95", Type: kpi.Latency})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(meter.Measure(context.Background(), metric, kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}))
	// Output:
	// max(p95_ms{namespace="shop",deployment="web"}) by (deployment)
	// 182
}
