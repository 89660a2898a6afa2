package status

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/planner"
)

func metCondition(result *Result, limits limitsReached) metav1.Condition {
	var unreachable, missed, unknown, notes []string
	verdict := func(status metav1.ConditionStatus, reason string, parts ...string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionMet, Status: status, Reason: reason, Message: strings.Join(append(parts, notes...), "; ")}
	}
	if !result.Measured {
		return verdict(metav1.ConditionUnknown, result.Mode.Reason, result.Mode.Message)
	}
	if result.Asleep && result.Stated.Zero != "" {
		return verdict(metav1.ConditionTrue, v1alpha1.ReasonAsleep, "zero replicas: "+result.Stated.Zero)
	}
	idle := false
	for i, each := range result.Snapshot.Objectives {
		reading := &result.Readings[i]
		idle = idle || reading.Idle && !reading.Unasked
		var finding string
		if !reading.Finding.Tentative {
			finding = reading.Finding.Message
		}
		if each.Value.Missed() {
			if text, isUnreachable := explainMiss(each, finding, result.Outcome.Plan, limits); isUnreachable {
				unreachable = append(unreachable, text)
			} else {
				missed = append(missed, text)
			}
			continue
		}
		if reading.Unknown {
			unknown = append(unknown, each.Name+" is unknown: "+reading.Problem)
		}
		if finding != "" {
			notes = append(notes, each.Name+": "+finding)
		}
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
	case len(result.Snapshot.Objectives) == 0:
		return verdict(metav1.ConditionTrue, v1alpha1.ReasonMet, "there are no objectives")
	case idle:
		return verdict(metav1.ConditionTrue, v1alpha1.ReasonIdle, "the service is idle")
	}
	return verdict(metav1.ConditionTrue, v1alpha1.ReasonMet, "every objective is met")
}

// explainMiss gives a missed objective's value and bound, and then each known cause.
func explainMiss(objective intent.Named[intent.Objective], finding string, plan planner.Plan, limits limitsReached) (text string, unreachable bool) {
	var causes []string
	if needsCapacity(objective.Value) {
		causes, unreachable = slices.Clone(limits.obstacles), limits.exhausted
	}
	causes = append(causes, finding)
	if slices.Contains(plan.Unreachable, objective.Name) {
		causes, unreachable = append(causes, plan.UnreachableCause), true
	}
	because := strings.Join(slices.DeleteFunc(causes, func(cause string) bool { return cause == "" }), "; ")
	switch {
	case unreachable:
		return shortfall(objective) + ", and unreachable: " + cmp.Or(because, "more capacity does not meet it"), true
	case because != "":
		return shortfall(objective) + ": " + because, false
	}
	return shortfall(objective), false
}

// needsCapacity is true for a missed objective that more or larger pods might meet.
func needsCapacity(objective intent.Objective) bool {
	return objective.Missed() && kpitype.Of(objective.Type).CapacityHelps
}

func shortfall(objective intent.Named[intent.Objective]) string {
	side := "below"
	if objective.Value.Minimize {
		side = "above"
	}
	return fmt.Sprintf("%s is %v, %s %s", objective.Name, objective.Value.Value, side, strconv.FormatFloat(objective.Value.Bound(), 'g', 6, 64))
}
