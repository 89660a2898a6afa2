package controller_test

import (
	"errors"
	"maps"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestPlannerIsGivenTheWorkloadAsItStands(t *testing.T) {
	w := newWorld(t)
	w.options.KPI.Telemetry.Queries = map[string]string{"heat": `heat{instance=~"%s"}`}
	w.source.SetByHost("heat", "instance", map[string]float64{"node-a": 61})
	w.source.Set(kpi.CPUUseName, 1.25)
	unowned := fake.Pod("unowned", "1", "")
	unowned.Labels = map[string]string{"app": "web"}
	w.Add(unowned)
	w.edit(func(i *v1alpha1.Intent) {
		i.Spec.Priority, i.Spec.Objectives[0].Tolerance = 0.5, 0.1
		i.Spec.Limits = v1alpha1.Limits{MinReplicas: new(int32(2)), MaxCPU: new(resource.MustParse("1500m"))}
	})
	w.start()

	current := w.last().Current
	deployment := w.deployment()
	assert.Equal(t, intent.Subject{
		Intent:   types.NamespacedName{Namespace: "default", Name: "web"},
		Workload: intent.Workload{Kind: intent.Deployment, Namespace: "default", Name: "web"},
		Priority: 0.5, Limits: intent.Limits{MinReplicas: 2, MaxReplicas: 128, MinCPU: 100, MaxCPU: 1500},
		Container: "app", Selector: deployment.Spec.Selector, Template: &deployment.Spec.Template,
	}, current.Subject())
	assert.NotEmpty(t, w.seen().Revision)
	assert.Equal(t, intent.Observation{
		Time: w.Clock().Now(), Settings: intent.Settings{Replicas: 4, CPU: 500}, Ready: 4, CPUUse: kpi.Known(1.25),
		Revision: w.seen().Revision, Settled: true, SettleTime: settle, PodStart: podStartup, MayShrink: true, Resizable: true,
	}, w.seen())
	assert.Equal(t, map[string]intent.Objective{
		"latency": {Type: kpi.Latency, Minimize: true, Target: 200, Tolerance: 0.1, Value: kpi.Known(100), MeasuredBy: "default/p95"},
		"load":    {Type: kpi.Throughput, Value: kpi.Known(50), MeasuredBy: "default/rps"},
	}, maps.Collect(current.Objectives()))
	assert.Equal(t, kpi.Known(200), maps.Collect(w.last().Desired.Objectives())["latency"].Value)
	assert.Equal(t, kpi.Known(50), current.Load())
	assert.Equal(t, map[string]intent.Telemetry{"heat": {"node-a": kpi.Known(61)}}, maps.Collect(current.Data()))
	pods := maps.Collect(current.Pods())
	require.Len(t, pods, 4)
	for _, pod := range pods {
		assert.Equal(t, intent.PodState{
			Phase: corev1.PodRunning, Node: "node-a", QoSClass: corev1.PodQOSBurstable, Ready: true, Availability: 1, Pod: pod.Pod,
		}, pod)
	}
}

func TestSettledFollowsTheReadyPods(t *testing.T) {
	for name, change := range map[string]func(*world){
		"more pods":  func(w *world) { w.planner = wantsReplicas(6) },
		"fewer pods": func(w *world) { w.planner = wantsReplicas(2) },
		"a resize":   func(w *world) { w.planner = wantsCPU(800) },
		"a replaced pod": func(w *world) {
			require.NoError(w.t, w.Client().CoreV1().Pods("default").Delete(w.ctx, w.ReadyPods("web")[0].Name, metav1.DeleteOptions{}))
			w.Advance(settle)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).start()
			change(w)
			w.run(settle)
			assert.False(t, w.seen().Settled)
			w.run(2 * settle)
			assert.True(t, w.seen().Settled)
		})
	}
}

func TestPendingPodsDoNotUnsettle(t *testing.T) {
	w := newWorld(t)
	w.Add(fake.Node("node-a", "2", "64Gi"))
	w.planner = wants(func(s *intent.Settings) { s.Replicas++ })
	w.start().run(3 * settle)
	for _, pass := range w.passesOf("web") {
		assert.True(t, pass.Current.Observation().Settled)
	}
	assert.EqualValues(t, 4, w.seen().Ready)
	assert.EqualValues(t, 16, w.seen().Settings.Replicas)
}

func TestRestartWaitsOnlyForWhatIsRecent(t *testing.T) {
	w := newWorld(t).start()
	revision := w.seen().Revision
	w.start()
	assert.True(t, w.seen().Settled)
	assert.Equal(t, revision, w.seen().Revision)

	w.run(settle)
	w.planner = wantsReplicas(2)
	w.run(2 * interval)
	w.start()
	assert.False(t, w.seen().Settled, "the last leader has just acted")
	w.run(settle)
	assert.True(t, w.seen().Settled)
}

