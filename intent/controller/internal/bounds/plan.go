package bounds

import (
	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Demand returns the replicas to which the bounds move a workload, whatever its planner would say,
// and the reason. The reason is empty if they leave it to the planner. The state has the limits that
// admission and disruption budgets have made of the decision's.
func (d *Decision) Demand(state intent.State, record *v1alpha1.SleepStatus) (replicas int32, reason string) {
	present, limits := state.Settings().Replicas, state.Subject().Limits
	switch {
	case present == 0 && !IsAsleep(record):
	case d.Zero != "":
		return 0, "zero replicas: " + d.Zero
	case present == 0:
		return Within(record.Replicas, limits), "waking, as nothing asks for zero any more"
	case !d.Enforced:
	case present < limits.MinReplicas:
		return limits.MinReplicas, "the minimum is set by " + d.Floor
	case present > limits.MaxReplicas && (d.ScheduledMax || state.Observation().MayShrink):
		return limits.MaxReplicas, "the maximum is set by " + d.Ceiling
	}
	return present, ""
}

// Clamp stops a planner's resolved actions at the bounds, where they would otherwise be refused. It drops those that are left with nothing to do.
func (d *Decision) Clamp(state intent.State, actions []actuator.Action) (kept []actuator.Action, changed bool) {
	if !d.Enforced {
		return actions, false
	}
	from, limits := state.Settings(), state.Subject().Limits
	limits.MinReplicas, limits.MaxReplicas = min(limits.MinReplicas, from.Replicas), max(limits.MaxReplicas, from.Replicas)
	for _, action := range actions {
		if allowed := Within(action.Settings.Replicas, limits); allowed != action.Settings.Replicas {
			action.Settings.Replicas, changed = allowed, true
			if action.Settings == from && action.Claim == nil {
				continue
			}
		}
		kept, from = append(kept, action), action.Settings
	}
	return kept, changed
}

// Within returns the nearest replicas that the limits allow.
func Within(replicas int32, limits intent.Limits) int32 {
	return min(max(replicas, limits.MinReplicas), limits.MaxReplicas)
}
