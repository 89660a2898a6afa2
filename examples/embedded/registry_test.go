package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestTheControllersOfTwoTeamsShareARegistry(t *testing.T) {
	cluster, source, registry := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource(), prometheus.NewPedanticRegistry()
	cluster.Add(fake.Node("node", "4", "8Gi"), fake.Profile("p95", kpi.Latency))
	source.Set("p95", 150)
	teams := []string{"search", "shop"}
	for _, team := range teams {
		object := fake.Intent(team, map[string]float64{"p95": 200})
		object.Labels = labels.Set{"team": team}
		cluster.Add(fake.Deployment(team, 1, "100m", "128Mi"), object)
	}
	cluster.Step()

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for _, team := range teams {
		loops, err := manager.New(manager.Config{
			Clients: manager.Clients{Kubernetes: cluster.Client(), Intents: cluster.Intents()}, Source: source, Registry: registry,
			Controller: controller.Options{Selector: labels.SelectorFromSet(labels.Set{"team": team})},
		})
		require.NoError(t, err)
		running.Go(func() { assert.NoError(t, loops.Start(ctx)) })
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		families, err := registry.Gather()
		require.NoError(c, err)
		var served []string
		for _, family := range families {
			if family.GetName() != "trimtab_intent_replicas" {
				continue
			}
			for _, metric := range family.GetMetric() {
				values := labels.Set{}
				for _, label := range metric.GetLabel() {
					values[label.GetName()] = label.GetValue()
				}
				served = append(served, values["intent"]+" by "+values["selector"])
			}
		}
		assert.ElementsMatch(c, []string{"search by team=search", "shop by team=shop"}, served)
	}, time.Minute, 50*time.Millisecond)
}
