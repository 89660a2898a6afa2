package controller_test

import (
	"context"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
)

// addQuota adds the ResourceQuota "team" with the given spec.
func (w *world) addQuota(spec string) {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"}}
	require.NoError(w.t, yaml.UnmarshalStrict([]byte(spec), &quota.Spec))
	w.Add(quota)
	w.Step()
}

// addLimitRange adds the LimitRange "sizes" with one item.
func (w *world) addLimitRange(item string) {
	limitRange := &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "sizes"}}
	require.NoError(w.t, yaml.UnmarshalStrict([]byte("["+item+"]"), &limitRange.Spec.Limits))
	w.Add(limitRange)
}

// release rolls out web with other resources.
func (w *world) release(resources string) {
	w.editDeployment(func(d *appsv1.Deployment) {
		app := &d.Spec.Template.Spec.Containers[0]
		app.Image, app.Resources = app.Image+"+", corev1.ResourceRequirements{}
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(resources), &app.Resources))
	})
}

func (w *world) limits() intent.Limits { return w.last().Current.Subject().Limits }
func (w *world) limited() string       { return w.condition("web", v1alpha1.ConditionLimited) }

func (w *world) resizePatches() int {
	return len(slices.DeleteFunc(slices.Clone(w.requests), func(r fake.Request) bool { return r.Subresource != "resize" }))
}

// wantsCapacity asks for the size that it prefers as far as the limits allow, and then for enough replicas.
func wantsCapacity(total, size intent.MilliCPU) planner.Func {
	return func(_ context.Context, current, _ intent.State) (plan planner.Plan, _ error) {
		limits, to := current.Subject().Limits, current.Settings()
		if to.CPU = min(max(size, limits.MinCPU), limits.MaxCPU); to != current.Settings() {
			plan.Actions = append(plan.Actions, actuator.Action{Actuator: actuator.CPUName, Settings: to})
		}
		if to.Replicas = min(max(int32((total+to.CPU-1)/to.CPU), limits.MinReplicas), limits.MaxReplicas); to.Replicas != current.Settings().Replicas {
			plan.Actions = append(plan.Actions, actuator.Action{Actuator: actuator.ReplicasName, Settings: to})
		}
		return plan, nil
	}
}

func refuseNewPods(old, _ *corev1.Pod) error {
	if old == nil {
		return errors.New("the freeze allows no new pods")
	}
	return nil
}

func TestLimitRangeBoundsTheSize(t *testing.T) {
	const guaranteed, burstable = "{limits: {cpu: 500m}}", "{requests: {cpu: 500m}, limits: {cpu: 750m}}"
	for name, c := range map[string]struct {
		resources, item string
		sidecar         bool
		low, high       intent.MilliCPU
	}{
		"max":                      {guaranteed, "{type: Container, max: {cpu: 800m}}", false, 100, 800},
		"max on a higher limit":    {burstable, "{type: Container, max: {cpu: 1200m}}", false, 100, 800},
		"min":                      {guaranteed, "{type: Container, min: {cpu: 300m}, max: {cpu: 1}}", false, 300, 1000},
		"a ratio that just holds":  {burstable, "{type: Container, maxLimitRequestRatio: {cpu: 1.5}, max: {cpu: 1}}", false, 100, 667},
		"a pod's max and min":      {guaranteed, "{type: Pod, max: {cpu: 1}, min: {cpu: 400m}}", true, 300, 900},
		"a pod's ratio":            {burstable, "{type: Pod, maxLimitRequestRatio: {cpu: 1.4376}}", true, 100, 710},
		"one that refuses the pod": {guaranteed, "{type: Container, max: {cpu: 400m}}", false, 500, 500},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.release(c.resources)
			if c.sidecar {
				w.editDeployment(func(d *appsv1.Deployment) {
					proxy := corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("100m")}}}
					d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, proxy)
				})
			}
			w.Advance(5 * time.Minute)
			w.addLimitRange(c.item)
			w.start()
			assert.Equal(t, c.low, w.limits().MinCPU)
			assert.InDelta(t, int(c.high), int(w.limits().MaxCPU), 10)
			for _, size := range []intent.MilliCPU{w.limits().MinCPU, w.limits().MaxCPU} {
				w.planner = wantsCPU(size)
				w.run(2 * settle)
				assert.Equal(t, map[intent.MilliCPU]int{size: 4}, w.sizes(), "both ends are admitted")
			}
			assert.Contains(t, w.limited(), "True LimitRange: LimitRange sizes (")
			assert.Empty(t, w.told("ActionFailed"))
		})
	}
}

func TestRefusedResizeLeadsToReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		err     error
		patches int
	}{
		"forbidden":              {apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New("no")), 2},
		"invalid":                {apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Pod").GroupKind(), "web", nil), 2},
		"a webhook that is down": {apierrors.NewInternalError(errors.New("failed calling webhook")), 3*4 + 3*12},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			heal := w.failing("patch", "pods/resize", c.err)
			w.planner = wantsCapacity(6000, 1500)
			w.start().run(2 * settle)
			assert.Equal(t, map[intent.MilliCPU]int{500: 12}, w.sizes())
			assert.Contains(t, w.limited(), "True ResizeRefused: a failed resize to 1500m")
			w.run(10 * time.Minute)
			assert.Equal(t, c.patches, w.resizePatches(), "it has tried again once, half way")

			heal()
			w.run(20 * time.Minute)
			assert.Equal(t, map[intent.MilliCPU]int{1500: 4}, w.sizes())
			assert.Empty(t, w.limited())
		})
	}
}

func TestHiddenBoundOnTheSizeIsApproached(t *testing.T) {
	for wanted, reached := range map[intent.MilliCPU]intent.MilliCPU{1400: 950, 100: 300} {
		w := newWorld(t)
		w.SetAdmission(func(_, pod *corev1.Pod) error {
			if size := pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue(); size < 250 || size > 1000 {
				return errors.New("the size is against policy")
			}
			return nil
		})
		w.planner = wantsCapacity(2000, wanted)
		w.start().run(10 * time.Minute)
		assert.Equal(t, reached, w.seen().Settings.CPU)
	}
}

func TestNewPodThatIsRefusedTheChosenSizeIsLeftAlone(t *testing.T) {
	w := resized(newWorld(t))
	w.failing("patch", "pods/resize", apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New("no")))
	w.scale(5)
	w.run(10 * time.Minute)
	assert.Equal(t, 4+1, w.resizePatches())
	assert.Equal(t, map[intent.MilliCPU]int{800: 4, 500: 1}, w.sizes())
	assert.EqualValues(t, 800, w.limits().MaxCPU)
}

func TestQuotaBoundsTheReplicas(t *testing.T) {
	for spec, most := range map[string]int32{
		"hard: {pods: 7}":                            6,
		"hard: {count/pods: 7}":                      6,
		"hard: {cpu: 4}":                             7,
		"hard: {requests.cpu: 4, pods: 100}":         7,
		"hard: {limits.cpu: 10}":                     10,
		"hard: {requests.memory: 1Gi}":               8,
		"hard: {limits.memory: 1300Mi}":              5,
		"hard: {pods: 2}":                            4,
		"hard: {services: 0, requests.storage: 0}":   20,
		"{hard: {pods: 7}, scopes: [BestEffort]}":    20,
		"{hard: {pods: 7}, scopes: [Terminating]}":   20,
		"{hard: {pods: 7}, scopes: [NotBestEffort]}": 6,
		"{hard: {pods: 7}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}":    20,
		"{hard: {pods: 7}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [high]}]}}": 6,
	} {
		t.Run(spec, func(t *testing.T) {
			w := newWorld(t)
			w.release("{requests: {cpu: 500m, memory: 128Mi}, limits: {cpu: 1, memory: 256Mi}}")
			w.Add(fake.Pod("neighbour", "100m", ""))
			w.Advance(5 * time.Minute)
			w.addQuota(spec)
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MinReplicas = new(int32(20)) })
			w.planner = wantsCapacity(500, 500)
			w.start().run(2 * settle)
			assert.Equal(t, most, w.replicas())
			assert.Len(t, w.ReadyPods("web"), int(most))
			for _, pass := range w.passesOf("web") {
				assert.Equal(t, most, pass.Current.Subject().Limits.MinReplicas)
			}
			if most == 20 {
				assert.Empty(t, w.limited())
				return
			}
			assert.Equal(t, most, w.limits().MaxReplicas)
			assert.Regexp(t, `^True ResourceQuota: ResourceQuota team \(.*\) allows no more pods`, w.limited())
			assert.Contains(t, w.met(), "minReplicas is 20, but ResourceQuota team")
			assert.Len(t, w.told("Limited"), 1)

			require.NoError(t, w.Client().CoreV1().ResourceQuotas("default").Delete(w.ctx, "team", metav1.DeleteOptions{}))
			w.run(2 * interval)
			assert.EqualValues(t, 20, w.replicas())
			assert.Empty(t, w.limited())
		})
	}
}

