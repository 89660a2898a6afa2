//go:build controlplane

package prometheus_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// The present comes from the fakes, so that its clock can move, and the past from Prometheus.
func TestANewIntentLearnsItsDailyPatternFromARealPrometheus(t *testing.T) {
	const quietCores, untilRise = 1.2, 40 * time.Minute
	start := fake.NewClock().Now()
	var lines []string
	for _, pod := range []string{"web-5c44b8d7f9-bq7zt", "web-5c44b8d7f9-x2k4p"} {
		var seconds float64
		for at := start.Add(-50 * time.Hour); !at.After(start); at = at.Add(time.Minute) {
			cores := quietCores / 2
			if since := math.Mod(at.Sub(start.Add(untilRise)).Hours()+3*24, 24); since > 0 && since < 8 {
				cores *= 3
			}
			seconds += 60 * cores
			lines = append(lines, fmt.Sprintf(`container_cpu_usage_seconds_total{namespace="default",pod=%q,container="app"} %f %d`, pod, seconds, at.Unix()))
		}
	}
	server := controlplane.StartPrometheus(t)
	server.Backfill(t, lines)
	past, err := prometheus.New(prometheus.Options{Endpoint: server.URL, Timeout: time.Minute})
	require.NoError(t, err)

	// replicas returns those of ten minutes before the rise, and those just before it.
	replicas := func(name string) (early, late int) {
		cluster, present := fake.NewCluster(fake.ClusterOptions{ExtraAPIs: true, PodStartup: 30 * time.Second}), fake.NewKPISource()
		target := fake.Intent(name, map[string]float64{"cpu": 60})
		target.Spec.Objectives[0].MeasuredBy = "builtin:cpu"
		cluster.Add(fake.Node("node", "64", "64Gi"), fake.Deployment(name, 4, "500m", "128Mi"), target)
		cluster.SetCPUUse(func(*corev1.Pod, string) float64 { return quietCores / float64(len(cluster.ReadyPods(name))) })
		present.Set(kpi.CPUUseName, quietCores)
		source, actuators := struct {
			kpi.Source
			kpi.Historian
		}{present, past}, actuator.Defaults(cluster.Client())
		loop, err := controller.New(cluster.Client(), cluster.Intents(), source, astar.New(actuators, astar.Options{Timeout: time.Hour}), actuators,
			controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
		require.NoError(t, err)
		step := func() { require.NoError(t, loop.Step(logr.NewContext(t.Context(), logr.Discard()))) }
		cluster.Advance(untilRise-10*time.Minute, step)
		early = len(cluster.ReadyPods(name))
		cluster.Advance(10*time.Minute, step)
		return early, len(cluster.ReadyPods(name))
	}
	early, late := replicas("web")
	assert.LessOrEqual(t, early, 5, "nothing is added long before it is needed")
	assert.GreaterOrEqual(t, late, 11, "3.6 cores need 11 pods, with the objective's tolerance")
	_, late = replicas("other")
	assert.LessOrEqual(t, late, 5, "a workload with no past does not grow")
}
