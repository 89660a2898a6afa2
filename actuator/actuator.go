// Package actuator holds the ways in which a plan can change a workload:
// its replicas, a chosen pod, its CPU, and the nodes under it.
//
// An [Actuator] proposes steps to a planner and performs the ones that are chosen.
// The other interfaces here are optional; an actuator implements those it needs.
package actuator

import (
	"context"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Actuator changes one aspect of a workload. One value serves every intent, so
// its methods must be safe for concurrent use.
type Actuator interface {
	// Name is constant, and unique among a controller's actuators.
	Name() string

	// Next proposes steps that lead on from a measured or predicted state, within
	// its subject's limits. It is called many times for one plan, so it does no I/O
	// and gives the same steps for the same arguments. An error fails the plan.
	Next(ctx context.Context, from intent.State, goal Goal) ([]Step, error)

	// Perform carries out an action on the measured state. Actions are absolute,
	// so performing one twice is harmless. An error skips the rest of the plan,
	// and the next pass plans afresh.
	Perform(ctx context.Context, state intent.State, action Action) error
}

// Goal is what a planner is searching for.
type Goal struct {
	// Desired holds the objectives at their targets.
	Desired intent.State
	// Met predicts whether the settings would give every objective enough capacity.
	// It lets an actuator with many values propose only those worth having. It is never nil.
	Met func(intent.Settings) bool
	// CPUSizes are requests worth trying because they fill a node exactly.
	CPUSizes []intent.MilliCPU
}

// Action is one absolute change, such as "replicas = 7".
type Action struct {
	// Actuator is the Name of the actuator that performs it.
	Actuator string
	// Settings are the workload's once it is done. The actuator applies its own part.
	Settings intent.Settings
	// Pod is the pod to act on, if the action concerns only one.
	Pod string
	// Claim is the room to reserve, in an action of the nodes actuator.
	Claim *nodegroup.Claim
	// Leaving is a wish for which pods go, in an action that lowers the replicas.
	Leaving *Leaving
}

// Leaving names the pods that should be the first to go.
type Leaving struct {
	Pods []string
}

// Step is an action that a planner may choose.
type Step struct {
	Action
	// Disruption is the saving, in dollars an hour, that makes the step worth its
	// trouble. It is never negative.
	Disruption float64
}

// Observer is an Actuator with a setting of its own.
type Observer interface {
	// Observe returns state's settings with the actuator's own filled in as it
	// stands now. The controller calls it before it plans.
	Observe(ctx context.Context, state intent.State) (intent.Settings, error)
}

// Effector is an Actuator that knows what its setting does to an objective.
type Effector interface {
	// Effect returns the factor by which settings multiply the objective's value,
	// compared with the setting's default: 0.8 for a fifth less latency, 1 for no effect.
	Effect(settings intent.Settings, objective intent.Objective) float64
}

// Coster is an Actuator whose setting has a running price.
type Coster interface {
	// HourlyCost returns what the actuator's own setting costs, in dollars an hour, for the whole
	// workload under the settings. It is never negative, and does no I/O.
	HourlyCost(subject intent.Subject, settings intent.Settings) float64
}

// Follower is an Actuator that holds something, such as room on nodes, which must match the settings under any planner.
type Follower interface {
	// Follow runs before each plan is performed, also one with no actions. Each action has the settings
	// that it will really leave. Follow lets go of what no longer matches, and returns the actions without
	// those of its own that do not. They are performed even if it also returns an error.
	Follow(ctx context.Context, state intent.State, actions []Action) ([]Action, error)
}

// Maintainer is an Actuator whose setting needs upkeep between plans.
type Maintainer interface {
	// Maintain runs after each pass in which the intent may act, even if no plan
	// was made. The state carries the settings as the pass left them.
	Maintain(ctx context.Context, state intent.State) error
}

// Reviewer is an Actuator that learns from how its actions went.
type Reviewer interface {
	// Review follows each Perform, with the error that it returned.
	Review(ctx context.Context, state intent.State, action Action, err error)
}

// Forgetter is an Actuator that holds something for each intent.
type Forgetter interface {
	// Forget runs when an intent is deleted, stops acting or changes its target.
	Forget(ctx context.Context, subject intent.Subject) error
}
