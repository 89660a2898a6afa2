// Package planner defines how the intent controller asks what to do.
//
// The smallest [Planner] is a [Func]. Package astar holds the default planner, and
// package proportional a plain one that only reacts.
package planner

import (
	"context"
	"errors"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// Planner decides how to take a workload from its current state to the desired one.
type Planner interface {
	// Plan changes nothing in the cluster. It is called concurrently for different
	// intents, never for the same one, and also while objectives are unknown. After
	// an error or a panic nothing is performed, and the intent's status says why.
	Plan(ctx context.Context, current, desired intent.State) (Plan, error)
}

// Func makes a Planner of a function.
type Func func(ctx context.Context, current, desired intent.State) (Plan, error)

// Plan calls f.
func (f Func) Plan(ctx context.Context, current, desired intent.State) (Plan, error) {
	return f(ctx, current, desired)
}

// Plan is a planner's answer. The zero Plan leaves the workload alone.
type Plan struct {
	// Actions are performed in order.
	Actions []actuator.Action
	// Reason explains the actions, or the lack of them, in one line.
	Reason string
	// HourlyCost is what the workload will cost, in dollars, or 0 if the planner knows no prices.
	HourlyCost float64
	// Unreachable names the objectives that more capacity cannot meet.
	Unreachable []string
	// UnreachableCause says in one line why those objectives are out of reach. The
	// intent's status shows it.
	UnreachableCause string
}

// Outcome is what became of a plan.
type Outcome struct {
	Plan Plan
	// Performed is how many of the plan's actions took effect. It is 0 for an intent that only observes.
	Performed int
	// Err is why the next action failed or was refused.
	Err error
}

// Reviewer is a Planner that learns from what became of its plans.
type Reviewer interface {
	// Review ends every pass in which Plan succeeded, with the state that Plan was given.
	Review(ctx context.Context, current intent.State, outcome Outcome)
}

// ErrNewerVersion is returned by Memory.Restore for data from a later release.
var ErrNewerVersion = errors.New("stored by a newer version")

// Memory is a Planner that learns about each intent. The controller keeps what it
// has learned in Kubernetes, so that a restart or a new leader does not start cold.
// Calls for one intent never overlap with each other or with Plan.
type Memory interface {
	// Save returns what is known of the subject, as versioned text, or nil if nothing is.
	Save(subject intent.Subject) ([]byte, error)
	// Restore runs before the subject's first Plan. After an error the planner starts
	// cold; if it wraps ErrNewerVersion, the stored data is never overwritten.
	Restore(subject intent.Subject, data []byte) error
	Forgetter
}

// WarmStarter is a Planner that can learn from a workload's past, so that a new intent does not start cold.
type WarmStarter interface {
	// WarmStart is given what the subject's container used over the last week, a day at a time and the latest
	// day first. It is called only if there was no Memory to restore and the source is a [kpi.Historian].
	// The calls follow the first plan, may be spread over the next few, and never overlap with one. Never modify past.
	WarmStart(subject intent.Subject, past []kpi.UseSample)
}

// Forgetter is a Planner that holds something for each intent.
type Forgetter interface {
	// Forget runs when an intent is deleted or changes its target.
	Forget(subject intent.Subject)
}
