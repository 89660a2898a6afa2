package autoscaler_test

import (
	"context"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// onFakes returns an autoscaler for an empty cluster that can buy two types of node.
func onFakes() (*autoscaler.Autoscaler, *fake.Cluster, *fake.LKE) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	upToTen := lke.GroupConfig{Limits: nodegroup.Limits{Max: 10}}
	provider, err := cloud.Provider(lke.Config{Groups: map[string]lke.GroupConfig{"g6-standard-2": upToTen, "g6-standard-6": upToTen}})
	check(err)
	scaler, err := autoscaler.New(cluster.Client(), provider, autoscaler.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	check(err)
	return scaler, cluster, cloud
}

// A program calls Start. A test calls Scan each time that it moves the clock.
func Example() {
	scaler, cluster, cloud := onFakes()

	cluster.Add(fake.Deployment("web", 3, "1", "512Mi"))
	cluster.Advance(5*time.Minute, func() { check(scaler.Scan(context.Background())) })

	for _, p := range cloud.Pools() {
		fmt.Println(p.Type)
	}
	fmt.Println(len(cluster.ReadyPods("web")), "pods are ready")
	// Output:
	// g6-standard-2
	// g6-standard-2
	// 3 pods are ready
}

// A reservation has nodes bought before any pod waits for them.
func ExampleAutoscaler_Reserve() {
	ctx := context.Background()
	scaler, _, cloud := onFakes()
	check(scaler.Scan(ctx))

	web := fake.Deployment("web", 0, "1", "512Mi")
	demand := nodegroup.Demand{Owner: "default/web", Namespace: web.Namespace, Selector: web.Spec.Selector, Template: &web.Spec.Template}
	quote, err := scaler.Quote(ctx, demand)
	check(err)
	fmt.Printf("6 pods would cost $%.3f an hour\n", quote.Price(6, 0).HourlyCost)

	check(scaler.Reserve(ctx, nodegroup.Reservation{Demand: demand, Claim: nodegroup.Claim{Pods: 6}, TTL: 10 * time.Minute}))
	check(scaler.Scan(ctx))
	fmt.Println(len(cloud.Pools()), "nodes are on their way")
	// Output:
	// 6 pods would cost $0.108 an hour
	// 3 nodes are on their way
}
