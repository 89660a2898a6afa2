package astar_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/pool"
)

// shop runs both controllers on nodes of four cores at $0.072 an hour.
type shop struct {
	*testenv.Env
	t       *testing.T
	process *testenv.Process
	loads   map[string]float64
	// rate is the requests a second that one core serves. At 60, a pod of one core meets the objective up to 45.
	rate float64
	// threads is the most cores that a pod can use, if not 0.
	threads float64
}

func newShop(t *testing.T, options autoscaler.Options) *shop {
	s := &shop{Env: testenv.New(fake.LKEOptions{}, fake.ClusterOptions{ExtraAPIs: true, PodStartup: 30 * time.Second}), t: t, loads: map[string]float64{}, rate: 60}
	s.Cloud.AddPool(pool.Spec{Type: "g6-standard-4", Count: 1})
	s.KPIs.SetFunc(testenv.Throughput, func(w kpi.Workload) float64 { return s.loads[w.Name] })
	s.KPIs.SetFunc(testenv.Latency, func(w kpi.Workload) float64 { return s.latency(w.Name) })
	var err error
	s.process, err = s.Launch(testenv.Config{
		Autoscaler: options,
		NewPlanner: func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) },
	})
	require.NoError(t, err)
	return s
}

func (s *shop) latency(name string) float64 {
	pods, worst := s.Cluster.ReadyPods(name), 0.0
	if len(pods) == 0 {
		return math.NaN()
	}
	for _, pod := range pods {
		cores := float64(actuator.PodCPU(pod, "app")) / 1000
		if s.threads > 0 {
			cores = min(cores, s.threads)
		}
		worst = max(worst, 3000/max(s.rate*cores-s.loads[name]/float64(len(pods)), 1))
	}
	return worst
}

func (s *shop) serve(name string, priority, load float64) {
	wish := testenv.Intent(name, 200*time.Millisecond, v1alpha1.Limits{})
	wish.Spec.Priority, s.loads[name] = priority, load
	s.Cluster.Add(fake.Deployment(name, 1, "1", "512Mi"), wish)
}

func (s *shop) run(duration time.Duration) {
	ctx := s.Logging(s.t.Context(), nil, 0)
	s.Cluster.Advance(duration, func() {
		require.NoError(s.t, s.process.Controller.Step(ctx))
		require.NoError(s.t, s.process.Autoscaler.Scan(ctx))
	})
}

func TestPodsThatAreNoLongerNeededGiveWay(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.serve("web", 0.5, 280)
	s.run(140 * time.Minute)
	s.loads["web"] = 150
	s.run(15 * time.Minute)
	require.Len(t, s.Cloud.Pools(), 2)
	require.Greater(t, len(s.Cluster.ReadyPods("web")), 6, "four are needed, and the rest cost nothing")

	bought := s.Cloud.Requests(fake.LKECreatePool)
	s.Cluster.Add(fake.Deployment("batch", 2, "1", "512Mi"))
	s.run(20 * time.Minute)
	assert.Len(t, s.Cluster.ReadyPods("batch"), 2)
	assert.Len(t, s.Cluster.Pods(), 2+len(s.Cluster.ReadyPods("web")), "nothing is left pending")
	assert.LessOrEqual(t, s.latency("web"), 200.0)
	assert.Equal(t, bought, s.Cloud.Requests(fake.LKECreatePool))
}

func TestHigherPriorityWinsWhenMoneyIsShort(t *testing.T) {
	s := newShop(t, autoscaler.Options{MaxHourlyCost: 0.22})
	s.serve("reports", 0.1, 350)
	s.run(time.Hour)
	require.LessOrEqual(t, s.latency("reports"), 200.0)

	s.serve("checkout", 0.9, 350)
	s.run(time.Hour)
	assert.LessOrEqual(t, s.latency("checkout"), 200.0)
	assert.Greater(t, s.latency("reports"), 200.0)
	assert.NotEmpty(t, s.Cluster.ReadyPods("reports"), "never below its minimum")
	assert.Len(t, s.Cloud.Pools(), 3)

	s.loads["checkout"] = 20
	s.run(2 * time.Hour)
	assert.LessOrEqual(t, s.latency("reports"), 200.0)
}

func TestSlowServiceMovesToLargerPods(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.rate = 20 // A node holds 20 requests a second in pods of one core, and 65 in one pod of four.
	s.serve("web", 0.5, 120)
	s.run(14 * time.Hour) // Each size is watched for four and a half hours before the next is tried.
	assert.LessOrEqual(t, s.latency("web"), 200.0)
	assert.LessOrEqual(t, len(s.Cloud.Pools()), 3)
}

func TestNodesGoAsTheirHoursEndDespiteABudget(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.serve("web", 0.5, 200)
	s.Cluster.Add(fake.Budget("web", 2))
	s.run(30 * time.Minute)
	s.loads["web"] = 500
	s.run(time.Hour)
	require.GreaterOrEqual(t, len(s.Cloud.Pools()), 3)

	s.loads["web"] = 20
	s.run(2 * time.Hour)
	assert.Len(t, s.Cloud.Pools(), 1)
	bought := s.Cloud.Requests(fake.LKECreatePool)
	s.run(3 * time.Hour)
	assert.Equal(t, bought, s.Cloud.Requests(fake.LKECreatePool))
}

