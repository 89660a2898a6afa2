// Package forecast predicts the peak of a request rate over the time that capacity
// takes to arrive, and measures how wrong those predictions turn out.
//
// The forecast is a linear regression, fitted online, on moving averages of several
// lengths. It learns for itself whether a rise in this traffic tends to go on or to fall back.
package forecast

import (
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"
)

// Durations here are in units, which the caller chooses: a minute in production.
const (
	levels   = 5
	features = levels + 1 // and an intercept

	fitMemory  = 1440.0
	refitEvery = 10.0
	// fitAfter is how much history the regression needs to beat "the load stays as it is".
	fitAfter = 30.0
	ridge    = 1e-3
	// staleAfter is the gap in samples after which the moving averages start afresh.
	staleAfter = 30.0

	// firstError is the relative error assumed until some have been seen, and is worth firstErrorWeight of them.
	firstError       = 0.05
	firstErrorWeight = 10.0
	// outlier bounds one error, in spreads, so that a single jump does not inflate the headroom for hours.
	outlier = 6.0
	// The spread is part the errors of the last hour, which follow a change of mood, and part the usual ones.
	recentMemory = 60.0
	recentShare  = 0.5
)

// spans are the time constants of the moving averages.
func spans() [levels]float64 { return [levels]float64{0.5, 1.5, 5, 15, 45} }

// Forecaster follows one request rate. The zero value is ready, and its exported fields are its stored form.
type Forecaster struct {
	Time   time.Time       `json:"time"`
	Last   float64         `json:"last"`
	Levels [levels]float64 `json:"levels"`

	// Gram and Moments are the regression's normal equations, and History the time that they cover.
	Gram    [features * features]float64 `json:"gram"`
	Moments [features]float64            `json:"moments"`
	Weights [features]float64            `json:"weights"`
	History float64                      `json:"history"`

	// RecentError is the mean underestimate of late, in requests a second. UsualError is the long-run one, as a share of the load.
	RecentError float64 `json:"recentError"`
	UsualError  float64 `json:"usualError"`

	open     []bet
	unfitted float64
}

// bet is a forecast whose horizon has not passed yet.
type bet struct {
	due      time.Time
	inputs   [features]float64
	last     float64
	scale    float64
	forecast float64
	peak     float64
}

// Forecast is a predicted peak.
type Forecast struct {
	Peak float64
	// Spread is the standard deviation of a normal error with the observed underestimates.
	Spread float64
}

// Observe records the load and returns the forecast of its peak over the horizon.
func (f *Forecaster) Observe(now time.Time, load float64, horizon, unit time.Duration) Forecast {
	elapsed := float64(now.Sub(f.Time)) / float64(unit)
	if f.Time.IsZero() {
		f.UsualError, f.RecentError = firstError, firstError*load
	}
	if f.Time.IsZero() || elapsed < 0 || elapsed > staleAfter {
		f.open, elapsed = nil, 0
		for i := range f.Levels {
			f.Levels[i] = load
		}
	}
	f.Time, f.Last = now, load
	for i, span := range spans() {
		f.Levels[i] += (load - f.Levels[i]) * -math.Expm1(-elapsed/span)
	}

	settled := 0
	for i := range f.open {
		open := &f.open[i]
		open.peak = max(open.peak, f.Levels[0])
		if !now.Before(open.due) && i == settled {
			f.settle(open, min(elapsed, 1))
			settled++
		}
	}
	f.open = slices.Delete(f.open, 0, settled)

	next := f.bet()
	next.due = now.Add(horizon)
	if next.scale > 0 {
		f.open = append(f.open, next)
	}
	return Forecast{Peak: next.forecast, Spread: f.spread(next.scale)}
}

func (f *Forecaster) bet() bet {
	next := bet{last: f.Last, forecast: f.Last, scale: max(f.Levels[2], f.Levels[3])}
	if next.scale < 1e-9 {
		return bet{forecast: f.Last}
	}
	next.inputs[levels] = 1
	lowest, highest := f.Last, f.Last
	for i, level := range f.Levels {
		next.inputs[i] = clip((level-f.Last)/next.scale, 3)
		lowest, highest = min(lowest, level), max(highest, level)
	}
	for i, input := range next.inputs {
		next.forecast += f.Weights[i] * input * next.scale
	}
	next.forecast = min(max(next.forecast, 0.9*lowest), 2*highest)
	return next
}

func (f *Forecaster) spread(scale float64) float64 {
	// The positive part of a standard normal variable has a mean of 1/√(2π).
	return math.Sqrt(2*math.Pi) * (recentShare*f.RecentError + (1-recentShare)*f.UsualError*scale)
}

// settle learns from a forecast whose outcome is known. The weight is the time that it stands for.
func (f *Forecaster) settle(done *bet, weight float64) {
	f.History = min(f.History+weight, fitMemory)
	under := min(max(done.peak-done.forecast, 0), outlier*f.spread(done.scale)+0.01*done.scale)
	f.RecentError += (under - f.RecentError) * weight / min(f.History+firstErrorWeight, recentMemory)
	f.UsualError += (min(under/done.scale, 1) - f.UsualError) * weight / (f.History + firstErrorWeight)

	keep := 1 - weight/fitMemory
	outcome := clip((done.peak-done.last)/done.scale, 3)
	for i, x := range done.inputs {
		f.Moments[i] = keep*f.Moments[i] + weight*x*outcome
		for j, y := range done.inputs {
			f.Gram[i*features+j] = keep*f.Gram[i*features+j] + weight*x*y
		}
	}
	if f.unfitted += weight; f.unfitted >= refitEvery && f.History >= fitAfter {
		f.unfitted = 0
		f.fit()
	}
}

func (f *Forecaster) fit() {
	gram := f.Gram
	for i := range features {
		gram[i*features+i] += ridge
	}
	var factors mat.Cholesky
	var weights mat.VecDense
	if factors.Factorize(mat.NewSymDense(features, gram[:])) &&
		factors.SolveVecTo(&weights, mat.NewVecDense(features, f.Moments[:])) == nil {
		copy(f.Weights[:], weights.RawVector().Data)
	}
}

func clip(x, bound float64) float64 { return min(max(x, -bound), bound) }

// Validate rejects a stored forecaster that Observe could not have made.
func (f *Forecaster) Validate() error {
	if min(f.History, f.RecentError, f.UsualError, slices.Min(f.Levels[:])) < 0 {
		return errors.New("the forecast has a negative history, error or load")
	}
	return nil
}
