// Package bounds decides how many replicas an intent's schedules, idleAfter and fallbackReplicas
// allow at a given time, and whose a zero is. No planner has a say in it. It does no I/O.
package bounds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Facts are what the bounds depend on.
type Facts struct {
	Spec     *spec.Spec
	Operator intent.Limits
	// Snapshot is the measured workload, and Readings go with its objectives.
	Snapshot *intent.Snapshot
	Readings []measure.Reading
	// Budget is how many of the running replicas the disruption budgets need.
	Budget int32
	// Lead is the result of the function of that name.
	Lead time.Duration
	// Sleep is the result of Recognize, and Previous the bounds of the last pass.
	Sleep    *v1alpha1.SleepStatus
	Previous *v1alpha1.BoundsStatus
}

// Decision is the bounds in force.
type Decision struct {
	// Limits take the place of spec.limits. They are for a workload that runs, so they never allow zero.
	Limits intent.Limits
	// Floor and Ceiling say what sets the two bounds on the replicas.
	Floor, Ceiling string
	// Enforced is false for an intent that states nothing but spec.limits. Moving into those is left to its planner.
	Enforced bool
	// ScheduledMax is true if a schedule sets the maximum, which then holds even while objectives are unknown.
	ScheduledMax bool
	// Raised is true while a schedule asks for more replicas than spec.limits does.
	Raised bool

	// Zero says why the workload should have no replicas, or is empty.
	Zero string
	// ZeroSchedule names the schedule that asks for zero, even if it does not get it.
	ZeroSchedule string
	// WakesSoon is true once room must be ordered for the end of the zero.
	WakesSoon bool
	// Waking is true while all that is unknown is so because the pods are only just back from the controller's own zero.
	Waking bool

	windows []v1alpha1.WindowStatus
	notes   []string
}

// History is what is remembered of one workload's measurements. The zero value is ready for use.
type History struct {
	queue   queueHistory
	unknown unknownHistory
}

// Decide returns the bounds at the snapshot's time.
func (h *History) Decide(facts Facts) Decision {
	asked, operator := facts.Spec.Timing, facts.Operator
	d := Decision{Limits: facts.Spec.Limits, Floor: "spec.limits.minReplicas", Ceiling: "spec.limits.maxReplicas", Enforced: asked.Enabled()}
	if !d.Enforced {
		*h = History{}
		return d
	}
	scheduled := findWindows(&facts)
	d.windows, d.ZeroSchedule = scheduled.statuses, scheduled.zero.schedule
	idle, whyAwake := h.queue.observe(&facts)
	d.note(whyAwake)

	least, barred := leastReplicas(&facts)
	switch {
	case scheduled.floor.replicas > 0:
		idle = false
	case d.ZeroSchedule != "" && isInterrupted(facts.Sleep):
		d.note(fmt.Sprintf("someone scaled the workload up, so it runs until schedule %q ends", d.ZeroSchedule))
	case d.ZeroSchedule != "" && barred != "":
		scheduled.ceiling = bound{least, d.ZeroSchedule}
	case d.ZeroSchedule != "":
		d.Zero, d.WakesSoon = scheduled.zero.String(), scheduled.zeroEndsSoon && !idle
	}
	if idle && barred == "" {
		d.Zero = cmp.Or(d.Zero, "the backlog has been empty for spec.idleAfter")
	}
	if barred != "" && (scheduled.asksForZero || asked.IdleAfter > 0) {
		d.note("it cannot scale to zero, because " + barred)
	}

	d.applyWindows(scheduled, operator)
	unknown, waking := h.unknown.observe(&facts)
	if d.Waking = waking; unknown && asked.Fallback > d.Limits.MinReplicas {
		d.Limits.MinReplicas, d.Floor = min(asked.Fallback, d.Limits.MaxReplicas), "spec.fallbackReplicas, since an objective is unknown"
	}
	if max(scheduled.mostAsked, asked.Fallback) > operator.MaxReplicas {
		d.note(fmt.Sprintf("the operator allows no more than %d replicas", operator.MaxReplicas))
	}
	return d
}

// leastReplicas returns the fewest replicas that a request for zero can get, and why if that is not zero.
func leastReplicas(facts *Facts) (least int32, why string) {
	switch operator := facts.Operator.MinReplicas; {
	case operator > 1 && operator >= facts.Budget:
		return operator, fmt.Sprintf("the operator's minimum is %d replicas", operator)
	case facts.Budget > 0:
		return facts.Budget, fmt.Sprintf("a disruption budget's minAvailable keeps %d", facts.Budget)
	}
	return 0, ""
}

// applyWindows lets a window's bound beat spec.limits, a window's minimum beat any maximum, and the operator beat all.
func (d *Decision) applyWindows(scheduled windows, operator intent.Limits) {
	least, most := &d.Limits.MinReplicas, &d.Limits.MaxReplicas
	d.Raised = scheduled.floor.replicas > *least
	if ceiling := scheduled.ceiling; ceiling.schedule != "" {
		*most, d.Ceiling, d.ScheduledMax = ceiling.replicas, ceiling.String(), true
		if *least > *most {
			*least, d.Floor = *most, d.Ceiling
		}
	}
	if floor := scheduled.floor; floor.schedule != "" && (floor.replicas >= *least || scheduled.replacesFloor) {
		*least, d.Floor = floor.replicas, floor.String()
		if *least > *most {
			*most, d.Ceiling = *least, d.Floor
		}
	}
	*least = min(max(*least, operator.MinReplicas), operator.MaxReplicas)
	*most = min(max(*most, operator.MinReplicas), operator.MaxReplicas)
}

func (d *Decision) note(text string) {
	if text != "" {
		d.notes = append(d.notes, text)
	}
}

// Status returns the decision as the intent's status shows it, or nil if there is nothing to show.
func (d *Decision) Status() *v1alpha1.BoundsStatus {
	if !d.Enforced {
		return nil
	}
	status := &v1alpha1.BoundsStatus{Windows: d.windows}
	summary := "zero replicas: " + d.Zero
	if d.Zero == "" {
		status.MinReplicas, status.MaxReplicas = d.Limits.MinReplicas, d.Limits.MaxReplicas
		summary = fmt.Sprintf("at least %d replicas (%s), at most %d (%s)", status.MinReplicas, d.Floor, status.MaxReplicas, d.Ceiling)
	}
	status.Message = strings.Join(slices.Concat([]string{summary}, d.notes, describeNext(d.windows)), "; ")
	return status
}
