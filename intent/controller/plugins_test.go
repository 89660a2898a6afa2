package controller_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
)

// knob is an actuator with a setting of its own, the size of a cache, which cachePlanner wants large.
// It has every optional interface, and reports each call for web to its hook.
type knob struct {
	size string
	hook func(call string) error
}

func (c *knob) called(subject intent.Subject, format string, args ...any) error {
	if subject.Intent.Name != "web" {
		return nil
	}
	return c.hook(fmt.Sprintf(format, args...))
}

func (*knob) Name() string { return "cache" }

func (*knob) Next(context.Context, intent.State, actuator.Goal) ([]actuator.Step, error) {
	return nil, nil
}

func (c *knob) Observe(_ context.Context, state intent.State) (intent.Settings, error) {
	return state.Settings().With("cache", c.size), c.called(state.Subject(), "Observe")
}

func (c *knob) Perform(_ context.Context, state intent.State, action actuator.Action) error {
	err := c.called(state.Subject(), "Perform")
	if state.Subject().Intent.Name == "web" {
		c.size = action.Settings.Get("cache")
	}
	return err
}

func (c *knob) Review(_ context.Context, state intent.State, _ actuator.Action, err error) {
	_ = c.called(state.Subject(), "Review action %v", err)
}

func (c *knob) Maintain(_ context.Context, state intent.State) error {
	return c.called(state.Subject(), "Maintain %s", state.Settings().Get("cache"))
}

func (c *knob) Forget(_ context.Context, subject intent.Subject) error {
	return c.called(subject, "Forget %s", subject.Workload.Name)
}

type cachePlanner struct{ *knob }

func (p cachePlanner) Plan(_ context.Context, current, _ intent.State) (plan planner.Plan, _ error) {
	if current.Settings().Get("cache") != "large" {
		plan.Actions = []actuator.Action{{Actuator: "cache", Settings: current.Settings().With("cache", "large")}}
	}
	return plan, p.called(current.Subject(), "Plan")
}

func (p cachePlanner) Review(_ context.Context, current intent.State, outcome planner.Outcome) {
	_ = p.called(current.Subject(), "Review plan %d", outcome.Performed)
}

func (p cachePlanner) Forget(subject intent.Subject) {
	_ = p.called(subject, "Unlearn %s", subject.Workload.Name)
}

// withCache returns the calls so far, each of which is also passed to fault.
func withCache(w *world, fault func(call string) error) *[]string {
	var calls []string
	plugin := &knob{size: "small", hook: func(call string) error {
		calls = append(calls, call)
		return fault(call)
	}}
	w.planner, w.actuators = cachePlanner{plugin}, append(w.actuators, plugin)
	w.options.Tracer = controller.TracerFunc(func(ctx context.Context, pass controller.Pass) error {
		return errors.Join(w.Trace(ctx, pass), plugin.called(pass.Current.Subject(), "Trace"))
	})
	return &calls
}

func noFault(string) error { return nil }

func TestPlugInsAreCalledInOrder(t *testing.T) {
	w := newWorld(t)
	calls := withCache(w, noFault)
	w.start()
	assert.Equal(t, []string{"Observe", "Plan", "Perform", "Review action <nil>", "Maintain large", "Trace", "Review plan 1"}, *calls)
	assert.Equal(t, []string{"cache=large"}, w.intent("web").Status.LastPlan.Actions)
	w.run(interval)
	assert.False(t, w.seen().Settled, "a custom setting has changed")
	w.run(settle)
	assert.True(t, w.seen().Settled)
}

func TestFaultyPlugInHarmsOnlyItsOwnIntent(t *testing.T) {
	for call, want := range map[string]string{
		"Observe": "False PlanFailed", "Plan": "False PlanFailed", "Perform": "False ActionFailed",
		"Review action <nil>": "True Active", "Maintain large": "True Active", "Trace": "True Active", "Review plan 1": "True Active",
	} {
		for kind, fault := range map[string]func() error{"error": func() error { return errors.New("oops") }, "panic": func() error { panic("oops") }} {
			t.Run(call+" "+kind, func(t *testing.T) {
				w := newWorld(t)
				calls := withCache(w, func(made string) error {
					if made == call {
						return fault()
					}
					return nil
				})
				w.Add(fake.Deployment("zoo", 1, "100m", ""), newIntent("zoo", "zoo"))
				w.start()
				assert.Contains(t, *calls, call)
				assert.Contains(t, w.acting(), want)
				assert.Contains(t, w.met(), "True Met")
				assert.Contains(t, w.condition("zoo", v1alpha1.ConditionActing), "True Active")
				if want == "False PlanFailed" {
					assert.Contains(t, w.acting(), "oops")
					assert.NotContains(t, *calls, "Perform")
					assert.NotContains(t, *calls, "Review plan 0")
					assert.Equal(t, call == "Plan", slices.Contains(*calls, "Maintain small"), "upkeep needs only the setting")
				}
			})
		}
	}
}

