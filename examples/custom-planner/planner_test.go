package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/plannertest"
)

func newPlanner([]actuator.Actuator) planner.Planner { return planner.Func(plan) }

func TestConformance(t *testing.T) { plannertest.Run(t, newPlanner) }

func TestGrowsUntilTheObjectiveIsMet(t *testing.T) {
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	cluster.Add(fake.Node("node", "16", "16Gi"), fake.Deployment("web", 2, "1", "512Mi"),
		fake.Profile("p95", kpi.Latency), fake.Intent("web", map[string]float64{"p95": 200}))
	source.SetFunc("p95", func(kpi.Workload) float64 { return 1000 / float64(len(cluster.ReadyPods("web"))) })
	loop, err := controller.New(cluster.Client(), cluster.Intents(), source, planner.Func(plan), actuator.Defaults(cluster.Client()),
		controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)

	cluster.Advance(10*time.Minute, func() { require.NoError(t, loop.Step(t.Context())) })
	require.Len(t, cluster.ReadyPods("web"), 6)
}

func TestReplay(t *testing.T) {
	result, err := plannertest.Replay(t.Context(), newPlanner, plannertest.ReplayOptions{Days: 0.25, Peak: 300})
	require.NoError(t, err)
	require.Positive(t, result.Planner.Dollars)
	require.Less(t, result.Planner.ViolatedPercent, 20.0)
}
