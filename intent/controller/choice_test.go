package controller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
)

func (w *world) choosePlanner(name string) {
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Planner = name })
	w.step()
}

func TestAnUnknownPlannerIsNamedAndNothingIsPlanned(t *testing.T) {
	w := newWorld(t)
	w.options.Planners = map[string]planner.Planner{"six": wantsReplicas(6), "nine": wantsReplicas(9)}
	w.start().choosePlanner("sixx")
	assert.Contains(t, w.acting(), `spec.planner is "sixx", and this controller offers nine, six`)
	assert.EqualValues(t, 4, w.replicas())

	w.choosePlanner("six")
	assert.EqualValues(t, 6, w.replicas())
}

func TestPlannersThatNoIntentCouldUseAreRefused(t *testing.T) {
	w := newWorld(t)
	for want, planners := range map[string]map[string]planner.Planner{
		`"" cannot name`: {"": w.planner}, `"My Planner" cannot name`: {"My Planner": w.planner}, `"mine" is nil`: {"mine": nil},
	} {
		_, err := controller.New(w.Client(), w.Intents(), w.source, w.planner, nil, controller.Options{Planners: planners})
		assert.ErrorContains(t, err, want)
	}
}

func TestEachPlannerKeepsItsOwnMemory(t *testing.T) {
	w := newWorld(t)
	other, usual := w.learning(), w.learning()
	w.options.Planners = map[string]planner.Planner{"usual": usual, "other": other, "forgetful": wants(func(*intent.Settings) {})}
	w.start().run(10 * time.Minute)
	learned := usual.plans

	w.choosePlanner("other")
	assert.Equal(t, []int{0, 1}, []int{usual.plans, other.plans}, "the other starts cold")
	w.run(20 * time.Minute)
	learnedByOther := other.plans
	w.choosePlanner("forgetful")
	w.run(10 * time.Minute)

	w.choosePlanner("usual")
	assert.Equal(t, learned+1, usual.plans, "the default planner's memory is also that of its name")
	w.choosePlanner("other")
	assert.Equal(t, learnedByOther+1, other.plans)

	w.deleteIntent()
	w.run(time.Minute)
	assert.Empty(t, w.memories())
}

type wrapper struct{ planner.Planner }

func (w wrapper) Unwrap() planner.Planner { return w.Planner }

func TestAWrappedPlannerRemembers(t *testing.T) {
	w := newWorld(t)
	w.planner = wrapper{wrapper{w.learning()}}
	w.start().run(10 * time.Minute)
	require.NoError(t, w.controller.Stop(w.ctx))

	second := w.learning()
	w.planner = wrapper{second}
	w.start()
	assert.Greater(t, second.plans, 40)
}

func TestAPlanWithNoActionsShowsItsReason(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(6)
	w.start()
	w.planner = planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
		return planner.Plan{Reason: "awaiting approval"}, nil
	})
	w.run(2 * time.Minute)
	status := w.intent("web").Status
	assert.Equal(t, "awaiting approval", status.PlanReason)
	assert.Equal(t, []string{"replicas 4→6"}, status.LastPlan.Actions, "the last change still shows")
}

func TestAProposalWhoseReasonQuotesAMeasurementIsNotRewritten(t *testing.T) {
	w := newWorld(t)
	w.setActive(false)
	passes := 0
	w.planner = planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
		plan, err := wantsReplicas(6)(ctx, current, desired)
		passes++
		plan.Reason = fmt.Sprintf("forecast %d requests/s: replicas 4→6", 500+passes)
		return plan, err
	})
	w.start().run(time.Minute)
	assert.Empty(t, w.requestsDuring(func() { w.run(8 * time.Minute) }))
	first := w.intent("web").Status.PlanReason
	w.run(2 * time.Minute)
	assert.NotEqual(t, first, w.intent("web").Status.PlanReason, "it is refreshed like any small difference")
}
