package actuator_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/actuatortest"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

func ExampleNewReplicas() {
	ctx, cluster := context.Background(), fake.NewCluster(fake.ClusterOptions{})
	cluster.Add(fake.Node("a", "8", "16Gi"), fake.Deployment("web", 3, "500m", "256Mi"))
	cluster.Step()
	snapshot, err := actuatortest.Snapshot(cluster, intent.Workload{Kind: intent.Deployment, Namespace: "default", Name: "web"})
	if err != nil {
		log.Fatal(err)
	}

	replicas := actuator.NewReplicas(cluster.Client())
	steps, err := replicas.Next(ctx, snapshot.State(), actuator.Goal{Met: func(s intent.Settings) bool { return s.Replicas >= 7 }})
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range steps {
		fmt.Println(step.Settings)
	}
	if err := replicas.Perform(ctx, snapshot.State(), steps[3].Action); err != nil {
		log.Fatal(err)
	}
	cluster.Step()
	fmt.Println(len(cluster.Pods()), "pods")
	// Output:
	// replicas=1 cpu=500m
	// replicas=2 cpu=500m
	// replicas=4 cpu=500m
	// replicas=7 cpu=500m
	// replicas=20 cpu=500m
	// 7 pods
}

func TestDefaultsConform(t *testing.T) {
	for i, each := range actuator.Defaults(nil) {
		t.Run(each.Name(), func(t *testing.T) {
			build := func(cluster *fake.Cluster) actuator.Actuator { return actuator.Defaults(cluster.Client())[i] }
			actuatortest.Run(t, build, actuatortest.Options{})
		})
	}
}

// site is a cluster with one 8-core node and the workload default/web.
type site struct {
	*fake.Cluster
	t        *testing.T
	kind     intent.Kind
	requests []string
}

func newSite(t *testing.T, objects ...runtime.Object) *site {
	s := &site{Cluster: fake.NewCluster(fake.ClusterOptions{}), t: t, kind: intent.Deployment}
	s.Add(fake.Node("a", "8", "16Gi"))
	s.Add(objects...)
	s.Advance(10 * time.Minute)
	s.Intercept(func(r fake.Request) error {
		s.requests = append(s.requests, r.Verb+" "+r.Resource+"/"+r.Subresource)
		return nil
	})
	return s
}

func (s *site) snapshot() intent.Snapshot {
	snapshot, err := actuatortest.Snapshot(s.Cluster, intent.Workload{Kind: s.kind, Namespace: "default", Name: "web"})
	require.NoError(s.t, err)
	return snapshot
}

func (s *site) state() intent.State { return s.snapshot().State() }

func (s *site) replicas() int32 { return s.state().Settings().Replicas }

func (s *site) scaleTo(replicas int32) {
	require.NoError(s.t, actuator.NewReplicas(s.Client()).Perform(s.t.Context(), s.state(), toReplicas(replicas)))
	s.Step()
	s.requests = nil
}

func toReplicas(replicas int32) actuator.Action {
	return actuator.Action{Settings: intent.Settings{Replicas: replicas}}
}
