package autoscaler_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func TestOnlyTheLeaderPublishesWhyNodesStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := smallWorld(t)
		for _, name := range []string{"a", "b"} {
			w.addPool(name, pool.Spec{Type: "g6-standard-2"})
		}
		w.cluster.Add(fake.Deployment("api", 2, "1500m", ""))
		w.cluster.Step()
		stop := start(w.ctx, w.autoscaler())
		<-time.After(time.Second)
		synctest.Wait()
		reasons := []string{"trimtab_autoscaler_nodes", "trimtab_autoscaler_nodes_hourly_cost_dollars"}
		assert.NoError(t, testutil.GatherAndCompare(w.registry, strings.NewReader(`
# HELP trimtab_autoscaler_nodes Nodes and machines, by group and by why they stay or go.
# TYPE trimtab_autoscaler_nodes gauge
trimtab_autoscaler_nodes{group="g6-standard-2",reason="NoPlaceToMove"} 2
# HELP trimtab_autoscaler_nodes_hourly_cost_dollars What the managed nodes cost an hour, by group and by why they stay or go.
# TYPE trimtab_autoscaler_nodes_hourly_cost_dollars gauge
trimtab_autoscaler_nodes_hourly_cost_dollars{group="g6-standard-2",reason="NoPlaceToMove"} 0.072
`), reasons...))
		assert.InDelta(t, 0.072, w.gauge("trimtab_nodes_hourly_cost_dollars"), 1e-9)

		require.NoError(t, stop())
		series, err := testutil.GatherAndCount(w.registry, reasons...)
		require.NoError(t, err)
		assert.Zero(t, series)
		assert.Zero(t, w.gauge("trimtab_nodes_hourly_cost_dollars"))
		assert.Zero(t, w.gauge("cluster_autoscaler_cluster_safe_to_autoscale"))
	})
}

func TestEveryEvictionPurchaseAndDeletionIsLoggedByDefault(t *testing.T) {
	w, script := busyWorld(t)
	var log strings.Builder
	script(klog.NewContext(w.ctx, funcr.New(func(_, line string) { log.WriteString(line) }, funcr.Options{})))
	for line, metric := range map[string]string{"Evicted a pod": "evicted_pods", "Deleted a node": "scaled_down_nodes"} {
		families, err := w.registry.Gather()
		require.NoError(t, err)
		var count float64
		for _, family := range families {
			for _, series := range family.GetMetric() {
				if family.GetName() == "cluster_autoscaler_"+metric+"_total" {
					count += series.GetCounter().GetValue()
				}
			}
		}
		assert.Positive(t, count, metric)
		assert.EqualValues(t, count, strings.Count(log.String(), line), line)
	}
	assert.Contains(t, log.String(), "Ordered nodes")
}
