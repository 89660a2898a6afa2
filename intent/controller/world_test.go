package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

const (
	interval   = 15 * time.Second
	settle     = time.Minute
	podStartup = 30 * time.Second
)

// world is a cluster with the Deployment "web", of 4 ready pods of 500m, and its
// intent "web": a p95 of at most 200, which is met. Its fields may be set before start.
type world struct {
	*fake.Cluster
	t         *testing.T
	ctx       context.Context
	source    *fake.KPISource
	planner   planner.Planner
	actuators []actuator.Actuator
	options   controller.Options

	controller *controller.Controller

	mu       sync.Mutex
	passes   []controller.Pass
	events   []string
	requests []fake.Request
}

func newWorld(t *testing.T) *world {
	w := &world{
		Cluster: fake.NewCluster(fake.ClusterOptions{PodStartup: podStartup, ExtraAPIs: true}),
		t:       t, ctx: klog.NewContext(t.Context(), logr.Discard()), source: fake.NewKPISource(),
		planner: wants(func(*intent.Settings) {}),
	}
	w.actuators = actuator.Defaults(w.Client())
	w.Add(fake.Node("node-a", "16", "64Gi"), fake.Deployment("web", 4, "500m", "128Mi"),
		profile("p95", kpi.Latency), profile("rps", kpi.Throughput), newIntent("web", "web"))
	w.source.Set("p95", 100)
	w.source.Set("rps", 50)
	w.Advance(5 * time.Minute)
	w.Intercept(func(request fake.Request) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, request)
		return nil
	})
	return w
}

func profile(name string, kind kpi.Type) *v1alpha1.KPIProfile {
	return &v1alpha1.KPIProfile{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       v1alpha1.KPIProfileSpec{Type: kind, Query: name},
	}
}

func newIntent(name, target string) *v1alpha1.Intent {
	return &v1alpha1.Intent{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: v1alpha1.IntentSpec{
			TargetRef:  v1alpha1.TargetRef{Name: target},
			Objectives: []v1alpha1.Objective{{Name: "latency", Value: 200, MeasuredBy: "p95"}, {Name: "load", MeasuredBy: "default/rps"}},
		},
	}
}

// wants is a planner with no scruples: it asks for whatever change makes of the settings.
func wants(change func(*intent.Settings)) planner.Func {
	return func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		from, to := current.Settings(), current.Settings()
		change(&to)
		plan := planner.Plan{Reason: "as scripted"}
		if to.Replicas != from.Replicas {
			plan.Actions = append(plan.Actions, actuator.Action{Actuator: actuator.ReplicasName, Settings: to})
		}
		if to.CPU != from.CPU {
			plan.Actions = append(plan.Actions, actuator.Action{Actuator: actuator.CPUName, Settings: to})
		}
		return plan, nil
	}
}

func wantsReplicas(replicas int32) planner.Func {
	return wants(func(s *intent.Settings) { s.Replicas = replicas })
}

func wantsCPU(size intent.MilliCPU) planner.Func {
	return wants(func(s *intent.Settings) { s.CPU = size })
}

// build makes a controller that records into the world. A planner.Func may still be replaced afterwards.
func (w *world) build() *controller.Controller {
	options := w.options
	options.Clock, options.Recorder = w.Clock(), w
	if options.Informers == nil {
		options.Informers = w.Informers()
	}
	if options.Tracer == nil {
		options.Tracer = w
	}
	plan := w.planner
	if _, scripted := plan.(planner.Func); scripted {
		plan = planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
			return w.planner.Plan(ctx, current, desired)
		})
	}
	built, err := controller.New(w.Client(), w.Intents(), w.source, plan, w.actuators, options)
	require.NoError(w.t, err)
	return built
}

// start makes the first pass. Called again, it stands for a kill and a restart.
func (w *world) start() *world {
	if w.controller != nil {
		w.ResetInformers()
	}
	w.controller = w.build()
	w.step()
	return w
}

