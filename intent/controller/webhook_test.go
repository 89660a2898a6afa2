package controller_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// webhookWorld has three services of two pods that ask for 900m and 1500Mi, and so fill three nodes. They use 40m and 200Mi.
type webhookWorld struct {
	*lkeWorld
	// down is why the API server cannot reach the webhook, or nil. With unnoticed, its check passes all the same.
	down      error
	unnoticed bool
	// created has the requests with which each pod of web was admitted.
	created []string
}

const (
	largePod = "900m 1500Mi"
	smallPod = "46m 230Mi"
)

var oversized = []string{"web", "shop", "search"}

func newWebhookWorld(t *testing.T, objectives bool) *webhookWorld {
	return withOversizedServices(newLKEWorld(t, 3), objectives)
}

func withOversizedServices(nodes *lkeWorld, objectives bool) *webhookWorld {
	w := &webhookWorld{lkeWorld: nodes}
	w.source.Set("p95", 20) // so far below the target that two pods are enough
	w.source.SetHistory(func(kpi.Workload, time.Time) map[string]kpi.UseSample {
		return map[string]kpi.UseSample{"app": {CPU: kpi.Known(0.04), TotalCPU: kpi.Known(0.08), Memory: kpi.Known(200 << 20)}}
	})
	for _, name := range oversized {
		object := newIntent(name, name)
		if object.Spec.Sizing = new(v1alpha1.Sizing{CPU: true, Memory: true}); objectives {
			object.Spec.Limits.MinReplicas = new(int32(2))
		} else {
			object.Spec.Objectives = nil
		}
		w.Add(fake.Deployment(name, 2, "900m", "1500Mi"), object)
	}
	w.Advance(5 * time.Minute)
	w.newPlanner = func() { w.planner = astar.New(w.actuators, astar.Options{}) }
	w.options.Webhook.Check = func() error {
		if w.unnoticed {
			return nil
		}
		return w.down
	}
	w.SetAdmission(func(old, pod *corev1.Pod) (err error) {
		if w.down == nil {
			err = w.controller.AdmitPod(old, pod)
		}
		if old == nil && pod.Labels["app"] == "web" {
			w.created = append(w.created, requestsOf(&pod.Spec))
		}
		return err
	})
	return w
}

func requestsOf(spec *corev1.PodSpec) string {
	requests := spec.Containers[0].Resources.Requests
	return fmt.Sprint(requests.Cpu(), " ", requests.Memory())
}

func (w *webhookWorld) newPods() string { return w.condition("web", v1alpha1.ConditionNewPodsSized) }

// reservations returns the stored ones as text.
func (w *webhookWorld) reservations() string {
	stored, err := w.Client().CoreV1().ConfigMaps("kube-system").List(w.ctx, metav1.ListOptions{LabelSelector: "trimtab.dev/reservation"})
	require.NoError(w.t, err)
	require.Len(w.t, stored.Items, len(oversized))
	return fmt.Sprint(stored.Items)
}

// rollOut returns the different sizes at which the release's pods started.
func (w *webhookWorld) rollOut() []string {
	w.created = nil
	w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image += "-next" })
	w.run(10 * time.Minute)
	return slices.Compact(w.created)
}

func (w *webhookWorld) requireServing(nodes int) {
	w.t.Helper()
	require.Len(w.t, w.cloud.Machines(), nodes)
	for _, name := range oversized {
		pods := w.ReadyPods(name)
		require.GreaterOrEqual(w.t, len(pods), 2, name) // A planner may keep one that costs nothing.
		for _, pod := range pods {
			require.Equal(w.t, smallPod, requestsOf(&pod.Spec), name)
		}
	}
}

func withAndWithoutObjectives(t *testing.T, test func(*testing.T, *webhookWorld)) {
	for name, objectives := range map[string]bool{"sizing alone": false, "with objectives": true} {
		t.Run(name, func(t *testing.T) { test(t, newWebhookWorld(t, objectives)) })
	}
}

func TestNodesGoOnlyWhileTheWebhookWorks(t *testing.T) {
	withAndWithoutObjectives(t, func(t *testing.T, w *webhookWorld) {
		w.down = errors.New("no route")
		w.start()
		w.run(25 * time.Minute)
		w.start()
		w.run(25 * time.Minute)
		w.requireServing(3)
		assert.Empty(t, w.created, "no pod is moved for a node that could not go")
		assert.Regexp(t, `^False WebhookDown: .* no route; the webhook would free 1708m of CPU and 2540Mi of memory, worth \$0\.02\d\d an hour$`, w.newPods())
		assert.NotEmpty(t, w.told("WebhookDown"))
		assert.Equal(t, largePod, requestsOf(&w.last().Current.Subject().Template.Spec))

		w.down = nil
		w.run(40 * time.Minute)
		w.requireServing(1)
		assert.Equal(t, "True Webhook: new pods start at the chosen size", w.newPods())
		assert.Equal(t, []string{smallPod}, w.rollOut())

		// Every pod was now made by the webhook, and a new leader has seen none that was not.
		w.start()
		w.run(time.Minute)
		assert.NotRegexp(t, `"pods":[3-9]`, w.reservations(), "the successors of moved pods are not taken for needed ones")
		w.down = errors.New("no route")
		w.run(10 * time.Minute)
		w.requireServing(1)
		assert.Equal(t, largePod, requestsOf(&w.last().Current.Subject().Template.Spec), "our own change is not taken for admission's")
		assert.Zero(t, w.cloud.Requests(fake.LKECreatePool), "an outage alone buys nothing")

		assert.Equal(t, []string{largePod}, w.rollOut())
		w.down = nil
		w.run(40 * time.Minute)
		w.requireServing(1)
	})
}

