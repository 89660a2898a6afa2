package baseline

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// The CPU targets that hindsight chooses from, in percent.
const (
	targetStep    = 5
	highestTarget = 80
	// A scenario's services can have loose objectives, and those with no limit can use more than they request.
	highestScenarioTarget  = 90
	highestBurstableTarget = 200
)

// recoverySteps is how long after a target is lowered its violations are still put down to the one before.
const recoverySteps = 10 * world.StepsPerMinute

// withHindsight returns the run in which each service has the highest CPU target that
// keeps its budget or, if none does, the one that comes closest.
func (a autoscalers) withHindsight(ctx context.Context) (world.Result, error) {
	s := search{autoscalers: a, unreachable: make([]bool, len(a.world.Services))}
	s.reset()
	var run *world.Run
	for run == nil && ctx.Err() == nil {
		run = s.try(ctx)
	}
	if slices.Contains(s.unreachable, true) {
		s.comeClosest(ctx)
		run = s.simulate(ctx, s.targets, toTheEnd)
	}
	run = s.cheapestRungs(ctx, run)
	if err := ctx.Err(); err != nil {
		return world.Result{}, err
	}
	return s.result(run), nil
}

func toTheEnd(*world.Run, []service.Measurement) bool { return true }

type search struct {
	autoscalers
	targets []int
	// unreachable marks the services whose budget no target keeps.
	unreachable []bool
}

func (s *search) reset() {
	s.targets = make([]int, len(s.world.Services))
	for i, each := range s.world.Services {
		switch {
		case each.Queue != nil:
			s.targets[i] = highestQueueTarget
		case each.Limit == world.NoLimit || each.KeptCPULimit > each.CPU:
			s.targets[i] = highestBurstableTarget
		case s.world.IsScenario():
			s.targets[i] = highestScenarioTarget
		default:
			s.targets[i] = highestTarget
		}
	}
}

// evidence is what a run has shown of a service under the present targets.
type evidence struct {
	dependencies []int
	// since is the first step that counts, and before the minutes violated until then.
	since, before int
	// waits sums the queueing at each dependency over the steps that the service missed.
	waits []float64
}

// try returns a run if every budget was kept. Otherwise it lowers targets and returns nil.
// A scenario has many targets to rule out, so its run goes on past an overspent budget,
// with the target lowered and the count started again.
func (s *search) try(ctx context.Context) *world.Run {
	all := make([]evidence, len(s.targets))
	for i := range all {
		dependencies := s.world.Dependencies(i)
		all[i] = evidence{dependencies: dependencies, waits: make([]float64, len(dependencies))}
	}
	lowered := false
	run := s.simulate(ctx, s.targets, func(run *world.Run, measured []service.Measurement) bool {
		for i := range all {
			if !s.unreachable[i] && all[i].observe(run, i, measured) {
				lowered = true
				if !s.lower(all, i, run.Step()) {
					return false
				}
			}
		}
		return !lowered || s.world.IsScenario()
	})
	if lowered {
		return nil
	}
	return run
}

// observe reports whether the service has overspent a whole budget under the present targets.
func (e *evidence) observe(run *world.Run, i int, measured []service.Measurement) bool {
	if run.Step() < e.since {
		e.before = run.Violated(i)
		return false
	}
	if m := measured[i]; float64(m.Bad) > world.BadShare*float64(m.Requests) && run.Scores(i, run.Step()-1) {
		for j, dependency := range e.dependencies {
			e.waits[j] += measured[dependency].Wait
		}
	}
	return run.Violated(i)-e.before > run.Budget(i)
}

// lower takes a step off the target of the service where the requests of the failed one
// queued longest. If there is none to take, it gives the failed one up, starts the search
// again and returns false.
func (s *search) lower(all []evidence, failed, step int) bool {
	e := &all[failed]
	cause := e.dependencies[slices.Index(e.waits, slices.Max(e.waits))]
	if s.targets[cause] == targetStep {
		s.unreachable[failed] = true
		s.reset()
		return false
	}
	s.targets[cause] -= targetStep
	for i := range all {
		if slices.Contains(all[i].dependencies, cause) {
			all[i].since = step + recoverySteps
			clear(all[i].waits)
		}
	}
	return true
}

// comeClosest picks the targets of the unreachable services, by lowering them together.
func (s *search) comeClosest(ctx context.Context) {
	targets := slices.Clone(s.targets)
	allowed := slices.Repeat([]int{math.MaxInt}, len(targets))
	improves := func(run *world.Run, i int) bool { return s.unreachable[i] && run.Violated(i) <= allowed[i] }
	for lowered := true; lowered; {
		run := s.simulate(ctx, targets, func(run *world.Run, _ []service.Measurement) bool {
			for i := range targets {
				if improves(run, i) {
					return true
				}
			}
			return false
		})
		lowered = false
		for i, target := range targets {
			if run != nil && improves(run, i) {
				// A dearer target must do clearly better, not just be luckier.
				s.targets[i], allowed[i] = target, run.Violated(i)-1-run.Budget(i)/2
			}
			if s.unreachable[i] && target > targetStep {
				targets[i], lowered = target-targetStep, true
			}
		}
	}
}

func (s *search) result(run *world.Run) world.Result {
	const closest = " (no target keeps the budget)"
	result := run.Result(string(s.name), fmt.Sprintf("an HPA for each service, scale-down below %v", s.threshold))
	for i, target := range s.targets {
		settings := fmt.Sprintf("HPA at %d%% of %dm", target, requestOf(s.world.Services[i], s.podCPU).CPU)
		if each := &s.world.Services[i]; each.Queue != nil {
			settings = fmt.Sprintf("KEDA at %.0f items for each pod of %dm", itemsPerReplica(topRung(each), target), requestOf(*each, s.podCPU).CPU)
		}
		if len(s.targets) == 1 {
			result.Settings = fmt.Sprintf("%s, scale-down below %v", settings, s.threshold)
		}
		if s.unreachable[i] {
			settings += closest
		}
		result.Services[i].Settings = settings
	}
	if slices.Contains(s.unreachable, true) {
		result.Settings += closest
	}
	return result
}
