package astar

import (
	"context"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
	"github.com/trimtab-go/trimtab/planner/internal/queue"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// pass is the making of one plan.
type pass struct {
	*Planner
	current, desired intent.State
	known            *knowledge
	sample           sample.Sample
	objectives       []tracked
	// podAvailability is the mean of the ready pods, or 0 if there are none.
	podAvailability float64
	// derivedLoad is a forecast that a wrapper has laid over the measured load.
	derivedLoad kpi.Value
	// askedForecaster is true once derivedLoad holds the answer of Options.Forecaster.
	askedForecaster bool
	// demand is the forecast with its headroom.
	demand kpi.Value
	// queue is what the intent's queue calls for, if it has one, at the forecast of its arrivals.
	queue    queue.Advice
	arrivals float64
	// forUsage is the replicas that a target for utilization calls for, at the forecast of the cores in use.
	forUsage int32
	cores    float64
	// prices is nil without a Pricer, or if it failed with unpriced.
	prices   actuator.PriceList
	unpriced error
}

func (p *pass) plan(ctx context.Context) (planner.Plan, error) {
	p.sample.Resizable = p.sample.Resizable && p.canResize(ctx)
	p.followResize()
	inForce := p.inForce()
	p.sample.DiscountSpare(inForce.Replicas)
	found, err := p.search(ctx, inForce)
	if err != nil {
		return planner.Plan{}, err
	}
	proposal := envelope.Proposal{Settings: found.settings, Current: inForce, Hold: p.known.Budget.Hold(), Queue: p.queue, ForUsage: p.forUsage}
	proposal.Demand, _ = p.demand.Get()
	// A larger size is chosen for what it is likely to do, but gets the replicas that it is proven to need.
	proposal.Settings.Replicas = max(found.settings.Replicas, p.need(found.settings, p.proven()))
	sameSize := found.settings
	sameSize.CPU = inForce.CPU
	proposal.Need = p.need(sameSize, p.proven())

	decision := p.known.Envelope.Apply(p.current, &p.sample, &p.known.Capacity, proposal)
	p.known.planned = decision.Settings.Replicas
	provision := p.provide(decision.Settings)
	p.postponeResize(decision.Settings, provision)
	p.expectEffect(provision.Settings)
	surcharge := p.surcharge(provision.Settings)
	provision.HourlyCost += surcharge
	provision.HourlyChange += surcharge - p.surcharge(p.sample.Settings)
	actions, err := p.actions(ctx, found.path, provision)
	if err != nil {
		return planner.Plan{}, err
	}
	plan := planner.Plan{
		Actions: slices.Concat(provision.Actions, actions), HourlyCost: provision.HourlyCost,
		Unreachable: decision.Unreachable, UnreachableCause: decision.Cause,
	}
	if provision.Short > 0 && len(plan.Unreachable) == 0 && !p.sample.Paused {
		for _, objective := range p.objectives {
			if objective.Missed() && sample.NeedsCapacity(objective.Objective) {
				plan.Unreachable, plan.UnreachableCause = append(plan.Unreachable, objective.name), p.shortage(provision)
			}
		}
	}
	plan.Reason = p.explain(plan, decision, found, provision)
	return plan, nil
}

// inForce gives the settings for which room is reserved, or else the workload's own.
func (p *pass) inForce() intent.Settings {
	settings := p.sample.Settings
	if p.prices == nil {
		return settings
	}
	if reserved := p.prices.Reserved(); reserved.Replicas > 0 {
		if settings.Replicas = reserved.Replicas; p.sample.Resizable && reserved.CPU <= p.current.Subject().Limits.MaxCPU {
			settings.CPU = max(settings.CPU, reserved.CPU)
		}
	}
	return settings
}

func (p *pass) search(ctx context.Context, inForce intent.Settings) (solution, error) {
	bounded, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()
	limits := p.current.Subject().Limits
	limits.MinCPU, limits.MaxCPU = p.sizes(inForce)
	found, err := solve(bounded, p.problem(limits))
	if cpu := inForce.CPU; err == nil && found.settings.CPU != cpu && cpu >= limits.MinCPU && cpu <= limits.MaxCPU && !p.resizeLasts(found.settings) {
		limits.MinCPU, limits.MaxCPU = cpu, cpu
		found, err = solve(bounded, p.problem(limits))
	}
	if err == nil {
		err = ctx.Err()
	}
	return found, err
}

func (p *pass) problem(limits intent.Limits) problem {
	goal := actuator.Goal{Desired: p.desired, Met: func(settings intent.Settings) bool { return p.enough(settings, p.likely()) }}
	if p.prices != nil {
		goal.CPUSizes = p.prices.CPUSizes()
	}
	load := p.current.Load()
	if demand, known := p.demand.Get(); known {
		load = p.known.Vetter.Load(demand)
	}
	return problem{
		start:     intent.Derive(p.current, intent.WithLoad(load), intent.WithLimits(limits)),
		goal:      goal,
		actuators: p.actuators,
		miss:      p.miss,
		price:     p.searchPrice,
		surcharge: p.surcharge,
		maxStates: p.options.MaxStates,
	}
}

// price counts requested cores beside the nodes, as room that is free today is what another workload will want tomorrow.
func (p *pass) price(settings intent.Settings) float64 {
	price := totalCPU(settings) * p.options.CoreHourlyCost
	if p.prices != nil {
		price += p.prices.HourlyCost(settings)
	}
	return price
}

// sizedPodCost is what a sized pod is taken to cost beside its CPU, in dollars an hour. Its request can be so small that
// removing it would never be worth the disruption, though it holds memory and a place on a node.
const sizedPodCost = 0.0025

func (p *pass) searchPrice(settings intent.Settings) float64 {
	if p.sample.UnsizedCPU > 0 {
		return p.price(settings) + sizedPodCost*float64(settings.Replicas)
	}
	return p.price(settings)
}

// surcharge adds up the prices of the actuators' own settings. One that is not a positive number is ignored.
func (p *pass) surcharge(settings intent.Settings) (total float64) {
	for _, coster := range p.costers {
		if cost := coster.HourlyCost(p.current.Subject(), settings); cost > 0 && !math.IsInf(cost, 1) {
			total += cost
		}
	}
	return total
}

// provide turns the needed settings into those to run now.
func (p *pass) provide(needed intent.Settings) actuator.Provision {
	now := p.sample.Settings
	if p.prices != nil {
		return p.prices.Provide(needed)
	}
	if p.unpriced != nil {
		// Without prices there is no telling which pods should go.
		needed.Replicas, needed.CPU = max(needed.Replicas, min(now.Replicas, p.current.Subject().Limits.MaxReplicas)), now.CPU
	}
	return actuator.Provision{Settings: needed, HourlyCost: p.price(needed), HourlyChange: p.price(needed) - p.price(now)}
}
