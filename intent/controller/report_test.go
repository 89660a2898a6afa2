package controller_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
)

func TestStatusAndEventsSayWhatHappened(t *testing.T) {
	w := newWorld(t)
	w.source.Set("p95", 350)
	w.planner = wantsReplicas(6)
	w.start()
	assert.Equal(t, "False Missed: latency is 350, above 200", w.met())
	w.source.Set("p95", 150)
	w.run(settle)
	w.source.Fail("p95", errors.New("connection refused"))
	w.run(settle)

	assert.Equal(t, []string{
		"web Warning Missed: latency is 350, above 200",
		"web Normal Performed: replicas 4→6 (as scripted)",
		"web Normal Met: every objective is met",
		"web Warning NotMeasured: latency is unknown: connection refused",
	}, w.events)
	object := w.intent("web")
	assert.Equal(t, object.Generation, object.Status.ObservedGeneration)
	assert.Equal(t, []v1alpha1.ObjectiveStatus{{Name: "latency", Reason: "connection refused"}, {Name: "load", Value: new(50.0)}}, object.Status.Objectives)
	assert.Equal(t, []string{"replicas 4→6"}, object.Status.LastPlan.Actions)
}

func TestToleranceWidensTheTarget(t *testing.T) {
	w := newWorld(t)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].Tolerance = 0.1 })
	w.source.Set("p95", 219)
	assert.Contains(t, w.start().met(), "True Met")
	w.source.Set("p95", 221)
	w.run(interval)
	assert.Equal(t, "False Missed: latency is 221, above 220", w.met())
}

func TestLatencyTargetOfZeroIsReportedNotMissed(t *testing.T) {
	w := newWorld(t)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].Value = 0 })
	assert.Contains(t, w.start().met(), "True Met")
	assert.Contains(t, w.intent("web").Status.Objectives[0].Reason, "placeholder")
	assert.Len(t, w.told("Placeholder"), 1)
}

func TestSteadyIntentReadsNothingAndSeldomWrites(t *testing.T) {
	w := newWorld(t)
	noise := rand.New(rand.NewPCG(1, 2))
	w.source.SetFunc("p95", func(kpi.Workload) float64 { return 100 + 5*noise.Float64() })
	w.start()
	requests := w.requestsDuring(func() { w.run(time.Hour) })
	assert.Len(t, requests, 6, "one refresh in ten minutes")
	for _, request := range requests {
		assert.Equal(t, fake.Request{Verb: "update", Resource: "intents", Subresource: "status", Namespace: "default", Name: "web"}, request)
	}

	w.source.Set("p95", 150)
	w.run(settle)
	assert.Equal(t, new(150.0), w.intent("web").Status.Objectives[0].Value)
	assert.Empty(t, w.requestsDuring(func() { w.run(time.Hour) }))
	assert.Equal(t, []fake.Request{listOfRecords}, w.requestsDuring(func() { w.start() }), "a restart has nothing to add")
}

func TestFlappingObjectiveIsSeldomToldAndEndsUpRight(t *testing.T) {
	w := newWorld(t).start()
	for range 60 {
		w.source.Set("p95", 300)
		w.run(interval)
		w.source.Set("p95", 100)
		w.run(interval)
	}
	w.run(5 * time.Minute)
	assert.LessOrEqual(t, len(w.events), 15)
	assert.Contains(t, w.events[len(w.events)-1], "Normal Met")
}

func TestStatusIsMadeGoodAfterAFailedWrite(t *testing.T) {
	w := newWorld(t)
	heal := w.failing("update", "intents/status", errors.New("etcd is down"))
	w.planner = wantsReplicas(6)
	w.start().run(settle)
	heal()
	w.run(interval)
	assert.Equal(t, []string{"replicas 4→6"}, w.intent("web").Status.LastPlan.Actions)
}

