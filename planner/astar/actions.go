package astar

import (
	"context"
	"fmt"
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// actions lists the way to the settings that should run. It knows each actuator only by the settings that
// its steps change. The path's steps stay, except where they take replicas or CPU elsewhere than should run.
func (p *pass) actions(ctx context.Context, path []actuator.Step, provision actuator.Provision) ([]actuator.Action, error) {
	run, reached := provision.Settings, p.sample.Settings
	var actions []actuator.Action
	before := reached
	for _, step := range path {
		from, to := before, step.Settings
		before = to
		plain := step.Pod == "" && custom(from) == custom(to)
		if plain || !towards(from.Replicas, to.Replicas, run.Replicas) || !towards(from.CPU, to.CPU, run.CPU) || step.Pod == "" && custom(run) != custom(path[len(path)-1].Settings) {
			continue
		}
		if to.Replicas == from.Replicas {
			step.Settings.Replicas = reached.Replicas
		}
		if to.CPU == from.CPU {
			step.Settings.CPU = reached.CPU
		}
		actions, reached = append(actions, step.Action), step.Settings
	}

	leaving := provision.Leaving
	if len(leaving) == 0 && provision.Remove != "" {
		leaving = []string{provision.Remove}
	}
	// Larger pods come before fewer, and more pods before smaller.
	goals := []intent.Settings{reached, run}
	if goals[0].CPU = run.CPU; run.CPU < reached.CPU {
		goals[0].Replicas, goals[0].CPU = run.Replicas, reached.CPU
	}
	for _, goal := range goals {
		action, found, err := p.stepTowards(ctx, reached, goal)
		if err != nil {
			return nil, err
		}
		if !found {
			continue
		}
		if fewer := int(reached.Replicas - action.Settings.Replicas); fewer > 0 && len(leaving) > 0 {
			action.Leaving = &actuator.Leaving{Pods: leaving[:min(len(leaving), fewer)]}
		}
		actions, reached = append(actions, action), action.Settings
	}
	return actions, nil
}

// stepTowards asks the actuators for the step that takes replicas or CPU closest to the goal's, and changes nothing else.
func (p *pass) stepTowards(ctx context.Context, from, goal intent.Settings) (best actuator.Action, found bool, err error) {
	if from.Replicas == goal.Replicas && from.CPU == goal.CPU {
		return best, false, nil
	}
	limits := intent.Limits{
		MinReplicas: min(from.Replicas, goal.Replicas), MaxReplicas: max(from.Replicas, goal.Replicas),
		MinCPU: min(from.CPU, goal.CPU), MaxCPU: max(from.CPU, goal.CPU),
	}
	state := intent.Derive(p.current, intent.WithSettings(from), intent.WithLimits(limits))
	met := func(settings intent.Settings) bool { return totalCPU(settings) >= totalCPU(goal) }
	best.Settings = from
	for _, each := range p.actuators {
		steps, err := each.Next(ctx, state, actuator.Goal{Desired: p.desired, Met: met, CPUSizes: []intent.MilliCPU{goal.CPU}})
		if err != nil {
			return best, false, fmt.Errorf("actuator %q: %w", each.Name(), err)
		}
		for _, step := range slices.DeleteFunc(slices.Clone(steps), func(step actuator.Step) bool { return step.Pod != "" || custom(step.Settings) != custom(from) }) {
			if to := step.Settings; to != best.Settings && towards(best.Settings.Replicas, to.Replicas, goal.Replicas) && towards(best.Settings.CPU, to.CPU, goal.CPU) {
				best, found = step.Action, true
				best.Actuator = each.Name()
			}
		}
	}
	return best, found, nil
}

// towards reports whether a move stays put or leads towards the goal, without passing it.
func towards[T int32 | intent.MilliCPU](from, to, goal T) bool {
	return min(from, goal) <= to && to <= max(from, goal)
}

// custom leaves only the settings of users' own actuators.
func custom(settings intent.Settings) intent.Settings {
	settings.Replicas, settings.CPU = 0, 0
	return settings
}