func TestQuotaBoundsTheSize(t *testing.T) {
	w := newWorld(t)
	w.addQuota("hard: {requests.cpu: 3}")
	w.source.Set("p95", 900)
	w.planner = wantsCapacity(2000, 2000)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Limits.MinReplicas = new(int32(4)) })
	w.start().run(3 * settle)
	assert.Equal(t, map[intent.MilliCPU]int{750: 4}, w.sizes())
	assert.Regexp(t, `^False Unreachable: .*unreachable: ResourceQuota team \(requests.cpu: 3\) allows no more pods`, w.met())
	assert.Equal(t, 4, w.resizePatches())
}

func TestPlanForMoreAndLargerPodsThanAQuotaHoldsIsRefusedWhole(t *testing.T) {
	both := wantsCapacity(100_000, 1000)
	for name, plan := range map[string]planner.Func{
		"in its settings": both,
		"in its claim": func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
			if limits := current.Subject().Limits; limits.MaxCPU > 500 {
				claim := &nodegroup.Claim{Pods: int(limits.MaxReplicas), MilliCPU: int64(limits.MaxCPU)}
				return planner.Plan{Actions: []actuator.Action{{Actuator: "cache", Settings: current.Settings(), Claim: claim}}}, nil
			}
			return both(ctx, current, desired)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addQuota("hard: {requests.cpu: 4}")
			w.planner, w.actuators = plan, append(w.actuators, &knob{hook: noFault})
			w.start().run(settle)
			first := w.passesOf("web")[0].Outcome
			require.ErrorIs(t, first.Err, controller.ErrRefused)
			assert.Zero(t, first.Performed)
			assert.Equal(t, map[intent.MilliCPU]int{500: 8}, w.sizes())
		})
	}
}

func TestTerminatingPodKeepsItsPlaceInAQuota(t *testing.T) {
	w := newWorld(t)
	w.addQuota("hard: {pods: 4}")
	leaving := w.Pods()[0].DeepCopy()
	leaving.Finalizers = []string{"example.com/slow"}
	w.Add(leaving)
	require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, leaving.Name, metav1.DeleteOptions{}))
	w.Step()
	require.Len(t, w.start().ReadyPods("web"), 3)
	assert.EqualValues(t, 4, w.limits().MaxReplicas)
}

