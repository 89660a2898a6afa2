package forecast

import (
	"math"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// aim is the share of the budget that is spent on purpose. The rest is for surprises.
	aim = 0.7
	// gain is the headroom, in spreads, that one missed window adds at a budget of 1%.
	gain        = 0.08
	mostSpreads = 6.0
)

// Budget turns a violation budget into headroom. It starts from the normal quantile
// that the budget implies, adds to it for each window in which an objective was missed,
// and takes a little off for each that was not. So in the long run the share of missed
// windows settles below the budget, whatever the shape of the errors.
type Budget struct {
	// Correction is in spreads.
	Correction float64 `json:"correction"`

	start   time.Time
	strain  float64
	samples int
}

// Observe records a sample's strain: how far its worst objective has gone, where 1 is the bound.
func (b *Budget) Observe(now time.Time, strain, budget float64, window time.Duration) {
	if b.samples > 0 && now.Sub(b.start) >= window {
		change := -aim * budget
		if b.strain/float64(b.samples) > 1 {
			change++
		}
		first := firstSpreads(budget)
		b.Correction = min(max(b.Correction+gain*math.Sqrt(0.01/budget)*change, -first), mostSpreads-first)
		b.strain, b.samples = 0, 0
	}
	if b.samples == 0 {
		b.start = now
	}
	b.strain += strain
	b.samples++
}

// Bound is the load to plan for.
func (b *Budget) Bound(forecast Forecast, budget float64) float64 {
	return forecast.Peak + max(firstSpreads(budget)+b.Correction, 0)*forecast.Spread
}

func firstSpreads(budget float64) float64 { return distuv.UnitNormal.Quantile(1 - budget) }
