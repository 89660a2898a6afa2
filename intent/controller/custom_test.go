package controller_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// customWorld is a world whose intent targets the WebApp "shop". The Deployment "web" is no part of it.
type customWorld struct {
	*world
	app fake.CustomWorkload
}

func newCustomWorld(t *testing.T) *customWorld {
	w := &customWorld{newWorld(t), fake.CustomWorkload{APIVersion: "example.com/v1", Kind: "WebApp", Name: "shop", Replicas: 3}}
	w.edit(func(i *v1alpha1.Intent) {
		i.Spec.TargetRef = v1alpha1.TargetRef{APIVersion: w.app.APIVersion, Kind: w.app.Kind, Name: w.app.Name}
	})
	return w
}

func (w *customWorld) own(owned ...runtime.Object) *customWorld {
	w.AddCustom(w.app, owned...)
	w.Advance(5 * time.Minute)
	return w
}

func (w *customWorld) podCount() (count int) {
	for range w.last().Current.Pods() {
		count++
	}
	return count
}

// release is a ReplicaSet as an Argo Rollout makes it.
func release(hash string, revision int, replicas int32, cpu string) *appsv1.ReplicaSet {
	like := fake.Deployment("shop", replicas, cpu, "128Mi")
	like.Spec.Selector.MatchLabels["rollouts-pod-template-hash"], like.Spec.Template.Labels["rollouts-pod-template-hash"] = hash, hash
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop-" + hash, Annotations: map[string]string{"rollout.argoproj.io/revision": fmt.Sprint(revision)}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: like.Spec.Selector, Template: like.Spec.Template},
	}
}

func ownPods(prefix string, count int, cpu string) (pods []runtime.Object) {
	for i := range count {
		pod := fake.Pod(fmt.Sprint(prefix, "-", i), cpu, "128Mi")
		pod.Labels, pod.Spec.Containers[0].Image = map[string]string{"app": "shop"}, prefix
		pods = append(pods, pod)
	}
	return pods
}

func waysToOwnPods() map[string]func(*customWorld) {
	return map[string]func(*customWorld){
		"a ReplicaSet":  func(w *customWorld) { w.own(release("a", 1, 3, "250m")) },
		"a Deployment":  func(w *customWorld) { w.own(fake.Deployment("shop", 3, "250m", "128Mi")) },
		"a StatefulSet": func(w *customWorld) { w.own(fake.StatefulSet("shop", 3, "250m", "128Mi")) },
		"its own pods":  func(w *customWorld) { w.own(ownPods("shop", 3, "250m")...) },
		"another custom kind": func(w *customWorld) {
			w.AddCustom(fake.CustomWorkload{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "shop", Owner: w.AddCustom(w.app)}, release("a", 1, 3, "250m"))
			w.Advance(5 * time.Minute)
		},
	}
}

func TestACustomKindIsScaledAndResizedHoweverItOwnsItsPods(t *testing.T) {
	for name, setUp := range waysToOwnPods() {
		t.Run(name, func(t *testing.T) {
			w := newCustomWorld(t)
			setUp(w)
			w.Add(ownPods("stranger", 1, "2")...)
			w.planner = wantsCPU(400)
			w.start()
			assert.Equal(t, "WebApp.example.com default/shop", w.last().Current.Subject().Workload.String())
			assert.Equal(t, intent.Settings{Replicas: 3, CPU: 250}, w.seen().Settings)
			assert.Equal(t, 3, w.podCount(), "a pod with the same labels is not its own")
			assert.True(t, w.seen().Settled)
			assert.Equal(t, name != "a StatefulSet" && name != "its own pods", w.last().Current.Subject().ChoosesPods())
			revision := w.seen().Revision

			w.run(2 * settle)
			w.start()
			assert.Equal(t, intent.Settings{Replicas: 3, CPU: 400}, w.seen().Settings)
			assert.Equal(t, revision, w.seen().Revision, "neither a resize nor a restart is a release")
			assert.Equal(t, "250m", w.last().Current.Subject().Template.Spec.Containers[0].Resources.Requests.Cpu().String(), "new pods start as before")

			w.planner = wantsReplicas(5)
			w.run(interval)
			assert.EqualValues(t, 5, w.CustomReplicas(w.app))
			w.run(5 * settle)
			assert.Equal(t, "True Active: plans are performed", w.acting())
			assert.Empty(t, w.condition("web", v1alpha1.ConditionLimited), "an operator that is slow has refused nothing")
			assert.EqualValues(t, 4, w.replicas())
		})
	}
}