func (w *world) step()               { require.NoError(w.t, w.controller.Step(w.ctx)) }
func (w *world) run(d time.Duration) { w.Advance(d, w.step) }

func (w *world) Trace(_ context.Context, pass controller.Pass) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.passes = append(w.passes, pass)
	return nil
}

func (w *world) Event(object runtime.Object, kind, reason, message string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, fmt.Sprintf("%s %s %s: %s", object.(*corev1.ObjectReference).Name, kind, reason, message))
}

func (w *world) Eventf(object runtime.Object, kind, reason, format string, args ...any) {
	w.Event(object, kind, reason, fmt.Sprintf(format, args...))
}

func (w *world) AnnotatedEventf(object runtime.Object, _ map[string]string, kind, reason, format string, args ...any) {
	w.Eventf(object, kind, reason, format, args...)
}

// told returns the Events that have the reason.
func (w *world) told(reason string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.events), func(event string) bool { return !strings.Contains(event, " "+reason+": ") })
}

func (w *world) passesOf(name string) []controller.Pass {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.passes), func(pass controller.Pass) bool { return pass.Current.Subject().Intent.Name != name })
}

func (w *world) last() controller.Pass {
	passes := w.passesOf("web")
	require.NotEmpty(w.t, passes)
	return passes[len(passes)-1]
}

func (w *world) seen() intent.Observation { return w.last().Current.Observation() }

// requestsDuring returns the API requests that f causes.
func (w *world) requestsDuring(f func()) []fake.Request {
	before := len(w.requests)
	f()
	return slices.Clone(w.requests[before:])
}

func (w *world) intent(name string) *v1alpha1.Intent {
	object, err := w.Intents().Intents("default").Get(w.ctx, name, metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

func (w *world) edit(change func(*v1alpha1.Intent)) {
	object := w.intent("web")
	change(object)
	_, err := w.Intents().Intents("default").Update(w.ctx, object, metav1.UpdateOptions{})
	require.NoError(w.t, err)
}

func (w *world) deleteIntent() {
	require.NoError(w.t, w.Intents().Intents("default").Delete(w.ctx, "web", metav1.DeleteOptions{}))
}

// condition returns a condition of an intent as "status reason: message".
func (w *world) condition(name, kind string) string {
	condition := meta.FindStatusCondition(w.intent(name).Status.Conditions, kind)
	if condition == nil {
		return ""
	}
	return fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message)
}

func (w *world) met() string    { return w.condition("web", v1alpha1.ConditionMet) }
func (w *world) acting() string { return w.condition("web", v1alpha1.ConditionActing) }

func (w *world) deployment() *appsv1.Deployment {
	object, err := w.Client().AppsV1().Deployments("default").Get(w.ctx, "web", metav1.GetOptions{})
	require.NoError(w.t, err)
	return object
}

func (w *world) editDeployment(change func(*appsv1.Deployment)) {
	object := w.deployment()
	change(object)
	_, err := w.Client().AppsV1().Deployments("default").Update(w.ctx, object, metav1.UpdateOptions{})
	require.NoError(w.t, err)
}

func (w *world) replicas() int32 { return *w.deployment().Spec.Replicas }

func (w *world) scale(replicas int32) {
	w.editDeployment(func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

// sizes counts web's ready pods by the CPU that they really have.
func (w *world) sizes() map[intent.MilliCPU]int {
	sizes := map[intent.MilliCPU]int{}
	for _, pod := range w.ReadyPods("web") {
		sizes[actuator.PodCPU(pod, "app")]++
	}
	return sizes
}

// failing makes the requests that match fail with err, until heal is called.
func (w *world) failing(verb, resource string, err error) (heal func()) {
	return w.Intercept(matching(verb, resource, err))
}

func matching(verb, resource string, err error) func(fake.Request) error {
	return func(request fake.Request) error {
		if request.Verb == verb && strings.TrimSuffix(request.Resource+"/"+request.Subresource, "/") == resource {
			return err
		}
		return nil
	}
}
