package intent

import "github.com/trimtab-go/trimtab/kpi"

// Change is one difference between a State and another that is derived from it.
type Change func(*overlay)

// WithSettings replaces the settings.
func WithSettings(settings Settings) Change { return func(o *overlay) { o.settings = settings } }

// WithLoad replaces the load, usually with a forecast.
func WithLoad(load kpi.Value) Change { return func(o *overlay) { o.load = load } }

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

type overlay struct {
	State
	settings Settings
	load     kpi.Value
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
