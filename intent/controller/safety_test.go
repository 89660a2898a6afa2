package controller_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
)

// removesAPod leaves the replicas out of its action, as a careless planner might.
func removesAPod(_ context.Context, current, _ intent.State) (plan planner.Plan, _ error) {
	for name := range current.Pods() {
		plan.Actions = []actuator.Action{{Actuator: actuator.PodRemovalName, Pod: name, Settings: current.Settings()}}
	}
	return plan, nil
}

func releasesANode(_ context.Context, current, _ intent.State) (planner.Plan, error) {
	claim := &nodegroup.Claim{Pods: 4, Release: []nodegroup.InstanceID{"1"}}
	return planner.Plan{Actions: []actuator.Action{{Actuator: "cache", Settings: current.Settings(), Claim: claim}}}, nil
}

func TestNothingShrinksWhileAnObjectiveIsUnknown(t *testing.T) {
	breakages := map[string]func(*world){
		"an outage":         func(w *world) { w.source.SetOutage(errors.New("connection refused")) },
		"no series":         func(w *world) { w.source.Unset("p95") },
		"NaN":               func(w *world) { w.source.Set("p95", math.NaN()) },
		"infinity":          func(w *world) { w.source.Set("p95", math.Inf(1)) },
		"negative infinity": func(w *world) { w.source.Set("p95", math.Inf(-1)) },
		"minus one":         func(w *world) { w.source.Set("p95", -1) },
		"several series":    func(w *world) { w.source.SetByHost("p95", "pod", map[string]float64{"a": 1, "b": 2}) },
		"an unknown load":   func(w *world) { w.source.Unset("rps") },
		"a source that panics": func(w *world) {
			w.source.Handle("p95", func(context.Context, kpi.Query) ([]kpi.Series, error) { panic("oops") })
		},
		"a missing profile": func(w *world) {
			require.NoError(w.t, w.Intents().KPIProfiles("default").Delete(w.ctx, "p95", metav1.DeleteOptions{}))
		},
	}
	for name, breakage := range breakages {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.actuators = append(w.actuators, &knob{hook: noFault})
			breakage(w.start())
			for _, w.planner = range []planner.Planner{wantsReplicas(3), wantsCPU(400), planner.Func(removesAPod), planner.Func(releasesANode)} {
				w.run(2 * interval)
				require.ErrorIs(t, w.last().Outcome.Err, controller.ErrRefused)
			}
			assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
			assert.Contains(t, w.met(), "Unknown NotMeasured")
			assert.Len(t, w.told("Refused"), 1)

			w.planner = wantsReplicas(5)
			w.run(interval)
			assert.EqualValues(t, 5, w.replicas(), "it may still grow")
		})
	}
}

func TestNothingShrinksJustAfterAnOutage(t *testing.T) {
	for name, between := range map[string]func(*world){"": func(*world) {}, "and a restart": func(w *world) { w.start() }} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.source.SetOutage(errors.New("connection refused"))
			w.planner = wantsReplicas(1)
			w.start().run(10 * time.Minute)
			w.source.SetOutage(nil)
			between(w)
			w.run(settle - interval)
			assert.EqualValues(t, 4, w.replicas())
			w.run(interval)
			assert.EqualValues(t, 1, w.replicas())
		})
	}
}

func TestLimitsHoldWhateverThePlanner(t *testing.T) {
	for name, c := range map[string]struct {
		plan    planner.Planner
		refusal string
	}{
		"too many replicas":  {wantsReplicas(7), "the limit is 6 replicas"},
		"too few replicas":   {wantsReplicas(3), "need 4 replicas"},
		"a pod too few":      {planner.Func(removesAPod), "need 4 replicas"},
		"too much CPU":       {wantsCPU(1001), "the limit is 1000m"},
		"too little CPU":     {wantsCPU(249), "the minimum is 250m"},
		"the most replicas":  {wantsReplicas(6), ""},
		"the most CPU":       {wantsCPU(1000), ""},
		"the least CPU":      {wantsCPU(250), ""},
		"a negative request": {wantsCPU(-1), "the minimum is 250m"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.options.Limits = intent.Limits{MaxReplicas: 6, MinCPU: 250}
			w.edit(func(i *v1alpha1.Intent) {
				i.Spec.Limits = v1alpha1.Limits{MinReplicas: new(int32(4)), MaxReplicas: new(int32(50)), MaxCPU: new(resource.MustParse("1"))}
			})
			w.planner = c.plan
			outcome := w.start().last().Outcome
			assert.Len(t, w.told("LimitsNarrowed"), 1)
			if c.refusal == "" {
				assert.Equal(t, 1, outcome.Performed)
				return
			}
			require.ErrorIs(t, outcome.Err, controller.ErrRefused)
			assert.Contains(t, w.intent("web").Status.LastPlan.Error, c.refusal)
			w.run(settle)
			assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
		})
	}
}