func TestNoPodGoesForALargerSizeThatHasNoRoom(t *testing.T) {
	s := newShop(t, autoscaler.Options{MaxHourlyCost: 0.44})
	s.rate = 20
	s.serve("web", 0.5, 100)
	s.run(90 * time.Minute)
	require.LessOrEqual(t, s.latency("web"), 200.0)
	require.Len(t, s.Cloud.Pools(), 6, "the limit")
	missed := 0
	for range 8 * 60 {
		if s.run(time.Minute); s.latency("web") > 210 {
			missed++
		}
	}
	assert.Less(t, missed, 5)
	quote, err := s.process.Autoscaler.Quote(t.Context(), nodegroup.Demand{
		Owner: "default/web", Namespace: "default", Selector: fake.Deployment("web", 1, "1", "1").Spec.Selector,
		Template: &fake.Deployment("web", 1, "1", "512Mi").Spec.Template,
	})
	require.NoError(t, err)
	assert.EqualValues(t, actuator.PodCPU(s.Cluster.ReadyPods("web")[0], "app"), quote.Held.MilliCPU, "the size that had no room is given up")
}

func (s *shop) cordon() {
	nodes := s.Cluster.Client().CoreV1().Nodes()
	node, err := nodes.Get(s.t.Context(), s.Cluster.ReadyPods("web")[0].Spec.NodeName, metav1.GetOptions{})
	require.NoError(s.t, err)
	node.Spec.Unschedulable = true
	_, err = nodes.Update(s.t.Context(), node, metav1.UpdateOptions{})
	require.NoError(s.t, err)
}

func TestCordonWhileBlindBuysAtMostItsReplacement(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.serve("web", 0.5, 200)
	s.run(90 * time.Minute)
	before := len(s.Cloud.Pools())
	s.KPIs.SetFunc(testenv.Latency, func(kpi.Workload) float64 { return math.NaN() })
	s.cordon()
	s.run(time.Hour)
	assert.LessOrEqual(t, len(s.Cloud.Pools()), before+1, "%d pods", len(s.Cluster.Pods()))
}

func TestNodesAreGivenBackWithoutALoad(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	wish := testenv.Intent("web", 200*time.Millisecond, v1alpha1.Limits{})
	wish.Spec.Objectives, s.loads["web"] = wish.Spec.Objectives[:1], 600
	s.Cluster.Add(fake.Deployment("web", 1, "1", "512Mi"), wish)
	s.run(90 * time.Minute)
	s.loads["web"] = 20
	s.run(4 * time.Hour)
	assert.LessOrEqual(t, len(s.Cloud.Pools()), 1, "%d pods", len(s.Cluster.Pods()))
}

func TestUnreachableObjectiveBuysFewNodes(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.KPIs.SetFunc(testenv.Latency, func(kpi.Workload) float64 { return 500 })
	s.serve("web", 0.5, 30)
	for range 4 {
		s.run(30 * time.Minute)
		require.LessOrEqual(t, len(s.Cloud.Pools()), 12, "%d pods of %v", len(s.Cluster.Pods()), actuator.PodCPU(s.Cluster.ReadyPods("web")[0], "app"))
	}
}

func TestStatefulSetGetsNoFurtherMember(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.KPIs.SetFunc(testenv.Latency, func(kpi.Workload) float64 { return 50 })
	d := fake.Deployment("db", 1, "1", "512Mi")
	wish := testenv.Intent("db", 200*time.Millisecond, v1alpha1.Limits{})
	wish.Spec.TargetRef.Kind, s.loads["db"] = "StatefulSet", 10
	s.Cluster.Add(wish, &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
	}})
	s.run(30 * time.Minute)
	assert.Len(t, s.Cluster.Pods(), 1)
}

func TestRolloutStuckAtTheCostLimitGetsRoomWhenLoadFalls(t *testing.T) {
	s := newShop(t, autoscaler.Options{MaxHourlyCost: 0.22})
	s.serve("web", 0.5, 520)
	s.run(time.Hour)
	deployments := s.Cluster.Client().AppsV1().Deployments("default")
	web, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	web.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))}
	web.Spec.Template.Spec.Containers[0].Image = "next"
	_, err = deployments.Update(t.Context(), web, metav1.UpdateOptions{})
	require.NoError(t, err)

	s.loads["web"] = 60
	s.run(3 * time.Hour)
	assert.Len(t, s.Cloud.Pools(), 1)
	for _, pod := range s.Cluster.Pods() {
		assert.Equal(t, "next", pod.Spec.Containers[0].Image)
	}
}

func TestPauseMakesNoObjectiveUnreachable(t *testing.T) {
	s := newShop(t, autoscaler.Options{})
	s.serve("web", 0.5, 100)
	s.run(time.Hour)
	s.Cluster.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system", Annotations: map[string]string{"trimtab.dev/paused": "true"}}})
	s.loads["web"] = 400
	s.run(15 * time.Minute)
	object, err := s.Cluster.Intents().Intents(metav1.NamespaceDefault).Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, v1alpha1.ReasonMissed, meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionMet).Reason)
}
