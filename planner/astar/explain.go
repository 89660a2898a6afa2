package astar

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// explain gives a plan's line. Without actions it holds no measurement, so that a steady status is not rewritten.
func (p *pass) explain(plan planner.Plan, ruling governor.Ruling, found solution, provision actuator.Provision) string {
	var caveats []string
	if len(ruling.Unreachable) > 0 {
		caveats = append(caveats, "more capacity does not help "+strings.Join(ruling.Unreachable, ", "))
	}
	if !found.met {
		caveats = append(caveats, "no state within the limits meets every objective, so this is the closest")
	}
	if found.cut {
		caveats = append(caveats, "the search stopped at its bound")
	}
	if provision.Short > 0 {
		caveats = append(caveats, "the autoscaler's limits leave too little room")
	}
	if len(plan.Actions) == 0 {
		switch {
		case len(caveats) > 0:
			return strings.Join(caveats, "; ")
		case ruling.Why != "":
			return "holding: " + ruling.Why
		}
		return "no cheaper state meets every objective"
	}

	changes := slices.Concat(describe(p.seen.Settings, plan.Actions), provision.Notes)
	if change := provision.HourlyChange; math.Abs(change) >= 0.0005 {
		sign := "+"
		if change < 0 {
			sign = "-"
		}
		changes = append(changes, fmt.Sprintf("%s$%.3f/h", sign, math.Abs(change)))
	}
	line := strings.Join(changes, ", ")
	if cause := p.cause(); cause != "" {
		line = cause + ": " + line
	}
	return strings.Join(append([]string{line}, caveats...), "; ")
}

// cause says how the most strained objective would do if nothing changed.
func (p *pass) cause() string {
	unchanged := p.seen.Settings
	objective, strain := p.worst(unchanged)
	if objective == nil {
		return ""
	}
	value, known := objective.Value.Get()
	kind := ""
	if _, forecast := p.load.Get(); forecast && objective.Type == kpi.Latency && p.canPredict() && !objective.Missed() {
		value, known, kind = strain*objective.Bound(), true, " forecast"
	}
	if !known {
		return objective.name + " unknown"
	}
	relation := "="
	switch bound := objective.Bound(); {
	case value > bound:
		relation = ">"
	case value < bound:
		relation = "<"
	}
	return fmt.Sprintf("%s%s %.4g %s %.6g", objective.name, kind, value, relation, objective.Bound())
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
