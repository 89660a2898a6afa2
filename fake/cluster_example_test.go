package fake_test

import (
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func ExampleCluster() {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud, PodStartup: 30 * time.Second})
	cluster.Add(fake.Deployment("web", 3, "1", "512Mi"))

	cluster.Advance(time.Minute)
	fmt.Println(len(cluster.ReadyPods("web")), "of", len(cluster.Pods()), "pods are ready on", len(cluster.Nodes()), "node")
	// Output: 2 of 3 pods are ready on 1 node
}
