package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// maxText bounds each text in a status or an Event, since much of it comes from elsewhere.
	maxText = 1000
	// maxSteps bounds the actions that a status lists.
	maxSteps = 20
)

// report tells what a pass found: in the log, in Events, in metrics and, if it matters, in status.
func (c *Controller) report(ctx context.Context, t *tracked, e *evaluation) {
	if routine(e, t.status.current.LastPlan) {
		e.steps, e.outcome.Performed = nil, 0
	}
	t.status.current = nextStatus(t.status.current, t.object.Generation, t.spec.limits, e)
	t.summary.Store(summarize(e, t.status.current))
	logger := klog.FromContext(ctx)
	if verbose := logger.V(3); verbose.Enabled() {
		verbose.Info("Pass ended", "mode", e.mode.reason, "settings", e.settings.String(),
			"met", meta.FindStatusCondition(t.status.current.Conditions, v1alpha1.ConditionMet).Message, "plan", e.outcome.Plan.Reason)
	}
	c.narrate(ctx, t, e)
	if c.options.DryRun || newerStatus(t.object) != nil || !t.status.due(t.object, e.now) {
		return
	}
	// After a conflict the cache is about to catch up, and the next pass writes.
	if err := c.writeStatus(ctx, t, e.now); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		logger.Error(err, "Cannot write the intent's status")
	}
}

// routine is true for a plan that only adjusted its reservation, and left the bill as it was. That is not news.
func routine(e *evaluation, previous *v1alpha1.PlanStatus) bool {
	plan := e.outcome.Plan
	return e.outcome.Performed > 0 && e.outcome.Err == nil && previous != nil && previous.HourlyCost == dollars(plan.HourlyCost) &&
		!slices.ContainsFunc(plan.Actions, func(action actuator.Action) bool { return action.Claim == nil })
}

// dollars drops the noise of floating point, and what JSON cannot hold.
func dollars(amount float64) float64 {
	known, _ := kpi.Known(math.Round(amount*1e6) / 1e6).Get()
	return known
}

