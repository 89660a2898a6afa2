package status

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/safety"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// maxText bounds each text in a status or an Event, since much of it comes from elsewhere.
	maxText = 1000
	// maxSteps bounds the actions that a status lists.
	maxSteps = 20
)

// Next returns the status after a pass. It shares parts with previous, and modifies none of them.
func Next(previous v1alpha1.IntentStatus, generation int64, result *Result) v1alpha1.IntentStatus {
	limits := findLimits(result)
	status := v1alpha1.IntentStatus{
		Version: version, ObservedGeneration: generation, Objectives: objectiveStatuses(result, limits),
		CPU: previous.CPU, Sizing: previous.Sizing, LastPlan: lastPlan(previous.LastPlan, result), Conditions: slices.Clone(previous.Conditions),
	}
	status.Bounds, status.Sleep = result.Stated.Status(), previous.Sleep
	status.Metrics = metricsStatus(previous.Metrics, result)
	status.PlanReason = Clip(result.Outcome.Plan.Reason)
	status.MemoryKills, status.Cost = nextKills(previous.MemoryKills, result), nextCost(previous.Cost, result.Cost)
	met := withKills(metCondition(result, limits), status.MemoryKills, result.Time)
	for _, condition := range [...]metav1.Condition{met, actingCondition(result), limits.condition, newPodsCondition(result)} {
		if condition.Status == "" {
			status.Conditions = slices.DeleteFunc(status.Conditions, func(each metav1.Condition) bool { return each.Type == condition.Type })
			continue
		}
		condition.Message = Clip(condition.Message)
		condition.ObservedGeneration, condition.LastTransitionTime = generation, metav1.NewTime(result.Time).Rfc3339Copy()
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

func objectiveStatuses(result *Result, limits limitsReached) []v1alpha1.ObjectiveStatus {
	var statuses []v1alpha1.ObjectiveStatus
	for i, each := range result.Snapshot.Objectives {
		status := v1alpha1.ObjectiveStatus{Name: each.Name}
		value, known := each.Value.Value.Get()
		switch {
		case result.Readings[i].Unasked:
			continue
		case result.Readings[i].Idle:
			status.Reason = "idle: there are no requests"
		case result.lacksPodsFor(each.Value.Value) && !kpitype.Of(each.Value.Type).IsQueue:
			status.Reason = "asleep: there are no pods to measure"
		case !known:
			status.Reason = Clip(result.Readings[i].Problem)
		case each.Value.Placeholder() && !kpitype.Of(each.Value.Type).IsLoad:
			status.Value, status.Reason = &value, "a target of 0 is a placeholder: it is measured, not pursued"
		default:
			status.Value, status.Reason = &value, result.Readings[i].Finding.Message
			if status.Reason == "" && needsCapacity(each.Value) {
				status.Reason = Clip(strings.Join(limits.obstacles, "; "))
			}
		}
		if caveat := result.Readings[i].Caveat; caveat != "" {
			status.Reason = Clip(strings.TrimPrefix(status.Reason+"; "+caveat, "; "))
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// lacksPodsFor reports whether a value is missing as it would be for any workload that sleeps.
func (r *Result) lacksPodsFor(value kpi.Value) bool {
	return r.Asleep && (errors.Is(value.Err(), kpi.ErrNoSeries) || errors.Is(value.Err(), kpi.ErrNaN))
}

func actingCondition(result *Result) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionActing, Status: metav1.ConditionFalse, Reason: result.Mode.Reason, Message: result.Mode.Message}
	switch {
	case !result.Mode.Acting():
		if result.PlanErr != nil {
			condition.Message += "; there is no plan: " + result.PlanErr.Error()
		}
	case result.PlanErr != nil:
		condition.Reason, condition.Message = v1alpha1.ReasonPlanFailed, result.PlanErr.Error()
	case result.Outcome.Err != nil && !errors.Is(result.Outcome.Err, safety.ErrRefused):
		condition.Reason, condition.Message = v1alpha1.ReasonActionFailed, result.Outcome.Err.Error()
	default:
		condition.Status = metav1.ConditionTrue
		if result.NotResizable != nil {
			condition.Message += "; CPU stays as it is: " + result.NotResizable.Error()
		}
	}
	return condition
}

// lastPlan keeps a plan that was performed until another has actions. Otherwise the next pass, with nothing to do, would hide it.
func lastPlan(previous *v1alpha1.PlanStatus, result *Result) *v1alpha1.PlanStatus {
	if !result.Measured || result.PlanErr != nil {
		return previous
	}
	cost := dollars(result.Outcome.Plan.HourlyCost)
	if len(result.Steps) == 0 && previous != nil && previous.Performed > 0 {
		kept := *previous
		kept.HourlyCost = cmp.Or(cost, kept.HourlyCost)
		return &kept
	}
	plan := &v1alpha1.PlanStatus{
		Time: metav1.NewTime(result.Time).Rfc3339Copy(), Actions: result.Steps[:min(len(result.Steps), maxSteps)], Performed: int32(result.Outcome.Performed),
		Reason: Clip(result.Outcome.Plan.Reason), HourlyCost: cost,
	}
	if result.Outcome.Err != nil {
		plan.Error = Clip(result.Outcome.Err.Error())
	}
	if previous != nil && plan.Performed == 0 && previous.Performed == 0 && slices.Equal(plan.Actions, previous.Actions) {
		plan.Time = previous.Time
	}
	return plan
}

// dollars drops the noise of floating point, and what JSON cannot hold.
func dollars(amount float64) float64 {
	known, _ := kpi.Known(math.Round(amount*1e6) / 1e6).Get()
	return known
}

// Clip bounds a text, and keeps it valid UTF-8.
func Clip(text string) string {
	if len(text) > maxText {
		return strings.ToValidUTF8(text[:maxText-len("…")], "") + "…"
	}
	return strings.ToValidUTF8(text, "")
}
