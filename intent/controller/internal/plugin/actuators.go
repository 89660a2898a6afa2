package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// Actuators are a controller's actuators, in the order in which they were given.
type Actuators struct {
	all   []Actuator
	guard Guard
}

// Actuator is one actuator, with what is known of the settings that it changes.
type Actuator struct {
	// SetsReplicas and SetsCPU are false for an actuator that does not say.
	SetsReplicas, SetsCPU bool

	own     actuator.Actuator
	name    string
	applier actuator.Applier
	guard   Guard
}

// Validate returns an error if an actuator is nil, or two have the same name.
func Validate(actuators []actuator.Actuator) error {
	seen := map[string]bool{}
	for i, each := range actuators {
		if each == nil {
			return fmt.Errorf("actuator %d is nil", i)
		}
		if seen[each.Name()] {
			return fmt.Errorf("two actuators are named %q", each.Name())
		}
		seen[each.Name()] = true
	}
	return nil
}

// NewActuators takes actuators that Validate has passed.
func NewActuators(actuators []actuator.Actuator, guard Guard) *Actuators {
	all := make([]Actuator, len(actuators))
	for i, each := range actuators {
		all[i] = Actuator{own: each, name: each.Name(), applier: releasedAppliers[each.Name()], guard: guard}
		if applier, ok := actuator.As[actuator.Applier](each); ok {
			all[i].applier = applier
		}
		if all[i].applier != nil {
			changed := all[i].applier.Apply(intent.Settings{}, intent.Settings{Replicas: 1, CPU: 1})
			all[i].SetsReplicas, all[i].SetsCPU = changed.Replicas != 0, changed.CPU != 0
		}
	}
	return &Actuators{all, guard}
}

// releasedAppliers keep the meaning that three names had before actuators could state
// their settings. They also cover a wrapper that hides a built-in actuator's Apply.
var releasedAppliers = map[string]actuator.Applier{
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

// Named returns an actuator, or nil.
func (a *Actuators) Named(name string) *Actuator {
	if i := slices.IndexFunc(a.all, func(each Actuator) bool { return each.name == name }); i >= 0 {
		return &a.all[i]
	}
	return nil
}

// Resolve returns the actions with the settings that each will really leave. An actuator
// applies only its own part, whatever else the planner put in the action.
func (a *Actuators) Resolve(actions []actuator.Action, from intent.Settings) []actuator.Action {
	resolved := slices.Clone(actions)
	for i := range resolved {
		action := &resolved[i]
		if performer := a.Named(action.Actuator); performer != nil && performer.applier != nil {
			action.Settings = performer.applier.Apply(from, action.Settings)
		}
		from = action.Settings
	}
	return resolved
}

// Follow has each Follower bring what it holds into line with resolved actions, and returns those that remain.
func (a *Actuators) Follow(ctx context.Context, state intent.State, actions []actuator.Action) (_ []actuator.Action, err error) {
	for _, each := range a.all {
		if follower, ok := actuator.As[actuator.Follower](each.own); ok {
			err = errors.Join(err, a.guard.Call(ctx, each.name, func() (err error) {
				actions, err = follower.Follow(ctx, state, actions)
				return err
			}))
		}
	}
	return actions, err
}

// Perform carries out an action, and then lets a Reviewer see how it went.
func (a *Actuator) Perform(ctx context.Context, state intent.State, action actuator.Action) error {
	err := a.guard.Call(ctx, a.name, func() error { return a.own.Perform(ctx, state, action) })
	if reviewer, ok := actuator.As[actuator.Reviewer](a.own); ok {
		a.guard.Notify(ctx, a.name, func() { reviewer.Review(ctx, state, action, err) })
	}
	return err
}

// Observe returns the snapshot's settings with each Observer's own filled in. It names those that failed.
func (a *Actuators) Observe(ctx context.Context, snapshot *intent.Snapshot) (settings intent.Settings, failed []string, err error) {
	settings = snapshot.Observation.Settings
	for _, each := range a.all {
		observer, ok := actuator.As[actuator.Observer](each.own)
		if !ok {
			continue
		}
		cause := a.guard.Call(ctx, each.name, func() error {
			partial := *snapshot
			partial.Observation.Settings = settings
			observed, err := observer.Observe(ctx, partial.State())
			if err == nil {
				observed.Replicas, observed.CPU = settings.Replicas, settings.CPU
				settings = observed
			}
			return err
		})
		if cause != nil {
			failed = append(failed, each.name)
			err = cmp.Or(err, fmt.Errorf("actuator %s cannot observe its setting: %w", each.name, cause))
		}
	}
	return settings, failed, err
}

// Maintain runs each Maintainer but the unobserved ones, whose setting is missing from
// the state. Those that set CPU run only with keepSize. Each error names its actuator.
func (a *Actuators) Maintain(ctx context.Context, state intent.State, unobserved []string, keepSize bool) (failures []error) {
	for _, each := range a.all {
		maintainer, ok := actuator.As[actuator.Maintainer](each.own)
		if !ok || slices.Contains(unobserved, each.name) || (each.SetsCPU && !keepSize) {
			continue
		}
		err := a.guard.Call(ctx, each.name, func() error { return maintainer.Maintain(ctx, state) })
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			failures = append(failures, fmt.Errorf("%s: %w", each.name, err))
		}
	}
	return failures
}

// Forget has each Forgetter drop what it holds for the subject.
func (a *Actuators) Forget(ctx context.Context, subject intent.Subject) (err error) {
	for _, each := range a.all {
		if forgetter, ok := actuator.As[actuator.Forgetter](each.own); ok {
			err = errors.Join(err, a.guard.Call(ctx, each.name, func() error { return forgetter.Forget(ctx, subject) }))
		}
	}
	return err
}
