package manager_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// A real program takes its clients from NewClients, and adds a Provider to plan nodes.
func Example() {
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	cluster.Add(fake.Deployment("web", 2, "100m", ""), fake.Profile("p95", kpi.Latency), fake.Intent("web", map[string]float64{"p95": 200}))
	source.Set("p95", 100)
	ctx, stop := context.WithCancel(context.Background())
	var planned intent.Workload
	loops, err := manager.New(manager.Config{
		Clients: manager.Clients{Kubernetes: cluster.Client(), Intents: cluster.Intents()},
		Source:  source,
		Planner: func([]actuator.Actuator) planner.Planner {
			return planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
				planned = current.Subject().Workload
				stop()
				return planner.Plan{}, nil
			})
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = loops.Start(ctx)
	fmt.Println(planned, err)
	// Output: Deployment default/web <nil>
}