// nextStatus shares parts with previous, and modifies none of them.
func nextStatus(previous v1alpha1.IntentStatus, generation int64, asked intent.Limits, e *evaluation) v1alpha1.IntentStatus {
	limits := findLimits(e, asked)
	status := v1alpha1.IntentStatus{
		Version: statusVersion, ObservedGeneration: generation, Objectives: objectiveStatuses(e, limits),
		CPU: previous.CPU, LastPlan: lastPlan(previous.LastPlan, e), Conditions: slices.Clone(previous.Conditions),
	}
	for _, condition := range [...]metav1.Condition{metCondition(e, limits), actingCondition(e), limits.condition} {
		if condition.Status == "" {
			meta.RemoveStatusCondition(&status.Conditions, condition.Type)
			continue
		}
		condition.Message = clip(condition.Message)
		condition.ObservedGeneration, condition.LastTransitionTime = generation, metav1.NewTime(e.now).Rfc3339Copy()
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

func objectiveStatuses(e *evaluation, limits limitsReached) []v1alpha1.ObjectiveStatus {
	var statuses []v1alpha1.ObjectiveStatus
	for i, each := range e.snapshot.Objectives {
		status := v1alpha1.ObjectiveStatus{Name: each.Name}
		value, known := each.Value.Value.Get()
		switch {
		case e.readings[i].idle:
			status.Reason = "idle: there are no requests"
		case !known:
			status.Reason = clip(e.readings[i].problem)
		case each.Value.Placeholder() && each.Value.Type != kpi.Throughput:
			status.Value, status.Reason = &value, "a target of 0 is a placeholder: it is measured, not pursued"
		default:
			status.Value, status.Reason = &value, e.readings[i].finding.Message
			if status.Reason == "" && needsCapacity(each.Value) {
				status.Reason = clip(strings.Join(limits.obstacles, "; "))
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func metCondition(e *evaluation, limits limitsReached) metav1.Condition {
	var unreachable, missed, unknown, notes []string
	verdict := func(status metav1.ConditionStatus, reason string, parts ...string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionMet, Status: status, Reason: reason, Message: strings.Join(append(parts, notes...), "; ")}
	}
	if !e.measured {
		return verdict(metav1.ConditionUnknown, e.mode.reason, e.mode.message)
	}
	idle := false
	for i, each := range e.snapshot.Objectives {
		var causes []string
		if needsCapacity(each.Value) {
			causes = slices.Clone(limits.obstacles)
		}
		if finding := e.readings[i].finding; finding.Message != "" && !finding.Tentative {
			if each.Value.Missed() {
				causes = append(causes, finding.Message)
			} else {
				notes = append(notes, each.Name+": "+finding.Message)
			}
		}
		byPlanner := slices.Contains(e.outcome.Plan.Unreachable, each.Name)
		switch {
		case each.Value.Missed() && (byPlanner || needsCapacity(each.Value) && limits.exhausted):
			if cause := e.outcome.Plan.UnreachableCause; byPlanner && cause != "" {
				causes = append(causes, cause)
			}
			unreachable = append(unreachable, shortfall(each)+", and unreachable: "+cmp.Or(strings.Join(causes, "; "), "more capacity does not meet it"))
		case each.Value.Missed() && len(causes) > 0:
			missed = append(missed, shortfall(each)+": "+strings.Join(causes, "; "))
		case each.Value.Missed():
			missed = append(missed, shortfall(each))
		case e.readings[i].unknown:
			unknown = append(unknown, each.Name+" is unknown: "+e.readings[i].problem)
		}
		idle = idle || e.readings[i].idle
	}
	if limits.belowMinimum != "" {
		notes = append(notes, limits.belowMinimum)
	}
	switch {
	case len(unreachable) > 0:
		return verdict(metav1.ConditionFalse, v1alpha1.ReasonUnreachable, slices.Concat(unreachable, missed, unknown)...)
	case len(missed) > 0:
		return verdict(metav1.ConditionFalse, v1alpha1.ReasonMissed, slices.Concat(missed, unknown)...)
	case len(unknown) > 0:
		return verdict(metav1.ConditionUnknown, v1alpha1.ReasonNotMeasured, unknown...)
	case idle:
		return verdict(metav1.ConditionTrue, v1alpha1.ReasonIdle, "the service is idle")
	}
	return verdict(metav1.ConditionTrue, v1alpha1.ReasonMet, "every objective is met")
}

// needsCapacity is true for a missed objective that more or larger pods might meet.
func needsCapacity(objective intent.Objective) bool {
	return objective.Missed() && objective.Type != kpi.Power
}

// limitsReached says what keeps a workload from moving, as it was measured.
type limitsReached struct {
	// obstacles are what stands in the way of more capacity.
	obstacles []string
	// exhausted is true if the workload has settled with all the capacity that it may have.
	exhausted bool
	// belowMinimum says why minReplicas cannot be met, or is "".
	belowMinimum string
	// condition is Limited, without a status if it is absent.
	condition metav1.Condition
}

func findLimits(e *evaluation, asked intent.Limits) limitsReached {
	reached := limitsReached{condition: metav1.Condition{Type: v1alpha1.ConditionLimited}}
	if !e.measured {
		return reached
	}
	seen, limits, bounds := e.snapshot.Observation, e.snapshot.Subject.Limits, e.bounds
	var limited []string
	byAdmission := func(cause admission.Cause, effect string) string {
		reached.condition.Reason = cmp.Or(reached.condition.Reason, cause.Reason)
		limited = append(limited, cause.Name+effect)
		return cause.Name + effect
	}
	atMostReplicas, atMostCPU := seen.Settings.Replicas >= limits.MaxReplicas, seen.Resizable && seen.Settings.CPU >= limits.MaxCPU
	switch none := (admission.Cause{}); {
	case bounds.MaxReplicas != none && limits.MinReplicas < asked.MinReplicas && !atMostReplicas:
		byAdmission(bounds.MaxReplicas, " allows fewer pods than minReplicas")
	case bounds.MaxReplicas != none && atMostReplicas:
		reached.obstacles = append(reached.obstacles, byAdmission(bounds.MaxReplicas, " allows no more pods"))
	case atMostReplicas:
		reached.obstacles = append(reached.obstacles, fmt.Sprintf("maxReplicas is %d", limits.MaxReplicas))
	}
	if limits.MinReplicas < asked.MinReplicas {
		reached.belowMinimum = fmt.Sprintf("minReplicas is %d, but %s allows fewer pods", asked.MinReplicas, bounds.MaxReplicas.Name)
	}
	switch {
	case atMostCPU && bounds.MaxCPU != admission.Cause{}:
		reached.obstacles = append(reached.obstacles, byAdmission(bounds.MaxCPU, " allows no larger pods"))
	case atMostCPU && atMostReplicas:
		reached.obstacles = append(reached.obstacles, fmt.Sprintf("maxCPU is %v", limits.MaxCPU))
	case seen.Resizable && seen.Settings.CPU <= limits.MinCPU && bounds.MinCPU != admission.Cause{}:
		byAdmission(bounds.MinCPU, " allows no smaller pods")
	}
	if e.unschedulable != "" {
		reached.obstacles = append(reached.obstacles, "pods are unschedulable ("+e.unschedulable+")")
	}
	reached.exhausted = seen.Settled && atMostReplicas && (atMostCPU || !seen.Resizable) && seen.Ready >= seen.Settings.Replicas
	if len(limited) > 0 {
		reached.condition.Status, reached.condition.Message = metav1.ConditionTrue, strings.Join(limited, "; ")
	}
	return reached
}

func shortfall(objective intent.Named[intent.Objective]) string {
	side := "below"
	if objective.Value.Minimize {
		side = "above"
	}
	return fmt.Sprintf("%s is %v, %s %s", objective.Name, objective.Value.Value, side, strconv.FormatFloat(objective.Value.Bound(), 'g', 6, 64))
}

func actingCondition(e *evaluation) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionActing, Status: metav1.ConditionFalse, Reason: e.mode.reason, Message: e.mode.message}
	switch {
	case !e.mode.acting():
		if e.planErr != nil {
			condition.Message += "; there is no plan: " + e.planErr.Error()
		}
	case e.planErr != nil:
		condition.Reason, condition.Message = v1alpha1.ReasonPlanFailed, e.planErr.Error()
	case e.outcome.Err != nil && !errors.Is(e.outcome.Err, ErrRefused):
		condition.Reason, condition.Message = v1alpha1.ReasonActionFailed, e.outcome.Err.Error()
	default:
		condition.Status = metav1.ConditionTrue
		if e.fixedSize != nil {
			condition.Message += "; CPU stays as it is: " + e.fixedSize.Error()
		}
	}
	return condition
}

// lastPlan keeps a plan that was performed in view until another has actions: "nothing to do" would hide it a pass later.
func lastPlan(previous *v1alpha1.PlanStatus, e *evaluation) *v1alpha1.PlanStatus {
	if !e.measured || e.planErr != nil {
		return previous
	}
	cost := dollars(e.outcome.Plan.HourlyCost)
	if len(e.steps) == 0 && previous != nil && previous.Performed > 0 {
		kept := *previous
		kept.HourlyCost = cmp.Or(cost, kept.HourlyCost)
		return &kept
	}
	plan := &v1alpha1.PlanStatus{
		Time: metav1.NewTime(e.now).Rfc3339Copy(), Actions: e.steps[:min(len(e.steps), maxSteps)], Performed: int32(e.outcome.Performed),
		Reason: clip(e.outcome.Plan.Reason), HourlyCost: cost,
	}
	if e.outcome.Err != nil {
		plan.Error = clip(e.outcome.Err.Error())
	}
	if previous != nil && plan.Performed == 0 && previous.Performed == 0 && slices.Equal(plan.Actions, previous.Actions) {
		plan.Time = previous.Time
	}
	return plan
}

// clip bounds a text, and keeps it valid UTF-8.
func clip(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText-len("…")], "") + "…"
	}
	return strings.ToValidUTF8(text, "")
}
