package controller_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// cpuWorld is a world whose intent holds CPU at 50%. The ready pods share its cores evenly.
type cpuWorld struct {
	*world
	cores float64
}

func cpuObjective(percent float64) v1alpha1.Objective {
	return v1alpha1.Objective{Name: "cpu", Value: percent, MeasuredBy: "builtin:cpu"}
}

func newCPUWorld(t *testing.T) *cpuWorld {
	w := &cpuWorld{newWorld(t), 0.95}
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives = []v1alpha1.Objective{cpuObjective(50)} })
	w.SetCPUUse(w.share)
	return w
}

func (w *cpuWorld) share(*corev1.Pod, string) float64 {
	return w.cores / float64(max(len(w.ReadyPods("web")), 1))
}

func (w *cpuWorld) percent() float64 {
	for _, objective := range w.last().Current.Objectives() {
		percent, known := objective.Value.Get()
		require.True(w.t, known, objective.Value.Err())
		return percent
	}
	return 0
}

// replicasDuring returns the counts that the workload goes through.
func (w *cpuWorld) replicasDuring(d time.Duration) (counts []int32) {
	w.Advance(d, w.step, func() { counts = append(counts, w.replicas()) })
	return slices.Compact(counts)
}

func underEachPlanner(t *testing.T, test func(*testing.T, *cpuWorld)) {
	for _, name := range []string{"astar", "proportional"} {
		t.Run(name, func(t *testing.T) {
			w := newCPUWorld(t)
			if w.planner = proportional.New(proportional.Options{}); name == "astar" {
				w.planner = astar.New(w.actuators, astar.Options{})
			}
			test(t, w)
		})
	}
}

func TestReplicasFollowCPUUseAndTheSizeStays(t *testing.T) {
	underEachPlanner(t, func(t *testing.T, w *cpuWorld) {
		w.start()
		assert.Equal(t, []int32{4}, w.replicasDuring(10*time.Minute))
		w.cores = 1.02
		assert.Equal(t, []int32{4}, w.replicasDuring(10*time.Minute), "51% is within the tolerance")
		assert.Contains(t, w.met(), "True")

		w.cores = 1.7
		assert.Equal(t, []int32{7}, w.replicasDuring(10*time.Minute))
		assert.Contains(t, w.met(), "True")
		w.cores = 0.45
		assert.Equal(t, []int32{7}, w.replicasDuring(4*time.Minute))
		w.run(40 * time.Minute) // The forecast expects another step for a while.
		assert.Equal(t, map[intent.MilliCPU]int{500: 2}, w.sizes())

		w.cores = 3
		w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MaxReplicas = new(int32(5)) })
		w.run(30 * time.Minute)
		assert.Equal(t, map[intent.MilliCPU]int{500: 5}, w.sizes())
		assert.Equal(t, "False Unreachable: cpu is 120, above 55, and unreachable: maxReplicas is 5", w.met())
	})
}

func TestPodsThatBurnCPUAsTheyStartBringNoMore(t *testing.T) {
	underEachPlanner(t, func(t *testing.T, w *cpuWorld) {
		w.SetCPUUse(func(pod *corev1.Pod, container string) float64 {
			if w.Clock().Since(pod.Status.StartTime.Time) <= podStartup {
				return 4
			}
			return w.share(pod, container)
		})
		w.cores = 1.4
		w.start()
		assert.Equal(t, []int32{6}, w.replicasDuring(10*time.Minute))
		w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "next" })
		assert.Equal(t, []int32{6}, w.replicasDuring(15*time.Minute), "nor does a rollout change the count")
	})
}

func TestAPodWithNoSampleCountsAgainstAnyChange(t *testing.T) {
	underEachPlanner(t, func(t *testing.T, w *cpuWorld) {
		missing := w.ReadyPods("web")[0].Name
		w.SetCPUUse(func(pod *corev1.Pod, container string) float64 {
			if pod.Name == missing {
				return -1
			}
			return w.share(pod, container)
		})
		w.cores = 1.2
		w.start()
		assert.Equal(t, []int32{4}, w.replicasDuring(10*time.Minute), "three at 60% and one that may be idle")
		w.cores = 0.6
		assert.Equal(t, []int32{4}, w.replicasDuring(20*time.Minute), "three at 30% and one that may be full")
		w.cores = 0.1
		assert.Equal(t, []int32{4, 3}, w.replicasDuring(6*time.Minute))
	})
}