func TestTheScalesSelectorChoosesAmongWhatIsOwned(t *testing.T) {
	w := newCustomWorld(t)
	w.app.Selector = "app=shop"
	w.own(fake.Deployment("shop", 3, "250m", "128Mi"), fake.StatefulSet("cache", 1, "1", "1Gi")).Add(statefulIntent("cache"))
	w.start().run(interval)
	assert.Equal(t, 3, w.podCount())
	assert.Equal(t, intent.Settings{Replicas: 3, CPU: 250}, w.seen().Settings)
	assert.Contains(t, w.acting(), "True")
	assert.Contains(t, w.condition("cache", v1alpha1.ConditionActing), "True", "the owner's intent does not scale it")
}

func statefulIntent(name string) *v1alpha1.Intent {
	object := newIntent(name, name)
	object.Spec.TargetRef.Kind = "StatefulSet"
	return object
}

func TestTheShapeFollowsARollout(t *testing.T) {
	w := newCustomWorld(t).own(release("a", 1, 3, "250m"))
	w.start()
	first := w.seen().Revision
	for _, stage := range []struct {
		name       string
		sets       []runtime.Object
		cpu        intent.MilliCPU
		rollingOut bool
	}{
		{"canary", []runtime.Object{release("a", 1, 2, "250m"), release("b", 2, 1, "750m")}, 750, true},
		{"aborted", []runtime.Object{release("a", 1, 3, "250m"), release("b", 2, 0, "750m")}, 250, false},
		{"promoted", []runtime.Object{release("a", 1, 0, "250m"), release("b", 2, 3, "750m")}, 750, false},
		{"rolling back", []runtime.Object{release("a", 3, 1, "250m"), release("b", 2, 2, "750m")}, 250, true},
	} {
		w.AddCustom(w.app, stage.sets...)
		w.run(2 * settle)
		assert.Equal(t, stage.cpu, w.seen().Settings.CPU, stage.name)
		assert.Equal(t, stage.rollingOut, w.seen().RollingOut, stage.name)
		assert.Equal(t, stage.cpu == 250, w.seen().Revision == first, stage.name)
	}
}

func TestAKindThatMakesItsOwnPodsRollsOutByTheirImage(t *testing.T) {
	w := newCustomWorld(t).own(ownPods("old", 3, "250m")...)
	w.start()
	before := w.seen().Revision
	w.AddCustom(w.app, ownPods("new", 1, "750m")...)
	w.run(settle)
	assert.True(t, w.seen().RollingOut)
	assert.NotEqual(t, before, w.seen().Revision)
	assert.EqualValues(t, 750, w.seen().Settings.CPU)
}

func TestACustomKindAtZeroKeepsWhatIsKnownOfItsShape(t *testing.T) {
	for name, setUp := range waysToOwnPods() {
		t.Run(name, func(t *testing.T) {
			w := newCustomWorld(t)
			w.app.Selector = "app=shop"
			setUp(w)
			w.start()
			w.app.Replicas = 0
			w.AddCustom(w.app)
			for _, pod := range w.ReadyPods("shop") {
				require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, pod.Name, metav1.DeleteOptions{}))
			}
			w.run(interval)
			assert.Equal(t, intent.Settings{CPU: 250}, w.seen().Settings)
			w.start()
			assert.Contains(t, w.acting(), "False ScaledToZero")
			assert.Equal(t, name != "its own pods", w.seen().Settings.CPU == 250, "after a restart")
		})
	}
}

func TestWhatKeepsACustomKindFromBeingReadIsNamedAndPasses(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{Resource: "webapps"}, "shop", errors.New("no rule allows it"))
	const rule = `{apiGroups: ["example.com"], resources: [webapps/scale], verbs: [get, update]}`
	w := newCustomWorld(t)
	w.start()
	expect := func(want ...string) {
		t.Helper()
		w.run(2 * settle)
		for _, each := range want {
			assert.Contains(t, w.acting(), each)
		}
	}
	expect("False TargetNotFound", "does not serve the kind WebApp in example.com/v1", "CRD")
	w.AddCustom(fake.CustomWorkload{APIVersion: w.app.APIVersion, Kind: w.app.Kind, Name: "other"})
	expect("False TargetNotFound: WebApp.example.com default/shop does not exist")
	heal := w.failing("get", "webapps/scale", forbidden)
	owner := w.AddCustom(w.app)
	expect("False Forbidden", rule)
	heal()
	expect("False TargetNotScalable", "owns no pod")

	heal = w.failing("get", "rollouts", forbidden)
	w.AddCustom(fake.CustomWorkload{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "shop", Owner: owner}, release("a", 1, 3, "250m"))
	expect("False Forbidden", `{apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get]}`)
	heal()
	expect("True Active")

	heal = w.failing("get", "webapps/scale", errors.New("etcd is down"))
	w.run(settle)
	assert.Contains(t, w.acting(), "True Active", "the last scale serves for a while")
	expect("False TargetUnreadable", "etcd is down")
	heal()

	heal = w.failing("update", "webapps/scale", forbidden)
	w.planner = wantsReplicas(4)
	expect("False ActionFailed", rule)
	heal()
	expect("True Active")
	assert.EqualValues(t, 4, w.CustomReplicas(w.app))

	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Kind = "webapps" })
	expect("False TargetNotFound", "it is spelled WebApp")
	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.APIVersion = "../v1" })
	expect("False Invalid", "spec.targetRef.apiVersion")
}