func TestReservationIsNewsOnlyWhenTheBillChanges(t *testing.T) {
	w := newWorld(t)
	w.actuators = append(w.actuators, &knob{hook: noFault})
	pods, cost := 4, 0.072
	w.planner = planner.Func(func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
		pods++
		action := actuator.Action{Actuator: "cache", Settings: current.Settings(), Claim: &nodegroup.Claim{Pods: pods}}
		return planner.Plan{Actions: []actuator.Action{action}, HourlyCost: cost}, nil
	})
	w.start()
	assert.Empty(t, w.requestsDuring(func() { w.run(settle) }))
	cost *= 2
	w.run(settle)
	assert.Equal(t, []string{"web Normal Performed: reserve room for 5 pods", "web Normal Performed: reserve room for 10 pods"}, w.told("Performed"))
	assert.True(t, w.seen().Settled)
}

func TestPlannersOddOutputIsStillStorable(t *testing.T) {
	w := newWorld(t)
	w.planner = planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
		return planner.Plan{Reason: "\xff" + strings.Repeat("é", 50_000), HourlyCost: math.NaN()}, nil
	})
	plan := w.start().intent("web").Status.LastPlan
	assert.Regexp(t, "^é{400,500}…$", plan.Reason)
	assert.Zero(t, plan.HourlyCost)
}

func TestIDOsCRDStillWorks(t *testing.T) {
	w := newWorld(t)
	upgrade := w.failing("update", "intents/status", apierrors.NewNotFound(schema.GroupResource{Resource: "intents"}, "web"))
	resized(w)
	assert.Len(t, w.told("Met"), 1)
	assert.Zero(t, w.intent("web").Status)
	assert.Empty(t, w.requestsDuring(func() { w.run(9 * time.Minute) }))

	w.scale(5)
	w.start().run(2 * settle)
	assert.Equal(t, map[intent.MilliCPU]int{800: 5}, w.sizes())

	upgrade()
	w.run(10 * time.Minute)
	assert.Contains(t, w.met(), "True Met")
	assert.Equal(t, "800m", w.intent("web").Status.CPU.Request.String())
	assert.Empty(t, w.intent("web").Annotations)
}

func TestInvalidIntentSaysWhyAndDisturbsNoOther(t *testing.T) {
	for want, spoil := range map[string]func(*v1alpha1.IntentSpec){
		`spec.targetRef.kind is "DaemonSet"`:      func(s *v1alpha1.IntentSpec) { s.TargetRef.Kind = "DaemonSet" },
		`spec.targetRef.name is "a/b/c"`:          func(s *v1alpha1.IntentSpec) { s.TargetRef.Name = "a/b/c" },
		`spec.targetRef.name is ""`:               func(s *v1alpha1.IntentSpec) { s.TargetRef.Name = "" },
		"is in namespace kube-system":             func(s *v1alpha1.IntentSpec) { s.TargetRef.Name = "kube-system/coredns" },
		"spec.priority is 2":                      func(s *v1alpha1.IntentSpec) { s.Priority = 2 },
		"spec.objectives has 0 entries":           func(s *v1alpha1.IntentSpec) { s.Objectives = nil },
		`objectives[1].name "latency" is used tw`: func(s *v1alpha1.IntentSpec) { s.Objectives[1].Name = "latency" },
		"objectives[0].value is -1":               func(s *v1alpha1.IntentSpec) { s.Objectives[0].Value = -1 },
		"objectives[0].tolerance is -1":           func(s *v1alpha1.IntentSpec) { s.Objectives[0].Tolerance = -1 },
		`objectives[0].measuredBy is "/"`:         func(s *v1alpha1.IntentSpec) { s.Objectives[0].MeasuredBy = "/" },
		`spec.limits.container is "gone"`:         func(s *v1alpha1.IntentSpec) { s.Limits.Container = "gone" },
		"minReplicas 3 is above maxReplicas 2": func(s *v1alpha1.IntentSpec) {
			s.Limits.MinReplicas, s.Limits.MaxReplicas = new(int32(3)), new(int32(2))
		},
		"minCPU 2000m is above maxCPU 1000m": func(s *v1alpha1.IntentSpec) {
			s.Limits.MinCPU, s.Limits.MaxCPU = new(resource.MustParse("2")), new(resource.MustParse("1"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			bad := newIntent("bad", "api")
			spoil(&bad.Spec)
			w.Add(bad, fake.Deployment("api", 1, "100m", ""))
			w.planner = wantsReplicas(5)
			w.start()
			assert.Contains(t, w.condition("bad", v1alpha1.ConditionMet), "Unknown Invalid: ")
			assert.Contains(t, w.condition("bad", v1alpha1.ConditionMet), want)
			assert.Len(t, w.told("Invalid"), 1)
			assert.Empty(t, w.passesOf("bad"))
			assert.EqualValues(t, 5, w.replicas())
		})
	}
}

func TestCrossNamespaceTargetNeedsPermission(t *testing.T) {
	w := newWorld(t)
	api := fake.Deployment("api", 1, "100m", "")
	api.Namespace = "shop"
	w.Add(api)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Name = " Shop/API " })
	assert.Contains(t, w.start().met(), "Invalid")
	w.options.AllowCrossNamespace = true
	assert.Equal(t, "Deployment shop/api", w.start().last().Current.Subject().Workload.String())
}

