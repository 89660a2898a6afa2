package astar

import (
	"context"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
)

// Durations here are in settle times.
const (
	// largerSaving and smallerSaving are what a resize must save over a usual day. A larger
	// size must save more, as it first costs more while it is tried.
	largerSaving  = 0.05
	smallerSaving = 0.02
	// quietFor is how long after a release, or a return to smaller pods, no larger size is tried for the
	// saving alone. Each release would have to earn the trial back, and its new pods start small.
	quietFor = 1440.0
	// A larger size that makes no progress for resizeWait after its room was due is dropped for resizeRest.
	resizeWait = 20.0
	resizeRest = 720.0
)

// canResize reports whether some actuator changes the CPU, and no resize has failed of late.
func (p *pass) canResize(ctx context.Context) bool {
	if p.sample.Time.Before(p.known.NoResizeUntil) {
		return false
	}
	limits := p.current.Subject().Limits
	limits.MinReplicas, limits.MaxReplicas = p.sample.Settings.Replicas, p.sample.Settings.Replicas
	state := intent.Derive(p.current, intent.WithLimits(limits))
	return slices.ContainsFunc(p.actuators, func(each actuator.Actuator) bool {
		// The search reports an actuator that fails.
		steps, _ := each.Next(ctx, state, actuator.Goal{Desired: p.desired, Met: func(intent.Settings) bool { return true }})
		return slices.ContainsFunc(steps, func(step actuator.Step) bool { return step.Settings.CPU != p.sample.Settings.CPU })
	})
}

// followResize gives up a larger size whose pods cannot make room, as both sizes are paid for meanwhile.
func (p *pass) followResize() {
	known, s := p.known, &p.sample
	awaited := p.inForce().CPU != s.Settings.CPU
	// A pod that goes is progress. The nodes actuator lets no more go once that has stopped making room.
	progress := s.Settings.Replicas < known.settings.Replicas
	if !awaited || progress || known.awaitedSince.IsZero() || s.Paused {
		known.awaitedSince = s.Time
	} else if s.Since(known.awaitedSince.Add(p.prices.Lead())) > resizeWait {
		known.NoResizeUntil, known.awaitedSince, s.Resizable = s.Time.Add(s.Span(resizeRest)), time.Time{}, false
	}
	if known.settings.CPU > 0 && (s.Changed || s.Settings.CPU < known.settings.CPU) {
		known.disturbed = s.Time
	}
	known.settings = s.Settings
}

// postponeResize has the next plans add replicas instead of waiting for larger pods whose room a wrapper does not reserve.
func (p *pass) postponeResize(needed intent.Settings, provision actuator.Provision) {
	if provision.Declined && provision.Settings.CPU < needed.CPU {
		p.known.NoResizeUntil = p.sample.Time.Add(p.sample.Span(resizeWait))
	}
}

// sizes gives the range of CPU to search. Pods grow where the most replicas are too few. Otherwise
// they change only for a saving, which waits until the objectives are met.
func (p *pass) sizes(inForce intent.Settings) (least, most intent.MilliCPU) {
	cpu, limits := inForce.CPU, p.current.Subject().Limits
	// Neither a queue nor a guard says what pods of another size would do.
	if !p.sample.Resizable || cpu != p.sample.Settings.CPU || p.sample.Queue.Pursued || p.sample.Guard.Alone {
		return cpu, cpu
	}
	least, most = cpu, cpu
	switch need := p.need(inForce, p.proven()); {
	case need > limits.MaxReplicas:
		most = cpu * envelope.Step
	case !p.sample.Missed():
		if p.mayEnlargeToSave(need) {
			most = cpu * envelope.Step
		}
		if least = max(cpu/envelope.Step, min(p.known.Capacity.TooSmall*3/2, cpu)); p.prices != nil {
			least = max(least, min(p.sample.TemplateCPU, cpu)) // Smaller pods would take no less room.
		}
	}
	return min(max(least, limits.MinCPU), limits.MaxCPU), max(min(most, limits.MaxCPU), limits.MinCPU)
}

// resizeLasts reports whether another size is needed, or is clearly cheaper over a usual day.
// Prices rise in steps of a pod or a node, so at one demand or another some other size is briefly cheaper.
func (p *pass) resizeLasts(to intent.Settings) bool {
	from, limits := to, p.current.Subject().Limits
	from.CPU = p.sample.Settings.CPU
	price := p.price
	if p.prices != nil {
		price = p.prices.HourlyCost
	}
	switch need := p.need(from, p.proven()); {
	case need == 0:
		return price(to) < price(from)
	case need > limits.MaxReplicas:
		return to.CPU > from.CPU
	}
	var priceFrom, priceTo, coresFrom, coresTo float64
	demand, _ := p.demand.Get()
	for _, factor := range [...]float64{0.6, 0.75, 0.9, 1, 1.1, 1.3, 1.5, 1.8} {
		assume := assumption{factor * p.known.Forecaster.Usual / max(demand, 1e-9), p.known.Capacity.Likely, false}
		from.Replicas, to.Replicas = max(p.need(from, assume), limits.MinReplicas), max(p.need(to, assume), limits.MinReplicas)
		if to.Replicas > max(from.Replicas, limits.MaxReplicas) {
			return false
		}
		priceFrom, priceTo = priceFrom+price(from), priceTo+price(to)
		coresFrom, coresTo = coresFrom+totalCPU(from), coresTo+totalCPU(to)
	}
	if to.CPU < from.CPU {
		return priceTo < (1-smallerSaving)*priceFrom && coresTo < coresFrom
	}
	return coresTo < (1-largerSaving)*coresFrom && priceTo < priceFrom
}

// mayEnlargeToSave is false until the present size is well known. It is false while many replicas are about to go,
// as pods are enlarged before any go. On nodes, these must be the workload's own, and there must be a say in which pods make room.
func (p *pass) mayEnlargeToSave(need int32) bool {
	return need > 0 && p.sample.Settings.Replicas <= need+need/2+2 &&
		p.known.Capacity.Mature(p.sample.Settings.CPU) && p.sample.Since(p.known.disturbed) >= quietFor &&
		(p.prices == nil || len(p.prices.CPUSizes()) > 0 && p.current.Subject().ChoosesPods())
}
