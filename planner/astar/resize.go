package astar

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// lastingSaving is the share of the bill that a resize must save across nearby loads.
	lastingSaving = 0.05
	// sizeTrial is how many units a size gets to show its worth before another may replace it.
	sizeTrial = 30.0
	// A larger size that makes no progress for resizeWait units after its room was due is dropped for resizeRest units.
	resizeWait = 20.0
	resizeRest = 720.0
)

// awaitsRoomFor reports whether room for a larger size is on its way, so that turning back would waste it.
func (p *pass) awaitsRoomFor(cpu intent.MilliCPU) bool {
	known, now := p.known, p.seen.Time
	if !p.seen.Resizable || cpu <= p.seen.Settings.CPU || cpu > p.current.Subject().Limits.MaxCPU {
		known.awaitedSince = time.Time{}
		return false
	}
	if known.awaitedSince.IsZero() || p.seen.Settings.Replicas < known.settings.Replicas {
		known.awaitedSince = now
	}
	if now.Sub(known.awaitedSince) > p.prices.Lead()+p.units(resizeWait) {
		// Something keeps the pods from making room, and meanwhile both sizes are paid for.
		known.NoResizeUntil = now.Add(p.units(resizeRest))
	}
	return true
}

// resizeLasts reports whether the size is clearly cheaper than the present one over the loads that may follow.
func (p *pass) resizeLasts(cpu intent.MilliCPU) bool {
	load, known := p.load.Get()
	if !known {
		return true
	}
	limits := p.current.Subject().Limits
	fewestAt := func(cpu intent.MilliCPU, load float64) (intent.Settings, bool) {
		settings := p.seen.Settings
		settings.CPU = cpu
		return p.fewest(settings, limits.MinReplicas, limits.MaxReplicas, assumption{load: kpi.Known(load)})
	}
	now := p.seen.Settings.CPU
	if _, found := fewestAt(now, load); !found {
		return cpu > now
	}
	// Saving money can wait.
	if p.missedFor(0) || (cpu < now && p.seen.Time.Sub(p.known.enlarged) < p.units(sizeTrial)) {
		return false
	}
	if (cpu > now && !p.canEnlarge()) || p.marginal(cpu) {
		return false
	}
	var billNow, billThen float64
	for _, factor := range [...]float64{0.7, 0.85, 1, 1.2, 1.45, 1.75, 2.1} {
		settingsNow, foundNow := fewestAt(now, load*factor)
		settingsThen, foundThen := fewestAt(cpu, load*factor)
		if foundNow && !foundThen {
			return false
		}
		billNow, billThen = billNow+p.price(settingsNow)/factor, billThen+p.price(settingsThen)/factor
	}
	return billThen < (1-lastingSaving)*billNow
}

// canEnlarge is false where there would be no say in which pods make room on the nodes.
func (p *pass) canEnlarge() bool { return p.prices == nil || p.canRemovePods() }

// marginal reports whether the size has been seen to meet some latency only barely, at any load.
func (p *pass) marginal(cpu intent.MilliCPU) bool {
	return slices.ContainsFunc(p.objectives, func(each tracked) bool {
		return each.model != nil && each.model.Marginal(cpu, each.Bound()/each.effectNow)
	})
}
