package astar

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// Forecaster knows the coming load better than the planner can, for example from a calendar of sales.
// It is called once for each plan, and concurrently for different intents.
type Forecaster interface {
	// Forecast returns the highest load from the state's time until the horizon has passed, in the
	// unit of State.Load and with any margin for its own error. The horizon is the time that new capacity
	// takes to serve. An unknown value leaves this plan to the planner's own forecast.
	Forecast(state intent.State, horizon time.Duration) kpi.Value
}

// ForecasterFunc makes a Forecaster of a function.
type ForecasterFunc func(state intent.State, horizon time.Duration) kpi.Value

// Forecast calls f.
func (f ForecasterFunc) Forecast(state intent.State, horizon time.Duration) kpi.Value {
	return f(state, horizon)
}

// usersLoad returns the peak load that the user expects, if any. The Forecaster is asked once for each plan.
func (p *pass) usersLoad(horizon time.Duration) kpi.Value {
	if _, given := p.derivedLoad.Get(); !given && p.options.Forecaster != nil && !p.askedForecaster {
		p.derivedLoad, p.askedForecaster = p.options.Forecaster.Forecast(p.current, horizon), true
	}
	return p.derivedLoad
}

// usersForecast returns the peak demand that the user expects, if any. Nothing is ever learned from it.
func (p *pass) usersForecast(horizon time.Duration) (demand float64, given bool) {
	peak, given := p.usersLoad(horizon).Get()
	perDemand, converts := p.known.Vetter.Load(1).Get()
	if !given || !converts || perDemand == 0 || p.current.Load().Err() != nil {
		return 0, false
	}
	// A forecast that is too low must not take away what serves the present load.
	return max(peak/perDemand, p.known.Forecaster.Sustained()), true
}