func TestAPodThatTheWebhookMissedSpeaksAgainstIt(t *testing.T) {
	w := newWebhookWorld(t, false)
	w.down, w.unnoticed = errors.New("a matchCondition leaves it out"), true
	w.start()
	w.run(time.Minute)
	require.Contains(t, w.newPods(), "True")
	require.Equal(t, []string{largePod}, w.rollOut())
	assert.Contains(t, w.newPods(), "False WebhookMissed: pods count at the template's size, since the newest pod")
	w.down = nil
	require.Equal(t, []string{smallPod}, w.rollOut())
	assert.Contains(t, w.newPods(), "True")
}

func TestANewIntentKnowsWhatAnInjectedContainerAskedFor(t *testing.T) {
	w := newWebhookWorld(t, false)
	w.source.SetHistory(func(kpi.Workload, time.Time) map[string]kpi.UseSample {
		return map[string]kpi.UseSample{"proxy": {CPU: kpi.Known(0.04), Memory: kpi.Known(40 << 20)}}
	})
	w.SetAdmission(func(old, pod *corev1.Pod) error {
		if old == nil {
			proxy := corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: quantities("100m", "256Mi")}}
			pod.Spec.Containers = append(slices.Clone(pod.Spec.Containers), proxy)
		}
		return w.controller.AdmitPod(old, pod)
	})
	w.start()
	w.rollOut()
	w.rollOut()
	pod := w.ReadyPods("web")[0]
	require.Equal(t, "46Mi", pod.Spec.Containers[1].Resources.Requests.Memory().String())
	require.EqualValues(t, 1, pod.Generation)

	again := newIntent("web", "web")
	again.Spec = w.intent("web").Spec
	w.deleteIntent()
	w.Add(again)
	w.run(interval)
	assert.Equal(t, "256Mi", w.intent("web").Status.Sizing.Containers[1].Original.Requests.Memory().String())
}

func TestWhenTheWebhookSizesPods(t *testing.T) {
	for name, tc := range map[string]struct {
		change          func(*webhookWorld)
		size, condition string
	}{
		"paused":     {func(w *webhookWorld) { w.setPaused("true") }, smallPod, "True Webhook"},
		"inactive":   {func(w *webhookWorld) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) }) }, largePod, "^$"},
		"no webhook": {func(w *webhookWorld) { w.options.Webhook.Check = nil }, largePod, "False NoWebhook: .* the webhook would free"},
		"a dry run":  {func(w *webhookWorld) { w.options.DryRun = true }, largePod, ""},
	} {
		w := newWebhookWorld(t, false)
		w.start()
		w.run(time.Minute)
		tc.change(w)
		w.start()
		assert.Equal(t, []string{tc.size}, w.rollOut(), name)
		assert.Regexp(t, tc.condition, w.newPods(), name)
	}
}

func TestAQuotaCountsNewPodsAsTheyStart(t *testing.T) {
	w := newWebhookWorld(t, true)
	w.start()
	w.run(3 * time.Minute)
	w.addQuota("hard: {requests.memory: 3680Mi}")
	w.run(time.Minute)
	assert.EqualValues(t, 2+10, w.limits().MaxReplicas, "the six pods leave 2300Mi")
	w.down = errors.New("no route")
	w.run(time.Minute)
	assert.EqualValues(t, 2+1, w.limits().MaxReplicas)
}

func TestRoomForFormerObjectivesIsGivenBackAfterARestart(t *testing.T) {
	w := newWebhookWorld(t, true)
	w.start()
	w.run(10 * time.Minute)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Objectives = nil })
	w.start()
	w.scale(12)
	w.run(10 * time.Minute)
	assert.Regexp(t, `"owner":"default/web"[^\n]*?"pods":0,[^}]*"sizeOnly":true`, w.reservations())
}

func TestBadWebhookOptions(t *testing.T) {
	w := newWorld(t)
	build := func(webhook controller.Webhook) (*controller.Controller, error) {
		return controller.New(w.Client(), w.Intents(), w.source, w.planner, w.actuators, controller.Options{Webhook: webhook})
	}
	for want, webhook := range map[string]controller.Webhook{
		"takes only one": {Address: "127.0.0.1:0", Check: func() error { return nil }},
		"but no address": {Configuration: "mine"},
		"cannot name":    {Address: "127.0.0.1:0", Configuration: "two words"},
	} {
		_, err := build(webhook)
		assert.ErrorContains(t, err, want)
	}
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	built, err := build(controller.Webhook{Address: taken.Addr().String()})
	require.NoError(t, err)
	assert.ErrorContains(t, built.Start(w.ctx), "the webhook's address")
}