func TestRefusedPodsAreNotPlannedFor(t *testing.T) {
	for kind, name := range map[string]string{"Deployment": "web", "StatefulSet": "db"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.Add(fake.StatefulSet("db", 4, "500m", ""))
			w.Advance(5 * time.Minute)
			w.SetAdmission(refuseNewPods)
			w.edit(func(i *v1alpha1.Intent) {
				i.Spec.TargetRef, i.Spec.Limits.MinReplicas = v1alpha1.TargetRef{Kind: kind, Name: name}, new(int32(9))
			})
			w.planner = wantsCapacity(500, 500)
			w.start().run(3 * interval)
			assert.Equal(t, intent.Limits{MinReplicas: 4, MaxReplicas: 4, MinCPU: 100, MaxCPU: 4000}, w.limits())
			assert.EqualValues(t, 4, w.seen().Settings.Replicas)
			assert.Equal(t, "True PodsRefused: a refusal to create pods (the freeze allows no new pods) allows no more pods", w.limited())
			for _, request := range w.requestsDuring(func() { w.run(9 * time.Minute) }) {
				assert.Equal(t, "events", request.Resource, "nothing is written while it lasts")
			}

			w.SetAdmission(nil)
			w.run(5 * time.Minute)
			assert.Len(t, w.ReadyPods(name), 9)
			assert.EqualValues(t, 128, w.limits().MaxReplicas)
			assert.Empty(t, w.limited())
		})
	}
}

func TestStatefulSetThatWaitsForAPodIsNotRefused(t *testing.T) {
	w := newWorld(t)
	w.Add(fake.StatefulSet("db", 9, "5", ""))
	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef = v1alpha1.TargetRef{Kind: "StatefulSet", Name: "db"} })
	w.start().run(10 * time.Minute)
	require.Len(t, w.ReadyPods("db"), 2)
	assert.Empty(t, w.told("Limited"))
}

func TestRefusalTakesNoReplicasAwayAndStillLetsAPlanShrink(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsCapacity(2000, 500)
	w.start().SetAdmission(refuseNewPods)
	require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, w.Pods()[0].Name, metav1.DeleteOptions{}))
	w.run(5 * time.Minute)
	assert.EqualValues(t, 3, w.limits().MaxReplicas)
	assert.EqualValues(t, 4, w.replicas())

	w.planner = wantsCapacity(1000, 500)
	w.run(settle)
	assert.EqualValues(t, 2, w.replicas())
}

func TestRefusedReleaseDoesNotStopTheOldOneGrowing(t *testing.T) {
	w := newWorld(t)
	w.SetAdmission(func(_, pod *corev1.Pod) error {
		if pod.Spec.Containers[0].Image != "app" {
			return errors.New("the image is not signed")
		}
		return nil
	})
	w.release("{requests: {cpu: 500m}}")
	w.start().run(settle)
	assert.EqualValues(t, 128, w.limits().MaxReplicas)
}

func TestIntentOnlyObservesWhileNoPodCanExist(t *testing.T) {
	w := newWorld(t)
	calls := withCache(w, noFault)
	w.start().addQuota("hard: {pods: 0}")
	require.NoError(t, w.Client().CoreV1().Pods("default").DeleteCollection(w.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	w.run(settle)
	assert.Contains(t, w.acting(), "False PodsRefused: ResourceQuota team (pods: 0) allows no pod")
	assert.Contains(t, *calls, "Forget web")
}

func TestPoliciesAreLearnedFromRefusalsWithoutPermissionToListThem(t *testing.T) {
	inBubble(t, func(t *testing.T, w *world) {
		forbidden := apierrors.NewForbidden(corev1.Resource("policies"), "", errors.New("RBAC"))
		permit := w.failing("list", "resourcequotas", forbidden)
		w.failing("list", "limitranges", forbidden)
		w.addQuota("hard: {pods: 6}")
		w.planner = wantsCapacity(5000, 500)
		w.launch()
		w.Step()
		pass(time.Second)
		assert.Contains(t, w.limited(), "True PodsRefused: a refusal to create pods (exceeded quota: team", "a refusal brings a pass at once")
		assert.LessOrEqual(t, w.limits().MaxReplicas, int32(6))
		pass(time.Minute) // The refusal can reach the cache before the last pods do.
		assert.EqualValues(t, 6, w.limits().MaxReplicas)

		permit()
		pass(11 * time.Minute)
		assert.Contains(t, w.limited(), "True ResourceQuota")
	})
}
