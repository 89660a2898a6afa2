package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// ErrRefused is wrapped by the Outcome's error when the controller, and not an actuator, stopped a plan.
var ErrRefused = errors.New("refused")

// perform carries out the plan's actions in order, up to the first that fails or is refused.
func (c *Controller) perform(ctx context.Context, t *tracked, e *evaluation, measured intent.State) {
	for i, action := range e.outcome.Plan.Actions {
		action.Settings = effectOf(action, e.settings)
		err := c.performOne(ctx, t, e, intent.Derive(measured, intent.WithSettings(e.settings)), action)
		if err != nil {
			e.outcome.Err = fmt.Errorf("%s: %w", e.steps[i], err)
			return
		}
		e.settings = action.Settings
		e.outcome.Performed++
	}
}

func (c *Controller) performOne(ctx context.Context, t *tracked, e *evaluation, state intent.State, action actuator.Action) (err error) {
	index := slices.IndexFunc(c.actuators, func(each actuator.Actuator) bool { return each.Name() == action.Actuator })
	if index < 0 {
		return fmt.Errorf("the controller has no actuator named %q", action.Actuator)
	}
	performer := c.actuators[index]
	defer func() { c.metrics.countAction(action.Actuator, err) }()
	if latest, ok := get[*v1alpha1.Intent](c.caches.intents, t.name); !ok || !sameSpec(latest, t.object) {
		return fmt.Errorf("%w: the intent changed while the plan was made", ErrRefused)
	}
	if reason := objection(state, action); reason != "" {
		return fmt.Errorf("%w: %s", ErrRefused, reason)
	}
	from, to := state.Settings(), action.Settings
	earlierCPU := t.status.current.CPU
	if to.CPU != from.CPU {
		t.target.resized = state.Observation().Revision
		if err := c.recordCPU(ctx, t, e, to.CPU); err != nil {
			t.status.current.CPU = earlierCPU
			return err
		}
	}
	err = c.guard(ctx, action.Actuator, func() error { return performer.Perform(ctx, state, action) })
	if err != nil {
		t.status.current.CPU = earlierCPU
	}
	if to.Replicas != from.Replicas {
		t.target.replicas.wrote(e.workload, from.Replicas, to.Replicas, c.options.Clock.Now(), err)
	}
	if reviewer, ok := performer.(actuator.Reviewer); ok {
		c.notify(ctx, action.Actuator, func() { reviewer.Review(ctx, state, action, err) })
	}
	return err
}

// recordCPU stores a size before any pod gets it. Otherwise a controller that died
// in between would leave a successor that sets the pods back.
func (c *Controller) recordCPU(ctx context.Context, t *tracked, e *evaluation, size intent.MilliCPU) error {
	t.status.current.CPU = cpuStatus(e.workload, e.snapshot.Subject.Container, size)
	if err := c.writeStatus(ctx, t, e.now); err != nil {
		return fmt.Errorf("cannot record the size: %w", err)
	}
	return nil
}

// effectOf returns the settings once an action is done. A built-in actuator applies
// only its own part, whatever else the planner left in the action.
func effectOf(action actuator.Action, from intent.Settings) intent.Settings {
	switch action.Actuator {
	case actuator.ReplicasName, actuator.PodRemovalName:
		from.Replicas = action.Settings.Replicas
	case actuator.CPUName:
		from.CPU = action.Settings.CPU
	default:
		return action.Settings
	}
	return from
}

// objection says why an action is not safe, or returns "". A workload that is
// already outside its limits may move towards them.
func objection(state intent.State, action actuator.Action) string {
	from, to := state.Settings(), action.Settings
	limits, observation := state.Subject().Limits, state.Observation()
	if action.Actuator == actuator.PodRemovalName {
		to.Replicas = min(to.Replicas, from.Replicas-1)
	}
	releases := action.Claim != nil && len(action.Claim.Release) > 0
	switch {
	case to.Replicas > max(from.Replicas, limits.MaxReplicas):
		return fmt.Sprintf("the limit is %d replicas", limits.MaxReplicas)
	case to.Replicas < min(from.Replicas, limits.MinReplicas):
		return fmt.Sprintf("the limits and the disruption budget need %d replicas", limits.MinReplicas)
	case to.CPU != from.CPU && !observation.Resizable:
		return "the pods cannot be resized in place"
	case to.CPU > max(from.CPU, limits.MaxCPU):
		return fmt.Sprintf("the limit is %v of CPU", limits.MaxCPU)
	case to.CPU < min(from.CPU, limits.MinCPU):
		return fmt.Sprintf("the minimum is %v of CPU", limits.MinCPU)
	case !observation.MayShrink && (to.Replicas < from.Replicas || to.CPU < from.CPU || releases):
		return "nothing shrinks while an objective is unknown, or just after"
	}
	return ""
}

// describe puts each action in words, such as "replicas 3→5".
func describe(actions []actuator.Action, from intent.Settings) []string {
	var steps []string
	for _, action := range actions {
		to := effectOf(action, from)
		var changes []string
		if action.Pod != "" {
			changes = append(changes, action.Actuator+" "+action.Pod)
		}
		if claim := action.Claim; claim != nil {
			changes = append(changes, fmt.Sprintf("reserve room for %d pods", claim.Pods))
		}
		if to.Replicas != from.Replicas {
			changes = append(changes, fmt.Sprintf("replicas %d→%d", from.Replicas, to.Replicas))
		}
		if to.CPU != from.CPU {
			changes = append(changes, fmt.Sprintf("cpu %v→%v", from.CPU, to.CPU))
		}
		for name, value := range to.Custom() {
			if value != from.Get(name) {
				changes = append(changes, string(name)+"="+value)
			}
		}
		steps = append(steps, clip(cmp.Or(strings.Join(changes, ", "), action.Actuator)))
		from = to
	}
	return steps
}
