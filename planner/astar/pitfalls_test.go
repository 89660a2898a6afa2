package astar_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func (s *shop) add(d *appsv1.Deployment, limits v1alpha1.Limits, load float64) {
	s.loads[d.Name] = load
	s.Cluster.Add(d, testenv.Intent(d.Name, 200*time.Millisecond, limits))
}

func TestNothingGrowsWithNothingMeasured(t *testing.T) {
	nothing := func(kpi.Workload) float64 { return math.NaN() }
	for name, empty := range map[string][]string{"no query answers": {testenv.Latency, testenv.Throughput}, "only the load does": {testenv.Latency}} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, autoscaler.Options{})
			s.KPIs.Set(kpi.CPUUseName, 0.1)
			for _, query := range empty {
				s.KPIs.SetFunc(query, nothing)
			}
			s.add(fake.Deployment("web", 1, "100m", "64Mi"), v1alpha1.Limits{}, 500)
			s.run(time.Hour)
			require.Len(t, s.Cluster.Pods(), 1)
			assert.EqualValues(t, 100, actuator.PodCPU(s.Cluster.Pods()[0], "app"))
		})
	}
}

func TestSizeThatGaveNothingIsLeftForGood(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.threads = 1
	s.add(fake.Deployment("web", 12, "1", "512Mi"), v1alpha1.Limits{}, 450)
	s.run(12 * time.Hour)
	for range 36 {
		s.run(time.Hour)
		require.LessOrEqual(t, len(s.Cloud.Pools()), 3, "%d pods of %v", len(s.Cluster.Pods()), actuator.PodCPU(s.Cluster.Pods()[0], "app"))
	}
}

func TestPodsThatAreTooSlowGrowAtTheReplicaLimit(t *testing.T) {
	for _, cpuKnown := range []bool{false, true} {
		s := newShop(t, autoscaler.Options{})
		if cpuKnown {
			s.KPIs.Set(kpi.CPUUseName, 100/s.rate)
		}
		s.add(fake.Deployment("web", 24, "250m", "64Mi"), v1alpha1.Limits{MaxReplicas: new(int32(24))}, 100)
		s.run(25 * time.Minute)
		assert.LessOrEqual(t, s.latency("web"), 200.0, "CPU use known: %v", cpuKnown)
	}
}

func TestWholeNodesEmptyAlthoughLocalStorageBlocksEviction(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	d := fake.Deployment("web", 15, "1", "512Mi")
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	s.add(d, v1alpha1.Limits{}, 600)
	s.run(2 * time.Hour)
	require.GreaterOrEqual(t, len(s.Cloud.Pools()), 4)
	s.Cluster.Intercept(func(request fake.Request) error {
		assert.NotEqual(t, "eviction", request.Subresource)
		return nil
	})
	s.loads["web"] = 100
	s.run(150 * time.Minute)
	assert.Len(t, s.Cluster.Pods(), 3)
	assert.Len(t, s.Cloud.Pools(), 1)
}

func TestSharedNodesGoWithNoDipInReadyPods(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	names := []string{"cart", "feed", "web"}
	for _, name := range names {
		s.add(fake.Deployment(name, 8, "1", "512Mi"), v1alpha1.Limits{}, 300)
	}
	s.run(2 * time.Hour)
	for _, name := range names {
		s.loads[name] = 75
	}
	for range 3 * 60 * 4 {
		s.run(15 * time.Second)
		for _, name := range names {
			require.LessOrEqual(t, s.latency(name), 200.0, name)
		}
	}
	assert.LessOrEqual(t, len(s.Cloud.Pools()), 2, "%d pods", len(s.Cluster.Pods()))
}
