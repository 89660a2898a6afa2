package spec

import (
	"cmp"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

// utilizationTolerance is the HorizontalPodAutoscaler's. Replicas are sized for the target
// itself, so with none the objective would be missed half the time.
const utilizationTolerance = 0.1

func (o Objective) isUtilization() bool { return kpitype.Of(o.Builtin.Type).IsUtilization }

// parseUtilization completes the objectives that are a percentage of the CPU request.
func (p *problems) parseUtilization(objectives []Objective, container string) {
	for i := range objectives {
		if each := &objectives[i]; each.isUtilization() {
			p.require(each.Value == 0 || each.Value > 1, "spec.objectives[%d].value is %v, but %s is a percentage, such as 70", i, each.Value, each.Builtin)
			each.Tolerance, each.Container = cmp.Or(each.Tolerance, utilizationTolerance), container
		}
	}
}

// LimitsAt returns the limits for pods of a size. A target for utilization fixes the size
// under any planner, since it is relative to the request and would move with it.
func (s *Spec) LimitsAt(size intent.MilliCPU) intent.Limits {
	limits := s.Limits
	if slices.ContainsFunc(s.Objectives, func(each Objective) bool { return each.isUtilization() && each.Value > 0 }) {
		limits.MinCPU, limits.MaxCPU = size, size
	}
	return limits
}
