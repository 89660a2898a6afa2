package astar

import "github.com/trimtab-go/trimtab/planner/internal/forecast"

// observeUsage forecasts the cores in use, if the intent has a target for utilization, and sets up the replicas
// that they call for. Such a target is its own headroom, so none is added: the forecast's error only narrows its tolerance.
func (p *pass) observeUsage() {
	s := &p.sample
	if p.known.noUsageTarget = !s.Usage.Pursued(); p.known.noUsageTarget {
		p.known.pastUsage = nil
	}
	cores, measured := s.Usage.Cores.Get()
	if !measured {
		return
	}
	if p.known.Usage == nil {
		p.known.Usage = &forecast.Forecaster{}
	}
	horizon, unit := p.horizon()
	predicted := p.known.Usage.Observe(forecast.Measurement{Time: s.Time, Value: cores, LowerBound: s.Throttled()}, horizon, unit)
	if own, _ := s.CPUUse.Get(); own > 0 {
		p.known.usageRatio = cores / own
		p.known.backfillUsage()
	}
	if load, _ := s.Load.Get(); load > 0 {
		if peak, given := p.usersLoad(horizon).Get(); given {
			predicted = forecast.Forecast{Peak: cores * peak / load}
		}
	}
	p.cores = max(predicted.Peak, cores)
	p.forUsage = s.ReplicasFor(p.cores, p.cores+predicted.Spread, p.inForce().Replicas)
}

func validateUsage(usage *forecast.Forecaster) error {
	if usage == nil {
		return nil
	}
	return usage.Validate()
}
