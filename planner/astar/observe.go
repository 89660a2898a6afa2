package astar

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/internal/model"
	"github.com/trimtab-go/trimtab/kpi"
)

// Durations here are in units of a minute, or of the settle time where that is shorter.
const (
	// sampleGap keeps a burst of events from counting as many samples.
	sampleGap = 0.125
	// loadHold is how slowly the planned load comes down when replicas would follow it at once.
	loadHold = 5.0
	// believeAfter is how long a miss must last before the measured load overrules the forecast.
	believeAfter = 2.0
)

func (p *pass) units(count float64) time.Duration {
	return time.Duration(count * float64(min(max(p.seen.SettleTime, time.Second), time.Minute)))
}

// observe feeds the measurement to everything that learns, and sets up the pass's objectives and load.
func (p *pass) observe() {
	known := p.known
	if known.Revision != p.seen.Revision {
		known.Revision = p.seen.Revision
		for _, latency := range known.Models {
			latency.Doubt()
		}
	}
	if known.settings.CPU > 0 && p.seen.Settings.CPU > known.settings.CPU {
		known.enlarged = p.seen.Time
	}
	since := p.seen.Time.Sub(known.sampled)
	fresh := since < 0 || since >= p.units(sampleGap)
	if fresh {
		known.sampled = p.seen.Time
		known.Governor.Observe(p.current)
	}
	for name, objective := range p.current.Objectives() {
		if !objective.Placeholder() {
			p.objectives = append(p.objectives, p.track(name, objective, fresh))
		}
	}
	maps.DeleteFunc(known.Models, func(name string, _ *model.Latency) bool {
		return !slices.ContainsFunc(p.objectives, func(each tracked) bool { return each.name == name })
	})
	if learner, ok := p.options.Predictor.(Learner); ok && fresh && known.Governor.Settled(p.seen) {
		learner.Learn(p.current)
	}
	load, loadKnown := p.current.Load().Get()
	if !loadKnown || load < 0 {
		return
	}
	if fresh {
		p.spendBudget()
		p.forecastLoad(load, since)
	}
	p.load = kpi.Known(known.Load)
}

func (p *pass) track(name string, objective intent.Objective, fresh bool) tracked {
	this := tracked{name: name, Objective: objective, needsCapacity: governor.NeedsCapacity(objective)}
	this.waived = p.known.Governor.Unreachable(name)
	this.effectNow = p.effect(p.seen.Settings, objective)
	value, valueKnown := objective.Value.Get()
	if recent, settled := p.known.Governor.Strain(name); settled {
		this.strain = recent
	} else if valueKnown {
		this.strain = governor.Strain(objective, value)
	}
	if objective.Type != kpi.Latency || !objective.Minimize {
		return this
	}
	if this.waived {
		// Whatever holds the latency up, it is not the load on a pod, so the curves are wrong.
		delete(p.known.Models, name)
		return this
	}
	if p.known.Models[name] == nil {
		p.known.Models[name] = &model.Latency{}
	}
	this.model = p.known.Models[name]
	if load, loadKnown := p.current.Load().Get(); fresh && valueKnown && loadKnown && p.known.Governor.Settled(p.seen) {
		pods := float64(p.seen.Ready)
		sample := model.Sample{Pod: model.Pod{Load: load / pods, CPU: p.seen.Settings.CPU}, Latency: value / this.effectNow}
		if cores, measured := p.seen.CPUUse.Get(); measured {
			sample.Cores = kpi.Known(cores / pods)
		}
		this.model.Learn(sample, objective.Bound())
	}
	return this
}

// spendBudget counts the sample against the violation budget, if headroom could have changed it.
func (p *pass) spendBudget() {
	worst, counts := 0.0, false
	for i := range p.objectives {
		objective := &p.objectives[i]
		if value, known := objective.Value.Get(); known && objective.model != nil {
			worst, counts = max(worst, governor.Strain(objective.Objective, value)), true
		}
	}
	switch {
	case worst <= 1:
		p.known.missedSince = time.Time{}
	case p.known.missedSince.IsZero():
		p.known.missedSince = p.seen.Time
	}
	// A long miss is a cold start, a changed service or a limit, rather than a poor forecast.
	if counts && !p.missedFor(5) {
		p.known.Budget.Observe(p.seen.Time, worst, p.options.ViolationBudget, p.units(1))
	}
}

func (p *pass) missedFor(units float64) bool {
	return !p.known.missedSince.IsZero() && p.seen.Time.Sub(p.known.missedSince) >= p.units(units)
}

func (p *pass) forecastLoad(load float64, sinceLast time.Duration) {
	horizon := p.seen.PodStart + p.units(0.5)
	if p.prices != nil {
		horizon += p.prices.Lead()
	}
	bound := p.known.Budget.Bound(p.known.Forecaster.Observe(p.seen.Time, load, horizon, p.units(1)), p.options.ViolationBudget)
	if p.missedFor(believeAfter) {
		bound = max(bound, load)
	}
	if p.prices == nil && bound < p.known.Load && sinceLast > 0 {
		bound += (p.known.Load - bound) * math.Exp(-float64(sinceLast)/float64(p.units(loadHold)))
	}
	p.known.Load = bound
}
