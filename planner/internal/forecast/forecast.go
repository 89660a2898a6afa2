// Package forecast predicts the peak of a workload's demand over the time that capacity
// takes to arrive, and measures how wrong those predictions turn out.
//
// The forecast is a linear regression, fitted online, on moving averages of several lengths and on
// what the demand did at this time on earlier days. It learns for itself whether a rise in this
// traffic tends to go on or to fall back. Steps that keep a timetable are forecast apart.
package forecast

import (
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"
)

// Levels is the number of moving averages. They are the regression's first inputs.
const Levels = 5

// The other inputs.
const (
	intercept = Levels + iota
	// dailyGap is how far the earlier days' peak lies above the demand now, and dailyRise how far above their own.
	dailyGap
	dailyRise
	inputs
)

// Durations here are in units, which the caller chooses: a minute in production.
const (
	// fitMemory spans two days, so that the weights do not follow the time of day.
	fitMemory = 2880.0
	// errorMemory is the span of the usual error, and recentMemory that of the error which follows a change of mood.
	errorMemory  = 1440.0
	recentMemory = 60.0
	refitEvery   = 10.0
	// fitAfter is how much history the regression needs to beat "the demand stays as it is".
	fitAfter = 30.0
	// staleAfter is the gap in samples after which the moving averages start afresh.
	staleAfter = 30.0
	// leastGap keeps a burst of passes from counting as many forecasts.
	leastGap = 0.125

	// Each weight is pulled towards 0. Earlier days' inputs are seldom large, so theirs are held more firmly.
	levelRidge   = 1e-3
	patternRidge = 0.05
	// mostInput bounds an input or an outcome, as a multiple of the demand, so that one day cannot decide the fit.
	mostInput = 4.0
	// A rise on earlier days is a step beyond stepSpreads of the forecast's error and stepShare of the demand.
	stepSpreads = 2.0
	stepShare   = 0.03

	// firstError is the relative error assumed until some have been seen, and is worth firstErrorWeight of them.
	firstError       = 0.05
	firstErrorWeight = 10.0
	// outlier bounds one error, in spreads, so that a single jump does not skew the forecast for hours.
	outlier = 6.0
)

// spans are the time constants of the moving averages.
func spans() [Levels]float64 { return [Levels]float64{0.5, 1.5, 5, 15, 45} }

// Forecaster follows one demand. The zero value is ready, and its exported fields are its stored form.
type Forecaster struct {
	Time   time.Time       `json:"time"`
	Last   float64         `json:"last"`
	Levels [Levels]float64 `json:"levels"`
	// Usual is the mean demand of about a day.
	Usual float64 `json:"usual"`
	Week  history `json:"week,omitzero"`
	Steps steps   `json:"steps"`

	// Gram and Moments are the regression's normal equations, and History the time that they cover.
	Gram    [inputs][inputs]float64 `json:"gram"`
	Moments [inputs]float64         `json:"moments"`
	Weights [inputs]float64         `json:"weights"`
	History float64                 `json:"history"`

	// RecentError is the mean underestimate of late. UsualError is the long-run one, as a share of the demand.
	RecentError float64 `json:"recentError"`
	UsualError  float64 `json:"usualError"`

	pending  []pending
	unfitted float64
	// daily and weekly were worked out in patternMinute.
	daily, weekly pattern
	patternMinute int64
	// boundedSince is the minute from which the demand has been only a lower bound, or 0.
	boundedSince int64
}

// pending is a forecast whose horizon has not passed yet.
type pending struct {
	made, due time.Time
	inputs    [inputs]float64
	last      float64
	scale     float64
	forecast  float64
	peak      float64
	step      step
}

// Measurement is the demand at one time.
type Measurement struct {
	Time  time.Time
	Value float64
	// LowerBound is true if the pods could not take all that came.
	LowerBound bool
}

// Forecast is a predicted peak.
type Forecast struct {
	Peak float64
	// Spread is the standard deviation of a normal error with the observed underestimates.
	Spread float64
}

// Observe records the demand and returns the forecast of its peak over the horizon.
func (f *Forecaster) Observe(demand Measurement, horizon, unit time.Duration) Forecast {
	now := demand.Time
	elapsed := float64(now.Sub(f.Time)) / float64(unit)
	if f.Time.IsZero() {
		f.UsualError, f.RecentError = firstError, firstError*demand.Value
	}
	if f.Time.IsZero() || elapsed < 0 || elapsed > staleAfter {
		f.pending, elapsed = nil, 0
		for i := range f.Levels {
			f.Levels[i] = demand.Value
		}
	}
	f.Time, f.Last = now, demand.Value
	for i, span := range spans() {
		f.Levels[i] += (demand.Value - f.Levels[i]) * -math.Expm1(-elapsed/span)
	}
	f.Usual += (demand.Value - f.Usual) * min(max(elapsed, leastGap)/max(f.History, leastGap), 1)
	f.record(demand, horizon+unit)

	due := 0
	for i := range f.pending {
		open := &f.pending[i]
		open.peak = max(open.peak, f.Levels[0])
		if !now.Before(open.due) && i == due {
			f.learn(open, min(max(elapsed, leastGap), 1))
			due++
		}
	}
	f.pending = slices.Delete(f.pending, 0, due)

	next := f.predict()
	next.made, next.due = now, now.Add(horizon)
	if last := len(f.pending) - 1; next.scale > 0 && !demand.LowerBound && (last < 0 || float64(now.Sub(f.pending[last].made)) >= leastGap*float64(unit)) {
		f.pending = append(f.pending, next)
	}
	return Forecast{Peak: next.forecast, Spread: f.spread(max(next.scale, next.forecast))}
}

