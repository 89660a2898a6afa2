package intent

import "github.com/trimtab-go/trimtab/kpi"

// Change is one difference between a State and another that is derived from it.
type Change func(*overlay)

// WithSettings replaces the settings.
func WithSettings(settings Settings) Change { return func(o *overlay) { o.settings = settings } }

// WithLoad replaces the load with a forecast. [Measured] still gives the load that was measured.
func WithLoad(load kpi.Value) Change { return func(o *overlay) { o.load, o.forecast = load, true } }

// WithLimits replaces the subject's limits, so that a planner can bound one step.
func WithLimits(limits Limits) Change { return func(o *overlay) { o.limits = &limits } }

// Derive returns from with the changes laid over it. Its cost depends neither on
// the number of pods nor on how many derivations came before.
func Derive(from State, changes ...Change) State {
	var derived overlay
	if parent, ok := from.(*overlay); ok {
		derived = *parent
	} else {
		derived = overlay{State: from, settings: from.Settings(), load: from.Load()}
	}
	for _, change := range changes {
		change(&derived)
	}
	return &derived
}

// Measured returns the state with the load that was measured in the place of any forecast,
// which is the state to learn from. It also returns that forecast, or an unknown value.
// A load that was laid over an unknown one counts as measured.
func Measured(state State) (_ State, forecast kpi.Value) {
	derived, ok := state.(*overlay)
	if !ok || !derived.forecast || derived.State.Load().Err() != nil {
		return state, kpi.Value{}
	}
	measured := *derived
	measured.load, measured.forecast = derived.State.Load(), false
	return &measured, derived.load
}

type overlay struct {
	State
	settings Settings
	load     kpi.Value
	// forecast is true once the load has been replaced.
	forecast bool
	limits   *Limits
}

func (o *overlay) Settings() Settings { return o.settings }
func (o *overlay) Load() kpi.Value    { return o.load }

func (o *overlay) Subject() Subject {
	subject := o.State.Subject()
	if o.limits != nil {
		subject.Limits = *o.limits
	}
	return subject
}
