package astar

import (
	"container/heap"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// closerBy is how much nearer to the goal a dearer state must be to count as closer.
const closerBy = 0.02

// problem is one search. Its graph has a node for each Settings, an edge for each step
// at the cost of its disruption, and a last edge from each state that meets the goal at
// the cost of its dollars an hour. No setting changes twice along a path, as actions are absolute.
type problem struct {
	// start carries the limits of the search.
	start     intent.State
	goal      actuator.Goal
	actuators []actuator.Actuator
	// miss is 0 for settings that meet the goal.
	miss func(intent.Settings) float64
	// price must never fall as replicas or CPU rise.
	price func(intent.Settings) float64
	// surcharge, if not nil, prices the actuators' own settings. It is never negative, so an estimate may leave it out.
	surcharge func(intent.Settings) float64
	maxStates int
}

type solution struct {
	settings intent.Settings
	path     []actuator.Step
	// cost is the final state's price plus every disruption.
	cost float64
	met  bool
	// cut is true if the search stopped at its bound.
	cut bool
}

type node struct {
	step   actuator.Step
	parent *node
	// spent is the disruption so far, and estimate that plus a lower bound on the rest.
	spent, estimate float64
	order           int
}

// candidate is a node scored as the end of the plan.
type candidate struct {
	*node
	outside    int
	miss, cost float64
}

func (c candidate) meetsGoal() bool { return c.outside == 0 && c.miss == 0 }

func (c candidate) beats(other candidate) bool {
	switch {
	case c.outside != other.outside:
		return c.outside < other.outside
	case (c.miss == 0) != (other.miss == 0), math.Abs(c.miss-other.miss) > closerBy:
		return c.miss < other.miss
	default:
		return c.cost < other.cost
	}
}

type search struct {
	problem
	origin intent.Settings
	limits intent.Limits
	open   frontier
	spent  map[intent.Settings]float64
	best   candidate
}

// solve returns the cheapest state that meets the goal, or else the closest. When ctx ends, it returns the best so far.
func solve(ctx context.Context, p problem) (solution, error) {
	s := search{problem: p, origin: p.start.Settings(), limits: p.start.Subject().Limits, spent: map[intent.Settings]float64{}}
	s.visit(nil, actuator.Step{Action: actuator.Action{Settings: s.origin}})
	cut := false
	for s.open.Len() > 0 {
		next := heap.Pop(&s.open).(*node)
		// Estimates never exceed the truth, so nothing that is left can beat the best.
		if s.best.meetsGoal() && next.estimate >= s.best.cost {
			break
		}
		if cut = len(s.spent) >= s.maxStates || ctx.Err() != nil; cut {
			break
		}
		if next.spent > s.spent[next.step.Settings] {
			continue
		}
		if err := s.expand(ctx, next); err != nil {
			return solution{}, err
		}
	}
	found := solution{settings: s.best.step.Settings, cost: s.best.cost, met: s.best.meetsGoal(), cut: cut || len(s.spent) >= s.maxStates}
	for at := s.best.node; at.parent != nil; at = at.parent {
		found.path = append(found.path, at.step)
	}
	slices.Reverse(found.path)
	return found, nil
}

func (s *search) expand(ctx context.Context, from *node) error {
	settings := from.step.Settings
	// A setting that has changed is pinned, so that no actuator works out steps for it.
	limits := s.limits
	if settings.Replicas != s.origin.Replicas {
		limits.MinReplicas, limits.MaxReplicas = settings.Replicas, settings.Replicas
	}
	if settings.CPU != s.origin.CPU {
		limits.MinCPU, limits.MaxCPU = settings.CPU, settings.CPU
	}
	state := intent.Derive(s.start, intent.WithSettings(settings), intent.WithLimits(limits))
	for _, each := range s.actuators {
		name := each.Name()
		steps, err := each.Next(ctx, state, s.goal)
		if err != nil {
			return fmt.Errorf("actuator %q: %w", name, err)
		}
		for _, step := range steps {
			if !(step.Disruption >= 0) {
				return fmt.Errorf("actuator %q proposed a step whose disruption is %v: it must not be negative", name, step.Disruption)
			}
			if len(s.spent) < s.maxStates && !s.changesAgain(settings, step.Settings) {
				step.Actuator = name
				s.visit(from, step)
			}
		}
	}
	return nil
}

func (s *search) changesAgain(from, to intent.Settings) bool {
	if (from.Replicas != s.origin.Replicas && to.Replicas != from.Replicas) || (from.CPU != s.origin.CPU && to.CPU != from.CPU) {
		return true
	}
	for _, settings := range [...]intent.Settings{from, s.origin} {
		for name := range settings.Custom() {
			if value := from.Get(name); value != s.origin.Get(name) && value != to.Get(name) {
				return true
			}
		}
	}
	return false
}

func (s *search) visit(parent *node, step actuator.Step) {
	settings, spent := step.Settings, step.Disruption
	if parent != nil {
		spent += parent.spent
	}
	if before, seen := s.spent[settings]; seen && before <= spent {
		return
	}
	s.spent[settings] = spent
	estimate := spent + s.price(s.cheapestAfter(settings))
	if s.best.node != nil && s.best.meetsGoal() && estimate >= s.best.cost {
		return
	}
	next := &node{step: step, parent: parent, spent: spent, estimate: estimate, order: len(s.spent)}
	heap.Push(&s.open, next)
	scored := candidate{node: next, outside: s.outside(settings), miss: s.miss(settings), cost: spent + s.price(settings)}
	if s.surcharge != nil {
		scored.cost += s.surcharge(settings)
	}
	if s.best.node == nil || scored.beats(s.best) {
		s.best = scored
	}
}

// cheapestAfter lowers whatever may still change to its limit. Its price is the heuristic:
// no state further on costs less, and the disruption on the way there is not negative.
func (s *search) cheapestAfter(settings intent.Settings) intent.Settings {
	if settings.Replicas == s.origin.Replicas {
		settings.Replicas = min(settings.Replicas, s.limits.MinReplicas)
	}
	if settings.CPU == s.origin.CPU {
		settings.CPU = min(settings.CPU, s.limits.MinCPU)
	}
	return settings
}

// outside counts the limits that the settings break.
func (s *search) outside(settings intent.Settings) int {
	broken := 0
	if settings.Replicas < s.limits.MinReplicas || settings.Replicas > s.limits.MaxReplicas {
		broken++
	}
	if settings.CPU < s.limits.MinCPU || settings.CPU > s.limits.MaxCPU {
		broken++
	}
	return broken
}

// frontier is a heap of nodes, lowest estimate first.
type frontier []*node

func (f frontier) Len() int      { return len(f) }
func (f frontier) Swap(i, j int) { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(x any)   { *f = append(*f, x.(*node)) }

func (f frontier) Less(i, j int) bool {
	if f[i].estimate != f[j].estimate {
		return f[i].estimate < f[j].estimate
	}
	return f[i].order < f[j].order
}

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}
