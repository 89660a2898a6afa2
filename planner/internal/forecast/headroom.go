package forecast

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// aim is the share of the budget that is spent on purpose. The rest is for surprises.
	aim = 0.5
	// gain is the headroom, in spreads, that one missed minute adds at a budget of 1%.
	gain        = 0.15
	mostSpreads = 6.0
	// leastSpread is a share of the forecast. It lets the budget make up for an error in capacity where the demand is smooth.
	leastSpread = 0.02
	// mostHeadroom bounds the headroom, as a share of the forecast.
	mostHeadroom = 1.0

	// startGain is what a minute that was missed because of new pods adds to StartCost, at a budget of 1%.
	startGain = 0.03
	// At a StartCost of 1, pods get startHeadroom more room, so that a cold one can take its
	// share of the requests, and are kept for startHold more settle times.
	startHeadroom = 2.5
	startHold     = 60.0
)

// MissCause is why an objective was missed.
type MissCause int

// Causes that no headroom would have cured count as None.
const (
	None MissCause = iota
	// Underestimate means that the demand was more than the pods could take.
	Underestimate
	// ColdStart means that it was not, but some of the pods were new.
	ColdStart
)

// Headroom turns a violation budget into headroom. It starts from the normal quantile that the
// budget implies, adds to it for the time in which an objective was missed, and takes a little
// off for the time in which it was not. So in the long run the share of missed time settles below
// the budget, whatever the shape of the errors.
type Headroom struct {
	// Correction is in spreads.
	Correction float64 `json:"correction"`
	// StartCost runs from 0, where new pods do no harm, to 1.
	StartCost float64 `json:"startCost"`
}

// Spend accounts for some minutes.
func (b *Headroom) Spend(minutes float64, cause MissCause, budget float64) {
	headroom, starts := -aim*budget, -aim*budget
	if cause != None {
		headroom++
	}
	if cause == ColdStart {
		starts++
	}
	first, step := firstSpreads(budget), minutes*math.Sqrt(0.01/budget)
	b.Correction = min(max(b.Correction+gain*step*headroom, -first), mostSpreads-first)
	b.StartCost = min(max(b.StartCost+startGain*step*starts, 0), 1)
}

// Bound is the demand to plan for.
func (b *Headroom) Bound(forecast Forecast, budget float64) float64 {
	headroom := min(max(firstSpreads(budget)+b.Correction, 0)*max(forecast.Spread, leastSpread*forecast.Peak), mostHeadroom*forecast.Peak)
	return max(forecast.Peak+headroom, forecast.Peak*(1+startHeadroom*b.StartCost))
}

// Hold is how many settle times longer pods are kept, where starting them again would hurt.
func (b *Headroom) Hold() float64 { return startHold * b.StartCost }

func firstSpreads(budget float64) float64 { return distuv.UnitNormal.Quantile(1 - budget) }