func TestTheObjectiveThatNeedsMoreDecides(t *testing.T) {
	underEachPlanner(t, func(t *testing.T, w *cpuWorld) {
		w.edit(func(i *v1alpha1.Intent) {
			i.Spec.Objectives = append(newIntent("web", "web").Spec.Objectives, cpuObjective(50))
		})
		// A pod meets the latency up to 35 requests a second.
		serve := func(load float64) func() {
			return func() {
				w.source.Set("rps", load)
				w.source.Set("p95", 3000/max(50-load/float64(len(w.ReadyPods("web"))), 1))
			}
		}
		w.cores = 1.9
		w.start().Advance(30*time.Minute, serve(40), w.step)
		assert.EqualValues(t, 8, w.replicas())
		w.Advance(time.Hour, serve(400), w.step)
		assert.GreaterOrEqual(t, w.replicas(), int32(12))
		assert.Contains(t, w.met(), "True")
		w.Advance(time.Hour, serve(40), w.step)
		assert.Equal(t, map[intent.MilliCPU]int{500: 8}, w.sizes())
	})
}

func TestNoPlannerResizesPodsUnderACPUTarget(t *testing.T) {
	w := newCPUWorld(t)
	w.planner = wantsCPU(1000)
	w.start().run(settle)
	assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
	assert.Contains(t, w.intent("web").Status.LastPlan.Error, "refused")
}

func TestSidecarsCountUnlessAContainerIsNamed(t *testing.T) {
	w := newCPUWorld(t)
	w.SetCPUUse(func(_ *corev1.Pod, container string) float64 {
		return map[string]float64{"app": 0.1, "proxy": 0.3, "logs": 0.2}[container]
	})
	requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}}
	w.editDeployment(func(d *appsv1.Deployment) {
		spec := &d.Spec.Template.Spec
		spec.InitContainers = []corev1.Container{{Name: "migrate"}, {Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: requests}}
		spec.Containers = append(spec.Containers, corev1.Container{Name: "logs", Resources: requests})
	})
	w.start().run(5 * time.Minute)
	assert.InDelta(t, 60, w.percent(), 1e-6)

	w.editDeployment(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[1].Resources = corev1.ResourceRequirements{}
	})
	w.run(5 * time.Minute)
	assert.Contains(t, w.met(), `Unknown NotMeasured: cpu is unknown: container "logs" has no CPU request`)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.Container = "app" })
	w.step()
	assert.InDelta(t, 20, w.percent(), 1e-6)
}

func TestAMetricsAPIThatFailsIsNamedAndNothingShrinks(t *testing.T) {
	underEachPlanner(t, func(t *testing.T, w *cpuWorld) {
		w.cores = 0.1
		w.SetCPUUse(nil)
		w.start().run(10 * time.Minute)
		assert.Contains(t, w.met(), "the cluster does not serve metrics.k8s.io/v1beta1: install metrics-server")
		w.SetCPUUse(w.share)
		for want, err := range map[string]error{
			`{apiGroups: ["metrics.k8s.io"], resources: [pods], verbs: [list]}`: apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no")),
			"does not answer, so check metrics-server":                          apierrors.NewServiceUnavailable("no endpoints"),
		} {
			heal := w.failing("list", "pods", err)
			w.run(10 * time.Minute)
			assert.Contains(t, w.met(), want)
			heal()
		}
		assert.EqualValues(t, 4, w.replicas())
		w.run(20 * time.Minute)
		assert.EqualValues(t, 1, w.replicas())
	})
}

func TestTheIntentsOfANamespaceShareOneList(t *testing.T) {
	w := newCPUWorld(t)
	other := newIntent("api", "api")
	other.Spec.Objectives = []v1alpha1.Objective{cpuObjective(70)}
	w.Add(fake.Deployment("api", 2, "500m", "128Mi"), other)
	w.start().run(5 * time.Minute)
	assert.Equal(t, []fake.Request{{Verb: "list", Resource: "pods", Namespace: "default"}}, w.requestsDuring(func() { w.run(interval) }))
}

func TestACPUTargetThatCannotWorkIsRefused(t *testing.T) {
	for want, change := range map[string]func(*v1alpha1.IntentSpec){
		"builtin:cpu is a percentage": func(s *v1alpha1.IntentSpec) { s.Objectives[0].Value = 0.7 },
		"each would undo the other":   func(s *v1alpha1.IntentSpec) { s.Sizing = &v1alpha1.Sizing{CPU: true} },
	} {
		w := newCPUWorld(t)
		w.edit(func(i *v1alpha1.Intent) { change(&i.Spec) })
		w.start()
		assert.Contains(t, w.acting(), "False Invalid")
		assert.Contains(t, w.acting(), want)
	}
}