func TestRolloutIsSeenAndSurgePodsAreNotReplicas(t *testing.T) {
	w := newWorld(t).start()
	before := w.seen().Revision
	w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "app:2" })
	w.run(interval)
	assert.True(t, w.seen().RollingOut)
	assert.False(t, w.seen().Settled)
	assert.NotEqual(t, before, w.seen().Revision)
	assert.Greater(t, len(maps.Collect(w.last().Current.Pods())), 4)
	assert.EqualValues(t, 4, w.seen().Settings.Replicas)
	w.run(5 * time.Minute)
	assert.False(t, w.seen().RollingOut)
	assert.True(t, w.seen().Settled)
}

func TestIdleIsToldFromBroken(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*world)
		idle    bool
	}{
		"NaN with no requests":       {func(w *world) { w.source.Set("p95", math.NaN()) }, true},
		"no series with no requests": {func(w *world) { w.source.Unset("p95") }, true},
		"an error with no requests":  {func(w *world) { w.source.Fail("p95", errors.New("refused")) }, false},
		"infinity with no requests":  {func(w *world) { w.source.Set("p95", math.Inf(1)) }, false},
		"NaN under load":             {func(w *world) { w.source.Set("p95", math.NaN()); w.source.Set("rps", 1) }, false},
		"no series at all":           {func(w *world) { w.source.Unset("p95"); w.source.Unset("rps") }, false},
		"NaN with no pod ready": {func(w *world) {
			w.source.Set("p95", math.NaN())
			require.NoError(w.t, w.SetNodeReady("node-a", false))
			w.Step()
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.source.Set("rps", 0)
			c.arrange(w)
			w.planner = wantsReplicas(1)
			w.start()
			if c.idle {
				assert.Equal(t, "True Idle: the service is idle", w.met())
				assert.EqualValues(t, 1, w.replicas())
			} else {
				assert.Contains(t, w.met(), "Unknown NotMeasured: latency is unknown")
				assert.EqualValues(t, 4, w.replicas())
			}
		})
	}
}

func TestAvailabilityFallsWhenEveryPodCrashes(t *testing.T) {
	w := newWorld(t)
	up := profile("up", kpi.Availability)
	up.Spec.Query = ""
	w.Add(up)
	w.edit(func(i *v1alpha1.Intent) {
		i.Spec.Objectives[0] = v1alpha1.Objective{Name: "up", Value: 0.99, MeasuredBy: "up"}
	})
	w.start()
	assert.Contains(t, w.met(), "True Met")
	for _, pod := range w.ReadyPods("web") {
		require.NoError(t, w.Crash("default", pod.Name, fake.Crash{Reason: "OOMKilled", For: time.Hour}))
	}
	w.run(5 * time.Minute)
	assert.Contains(t, w.met(), "False Missed: up is 0.9")
	for _, pod := range w.last().Current.Pods() {
		assert.InDelta(t, 0.46, pod.Availability, 0.05)
	}
}

func TestPlannedContainer(t *testing.T) {
	for name, c := range map[string]struct{ named, annotated, want string }{
		"the largest":        {want: "big"},
		"the default":        {annotated: "app", want: "app"},
		"a missing default":  {annotated: "gone", want: "big"},
		"the one that's set": {named: "app", annotated: "big", want: "app"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.editDeployment(func(d *appsv1.Deployment) {
				big := fake.Pod("", "1", "").Spec.Containers[0]
				big.Name = "big"
				d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, big)
				d.Spec.Template.Annotations = map[string]string{"kubectl.kubernetes.io/default-container": c.annotated}
			})
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.Container = c.named })
			assert.Equal(t, c.want, w.start().last().Current.Subject().Container)
		})
	}
}

func TestEveryKindOfWorkloadIsScaled(t *testing.T) {
	template := fake.Deployment("db", 2, "100m", "")
	for kind, add := range map[string]func(*world){
		"StatefulSet": func(w *world) { w.Add(fake.StatefulSet("db", 2, "100m", "")) },
		"ReplicaSet": func(w *world) {
			w.Add(&appsv1.ReplicaSet{ObjectMeta: template.ObjectMeta, Spec: appsv1.ReplicaSetSpec{
				Replicas: template.Spec.Replicas, Selector: template.Spec.Selector, Template: template.Spec.Template,
			}})
		},
	} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			add(w)
			w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef = v1alpha1.TargetRef{Kind: kind, Name: "default/db"} })
			w.planner = wantsReplicas(3)
			w.start().run(5 * time.Minute)
			assert.Len(t, w.ReadyPods("db"), 3)
			assert.EqualValues(t, 3, w.seen().Ready)
			assert.True(t, w.seen().Settled)
		})
	}
}