func (f *Forecaster) record(demand Measurement, lookAhead time.Duration) {
	f.Week.record(demand.Time, demand.Value)
	switch {
	case demand.LowerBound && f.boundedSince == 0:
		f.boundedSince = f.Week.Last
	case !demand.LowerBound && f.boundedSince != 0:
		// The demand that shows now was there all along. Tomorrow's forecast must have it on time.
		f.Week.update(f.boundedSince, func(seen float64) float64 { return max(seen, demand.Value) })
		f.boundedSince = 0
	}
	if f.patternMinute != f.Week.Last {
		f.patternMinute = f.Week.Last
		f.daily, f.weekly = f.Week.patterns(lookAhead)
	}
}

func (f *Forecaster) predict() pending {
	next := pending{last: f.Last, forecast: f.Last, scale: max(f.Levels[2], f.Levels[3], f.daily.peak/mostInput)}
	if next.scale < 1e-9 {
		return pending{forecast: f.Last}
	}
	lowest, highest := f.Last, f.Last
	for i, level := range f.Levels {
		next.inputs[i] = clip((level-f.Last)/next.scale, mostInput)
		lowest, highest = min(lowest, level), max(highest, level)
	}
	next.inputs[intercept] = 1
	noise := stepShare + stepSpreads*f.spread(next.scale)/next.scale
	if f.daily.peak > 0 {
		next.inputs[dailyGap] = clip((f.daily.peak-f.Last)/next.scale, noise)
		next.inputs[dailyRise] = clip((f.daily.peak-f.daily.before)/next.scale, noise)
	}
	for i, input := range next.inputs {
		next.forecast += f.Weights[i] * input * next.scale
	}
	// The regression is linear, and must not be followed far beyond anything that has been seen.
	next.forecast = min(max(next.forecast, 0.9*lowest), 2*highest)
	if next.step = stepAhead(f.daily, f.weekly, f.Last, noise*next.scale); next.step.rise > 0 {
		next.forecast = max(next.forecast, f.Last+f.Steps.trust(next.step)*next.step.rise)
	}
	return next
}

// Sustained is the demand that has lasted for some minutes.
func (f *Forecaster) Sustained() float64 { return min(f.Last, f.Levels[2]) }

func (f *Forecaster) spread(scale float64) float64 {
	// The positive part of a standard normal variable has a mean of 1/√(2π).
	return math.Sqrt(2*math.Pi) * (f.RecentError + f.UsualError*scale) / 2
}

// learn takes a forecast whose outcome is known. The weight is the time that it stands for.
func (f *Forecaster) learn(done *pending, weight float64) {
	f.History = min(f.History+weight, errorMemory)
	surprise := clip(done.peak-done.forecast, outlier*f.spread(done.scale)+0.01*done.scale)
	under := max(surprise, 0)
	f.RecentError += (under - f.RecentError) * weight / min(f.History+firstErrorWeight, recentMemory)
	f.UsualError += (min(under/done.scale, 1) - f.UsualError) * weight / (f.History + firstErrorWeight)

	if done.step.rise > 0 {
		trusted := f.Steps.trust(done.step) > 0
		if f.Steps.learn(done.step, done.peak-done.last, weight*min(done.step.rise/done.scale, 1)); trusted {
			return // The regression could not have seen it coming.
		}
	}
	keep, outcome := 1-weight/fitMemory, clip((done.forecast+surprise-done.last)/done.scale, mostInput)
	f.unfitted += weight
	for i, x := range done.inputs {
		f.Moments[i] = keep*f.Moments[i] + weight*x*outcome
		for j, y := range done.inputs {
			f.Gram[i][j] = keep*f.Gram[i][j] + weight*x*y
		}
	}
	if f.unfitted >= refitEvery && f.History >= fitAfter {
		f.unfitted = 0
		f.fit()
	}
}

func (f *Forecaster) fit() {
	gram := mat.NewSymDense(inputs, nil)
	for i := range inputs {
		ridge := levelRidge
		if i > intercept {
			ridge = patternRidge
		}
		for j := range i {
			gram.SetSym(i, j, f.Gram[i][j])
		}
		gram.SetSym(i, i, f.Gram[i][i]+ridge)
	}
	var factors mat.Cholesky
	var weights mat.VecDense
	if factors.Factorize(gram) && factors.SolveVecTo(&weights, mat.NewVecDense(inputs, f.Moments[:])) == nil {
		copy(f.Weights[:], weights.RawVector().Data)
	}
}

// Scale converts all that is known to another unit of demand.
func (f *Forecaster) Scale(factor float64) {
	f.Last, f.RecentError, f.pending, f.patternMinute = f.Last*factor, f.RecentError*factor, nil, 0
	for i := range f.Levels {
		f.Levels[i] *= factor
	}
	f.Usual, f.Week.sum = f.Usual*factor, f.Week.sum*factor
	f.Week.update(0, func(demand float64) float64 { return demand * factor })
}

func clip(x, bound float64) float64 { return min(max(x, -bound), bound) }

// Validate rejects a stored forecaster that Observe could not have made.
func (f *Forecaster) Validate() error {
	if min(f.History, f.RecentError, f.UsualError, slices.Min(f.Levels[:])) < 0 || len(f.Week.Minutes)%2 != 0 {
		return errors.New("the forecast has a negative history, error or demand, or half a minute")
	}
	return nil
}
