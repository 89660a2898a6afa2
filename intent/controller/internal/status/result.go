// Package status decides what an intent's status says after a pass, and when that is worth
// a write. Only the Writer does I/O.
package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/planner"
)

// Result is all that one pass found and did.
type Result struct {
	Time time.Time
	Mode mode.Mode
	// Measured is false if the intent is invalid or its workload is missing. The rest is then empty.
	Measured bool
	Spec     *spec.Spec
	Snapshot intent.Snapshot
	// Readings go with the snapshot's objectives.
	Readings []measure.Reading
	// Requests is nil unless the intent reads the standard series.
	Requests *measure.Requests
	// Stated are the bounds that the spec states for this time, and Bounds what admission leaves of them.
	Stated bounds.Decision
	Bounds admission.Bounds
	// Asleep is true if the pass left the workload at a zero that is the controller's own.
	Asleep bool
	// NotResizable says why the pods cannot be resized.
	NotResizable error
	// Unschedulable is why a pod fits no node, or "".
	Unschedulable string
	// Kills are all that the pods show, new or not.
	Kills []workload.Kill
	// NewPods is nil unless the intent sizes its pods.
	NewPods *NewPods
	Cost    Cost

	// PlanErr is why there is no plan.
	PlanErr error
	Outcome planner.Outcome
	// Steps are the result of Describe for the plan's actions.
	Steps []string
	// Settings are those that the performed actions left.
	Settings intent.Settings
}

// Describe puts each action in words, such as "replicas 3→5". Each must have the settings that it really leaves.
func Describe(actions []actuator.Action, from intent.Settings) []string {
	var steps []string
	for _, action := range actions {
		to := action.Settings
		var changes []string
		if action.Pod != "" {
			changes = append(changes, action.Actuator+" "+action.Pod)
		}
		if claim := action.Claim; claim != nil {
			changes = append(changes, describeClaim(claim))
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
		steps = append(steps, Clip(cmp.Or(strings.Join(changes, ", "), action.Actuator)))
		from = to
	}
	return steps
}

// describeClaim names the pods' size too. Room for larger pods is reserved before any is resized, so nothing else shows why nodes are bought.
func describeClaim(claim *nodegroup.Claim) string {
	text := fmt.Sprintf("reserve room for %d pods", claim.Pods)
	if claim.MilliCPU > 0 {
		text += fmt.Sprintf(" of %v", intent.MilliCPU(claim.MilliCPU))
	}
	return text
}

// IsRoutine is true for a plan that only adjusted its reservation and left the bill as it was, which is not worth reporting.
func IsRoutine(result *Result, previous *v1alpha1.PlanStatus) bool {
	plan := result.Outcome.Plan
	return result.Outcome.Performed > 0 && result.Outcome.Err == nil && previous != nil && previous.HourlyCost == dollars(plan.HourlyCost) &&
		!slices.ContainsFunc(plan.Actions, func(action actuator.Action) bool { return action.Claim == nil })
}
