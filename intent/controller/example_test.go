package controller_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// This steps the controller on a fake cluster. A program passes its real clients and
// a Prometheus source, leaves out Clock and Informers, and calls Start.
func Example() {
	ctx := context.Background()
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	web := metav1.ObjectMeta{Namespace: "default", Name: "web"}
	cluster.Add(fake.Node("node", "8", "16Gi"), fake.Deployment("web", 1, "500m", "128Mi"),
		&v1alpha1.KPIProfile{ObjectMeta: web, Spec: v1alpha1.KPIProfileSpec{Type: kpi.Latency, Query: "web_p95"}},
		&v1alpha1.Intent{ObjectMeta: web, Spec: v1alpha1.IntentSpec{
			TargetRef:  v1alpha1.TargetRef{Name: "web"},
			Objectives: []v1alpha1.Objective{{Name: "p95", Value: 200, MeasuredBy: "web"}},
		}})
	source.SetFunc("web_p95", func(kpi.Workload) float64 { return 600 / float64(len(cluster.ReadyPods("web"))) })

	c, err := controller.New(cluster.Client(), cluster.Intents(), source,
		proportional.New(proportional.Options{}), actuator.Defaults(cluster.Client()),
		controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	if err != nil {
		log.Fatal(err)
	}
	for _, wait := range []time.Duration{15 * time.Second, 10 * time.Minute} {
		cluster.Advance(wait, func() { err = c.Step(ctx) })
		if err != nil {
			log.Fatal(err)
		}
		object, err := cluster.Intents().Intents("default").Get(ctx, "web", metav1.GetOptions{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(object.Status.Conditions[0].Message)
	}
	// Output:
	// p95 is 600, above 200
	// every objective is met
}
