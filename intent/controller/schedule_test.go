package controller_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// unset stands for a bound that a schedule does not give.
const unset = -1

// schedule gives web a daily window that opens after the delay, and returns when that is.
func (w *world) schedule(name string, delay, duration time.Duration, least, most int32) (opens time.Time) {
	opens = w.Clock().Now().Add(delay).UTC().Truncate(time.Minute)
	added := v1alpha1.Schedule{Name: name, Start: fmt.Sprintf("%d %d * * *", opens.Minute(), opens.Hour()), Duration: duration.String()}
	if least != unset {
		added.MinReplicas = &least
	}
	if most != unset {
		added.MaxReplicas = &most
	}
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Schedules = append(object.Spec.Schedules, added) })
	return opens
}

func (w *world) runUntil(at time.Time) { w.run(at.Sub(w.Clock().Now())) }

func (w *world) bounds() v1alpha1.BoundsStatus {
	bounds := w.intent("web").Status.Bounds
	require.NotNil(w.t, bounds)
	return *bounds
}

func TestStatedBoundsHoldUnderAnyPlanner(t *testing.T) {
	for name, build := range map[string]func(*world) planner.Planner{
		"astar":        func(w *world) planner.Planner { return astar.New(w.actuators, astar.Options{}) },
		"proportional": func(*world) planner.Planner { return proportional.New(proportional.Options{}) },
		"empty":        func(w *world) planner.Planner { return w.planner },
		"too few":      func(*world) planner.Planner { return wantsReplicas(1) },
		"too many":     func(*world) planner.Planner { return wantsReplicas(25) },
		"failing": func(*world) planner.Planner {
			return planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) {
				return planner.Plan{}, errors.New("no plan")
			})
		},
		"panicking": func(*world) planner.Planner {
			return planner.Func(func(context.Context, intent.State, intent.State) (planner.Plan, error) { panic("no plan") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.planner = build(w)
			w.edit(func(object *v1alpha1.Intent) { object.Spec.Limits.MaxReplicas = new(int32(6)) })
			sale := w.schedule("sale", 20*time.Minute, 10*time.Minute, 12, 14)
			quiet := w.schedule("quiet", 40*time.Minute, 5*time.Minute, unset, 2)
			night := w.schedule("night", 50*time.Minute, 5*time.Minute, unset, 0)
			w.start().runUntil(sale.Add(-10 * time.Minute))
			assert.LessOrEqual(t, w.replicas(), int32(6))
			assert.Contains(t, w.bounds().Message, `schedule "sale" opens at `+sale.Format(time.RFC3339))

			w.runUntil(sale.Add(-interval))
			assert.Equal(t, v1alpha1.WindowPreparing, w.bounds().Windows[0].Phase)
			w.Advance(10*time.Minute, w.step, func() {
				require.GreaterOrEqual(t, w.sizes()[500], 12, "ready, and of the template's size")
				require.LessOrEqual(t, w.replicas(), int32(14))
			})
			assert.Equal(t, v1alpha1.WindowOpen, w.bounds().Windows[0].Phase)
			assert.Contains(t, w.bounds().Message, `at least 12 replicas (schedule "sale")`)
			w.run(interval)
			assert.LessOrEqual(t, w.replicas(), int32(6), "spec.limits holds again")

			w.runUntil(quiet)
			assert.LessOrEqual(t, w.replicas(), int32(2))
			w.runUntil(night.Add(-interval))
			before := w.replicas()
			require.Positive(t, before)
			w.run(5 * time.Minute)
			assert.Zero(t, w.replicas())
			w.run(interval)
			assert.Equal(t, before, w.replicas())
			assert.Empty(t, w.told("Refused"))
		})
	}
}

func TestAnIntentWithOnlyLimitsIsLeftToItsPlanner(t *testing.T) {
	w := newWorld(t)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.Limits.MinReplicas = new(int32(6)) })
	w.start().run(5 * time.Minute)
	assert.EqualValues(t, 4, w.replicas())
	assert.Nil(t, w.intent("web").Status.Bounds)
}

func TestWhatStatedBoundsYieldTo(t *testing.T) {
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("7")}},
	}
	for name, c := range map[string]struct {
		change      func(*world)
		least, most int32
		want        int32
		says        string
	}{
		"the operator's maximum": {func(w *world) { w.options.Limits.MaxReplicas = 9 }, 20, unset, 9, "the operator allows no more than 9"},
		"the operator's minimum": {func(w *world) { w.options.Limits.MinReplicas = 2 }, unset, 0, 2, "cannot scale to zero, because the operator's minimum is 2"},
		"a quota":                {func(w *world) { w.Add(quota); w.Step() }, 20, unset, 7, "minReplicas is 20, but ResourceQuota pods"},
		"a lack of nodes":        {func(*world) {}, 40, unset, 40, `fewer than the 40 pods of schedule "now" are ready, as some fit no node`},
		"a disruption budget":    {func(w *world) { w.Add(fake.Budget("web", 1)) }, unset, 0, 1, "a disruption budget's minAvailable keeps 1"},
		"a person's zero":        {func(w *world) { w.scale(0) }, 20, unset, 0, "ScaledToZero"},
		"a pause":                {func(w *world) { w.setPaused("true") }, unset, 0, 4, "replicas 4→0"},
		"a dry run":              {func(w *world) { w.options.DryRun = true }, unset, 0, 4, ""},
		"spec.active": {func(w *world) {
			w.edit(func(object *v1alpha1.Intent) { object.Spec.Active = new(false) })
		}, 20, unset, 4, "replicas 4→20"},
		"not unknown objectives": {func(w *world) { w.source.Fail("p95", errors.New("down")) }, unset, 2, 2, `at most 2 (schedule "now")`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.change(w)
			w.schedule("now", 0, time.Hour, c.least, c.most)
			w.start().run(3 * time.Minute)
			assert.Equal(t, c.want, w.replicas())
			stored := w.intent("web")
			assert.Contains(t, fmt.Sprint(stored.Status.Bounds, stored.Status.LastPlan, w.met(), w.acting()), c.says)
			assert.Nil(t, stored.Status.Sleep)
			assert.Empty(t, stored.Finalizers)
		})
	}
}

