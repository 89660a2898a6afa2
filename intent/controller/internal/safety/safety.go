// Package safety decides whether a plan may be performed, whichever planner made it. Its rules
// look at settings, never at the names of actuators. It does no I/O.
package safety

import (
	"errors"
	"fmt"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
)

// ErrRefused is wrapped by every error of this package.
var ErrRefused = errors.New("refused")

// Refuse returns an error that wraps ErrRefused.
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// CheckAction returns an error if an action is not safe. A workload that is already outside its
// limits may move towards them. setsReplicas is true if the action's actuator says that it does.
// imposed is true for the controller's own move to a stated bound, which needs no measurement.
func CheckAction(state intent.State, action actuator.Action, setsReplicas, imposed bool) error {
	from, to := state.Settings(), action.Settings
	limits, observation := state.Subject().Limits, state.Observation()
	if setsReplicas && action.Pod != "" && to.Replicas == from.Replicas {
		// The only thing that such an actuator can do to one pod is to remove it.
		to.Replicas--
	}
	releases := action.Claim != nil && len(action.Claim.Release) > 0
	switch {
	case to.Replicas > max(from.Replicas, limits.MaxReplicas):
		return Refuse("the limit is %d replicas", limits.MaxReplicas)
	case to.Replicas < min(from.Replicas, limits.MinReplicas):
		return Refuse("the limits and the disruption budget need %d replicas", limits.MinReplicas)
	case to.CPU != from.CPU && !observation.Resizable:
		return Refuse("the pods cannot be resized in place")
	case to.CPU > max(from.CPU, limits.MaxCPU):
		return Refuse("the limit is %v of CPU", limits.MaxCPU)
	case to.CPU < min(from.CPU, limits.MinCPU):
		return Refuse("the minimum is %v of CPU", limits.MinCPU)
	case !observation.MayShrink && !imposed && (to.Replicas < from.Replicas || to.CPU < from.CPU || releases):
		return Refuse("nothing shrinks while an objective is unknown, or just after, or while errors are missed")
	}
	return nil
}

// Excess is a point in a plan at which a quota cannot hold the pods.
type Excess struct {
	Replicas int32
	Size     intent.MilliCPU
	Quota    admission.Cause
}

// Err returns the refusal of the plan.
func (e *Excess) Err() error {
	return Refuse("%s cannot hold %d pods of %v", e.Quota.Name, e.Replicas, e.Size)
}

// CheckQuotas finds the first action that runs or reserves both more and larger pods than a quota holds, or returns nil.
func CheckQuotas(actions []actuator.Action, bounds *admission.Bounds, template *admission.Template) *Excess {
	for _, action := range actions {
		replicas, size := action.Settings.Replicas, action.Settings.CPU
		if claim := action.Claim; claim != nil {
			replicas, size = max(replicas, int32(claim.Pods)), max(size, template.SizeIn(claim.MilliCPU))
		}
		if quota, exceeds := bounds.Exceeds(replicas, size); exceeds {
			return &Excess{replicas, size, quota}
		}
	}
	return nil
}
