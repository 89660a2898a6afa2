package propose

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/kpi"
)

func TestAPodIsTrustedWithNoMoreThanItTookWell(t *testing.T) {
	const steps = 10 * past.Day
	ran := slices.Repeat([]int32{2}, steps)
	for name, c := range map[string]struct {
		// spoil makes the step of a peak, at 100 requests a second on a pod, no proof.
		peak  int
		spoil func(h *past.Workload, step int)
		want  float64
	}{
		"a long peak":  {proof, func(*past.Workload, int) {}, 100},
		"a short peak": {proof - 1, func(*past.Workload, int) {}, 10},
		"slow":         {proof, func(h *past.Workload, step int) { h.P95[step] = 400 }, 10},
		"failing":      {proof, func(h *past.Workload, step int) { h.Errors[step] = 50 }, 10},
	} {
		h := &past.Workload{
			Load: slices.Repeat(past.Series{20}, steps), P95: slices.Repeat(past.Series{80}, steps),
			Errors: make(past.Series, steps), Bounds: []float64{50, 100, 250, 500},
		}
		for step := range c.peak {
			h.Load[step] = 200
			c.spoil(h, step)
		}
		found := latencyOf(h, ran)
		require.Equal(t, &Latency{Objective: 100, PerPod: c.want}, found, name)

		measured, possible := found.Missed(h, ran, slices.Repeat([]int32{1}, steps), 0)
		assert.Equal(t, map[bool]int{true: proof}[name == "slow"], measured, name)
		assert.Equal(t, map[float64]int{100: proof, 10: steps}[c.want], possible, name)

		h.Bounds = []float64{50}
		assert.Nil(t, latencyOf(h, ran), "no bucket shows the latency")
	}
}

func TestEveryHPAGetsAnIntentThatCanTakeItsPlaceOrWorkBesideIt(t *testing.T) {
	of := func(name corev1.ResourceName, target autoscalingv2.MetricTarget) autoscalingv2.MetricSpec {
		return autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: target}}
	}
	percent := autoscalingv2.MetricTarget{AverageUtilization: new(int32(70))}
	cpu, memory, queue := of("cpu", percent), of("memory", percent), autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType}
	for name, c := range map[string]struct {
		metrics []autoscalingv2.MetricSpec
		percent float64
		sizing  *v1alpha1.Sizing
	}{
		"none":            {nil, 80, &v1alpha1.Sizing{Memory: true}},
		"cpu":             {[]autoscalingv2.MetricSpec{cpu}, 70, &v1alpha1.Sizing{Memory: true}},
		"cores":           {[]autoscalingv2.MetricSpec{of("cpu", autoscalingv2.MetricTarget{AverageValue: new(resource.MustParse("300m"))})}, 60, &v1alpha1.Sizing{Memory: true}},
		"memory":          {[]autoscalingv2.MetricSpec{memory}, 0, &v1alpha1.Sizing{CPU: true}},
		"a queue":         {[]autoscalingv2.MetricSpec{queue}, 0, &v1alpha1.Sizing{CPU: true, Memory: true}},
		"cpu and a queue": {[]autoscalingv2.MetricSpec{cpu, queue}, 0, &v1alpha1.Sizing{Memory: true}},
		"cpu and memory":  {[]autoscalingv2.MetricSpec{cpu, memory}, 70, nil},
	} {
		p, err := For(t.Context(), &Input{
			Workload: &inventory.Workload{
				Workload: kpi.Workload{Kind: "Deployment", Name: "web"}, APIVersion: "apps/v1", Template: fake.Deployment("web", 1, "500m", "1Gi").Spec.Template,
				HPA: &autoscalingv2.HorizontalPodAutoscaler{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
					ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}, MinReplicas: new(int32(3)), MaxReplicas: 9, Metrics: c.metrics,
				}},
			},
			Past: past.Workload{Use: map[string]recommend.Use{"app": {CPUHistory: 48 * time.Hour, MemoryHistory: 48 * time.Hour, CPU: 0.1, PeakMemory: 1e8}}},
		})
		require.NoError(t, err)
		assert.Equal(t, v1alpha1.Limits{MinReplicas: new(int32(3)), MaxReplicas: new(int32(9))}, p.Spec.Limits, name)
		assert.Equal(t, c.sizing, p.Spec.Sizing, name)
		var got float64
		for _, objective := range p.Spec.Objectives {
			got = objective.Value
		}
		assert.Equal(t, c.percent, got, name)
	}
}

func TestAServiceWithNoHPAKeepsThePodsThatItsBudgetAndItsOtherWorkNeed(t *testing.T) {
	const steps = 2 * past.Day
	budget := func(name string, available intstr.IntOrString) []*policyv1.PodDisruptionBudget {
		budget := fake.Budget(name, 0)
		budget.Spec.MinAvailable = &available
		return []*policyv1.PodDisruptionBudget{budget}
	}
	for name, c := range map[string]struct {
		budgets []*policyv1.PodDisruptionBudget
		// quiet is the cores of all its pods when they use least. One has used half a core.
		quiet float64
		want  int32
	}{
		"neither":          {nil, 0.2, 2},
		"a number":         {budget("web", intstr.FromInt32(3)), 0.2, 4},
		"a share":          {budget("web", intstr.FromString("80%")), 0.2, 5},
		"every pod":        {budget("web", intstr.FromString("100%")), 0.2, 10},
		"another's budget": {budget("api", intstr.FromInt32(3)), 0.2, 2},
		"a queue":          {nil, 4, 8},
	} {
		in := &Input{
			Workload: &inventory.Workload{
				Workload: kpi.Workload{Kind: "Deployment", Namespace: "default", Name: "web"}, Template: fake.Deployment("web", 10, "1", "1Gi").Spec.Template,
			},
			Ran: slices.Repeat([]int32{10}, steps), Budgets: c.budgets,
			Past: past.Workload{
				Use: map[string]recommend.Use{"app": {PeakCPU: 0.5}}, Cores: map[string]past.Series{"app": slices.Repeat(past.Series{c.quiet, 5}, steps/2)},
			},
		}
		var spec v1alpha1.IntentSpec
		(&Proposal{Latency: &Latency{}}).bound(in, &spec)
		assert.Equal(t, v1alpha1.Limits{MinReplicas: &c.want, MaxReplicas: new(int32(10))}, spec.Limits, name)
	}
}

func TestOnlyReplicasThatNothingElseSetsAreScaled(t *testing.T) {
	deployment := inventory.Workload{Workload: kpi.Workload{Kind: inventory.Deployment}}
	operated, database := deployment, deployment
	operated.Operator, database.Kind = &metav1.OwnerReference{Kind: "Grafana"}, inventory.StatefulSet
	assert.True(t, MayScale(&deployment, []int32{0, 4, 4}))
	assert.False(t, MayScale(&deployment, []int32{4, 0, 4}), "something stops it at night")
	assert.False(t, MayScale(&deployment, []int32{4, 9, 4}), "something raises it by day")
	assert.False(t, MayScale(&deployment, []int32{2, 2}))
	assert.False(t, MayScale(&deployment, nil))
	assert.False(t, MayScale(&operated, []int32{4, 4}))
	assert.False(t, MayScale(&database, []int32{4, 4}))
}
