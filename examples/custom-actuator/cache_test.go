package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/actuatortest"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

func TestConformance(t *testing.T) {
	actuatortest.Run(t, func(cluster *fake.Cluster) actuator.Actuator { return cacheActuator{cluster.Client()} }, actuatortest.Options{})
}

// The objective takes 10 pods with no cache, 8 with the small one and 5 with the large one, whose memory costs more than the pods that it saves.
func TestPlannerCombinesTheCacheWithReplicas(t *testing.T) {
	t.Run("where only the large cache will do", func(t *testing.T) { requireCache(t, 7, "large") })
	t.Run("where the small one is cheaper", func(t *testing.T) { requireCache(t, 20, "small") })
}

func requireCache(t *testing.T, maxReplicas int32, want string) {
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	web := fake.Intent("web", map[string]float64{"p95": 200})
	web.Spec.Limits.MaxReplicas = &maxReplicas
	cluster.Add(fake.Node("node", "16", "16Gi"), fake.Deployment("web", 2, "", ""), fake.Profile("p95", kpi.Latency), web)
	p95 := func(kpi.Workload) float64 {
		var speed float64
		for _, pod := range cluster.ReadyPods("web") {
			speed += map[string]float64{"": 1, "small": 1.25, "large": 2}[pod.Annotations[cacheAnnotation]]
		}
		return 2000 / speed
	}
	source.SetFunc("p95", p95)
	actuators := append(actuator.Defaults(cluster.Client()), cacheActuator{cluster.Client()})
	loop, err := controller.New(cluster.Client(), cluster.Intents(), source, astar.New(actuators, astar.Options{}), actuators,
		controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)

	cluster.Advance(15*time.Minute, func() { require.NoError(t, loop.Step(t.Context())) })
	require.LessOrEqual(t, p95(kpi.Workload{}), 200.0)
	for _, pod := range cluster.Pods() {
		require.Equal(t, want, pod.Annotations[cacheAnnotation], pod.Name)
	}
}