func TestProfileStatus(t *testing.T) {
	w := newWorld(t)
	foreign, empty, upsideDown := profile("foreign", kpi.Latency), profile("empty", kpi.Latency), profile("upside-down", kpi.Throughput)
	foreign.Spec.Props.Endpoint, empty.Spec.Query, upsideDown.Spec.Minimize = "http://elsewhere.invalid", "", new(true)
	w.Add(foreign, empty, upsideDown)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives[0].MeasuredBy = "empty" })
	heal := w.failing("update", "kpiprofiles/status", errors.New("etcd is down"))
	w.start()
	heal()
	w.run(interval)
	check := func(name string, resolved bool, reason string) {
		object, err := w.Intents().KPIProfiles("default").Get(w.ctx, name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, resolved, object.Status.Resolved, name)
		assert.Contains(t, object.Status.Reason, reason)
	}
	check("p95", true, "its own query")
	check("foreign", false, "not one that the operator allows")
	check("empty", false, "no query")
	check("upside-down", true, "minimize: true is ignored")
	assert.Contains(t, w.met(), "Unknown NotMeasured: latency is unknown: KPIProfile default/empty is not resolved: it has no query")
	assert.Len(t, w.told("NotResolved"), 2)
	assert.Len(t, w.told("Overruled"), 1)
}

func TestMetricsFollowTheIntents(t *testing.T) {
	w := newWorld(t)
	registry := prometheus.NewPedanticRegistry()
	w.options.Registerer, w.planner = registry, wantsReplicas(6)
	w.start()
	require.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP trimtab_intent_actions_total Actions, by actuator and by result: performed, refused or failed.
# TYPE trimtab_intent_actions_total counter
trimtab_intent_actions_total{actuator="cpu",result="failed"} 0
trimtab_intent_actions_total{actuator="cpu",result="performed"} 0
trimtab_intent_actions_total{actuator="cpu",result="refused"} 0
trimtab_intent_actions_total{actuator="pod-removal",result="failed"} 0
trimtab_intent_actions_total{actuator="pod-removal",result="performed"} 0
trimtab_intent_actions_total{actuator="pod-removal",result="refused"} 0
trimtab_intent_actions_total{actuator="replicas",result="failed"} 0
trimtab_intent_actions_total{actuator="replicas",result="performed"} 1
trimtab_intent_actions_total{actuator="replicas",result="refused"} 0
# HELP trimtab_intent_objective_value An objective's value. It is absent while unknown.
# TYPE trimtab_intent_objective_value gauge
trimtab_intent_objective_value{intent="web",namespace="default",objective="latency"} 100
trimtab_intent_objective_value{intent="web",namespace="default",objective="load"} 50
`), "trimtab_intent_actions_total", "trimtab_intent_objective_value"))

	w.deleteIntent()
	w.step()
	count, err := testutil.GatherAndCount(registry, "trimtab_intent_objective_value", "trimtab_intent_condition")
	require.NoError(t, err)
	assert.Zero(t, count)

	require.NoError(t, w.controller.Stop(w.ctx))
	assert.NotNil(t, w.build(), "a successor can register the same metrics")
}
