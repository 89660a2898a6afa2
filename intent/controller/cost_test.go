package controller_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

// lkeWorld is a world with no workloads yet, on LKE nodes of 2 cores and 4 GB that an autoscaler manages.
type lkeWorld struct {
	*world
	cloud *fake.LKE
	nodes *autoscaler.Autoscaler
	// newPlanner, if set, makes the planner at each start.
	newPlanner func()
	// types and scaleDown are the autoscaler's, from the next start.
	types     []string
	scaleDown autoscaler.ScaleDownOptions
}

func newLKEWorld(t *testing.T, nodes int) *lkeWorld {
	w := &lkeWorld{world: newWorld(t), cloud: fake.NewLKE(fake.LKEOptions{})}
	w.types, w.scaleDown.IgnorePaidHour = []string{"g6-standard-2"}, true
	w.Cluster = fake.NewCluster(fake.ClusterOptions{LKE: w.cloud, PodStartup: podStartup})
	for range nodes {
		w.cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	}
	w.Add(profile("p95", kpi.Latency), profile("rps", kpi.Throughput))
	w.Advance(10 * time.Minute)
	return w
}

// start runs both loops. Called again, it stands for a kill and a restart.
func (w *lkeWorld) start() {
	w.ResetInformers()
	groups := map[string]lke.GroupConfig{}
	for _, name := range w.types {
		groups[name] = lke.GroupConfig{Limits: nodegroup.Limits{Max: 20}}
	}
	provider, err := w.cloud.Provider(lke.Config{Groups: groups})
	require.NoError(w.t, err)
	w.nodes, err = autoscaler.New(w.Client(), provider, autoscaler.Options{
		Clock: w.Clock(), Informers: w.Informers(), Workers: 1, ScaleDown: w.scaleDown,
	})
	require.NoError(w.t, err)
	if w.actuators = append(actuator.Defaults(w.Client()), actuator.NewNodes(w.nodes)); w.newPlanner != nil {
		w.newPlanner()
	}
	w.controller = w.build()
	w.step()
}

func (w *lkeWorld) run(d time.Duration) {
	w.Advance(d, func() { require.NoError(w.t, w.nodes.Scan(w.ctx)) }, w.Step, w.step)
}

// gauges returns a metric's values by one of its labels.
func gauges(t *testing.T, registry *prometheus.Registry, name, label string) map[string]float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, pair := range metric.GetLabel() {
				if family.GetName() == name && pair.GetName() == label {
					values[pair.GetValue()] = metric.GetGauge().GetValue()
				}
			}
		}
	}
	return values
}

func sum(values map[string]float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func TestCostsAddUpToTheBill(t *testing.T) {
	const nodePrice = 0.036
	w, registry := newLKEWorld(t, 2), prometheus.NewRegistry()
	w.options.Registerer = registry
	observer := newIntent("observer", "web")
	observer.Spec.Active = new(false)
	w.Add(fake.Deployment("web", 2, "500m", "256Mi"), newIntent("web", "web"), observer,
		fake.Deployment("cache", 1, "100m", "2Gi"), newIntent("cache", "cache"), fake.Deployment("other", 1, "1", "128Mi"))
	w.Advance(time.Minute)
	w.start()
	w.run(2 * time.Minute)

	allocatable := w.Nodes()[0].Status.Allocatable
	share := func(milliCPU, mebibytes float64) float64 {
		return nodePrice / 2 * (milliCPU/float64(allocatable.Cpu().MilliValue()) + mebibytes*(1<<20)/float64(allocatable.Memory().Value()))
	}
	web, cache := share(1000, 512), share(100, 2048)
	assert.InDelta(t, web, w.intent("web").Status.Cost.Hourly, 1e-6)
	assert.InDelta(t, cache, w.intent("cache").Status.Cost.Hourly, 1e-6)
	assert.Nil(t, w.intent("observer").Status.Cost, "no pod is counted twice")

	// A neighbour grows and shrinks, and nodes come and go.
	sizes := map[int]bool{}
	for _, replicas := range []int32{6, 1} {
		w.Add(fake.Deployment("other", replicas, "1", "128Mi"))
		for range 30 {
			w.run(time.Minute)
			shares := gauges(t, registry, "trimtab_intent_hourly_share_dollars", "intent")
			parts := gauges(t, registry, "trimtab_intent_hourly_bill_dollars", "part")
			require.InDelta(t, web, shares["web"], 1e-9, "it is steady")
			require.InDelta(t, parts["intents"], sum(shares), 1e-9)
			require.Positive(t, parts["idle"])
			sizes[len(w.cloud.Machines())] = true
		}
		bill, parts := nodePrice*float64(len(w.cloud.Machines())), gauges(t, registry, "trimtab_intent_hourly_bill_dollars", "part")
		assert.InDelta(t, bill, sum(parts), 1e-9)
		assert.InDelta(t, share(1000*float64(replicas), 128*float64(replicas)), parts["other"], 1e-9)
		stored := w.intent("web").Status.Cost
		assert.InDelta(t, bill, stored.Hourly+w.intent("cache").Status.Cost.Hourly+stored.Cluster.Other+stored.Cluster.Idle, 1e-5)
		assert.InDelta(t, bill, stored.Cluster.Hourly, 1e-9)
	}
	require.Greater(t, len(sizes), 1)

	w.deleteIntent()
	w.run(time.Minute)
	assert.InDeltaMapValues(t, map[string]float64{"observer": web, "cache": cache}, gauges(t, registry, "trimtab_intent_hourly_share_dollars", "intent"), 1e-9)

	w.options.Registerer = nil
	w.start()
	assert.InDelta(t, cache, w.intent("cache").Status.Cost.Hourly, 1e-6, "a new leader keeps it until its first scan")
}

func TestWithoutAnAutoscalerThereIsNoShare(t *testing.T) {
	w := newWorld(t)
	object := newIntent("web", "web")
	object.Status = v1alpha1.IntentStatus{Version: 1, Cost: &v1alpha1.CostStatus{Hourly: 1}}
	w.Add(object)
	assert.Nil(t, w.start().intent("web").Status.Cost)
}
