package astar

import (
	"context"
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/internal/model"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// unsizedCPU stands in for the request of pods that have none, so that fewer of them still cost less.
const unsizedCPU intent.MilliCPU = 1000

// pass is the making of one plan.
type pass struct {
	*Planner
	current, desired intent.State
	seen             intent.Observation
	known            *knowledge
	objectives       []tracked
	// load is the forecast with its headroom.
	load   kpi.Value
	broken int32
	// prices is nil without a Pricer, or if it failed with unpriced.
	prices   actuator.PriceList
	unpriced error
}

func (p *pass) plan(ctx context.Context) (planner.Plan, error) {
	ruling := p.rule()
	// The search looks past this step's bound on replicas, or a dear way that
	// ends at once would beat a cheap one that takes two steps.
	limits := ruling.Limits
	limits.MaxReplicas = p.current.Subject().Limits.MaxReplicas
	found, err := p.search(ctx, limits)
	if err != nil {
		return planner.Plan{}, err
	}
	needed := found.settings
	if p.has(actuator.ReplicasName) && found.met {
		// An untried size was chosen for what it is likely to do, but gets the replicas that it is proven to need.
		lowest := needed.Replicas
		if p.prices != nil {
			lowest = limits.MinReplicas
		}
		if proven, ok := p.fewest(needed, lowest, limits.MaxReplicas, assumption{p.load, model.Proven}); ok {
			needed = proven
		}
	}
	if step := p.oneStep(needed, ruling); step != needed {
		needed, ruling.Why = step, "waiting for the last change to show"
	}
	provision := p.provide(needed)
	actions := slices.Concat(provision.Actions, p.actions(found.path, provision))
	plan := planner.Plan{Actions: actions, HourlyCost: provision.HourlyCost, Unreachable: ruling.Unreachable}
	plan.Reason = p.explain(plan, ruling, found, provision)
	return plan, nil
}

// oneStep cuts the growth towards the needed settings down to what the ruling allows.
func (p *pass) oneStep(needed intent.Settings, ruling governor.Ruling) intent.Settings {
	now, limits := p.seen.Settings, ruling.Limits
	if needed.Replicas > limits.MaxReplicas {
		needed.Replicas, needed.CPU = limits.MaxReplicas, max(needed.CPU, min(now.CPU, limits.MaxCPU))
	}
	if !ruling.Chasing || needed.CPU <= now.CPU || needed.Replicas <= limits.MinReplicas {
		return needed
	}
	// Each is within its bound, but together they may be too long a step.
	allowed := float64(limits.MaxReplicas) * float64(now.CPU)
	if capacity(needed) > allowed {
		needed.CPU = max(now.CPU, limits.MinCPU)
		needed.Replicas = max(min(needed.Replicas, int32(allowed/float64(needed.CPU))), limits.MinReplicas)
	}
	return needed
}

// rule asks the governor for the bounds of this step.
func (p *pass) rule() governor.Ruling {
	p.broken = governor.BrokenPods(p.current)
	basis := governor.Basis{Replicas: p.seen.Settings.Replicas, Broken: p.broken, Cushioned: p.prices != nil}
	if load, known := p.load.Get(); known && p.canPredict() {
		basis.Load = max(load, 1e-9)
	}
	var reserved intent.Settings
	if p.prices != nil {
		reserved = p.prices.Reserved()
	}
	if reserved.Replicas > 0 {
		basis.Replicas = reserved.Replicas
	}
	ruling := p.known.Governor.Rule(p.current, basis)
	limits := &ruling.Limits
	if p.unpriced != nil {
		// Without prices, spare replicas cannot be told from needed ones.
		limits.MinReplicas = min(max(limits.MinReplicas, basis.Replicas), limits.MaxReplicas)
		limits.MinCPU = min(max(limits.MinCPU, p.seen.Settings.CPU), limits.MaxCPU)
		ruling.Why = p.unpriced.Error()
	}
	if p.awaitsRoomFor(reserved.CPU) {
		limits.MinCPU, limits.MaxCPU = reserved.CPU, reserved.CPU
	} else if cpu := p.seen.Settings.CPU; limits.MaxCPU > cpu && p.canEnlarge() && p.marginal(cpu) {
		limits.MinCPU = min(cpu*6/5, limits.MaxCPU)
	}
	return ruling
}

// canPredict reports whether a latency objective can be predicted from the load.
func (p *pass) canPredict() bool {
	return slices.ContainsFunc(p.objectives, func(each tracked) bool {
		return each.model != nil && (each.model.Known() || p.options.Predictor != nil)
	})
}

func (p *pass) search(ctx context.Context, limits intent.Limits) (solution, error) {
	bounded, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()
	found, err := solve(bounded, p.problem(limits))

	// Prices rise in steps of a pod or a node, so at one load or another some other size is briefly cheaper.
	cpu := p.seen.Settings.CPU
	mayStay := cpu >= limits.MinCPU && cpu <= limits.MaxCPU
	if err == nil && found.settings.CPU != cpu && mayStay && !p.resizeLasts(found.settings.CPU) {
		limits.MinCPU, limits.MaxCPU = cpu, cpu
		found, err = solve(bounded, p.problem(limits))
	}
	if err == nil {
		err = ctx.Err()
	}
	return found, err
}

func (p *pass) problem(limits intent.Limits) problem {
	goal := actuator.Goal{Desired: p.desired, Met: func(settings intent.Settings) bool { return p.enough(settings, assumption{load: p.load}) }}
	if p.prices != nil {
		goal.CPUSizes = p.prices.CPUSizes()
	}
	return problem{
		start:     intent.Derive(p.current, intent.WithLoad(p.load), intent.WithLimits(limits)),
		goal:      goal,
		actuators: p.actuators,
		miss:      p.miss,
		price:     p.price,
		maxStates: p.options.MaxStates,
	}
}

func (p *pass) price(settings intent.Settings) float64 {
	if p.prices != nil {
		return p.prices.HourlyCost(settings)
	}
	if settings.CPU == 0 {
		settings.CPU = unsizedCPU
	}
	return capacity(settings) / 1000 * p.options.CoreHourlyCost
}

// provide turns the needed settings into those to run now.
func (p *pass) provide(needed intent.Settings) actuator.Provision {
	now := p.seen.Settings
	if p.prices == nil {
		if needed.Replicas > now.Replicas && needed.CPU < now.CPU {
			needed.CPU = now.CPU // Pods shrink once the new ones are there to take the load.
		}
		return actuator.Provision{Settings: needed, HourlyCost: p.price(needed), HourlyChange: p.price(needed) - p.price(now)}
	}
	provision := p.prices.Provide(needed)
	run := &provision.Settings
	for i := range p.objectives {
		// Spare capacity is free in dollars, but not in power.
		if objective := &p.objectives[i]; !objective.needsCapacity && p.strain(objective, *run, assumption{load: p.load}) > 1 {
			run.Replicas, run.CPU = min(run.Replicas, needed.Replicas), min(run.CPU, needed.CPU)
		}
	}
	if !p.seen.MayShrink && (run.Replicas < now.Replicas || run.CPU < now.CPU) {
		run.Replicas, run.CPU = max(run.Replicas, now.Replicas), now.CPU
	}
	return provision
}