func TestWorkloadOutsideItsLimitsMayMoveTowardsThem(t *testing.T) {
	w := newWorld(t)
	w.options.Limits.MaxReplicas = 2
	w.planner = wantsReplicas(3)
	assert.EqualValues(t, 3, w.start().replicas())
}

func TestDisruptionBudgetSetsAFloor(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*policyv1.PodDisruptionBudget)
		floor  int32
	}{
		"by label":            {func(*policyv1.PodDisruptionBudget) {}, 3},
		"over the namespace":  {func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector = &metav1.LabelSelector{} }, 3},
		"above the replicas":  {func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.FromInt32(9)) }, 4},
		"as a percentage":     {func(b *policyv1.PodDisruptionBudget) { b.Spec.MinAvailable = new(intstr.FromString("50%")) }, 1},
		"of other pods":       {func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector.MatchLabels["a"] = "b" }, 1},
		"of no pods":          {func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector = nil }, 1},
		"in other namespaces": {func(b *policyv1.PodDisruptionBudget) { b.Namespace = "other" }, 1},
		"by expression": {func(b *policyv1.PodDisruptionBudget) {
			b.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Exists"}}}
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			budget := fake.Budget("web", 3)
			c.change(budget)
			w.Add(budget)
			w.planner = wants(func(s *intent.Settings) { s.Replicas-- })
			w.start().run(2 * time.Minute)
			assert.Equal(t, c.floor, w.replicas())
			assert.Equal(t, c.floor, w.last().Current.Subject().Limits.MinReplicas)
		})
	}
}

func TestInactiveIntentPlansButNeverActs(t *testing.T) {
	w := newWorld(t)
	w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) })
	w.planner = wantsReplicas(9)
	w.start().run(10 * time.Minute)
	assert.EqualValues(t, 4, w.replicas())
	assert.Contains(t, w.acting(), "False Inactive")
	assert.Equal(t, []string{"replicas 4→9"}, w.intent("web").Status.LastPlan.Actions)
	assert.Equal(t, []string{"web Normal Proposed: not performed: replicas 4→9 (as scripted)"}, w.told("Proposed"))

	w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = nil })
	w.step()
	assert.EqualValues(t, 9, w.replicas())
}

func TestDryRunWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.options.DryRun = true
	w.planner = &learner{Func: wants(func(s *intent.Settings) { s.Replicas, s.CPU = 9, 900 })}
	requests := w.requestsDuring(func() {
		w.start().run(20 * time.Minute)
		require.NoError(t, w.controller.Stop(w.ctx))
	})
	for _, request := range requests {
		assert.Contains(t, []string{"get", "list"}, request.Verb, request)
	}
	assert.Empty(t, w.events)
	assert.Equal(t, "DryRun", w.last().Mode)
	assert.Len(t, w.last().Outcome.Plan.Actions, 2)
}

func TestWorkloadThatWasTurnedOffStaysOff(t *testing.T) {
	w := newWorld(t)
	w.scale(0)
	w.planner = wantsReplicas(2)
	w.start().run(settle)
	assert.Zero(t, w.replicas())
	assert.Contains(t, w.acting(), "False ScaledToZero")
}

func TestPlanIsDroppedIfTheIntentChangedMeanwhile(t *testing.T) {
	w := newWorld(t)
	w.planner = wants(func(s *intent.Settings) {
		s.Replicas = 9
		if w.intent("web").Spec.Active == nil {
			w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) })
		}
	})
	assert.EqualValues(t, 4, w.start().replicas())
}

func TestFailedActionSkipsTheRestOfThePlan(t *testing.T) {
	w := newWorld(t)
	heal := w.failing("update", "deployments/scale", errors.New("etcd is down"))
	w.planner = wants(func(s *intent.Settings) { s.Replicas, s.CPU = 5, 600 })
	w.start().run(settle)
	assert.Equal(t, map[intent.MilliCPU]int{500: 4}, w.sizes())
	assert.Regexp(t, "^False ActionFailed: replicas 4→5: .*etcd is down", w.acting())
	heal()
	w.run(settle)
	assert.Equal(t, map[intent.MilliCPU]int{600: 5}, w.sizes())
	assert.Contains(t, w.acting(), "True Active")
}
