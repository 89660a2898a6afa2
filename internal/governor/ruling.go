package governor

import (
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

// Basis is what a planner knows beyond the measurements.
type Basis struct {
	// Replicas is the workload's present size, leaving out spare pods.
	Replicas int32
	// Broken is how many of those should be ready by now, and are not.
	Broken int32
	// Load is the load that the planner can predict for, or 0 if it can only react.
	Load float64
	// Cushioned is true if a smaller need takes effect only gradually, as nodes' paid hours end.
	Cushioned bool
}

func (b Basis) awaitsPods(seen intent.Observation) bool { return b.Replicas > seen.Ready+b.Broken }

// Ruling is the room that a planner has on this pass.
type Ruling struct {
	// Limits lie within the subject's.
	Limits intent.Limits
	// Unreachable names the objectives to leave out of the goal.
	Unreachable []string
	// Chasing is true while growth is by trial, so that each step must be short in CPU and replicas together.
	Chasing bool
	// Why says what keeps the workload from shrinking, or is empty.
	Why string
}

// Rule bounds the next step from a measured state.
func (g *Governor) Rule(state intent.State, basis Basis) Ruling {
	seen, outer := state.Observation(), state.Subject().Limits
	cpu := seen.Settings.CPU
	ruling := Ruling{Limits: intent.Limits{MinReplicas: basis.Replicas, MaxReplicas: max(basis.Replicas, min(seen.Ready, seen.Settings.Replicas)), MinCPU: cpu, MaxCPU: cpu}}
	step := &ruling.Limits

	missed, anyTarget := false, false
	for name, objective := range state.Objectives() {
		anyTarget = anyTarget || !objective.Placeholder()
		if g.Unreachable(name) {
			ruling.Unreachable = append(ruling.Unreachable, name)
		} else if NeedsCapacity(objective) {
			missed = missed || objective.Missed() || g.Chases[name] != nil
		}
	}
	switch {
	case !anyTarget:
		ruling.Why = "no objective has a target"
	case !seen.MayShrink:
		ruling.Why = "an objective is or was just unknown"
	case seen.RollingOut && !g.rollout.stuck(seen):
		ruling.Why = "a rollout is under way"
	case missed:
		ruling.Why = "an objective is missed"
	case len(ruling.Unreachable) > 0:
		step.MinReplicas, step.MinCPU = 0, 0
	default:
		ruling.Why = g.allowShrinking(step, seen, basis)
	}
	g.allowGrowth(step, state, basis)
	for name := range state.Objectives() {
		if current := g.Chases[name]; current != nil {
			current.rule(step, state, basis, g.Lag)
			ruling.Chasing = ruling.Chasing || !current.givenUp()
		}
	}
	if len(ruling.Unreachable) == 0 {
		step.MinReplicas = max(step.MinReplicas, g.unsettled.least(state))
	}

	step.MinReplicas = min(max(step.MinReplicas, outer.MinReplicas), outer.MaxReplicas)
	step.MaxReplicas = min(max(step.MaxReplicas, step.MinReplicas), outer.MaxReplicas)
	step.MinCPU = min(max(step.MinCPU, outer.MinCPU), outer.MaxCPU)
	step.MaxCPU = min(max(step.MaxCPU, step.MinCPU), outer.MaxCPU)
	if !seen.Resizable {
		step.MinCPU, step.MaxCPU = cpu, cpu
	}
	return ruling
}

func (g *Governor) allowShrinking(step *intent.Limits, seen intent.Observation, basis Basis) (whyNot string) {
	steady := g.steadyFor(seen, g.shrinkWait(seen))
	if steady && !seen.RollingOut && !basis.awaitsPods(seen) {
		step.MinCPU = step.MinCPU * 2 / 3
	}
	switch {
	case basis.Load > 0 && basis.Cushioned:
		step.MinReplicas = 0
		return ""
	case !steady:
		return "waiting for the last change to show"
	case basis.Cushioned && g.anchor.Strain < 0.85:
		// Spare pods refill every node that stays, so a step must be long enough to free one.
		step.MinReplicas = min(basis.Replicas, scale(seen.Ready, max(math.Pow(g.anchor.Strain, 0.6), 0.5)))
	case g.anchor.Strain < 0.25, basis.Load > 0 && g.anchor.Strain < 0.5:
		step.MinReplicas = (basis.Replicas + 1) / 2
	case g.anchor.Strain < 0.5, basis.Load > 0:
		step.MinReplicas = basis.Replicas - max(basis.Replicas/4, 1)
	case g.anchor.Strain < 0.85:
		step.MinReplicas = basis.Replicas - max(basis.Replicas/10, 1)
	default:
		step.MinCPU = seen.Settings.CPU
	}
	if seen.Time.Before(g.Floor.Until) && (basis.Load == 0 || g.anchor.Load >= 0.95*g.Floor.Load) {
		step.MinReplicas = max(step.MinReplicas, min(g.Floor.Ready, max(basis.Replicas, seen.Ready)))
		step.MinCPU = max(step.MinCPU, min(g.Floor.CPU, seen.Settings.CPU))
	}
	return ""
}

// allowGrowth permits twice the last settled size, so that steps do not pile up while
// pods are on their way. Growth in proportion to the load needs no such care.
func (g *Governor) allowGrowth(step *intent.Limits, state intent.State, basis Basis) {
	seen := state.Observation()
	if basis.Load > 0 && g.LastMet.Load > 0 {
		step.MaxReplicas = max(step.MaxReplicas, scale(g.LastMet.Ready, basis.Load/g.LastMet.Load))
	}
	if g.steadySince.IsZero() {
		return
	}
	factor := 2.0
	for _, current := range g.Chases {
		if current.givenUp() {
			continue
		}
		if seen.Time.Sub(current.Changed) < current.patience(seen, g.Lag) || current.hopeless(seen, state.Subject().Limits) {
			return
		}
		factor = min(factor, uselessGrowth/current.growth())
	}
	if g.anchor.Strain > 0 && len(g.Chases) == 0 {
		factor = 1.1 // Whatever is predicted, the objectives are seen to be met.
	}
	step.MaxReplicas = max(step.MaxReplicas, basis.Broken+scale(g.anchor.Ready, factor))
	if !basis.awaitsPods(seen) {
		step.MaxCPU *= 2
	}
}

// rule makes a missed objective move, whatever the planner predicts, and holds an unreachable one at its base.
func (c *chase) rule(step *intent.Limits, state intent.State, basis Basis, lag time.Duration) {
	seen, outer := state.Observation(), state.Subject().Limits
	if c.givenUp() {
		load, _ := state.Load().Get()
		// A little noise in the load must not cost a replica.
		step.MinReplicas = max(step.MinReplicas, scale(c.Base.Ready, max(0.9*c.Base.loadGrowth(load), 1)))
		step.MinCPU = max(step.MinCPU, c.Base.CPU)
		return
	}
	pending := basis.awaitsPods(seen) && c.Last.Ready < outer.MaxReplicas
	if !seen.Settled || pending || c.hopeless(seen, outer) || seen.Time.Sub(c.Changed) < max(c.patience(seen, lag), 2*settleTime(seen)) {
		return
	}
	tryCPU := c.Last.Ready >= outer.MaxReplicas || (c.Fruitless >= 1 && c.Last.CPU <= c.Base.CPU && !c.overloaded(seen))
	switch {
	case tryCPU && seen.Resizable && c.Last.CPU < outer.MaxCPU:
		step.MinCPU = max(step.MinCPU, c.Last.CPU*3/2)
	case c.Fruitless >= 2:
		step.MinReplicas = max(step.MinReplicas, basis.Broken+scale(c.Last.Ready, min(2, uselessGrowth/c.growth())))
	default:
		step.MinReplicas = max(step.MinReplicas, basis.Broken+max(c.Last.Ready+1, scale(c.Last.Ready, 1+0.25*float64(c.Fruitless))))
	}
}

func scale(replicas int32, factor float64) int32 {
	return int32(min(math.Ceil(float64(replicas)*factor-1e-9), math.MaxInt32))
}
