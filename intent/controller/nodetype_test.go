package controller_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/pool"
)

// newSharedNodeWorld has the oversized services, with objectives, on one node of six cores that is 15 minutes old.
func newSharedNodeWorld(t *testing.T) *webhookWorld {
	nodes := newLKEWorld(t, 0)
	nodes.types, nodes.scaleDown.IgnorePaidHour = []string{"g6-standard-2", "g6-standard-4", "g6-standard-6"}, false
	nodes.cloud.AddPool(pool.Spec{Type: "g6-standard-6", Count: 1})
	nodes.Advance(10 * time.Minute)
	return withOversizedServices(nodes, true)
}

func (w *lkeWorld) machineTypes() (types []string) {
	for _, machine := range w.cloud.Machines() {
		types = append(types, machine.Type)
	}
	return types
}

// beingReplaced names the nodes that a consolidation is draining.
func (w *lkeWorld) beingReplaced() (names []string) {
	for _, node := range w.Nodes() {
		if strings.Contains(node.Annotations["trimtab.dev/drain"], `"replaced"`) {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestASharedNodeIsReplacedByACheaperType(t *testing.T) {
	for name, restarts := range map[string]bool{"one leader": false, "a new leader every four minutes": true} {
		t.Run(name, func(t *testing.T) {
			w := newSharedNodeWorld(t)
			w.Intercept(func(request fake.Request) error {
				assert.NotEqual(t, "eviction", request.Subresource, "the owners remove the old pods")
				return nil
			})
			w.start()
			for pass := range int(105 * time.Minute / interval) {
				if restarts && pass%16 == 15 && len(w.cloud.Machines()) > 1 {
					w.start()
				}
				w.run(interval)
				for _, name := range oversized {
					require.GreaterOrEqual(t, len(w.ReadyPods(name)), 2, name)
				}
			}
			w.requireServing(1)
			assert.Equal(t, []string{"g6-standard-2"}, w.machineTypes())
			assert.Equal(t, 1, w.cloud.Requests(fake.LKECreatePool))
			assert.Equal(t, []string{smallPod, smallPod}, w.created, "each pod has one successor")
			assert.InDelta(t, 0.144+2*0.036, w.cloud.Bill(), 1e-6, "the old node goes inside its first hour")
		})
	}
}

func TestADailyLoadDoesNotSwapSharedNodesBackAndForth(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs for 18 hours")
	}
	const perPod = 10 // the requests a second at which a pod is saturated
	w := newSharedNodeWorld(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Limits.MaxReplicas = new(int32(40)) })
	// With this overhead a second small node is poor value, so the load's rise buys a larger one that its next dip could do without.
	w.Add(fake.DaemonSet("agent", "350m", "700Mi"))
	began := w.Clock().Now()
	// The load of web has a daily wave and a ripple, and crosses what the smallest node holds.
	load := func(workload kpi.Workload) float64 {
		if workload.Name != "web" {
			return 5
		}
		hours := w.Clock().Now().Sub(began).Hours()
		return (45 - 40*math.Cos(2*math.Pi*hours/24)) * (1 + 0.2*math.Sin(2*math.Pi*hours/2.3))
	}
	latency := func(workload kpi.Workload) float64 {
		return 50 / max(1-load(workload)/float64(perPod*max(len(w.ReadyPods(workload.Name)), 1)), 0.05)
	}
	w.source.SetFunc("rps", load)
	w.source.SetFunc("p95", latency)
	w.start()
	replaced, types := map[string]bool{}, map[string]bool{}
	for range 18 * 60 {
		w.passes = nil
		w.run(time.Minute)
		for _, name := range w.beingReplaced() {
			replaced[name] = true
			require.LessOrEqual(t, latency(kpi.Workload{Name: "web"}), 200.0, "the objective holds while pods move")
		}
		for _, name := range w.machineTypes() {
			types[name] = true
		}
	}
	require.Contains(t, types, "g6-standard-4")
	assert.Len(t, replaced, 1, "only the first node is replaced")
	assert.Equal(t, 2, w.cloud.Requests(fake.LKECreatePool), "its replacement, and one node for the rise")
}