func TestOtherScalersOfACustomKindOrOfWhatItOwnsConflict(t *testing.T) {
	horizontal := func(apiVersion, kind string) runtime.Object {
		return &autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "keda-hpa-shop"},
			Spec:       autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind, Name: "shop"}},
		}
	}
	older := newIntent("older", "shop")
	older.CreationTimestamp = metav1.NewTime(time.Unix(1, 0))
	for _, c := range []struct {
		other runtime.Object
		want  string
	}{
		{horizontal("example.com/v1beta1", "WebApp"), "False Conflict: HorizontalPodAutoscaler keda-hpa-shop scales WebApp.example.com default/shop"},
		{horizontal("apps/v1", "Deployment"), "False Conflict: HorizontalPodAutoscaler keda-hpa-shop scales Deployment default/shop"},
		{horizontal("example.org/v1", "WebApp"), "True Active"},
		{older, "False Conflict: Intent default/older was first to target Deployment default/shop"},
		{newIntent("younger", "shop"), "True Active"},
	} {
		w := newCustomWorld(t).own(fake.Deployment("shop", 3, "250m", "128Mi"))
		w.Add(c.other)
		w.start()
		assert.Contains(t, w.acting(), c.want)
		if other, ok := c.other.(*v1alpha1.Intent); ok {
			assert.Equal(t, other != older, w.condition(other.Name, v1alpha1.ConditionActing) ==
				"False Conflict: Intent default/web was first to target WebApp.example.com default/shop, so this intent only observes")
		}
	}
}

func TestAWriterThatUndoesACustomKindsReplicasConflicts(t *testing.T) {
	w := newCustomWorld(t).own(fake.Deployment("shop", 3, "250m", "128Mi"))
	w.planner = wantsReplicas(5)
	w.start()
	w.Advance(5*interval, func() { w.AddCustom(w.app) }, w.step)
	assert.Contains(t, w.acting(), "another writer keeps setting the replicas of WebApp.example.com default/shop back to 3")
}

func TestAQuotaBoundsACustomKind(t *testing.T) {
	w := newCustomWorld(t).own(release("a", 1, 3, "250m"))
	w.Add(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "compute"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("3250m")}},
	})
	w.Step()
	w.start()
	assert.EqualValues(t, 5, w.last().Current.Subject().Limits.MaxReplicas)
}

func TestACustomKindWakesFromItsSleepAfterARestart(t *testing.T) {
	for _, name := range []string{"a Deployment", "its own pods"} {
		w := newCustomWorld(t)
		waysToOwnPods()[name](w)
		w.edit(func(i *v1alpha1.Intent) {
			i.Spec.Schedules = []v1alpha1.Schedule{{Name: "night", Start: w.Clock().Now().Format("4 15 * * *"), Duration: "30m", MaxReplicas: new(int32(0))}}
		})
		w.start().run(settle)
		require.Zero(t, w.CustomReplicas(w.app), name)
		for _, pod := range w.ReadyPods("shop") {
			require.NoError(t, w.Client().CoreV1().Pods("default").Delete(w.ctx, pod.Name, metav1.DeleteOptions{}))
		}
		w.Step()
		w.start().run(30 * time.Minute)
		assert.EqualValues(t, 3, w.CustomReplicas(w.app), name)
	}
}

func TestAPassOverACustomKindMakesOneRequest(t *testing.T) {
	for name, setUp := range waysToOwnPods() {
		w := newCustomWorld(t)
		setUp(w)
		w.start().run(settle)
		assert.Equal(t, []fake.Request{{Verb: "get", Resource: "webapps", Subresource: "scale", Namespace: "default", Name: "shop"}},
			w.requestsDuring(func() { w.run(interval) }), name)
	}
}
