package astar

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/plumbing/unwrap"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/forecast"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// Durations here are in settle times.
const (
	// believeAfter is how long a miss must last before the measured demand overrules a lower forecast.
	believeAfter = 1.0
	// chargeFor is how much of a miss is charged to the budget. The rest is a slow dependency, a changed service or a limit.
	chargeFor = 5.0
	// overload is the latency, as a ratio to its bound, beyond which busy pods are taken to drop requests.
	overload = 2.0
)

// observe passes the measurement through everything that learns, and sets up the pass's objectives and demand.
func (p *pass) observe() {
	known := p.known
	known.migrate(p.current)
	p.sample = known.Vetter.Vet(p.current)
	if p.sample.Rescale > 0 {
		known.Forecaster.Scale(p.sample.Rescale)
	}
	ready := 0.0
	for _, pod := range p.current.Pods() {
		if pod.Ready {
			ready++
			p.podAvailability += (pod.Availability - p.podAvailability) / ready
		}
	}
	effect := 1.0
	for name, objective := range p.current.Objectives() {
		if !objective.Placeholder() {
			each := tracked{name: name, Objective: objective, effectNow: p.effect(p.sample.Settings, objective)}
			if p.objectives = append(p.objectives, each); sample.IsLatency(objective) {
				effect *= each.effectNow
			}
		}
	}
	if known.Effect > 0 && effect != known.Effect {
		known.Capacity.Scale(capacity.Gain(effect / known.Effect))
	}
	known.Effect = effect
	p.adoptEffect()
	known.Capacity.Learn(&p.sample)
	if learner, ok := unwrap.As[Learner](p.options.Predictor); ok && p.sample.Settled && p.sample.Doubt == "" && p.sample.Guard.Alarm == "" {
		learner.Learn(p.current)
	}
	if demand, measured := p.sample.Demand.Get(); measured {
		p.spendBudget()
		p.demand = kpi.Known(p.forecast(demand))
	}
	p.observeQueue()
	p.observeUsage()
}

// spendBudget counts the sample against the violation budget, if headroom could have changed it.
func (p *pass) spendBudget() {
	known, s := p.known, &p.sample
	switch {
	case max(s.Latency, s.RecentLatency) <= 1:
		known.missedSince, known.cause = time.Time{}, forecast.None
	case known.missedSince.IsZero():
		known.missedSince, known.cause = s.Time, causeOf(s, &known.Capacity)
		known.chargedSince, known.startCost = s.Time, known.Budget.StartCost
	case known.cause == forecast.ColdStart && s.RollingOut:
		// Each pod of a rollout is a cold start of its own.
		known.chargedSince, known.startCost = s.Time, known.Budget.StartCost
	case s.Since(known.chargedSince) >= chargeFor:
		// New pods would have warmed up by now, so they only happened to start as the miss began.
		known.cause, known.Budget.StartCost = forecast.None, min(known.Budget.StartCost, known.startCost)
	}
	// A miss says nothing about a plan that was not performed.
	charged := known.cause != forecast.None && known.planned <= p.inForce().Replicas
	switch missed := min(s.Latency, s.RecentLatency) > 1; {
	case s.Guard.Alarm != "":
	case missed && charged:
		known.Budget.Spend(s.Elapsed*s.Trust, known.cause, p.options.ViolationBudget)
	case !missed && s.Latency > 0:
		known.Budget.Spend(s.Elapsed*s.Trust, forecast.None, p.options.ViolationBudget)
	}
}

func causeOf(s *sample.Sample, model *capacity.Model) forecast.MissCause {
	switch {
	case model.Busy(s.PerPod(), s.Settings.CPU):
		return forecast.Underestimate
	case s.Starting && (model.Tested || s.RollingOut):
		return forecast.ColdStart
	}
	return forecast.None
}

// horizon is the time until new capacity can serve, and unit the forecast's unit of time.
func (p *pass) horizon() (horizon, unit time.Duration) {
	// The measurement is already most of a settle time old.
	unit = min(p.sample.Span(1), time.Minute)
	horizon = unit + p.sample.PodStart
	if p.prices != nil {
		horizon += p.prices.Lead()
	}
	return horizon, unit
}

// forecast returns the demand to plan for: its peak until new capacity can serve, with headroom.
func (p *pass) forecast(demand float64) float64 {
	known, s := p.known, &p.sample
	horizon, unit := p.horizon()
	explained := known.Capacity.Explains(s)
	predicted := known.Forecaster.Observe(forecast.Measurement{Time: s.Time, Value: demand, LowerBound: s.Provisional || explained && s.Latency > overload}, horizon, unit)
	known.backfill()
	if peak, given := p.usersForecast(horizon); given {
		predicted = forecast.Forecast{Peak: peak}
	}
	bound := known.Budget.Bound(predicted, p.options.ViolationBudget)
	if explained && s.Since(known.missedSince) >= believeAfter {
		return max(bound, demand)
	}
	return bound
}