func TestPlugInsLetGo(t *testing.T) {
	for name, c := range map[string]struct {
		event   func(*world)
		unlearn bool
	}{
		"deleted":    {func(w *world) { w.deleteIntent() }, true},
		"retargeted": {func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.TargetRef.Name = "api" }) }, true},
		"replaced":   {func(w *world) { w.deleteIntent(); w.Add(newIntent("web", "api")) }, true},
		"inactive":   {func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) }) }, false},
		"invalid":    {func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Objectives = nil }) }, false},
		"without its workload": {func(w *world) {
			require.NoError(w.t, w.Client().AppsV1().Deployments("default").Delete(w.ctx, "web", metav1.DeleteOptions{}))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			calls := withCache(w, noFault)
			w.start()
			*calls = nil
			c.event(w)
			w.run(settle)
			assert.Equal(t, 1, count(*calls, "Forget web"))
			assert.Equal(t, c.unlearn, slices.Contains(*calls, "Unlearn web"))
			assert.NotContains(t, *calls, "Maintain large")
		})
	}
}

func TestPlugInsLetGoOfWhatEndedWhileNoControllerRan(t *testing.T) {
	for name, event := range map[string]func(*world){
		"deleted":  (*world).deleteIntent,
		"inactive": func(w *world) { w.edit(func(i *v1alpha1.Intent) { i.Spec.Active = new(false) }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			calls := withCache(w, noFault)
			w.learning()
			w.start().run(6 * time.Minute)
			event(w)
			w.start().run(settle)
			assert.Equal(t, 1, count(*calls, "Forget web"))
		})
	}
}

func TestLettingGoIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	failures := 2
	calls := withCache(w, func(call string) error {
		if call == "Forget web" && failures > 0 {
			failures--
			return errors.New("not now")
		}
		return nil
	})
	w.start().deleteIntent()
	w.run(5 * time.Minute)
	assert.Equal(t, 3, count(*calls, "Forget web"))
	assert.Equal(t, 1, count(*calls, "Unlearn web"))
}

func TestActionOfAnUnknownActuatorFails(t *testing.T) {
	w := newWorld(t)
	w.actuators, w.planner = nil, wantsReplicas(5)
	assert.Contains(t, w.start().acting(), `no actuator named "replicas"`)
}

func count(calls []string, call string) int {
	return len(slices.DeleteFunc(slices.Clone(calls), func(each string) bool { return each != call }))
}

// renamed is a built-in actuator under another name, which says what settings it changes.
type renamed struct {
	actuator.Actuator
	apply func(from, to intent.Settings) intent.Settings
}

func (renamed) Name() string { return "mine" }

func (r renamed) Apply(from, to intent.Settings) intent.Settings { return r.apply(from, to) }

func (r renamed) Maintain(ctx context.Context, state intent.State) error {
	return r.Actuator.(actuator.Maintainer).Maintain(ctx, state)
}

func TestActuatorIsKnownByItsSettings(t *testing.T) {
	acts := func(action func(intent.State) actuator.Action) planner.Func {
		return func(_ context.Context, current, _ intent.State) (planner.Plan, error) {
			return planner.Plan{Actions: []actuator.Action{action(current)}}, nil
		}
	}
	withCPU := func(w *world) *world {
		cpu := actuator.NewCPU(w.Client())
		w.actuators = []actuator.Actuator{renamed{cpu, cpu.(actuator.Applier).Apply}}
		return w
	}
	t.Run("it applies only its own part", func(t *testing.T) {
		w := withCPU(newWorld(t))
		w.planner = acts(func(intent.State) actuator.Action {
			return actuator.Action{Actuator: "mine", Settings: intent.Settings{CPU: 600}}
		})
		assert.Equal(t, []string{"cpu 500m→600m"}, w.start().intent("web").Status.LastPlan.Actions)
		assert.Equal(t, 1, w.last().Outcome.Performed)
	})
	t.Run("it keeps up no size that nobody chose", func(t *testing.T) {
		w := withCPU(newWorld(t)).start()
		w.stuckRelease("3")
		w.run(settle)
		assert.Zero(t, w.resizePatches())
	})
	t.Run("removing a pod is shrinking", func(t *testing.T) {
		w := newWorld(t)
		w.actuators = []actuator.Actuator{renamed{actuator.NewPodRemoval(w.Client()), func(from, to intent.Settings) intent.Settings {
			from.Replicas = to.Replicas
			return from
		}}}
		w.source.Unset("p95")
		w.planner = acts(func(current intent.State) actuator.Action {
			return actuator.Action{Actuator: "mine", Settings: current.Settings(), Pod: w.Pods()[0].Name}
		})
		require.ErrorIs(t, w.start().last().Outcome.Err, controller.ErrRefused)
	})
}
