package baseline

import (
	"context"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// A queue's worker gets the HPA that KEDA would make: a replica for so many items in the queue.
// Hindsight lowers that number as it does a CPU target, in steps that stand for a ladder of ratios.
const (
	highestQueueTarget = 250
	// The ladder starts at topMultiple times the items with which the queue is at its bound just as the peak is served.
	topMultiple = 8.0
	rungRatio   = 1.1
	// lowerRungs is how far below the first rung that keeps the budget a cheaper one is looked for.
	lowerRungs = 8
)

// topRung is the most items for each replica that are tried, or 0 for a service with no queue.
func topRung(s *world.Service) float64 {
	if s.Queue == nil {
		return 0
	}
	peak := slices.Max(s.Rates)
	replicas := peak / s.NewQueue(0).PodRate(&service.Pod{Cores: float64(s.CPU) / 1000})
	return topMultiple * (float64(s.Queue.Backlog) + s.Queue.Age.Seconds()*peak) / max(replicas, 1)
}

// itemsPerReplica converts a target of the search.
func itemsPerReplica(top float64, target int) float64 {
	return math.Ceil(top / math.Pow(rungRatio, float64(highestQueueTarget-target)/targetStep))
}

// cheapestRungs tries other targets for each worker in turn, and returns the cheapest run that keeps the same budgets.
// Unlike a CPU target, the highest that keeps the budget need not be the cheapest, as the replicas swing.
func (s *search) cheapestRungs(ctx context.Context, best *world.Run) *world.Run {
	withinBudgets := func(run *world.Run, _ []service.Measurement) bool {
		for i, unreachable := range s.unreachable {
			if !unreachable && run.Violated(i) > run.Budget(i) {
				return false
			}
		}
		return true
	}
	for i := range s.world.Services {
		if s.world.Services[i].Queue == nil || s.unreachable[i] {
			continue
		}
		targets, lowest := slices.Clone(s.targets), max(s.targets[i]-lowerRungs*targetStep, targetStep)
		for targets[i] = highestQueueTarget; targets[i] >= lowest && ctx.Err() == nil; targets[i] -= targetStep {
			if run := s.simulate(ctx, targets, withinBudgets); run != nil && run.Result("", "").Dollars < best.Result("", "").Dollars {
				best, s.targets[i] = run, targets[i]
			}
		}
	}
	return best
}
