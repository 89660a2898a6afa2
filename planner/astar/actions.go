package astar

import (
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// actions lists the way to the settings that should run. It keeps the path's steps, but
// replicas and CPU go straight to their final values, which may include spare capacity.
func (p *pass) actions(path []actuator.Step, provision actuator.Provision) []actuator.Action {
	run := provision.Settings
	var actions []actuator.Action
	reached, before := p.seen.Settings, p.seen.Settings
	for _, step := range path {
		action, from := step.Action, before
		before = step.Settings
		refilled := step.Settings.Replicas < from.Replicas && run.Replicas >= from.Replicas
		if step.Actuator == actuator.ReplicasName || step.Actuator == actuator.CPUName || (step.Pod != "" && (refilled || provision.Remove != "")) {
			continue
		}
		if step.Settings.Replicas == from.Replicas {
			action.Settings.Replicas = reached.Replicas
		}
		if step.Settings.CPU == from.CPU {
			action.Settings.CPU = reached.CPU
		}
		actions, reached = append(actions, action), action.Settings
	}

	if provision.Remove != "" && p.canRemovePods() {
		reached.Replicas--
		actions = append(actions, actuator.Action{Actuator: actuator.PodRemovalName, Settings: reached, Pod: provision.Remove})
	}

	// Whichever frees room on the nodes goes first.
	order := []string{actuator.ReplicasName, actuator.CPUName}
	if run.CPU < reached.CPU || run.Replicas > reached.Replicas {
		slices.Reverse(order)
	}
	for _, name := range order {
		next := reached
		if name == actuator.ReplicasName {
			next.Replicas = run.Replicas
		} else {
			next.CPU = run.CPU
		}
		if next != reached && p.has(name) {
			actions, reached = append(actions, actuator.Action{Actuator: name, Settings: next}), next
		}
	}
	return actions
}

func (p *pass) canRemovePods() bool {
	return p.has(actuator.PodRemovalName) && p.current.Subject().Workload.Kind != intent.StatefulSet
}
