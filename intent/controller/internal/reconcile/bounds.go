package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/planner"
)

// bound puts the bounds that the spec states for this time in the place of spec.limits. It follows the measurements, on which they depend.
func (p *pass) bound(ctx context.Context) {
	result, stored := &p.result, &p.status.Current
	if p.sleepsOnTarget() {
		stored.Sleep = bounds.Recognize(stored.Sleep, p.workload.Object, p.specReplicas)
	}
	facts := bounds.Facts{
		Spec: &p.spec, Operator: p.parts.Policy.Limits, Snapshot: &result.Snapshot, Readings: result.Readings,
		Sleep: p.sleep(), Previous: stored.Bounds,
	}
	if p.spec.Timing.Enabled() {
		facts.Budget = p.withBudgets(intent.Limits{}).MinReplicas
	}
	if len(p.spec.Timing.Schedules) > 0 {
		if facts.Sleep != nil {
			p.target.podStart = cmp.Or(p.target.podStart, time.Duration(facts.Sleep.PodStartSeconds)*time.Second)
		}
		facts.Lead = bounds.Lead(p.parts.Actuators.NodeLead(ctx, result.Snapshot.State()), p.target.podStart, p.parts.Interval)
	}
	result.Stated = p.target.bounds.Decide(facts)
	if facts.Sleep != nil {
		stored.Sleep = result.Stated.Carry(facts.Sleep)
	}
	limits := p.admission.Limits
	limits.MinReplicas, limits.MaxReplicas = result.Stated.Limits.MinReplicas, result.Stated.Limits.MaxReplicas
	if result.Stated.Raised && !p.spec.Sizing.CPU {
		// The schedule counts pods of the template's size. Pods that wait for its load look idle, and would be made smaller.
		limits.MinCPU = max(limits.MinCPU, min(p.container.Admitted, limits.MaxCPU))
	}
	if limits != p.admission.Limits {
		result.Snapshot.Subject.Limits = p.narrow(limits)
	}
}

// decide returns the pass's actions, and whether they are the planner's.
//
// A workload that is outside its stated bounds is moved into them before the planner is asked again,
// so no planner can delay that. Nor is it asked about a sleeping workload, from which there is nothing to learn.
func (p *pass) decide(ctx context.Context, subject *intent.Subject, current, desired intent.State) (actions []actuator.Action, planned bool) {
	result, acting := &p.result, p.result.Mode.Acting()
	replicas, reason := result.Stated.Demand(current, p.sleep())
	if len(p.spec.Objectives) == 0 && reason == "" {
		result.Outcome.Plan.Reason = "there are no objectives, so the replicas are left alone"
		return nil, false
	}
	if planned = reason == "" || !acting && current.Settings().Replicas > 0; planned && result.PlanErr == nil {
		actions, result.PlanErr = p.plan(ctx, subject, current, desired)
	}
	if reason != "" {
		result.Outcome.Plan, p.imposed = p.impose(ctx, current, replicas, reason), true
		actions = result.Outcome.Plan.Actions
	} else if kept, changed := result.Stated.Clamp(current, actions); changed {
		actions, result.Outcome.Plan.Actions = kept, kept
		result.Outcome.Plan.Reason = "stopped at the stated bounds: " + cmp.Or(result.Outcome.Plan.Reason, "the plan passed them")
	} else {
		return actions, planned
	}
	result.Steps = status.Describe(actions, current.Settings())
	return actions, planned
}

// impose makes the controller's own plan. The replicas come first, so that a reservation that fails does not hold them up.
func (p *pass) impose(ctx context.Context, current intent.State, replicas int32, reason string) planner.Plan {
	from, plan := current.Settings(), planner.Plan{Reason: reason}
	to := from
	to.Replicas = replicas
	needed := to
	if record := p.sleep(); from.Replicas == 0 && replicas == 0 && p.result.Stated.WakesSoon {
		needed.Replicas = bounds.Within(record.Replicas, current.Subject().Limits)
	}
	var provision actuator.Provision
	if needed.Replicas > 0 {
		provision = p.parts.Actuators.Provide(ctx, current, needed)
	}
	if plan.HourlyCost = provision.HourlyCost; to != from {
		scale := actuator.Action{Actuator: p.parts.Actuators.Scaler(), Settings: to}
		if fewer := int(from.Replicas - replicas); fewer > 0 && len(provision.Leaving) > 0 {
			scale.Leaving = &actuator.Leaving{Pods: provision.Leaving[:min(fewer, len(provision.Leaving))]}
		}
		plan.Actions = append(plan.Actions, scale)
	}
	for _, action := range provision.Actions {
		action.Settings = to
		plan.Actions = append(plan.Actions, action)
	}
	return plan
}
