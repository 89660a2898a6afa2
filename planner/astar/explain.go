package astar

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// explain gives a plan's line. Without actions it holds no measurement, so that a steady status is not rewritten.
func (p *pass) explain(plan planner.Plan, decision envelope.Decision, found solution, provision actuator.Provision) string {
	var caveats []string
	if len(decision.Unreachable) > 0 {
		caveats = append(caveats, decision.GivenUp())
	} else if !found.met && !p.sample.Missed() && !p.sample.Queue.Missed() {
		caveats = append(caveats, "no state within the limits meets every objective, so this is the closest")
	}
	if found.cut {
		caveats = append(caveats, "the search stopped at its bound")
	}
	if provision.Short > 0 {
		caveats = append(caveats, p.shortage(provision))
	}
	if p.unpriced != nil {
		decision.Why = p.unpriced.Error()
	}
	if len(plan.Actions) == 0 {
		switch {
		case len(caveats) > 0:
			return strings.Join(caveats, "; ")
		case decision.Why != "":
			return "holding: " + decision.Why
		}
		return "no cheaper state meets every objective"
	}

	changes := slices.Concat(describe(p.sample.Settings, plan.Actions), provision.Notes)
	if change := provision.HourlyChange; math.Abs(change) >= 0.0005 {
		sign := "+"
		if change < 0 {
			sign = "-"
		}
		changes = append(changes, fmt.Sprintf("%s$%.3f/h", sign, math.Abs(change)))
	}
	line := strings.Join(changes, ", ")
	if cause := p.cause(plan.Actions[len(plan.Actions)-1].Settings, decision, provision); cause != "" {
		line, caveats = cause+": "+line, slices.DeleteFunc(caveats, func(caveat string) bool { return caveat == cause })
	}
	return strings.Join(append([]string{line}, caveats...), "; ")
}

func (p *pass) shortage(provision actuator.Provision) string {
	if p.sample.Paused {
		return "no node is bought during a pause"
	}
	return cmp.Or(provision.ShortBecause, "the autoscaler's limits leave too little room")
}

// cause says why the plan goes to the settings. A miss that calls for more capacity is never the cause of less.
func (p *pass) cause(to intent.Settings, decision envelope.Decision, provision actuator.Provision) string {
	change := cmp.Compare(totalCPU(to), totalCPU(p.sample.Settings))
	// The plan is cut short if fewer pods may run than were decided on.
	shrinks, cutShort := change < 0, change < 0 && to.Replicas < decision.Settings.Replicas
	switch {
	case cutShort && provision.Short > 0:
		return p.shortage(provision)
	case cutShort && decision.Settings.CPU > to.CPU:
		return "making room for larger pods"
	case cutShort:
		return "waiting for room"
	case change <= 0 && decision.WhyLess != "":
		return decision.WhyLess
	}
	for i := range p.objectives {
		switch objective := &p.objectives[i]; {
		case !objective.Missed():
		case !shrinks || !sample.NeedsCapacity(objective.Objective):
			return objective.measurement()
		case totalCPU(decision.Settings) >= totalCPU(p.inForce()):
			return fmt.Sprintf("pods beyond the %d planned were spare", decision.Settings.Replicas)
		}
	}
	return p.sizedFor()
}

// measurement gives a known value beside its bound, as in "p95 240 > 200".
func (t *tracked) measurement() string {
	value, _ := t.Value.Get()
	relation := [...]string{"<", "=", ">"}[1+cmp.Compare(value, t.Bound())]
	return fmt.Sprintf("%s %.4g %s %.6g", t.name, value, relation, t.Bound())
}

// sizedFor names the forecast that the plan follows, or else the first objective that is met.
func (p *pass) sizedFor() string {
	var measured string
	if i := slices.IndexFunc(p.objectives, func(each tracked) bool { return each.Value.Err() == nil && !each.Missed() }); i >= 0 {
		measured = p.objectives[i].measurement()
	}
	switch demand, forecast := p.demand.Get(); {
	case p.forUsage > 0 && p.forUsage >= p.known.planned:
		return fmt.Sprintf("forecast %.3g cores", p.cores)
	case p.arrivals > 0:
		return strings.TrimPrefix(fmt.Sprintf("%s, forecast %.3g items/s", measured, p.arrivals), ", ")
	case !forecast || p.sample.Queue.Pursued || p.sample.Usage.Pursued() && p.sample.Ratio == 0:
		return measured
	case p.sample.InCores:
		return fmt.Sprintf("forecast %.3g cores", demand)
	default:
		return fmt.Sprintf("forecast %.0f requests/s", demand)
	}
}

// describe lists what the actions change, as in "replicas 12→15".
func describe(from intent.Settings, actions []actuator.Action) []string {
	var changes []string
	to := actions[len(actions)-1].Settings
	if to.Replicas != from.Replicas {
		changes = append(changes, fmt.Sprintf("replicas %d→%d", from.Replicas, to.Replicas))
	}
	if to.CPU != from.CPU {
		changes = append(changes, fmt.Sprintf("CPU %v→%v", from.CPU, to.CPU))
	}
	for name, value := range to.Custom() {
		if before := from.Get(name); before != value {
			changes = append(changes, fmt.Sprintf("%s %s→%s", name, cmp.Or(before, "unset"), value))
		}
	}
	for name, before := range from.Custom() {
		if to.Get(name) == "" {
			changes = append(changes, fmt.Sprintf("%s %s→unset", name, before))
		}
	}
	for _, action := range actions {
		if action.Pod != "" {
			changes = append(changes, action.Actuator+" "+action.Pod)
		}
	}
	return changes
}
