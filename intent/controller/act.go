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
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// ErrRefused is wrapped by the Outcome's error when the controller, and not an actuator, stopped a plan.
var ErrRefused = errors.New("refused")

// scopedActuator is an actuator with what is known of the settings that it changes.
type scopedActuator struct {
	actuator.Actuator
	apply func(from, to intent.Settings) intent.Settings
	// setsReplicas and setsCPU are false for an actuator that does not say.
	setsReplicas, setsCPU bool
}

func withScopes(actuators []actuator.Actuator) []scopedActuator {
	scoped := make([]scopedActuator, len(actuators))
	for i, each := range actuators {
		scoped[i] = scopedActuator{Actuator: each, apply: func(_, to intent.Settings) intent.Settings { return to }}
		applier, says := each.(actuator.Applier)
		if !says {
			applier, says = releasedScopes[each.Name()]
		}
		if says {
			changed := applier.Apply(intent.Settings{}, intent.Settings{Replicas: 1, CPU: 1})
			scoped[i] = scopedActuator{each, applier.Apply, changed.Replicas != 0, changed.CPU != 0}
		}
	}
	return scoped
}

// releasedScopes keep the meaning that three names had before actuators could state
// their settings. They also cover a wrapper that hides a built-in actuator's Apply.
var releasedScopes = map[string]actuator.Applier{
	actuator.ReplicasName: replicasOnly{}, actuator.PodRemovalName: replicasOnly{}, actuator.CPUName: cpuOnly{},
}

type (
	replicasOnly struct{}
	cpuOnly      struct{}
)

func (replicasOnly) Apply(from, to intent.Settings) intent.Settings {
	from.Replicas = to.Replicas
	return from
}

func (cpuOnly) Apply(from, to intent.Settings) intent.Settings {
	from.CPU = to.CPU
	return from
}

func (c *Controller) actuatorNamed(name string) *scopedActuator {
	if i := slices.IndexFunc(c.actuators, func(each scopedActuator) bool { return each.Name() == name }); i >= 0 {
		return &c.actuators[i]
	}
	return nil
}

// perform carries out the plan's actions in order, up to the first that fails or is refused.
func (c *Controller) perform(ctx context.Context, t *tracked, e *evaluation, measured intent.State) {
	if err := c.checkQuota(t, e); err != nil {
		e.outcome.Err = err
		return
	}
	for i, action := range e.outcome.Plan.Actions {
		action.Settings = c.effectOf(action, e.settings)
		err := c.performOne(ctx, t, e, intent.Derive(measured, intent.WithSettings(e.settings)), action)
		if err != nil {
			e.outcome.Err = fmt.Errorf("%s: %w", e.steps[i], err)
			return
		}
		e.settings = action.Settings
		e.outcome.Performed++
	}
}

// checkQuota refuses a plan for more and larger pods than a quota holds together. The next one can then only add replicas.
func (c *Controller) checkQuota(t *tracked, e *evaluation) error {
	settings := e.settings
	for _, action := range e.outcome.Plan.Actions {
		settings = c.effectOf(action, settings)
		replicas, size := settings.Replicas, settings.CPU
		if claim := action.Claim; claim != nil {
			replicas, size = max(replicas, int32(claim.Pods)), max(size, t.target.admitted.SizeIn(claim.MilliCPU))
		}
		if cause, exceeds := e.bounds.Exceeds(replicas, size); exceeds {
			c.refuseSize(t, e.settings.CPU, size, cause)
			return fmt.Errorf("%w: %s cannot hold %d pods of %v", ErrRefused, cause.Name, replicas, size)
		}
	}
	return nil
}

func (c *Controller) performOne(ctx context.Context, t *tracked, e *evaluation, state intent.State, action actuator.Action) (err error) {
	performer := c.actuatorNamed(action.Actuator)
	if performer == nil {
		return fmt.Errorf("the controller has no actuator named %q", action.Actuator)
	}
	defer func() { c.metrics.countAction(action.Actuator, err) }()
	if latest, ok := get[*v1alpha1.Intent](c.caches.intents, t.name); !ok || !sameSpec(latest, t.object) {
		return fmt.Errorf("%w: the intent changed while the plan was made", ErrRefused)
	}
	if reason := objection(state, action, performer.setsReplicas); reason != "" {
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
	if to.Replicas != from.Replicas {
		// The actuator must know the count that it replaces, with any replicas that are refused.
		from.Replicas = e.specReplicas
		state = intent.Derive(state, intent.WithSettings(from))
	}
	err = c.guard(ctx, action.Actuator, func() error { return performer.Perform(ctx, state, action) })
	if err != nil {
		t.status.current.CPU = earlierCPU
	}
	if to.CPU != from.CPU {
		c.learnFromResize(ctx, t, from.CPU, to.CPU, err)
	}
	if to.Replicas != from.Replicas {
		t.target.replicas.wrote(e.workload, from.Replicas, to.Replicas, c.options.Clock.Now(), err)
		e.specReplicas = to.Replicas
	}
	if reviewer, ok := performer.Actuator.(actuator.Reviewer); ok {
		c.notify(ctx, action.Actuator, func() { reviewer.Review(ctx, state, action, err) })
	}
	return err
}

// recordCPU stores a size before any pod gets it. Otherwise a controller that died
// in between would leave a successor that sets the pods back.
func (c *Controller) recordCPU(ctx context.Context, t *tracked, e *evaluation, size intent.MilliCPU) error {
	container, admitted := e.snapshot.Subject.Container, t.target.admitted.Request()
	if admitted == admission.Request(admission.Container(&e.workload.template.Spec, container)) {
		admitted = 0
	}
	t.status.current.CPU = withAdmitted(*cpuStatus(e.workload, container, size), admitted)
	if err := c.writeStatus(ctx, t, e.now); err != nil {
		return fmt.Errorf("cannot record the size: %w", err)
	}
	return nil
}

// effectOf returns the settings once an action is done. An actuator applies only
// its own part, whatever else the planner left in the action.
func (c *Controller) effectOf(action actuator.Action, from intent.Settings) intent.Settings {
	if performer := c.actuatorNamed(action.Actuator); performer != nil {
		return performer.apply(from, action.Settings)
	}
	return action.Settings
}

// objection says why an action is not safe, or returns "". A workload that is
// already outside its limits may move towards them.
func objection(state intent.State, action actuator.Action, setsReplicas bool) string {
	from, to := state.Settings(), action.Settings
	limits, observation := state.Subject().Limits, state.Observation()
	if setsReplicas && action.Pod != "" && to.Replicas == from.Replicas {
		// The only thing that such an actuator can do to one pod is to remove it.
		to.Replicas--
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
func (c *Controller) describe(actions []actuator.Action, from intent.Settings) []string {
	var steps []string
	for _, action := range actions {
		to := c.effectOf(action, from)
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