func TestFallbackIsAFloorWhileAnObjectiveIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.planner = wantsReplicas(4)
	w.edit(func(object *v1alpha1.Intent) { object.Spec.FallbackReplicas = new(int32(8)) })
	w.source.Fail("rps", errors.New("down"))
	w.start().run(5 * time.Minute)
	assert.EqualValues(t, 4, w.replicas(), "the load has no target")

	w.source.Fail("p95", errors.New("down"))
	w.run(settle)
	assert.EqualValues(t, 4, w.replicas(), "a short gap buys nothing")
	w.run(interval)
	assert.EqualValues(t, 8, w.replicas())
	assert.Contains(t, w.bounds().Message, "at least 8 replicas (spec.fallbackReplicas")
	w.start().run(5 * time.Minute)
	assert.EqualValues(t, 8, w.replicas(), "a restart takes nothing away")

	w.scale(10)
	w.run(5 * time.Minute)
	assert.EqualValues(t, 10, w.replicas(), "it is no ceiling")
	w.source.Set("p95", 100)
	w.source.Set("rps", 50)
	w.run(2 * settle)
	assert.EqualValues(t, 4, w.replicas())
}

func TestInvalidTimeFieldsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*v1alpha1.IntentSpec){
		`spec.schedules[0]: the time zone "Mars/Olympus" is unknown`: func(s *v1alpha1.IntentSpec) { s.Schedules[0].TimeZone = "Mars/Olympus" },
		`spec.schedules[0]: the schedule "0 25 * * *"`:               func(s *v1alpha1.IntentSpec) { s.Schedules[0].Start = "0 25 * * *" },
		"give a place, such as America/New_York":                     func(s *v1alpha1.IntentSpec) { s.Schedules[0].TimeZone = "EST" },
		"no such date exists":                                        func(s *v1alpha1.IntentSpec) { s.Schedules[0].Start = "0 0 30 2 *" },
		"a start of more than 256":                                   func(s *v1alpha1.IntentSpec) { s.Schedules[0].Start = strings.Repeat("1,", 1000) },
		`spec.schedules[0].duration is "2 hours"`:                    func(s *v1alpha1.IntentSpec) { s.Schedules[0].Duration = "2 hours" },
		`spec.schedules[0].duration is "400d"`:                       func(s *v1alpha1.IntentSpec) { s.Schedules[0].Duration = "400d" },
		`spec.schedules[0].duration is ""`:                           func(s *v1alpha1.IntentSpec) { s.Schedules[0].Duration = "" },
		"spec.schedules[0].name is":                                  func(s *v1alpha1.IntentSpec) { s.Schedules[0].Name = strings.Repeat("n", 64) },
		"minReplicas 5 is above maxReplicas 0":                       func(s *v1alpha1.IntentSpec) { s.Schedules[0].MaxReplicas = new(int32(0)) },
		"has a negative number":                                      func(s *v1alpha1.IntentSpec) { s.Schedules[0].MinReplicas = new(int32(-1)) },
		"has neither":                                                func(s *v1alpha1.IntentSpec) { s.Schedules[0].MinReplicas = nil },
		`spec.schedules[1].name "sale" is used twice`:                func(s *v1alpha1.IntentSpec) { s.Schedules = append(s.Schedules, s.Schedules[0]) },
		"spec.schedules has 21 entries":                              func(s *v1alpha1.IntentSpec) { s.Schedules = make([]v1alpha1.Schedule, 21) },
		`spec.idleAfter is "0s"`:                                     func(s *v1alpha1.IntentSpec) { s.IdleAfter = "0s" },
		"spec.fallbackReplicas is 0":                                 func(s *v1alpha1.IntentSpec) { s.FallbackReplicas = new(int32(0)) },
		"spec.fallbackReplicas 9 is above": func(s *v1alpha1.IntentSpec) {
			s.FallbackReplicas, s.Limits.MaxReplicas = new(int32(9)), new(int32(8))
		},
	} {
		w := newWorld(t)
		w.schedule("sale", 0, time.Hour, 5, unset)
		w.edit(func(object *v1alpha1.Intent) { spoil(&object.Spec) })
		assert.Contains(t, w.start().acting(), want)
		assert.EqualValues(t, 4, w.replicas())
	}
}
