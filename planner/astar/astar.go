// Package astar is the default planner. It forecasts a workload's demand, learns how
// much of it one pod can take, and searches its actuators' steps for the cheapest
// state that meets every objective.
//
// Given an [actuator.Pricer] among its actuators, such as [actuator.NewNodes], it
// prices states in nodes and reserves them ahead of the load. Otherwise it prices cores.
package astar

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-multierror"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// Options adjusts a Planner. The zero value gives the defaults.
type Options struct {
	// ViolationBudget is the share of minutes in which an objective may be missed, up to 0.5. The default is 0.01.
	ViolationBudget float64
	// CoreHourlyCost is the dollars an hour of one requested core, used without
	// a Pricer. The default is 0.018, that of Linode's small shared plans.
	CoreHourlyCost float64
	// Predictor, if set, is asked before the planner's own model.
	Predictor Predictor
	// Forecaster, if set, is asked before the planner's own forecast.
	Forecaster Forecaster
	// MaxStates and Timeout bound one search, which then gives the best state so far. The defaults are 10,000 and 1s.
	MaxStates int
	Timeout   time.Duration
}

// Predictor says what an objective's value would be under other settings or load.
// It is called concurrently for different intents and many times for one plan.
type Predictor interface {
	// Predict returns the named objective's value at the state's Settings and Load,
	// including any margin for its own error. More replicas must never predict a worse
	// latency. An unknown value leaves the objective to the planner's own model.
	Predict(state intent.State, objective string) kpi.Value
}

// Learner is a Predictor that learns online.
type Learner interface {
	// Learn is given each measured state that has settled.
	Learn(measured intent.State)
}

// Planner plans for any number of intents. It is a [planner.Memory].
type Planner struct {
	options    Options
	actuators  []actuator.Actuator
	effectors  []actuator.Effector
	estimators []actuator.Estimator
	costers    []actuator.Coster
	pricer     actuator.Pricer
	// invalid is what is wrong with the arguments of New.
	invalid error

	mutex     sync.Mutex
	knowledge map[types.NamespacedName]*knowledge
}

var (
	_ planner.Planner = (*Planner)(nil)
	_ planner.Memory  = (*Planner)(nil)
)

// New returns a planner that combines the actuators, which the controller must be
// given too. If the options are invalid, every Plan fails and says why.
func New(actuators []actuator.Actuator, options Options) *Planner {
	options.ViolationBudget = cmp.Or(options.ViolationBudget, 0.01)
	options.CoreHourlyCost = cmp.Or(options.CoreHourlyCost, 0.018)
	options.MaxStates = cmp.Or(options.MaxStates, 10_000)
	options.Timeout = cmp.Or(options.Timeout, time.Second)
	p := &Planner{options: options, actuators: slices.Clone(actuators), knowledge: map[types.NamespacedName]*knowledge{}}

	var problems *multierror.Error
	if !(options.ViolationBudget > 0 && options.ViolationBudget <= 0.5) {
		problems = multierror.Append(problems, fmt.Errorf("ViolationBudget is %v: want a share above 0, up to 0.5", options.ViolationBudget))
	}
	if !(options.CoreHourlyCost > 0) || options.MaxStates < 0 || options.Timeout < 0 {
		problems = multierror.Append(problems, fmt.Errorf("CoreHourlyCost (%v), MaxStates (%d) and Timeout (%v) must be positive",
			options.CoreHourlyCost, options.MaxStates, options.Timeout))
	}
	for _, each := range actuators {
		if effector, ok := actuator.As[actuator.Effector](each); ok {
			p.effectors = append(p.effectors, effector)
		}
		if estimator, ok := actuator.As[actuator.Estimator](each); ok {
			p.estimators = append(p.estimators, estimator)
		}
		if coster, ok := actuator.As[actuator.Coster](each); ok {
			p.costers = append(p.costers, coster)
		}
		if pricer, ok := actuator.As[actuator.Pricer](each); ok {
			if p.pricer != nil {
				problems = multierror.Append(problems, fmt.Errorf("actuator %q is a second Pricer", each.Name()))
			}
			p.pricer = pricer
		}
	}
	p.invalid = problems.ErrorOrNil()
	return p
}

// Plan learns from the current state, then plans from it.
func (p *Planner) Plan(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
	if p.invalid != nil {
		return planner.Plan{}, fmt.Errorf("invalid planner options: %w", p.invalid)
	}
	if err := ctx.Err(); err != nil {
		return planner.Plan{}, err
	}
	current, derivedLoad := intent.Measured(current)
	this := &pass{Planner: p, derivedLoad: derivedLoad, current: current, desired: desired, known: p.knowledgeOf(current.Subject())}
	if p.pricer != nil {
		if this.prices, this.unpriced = p.pricer.Prices(ctx, current); this.unpriced != nil {
			this.prices = nil
		}
	}
	this.observe()
	return this.plan(ctx)
}
