package actuatortest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// repeats is how often Next is called with the same arguments. It is enough to expose an order that depends on map iteration.
const repeats = 16

// checkNext returns the actions that the actuator proposes from the measured state.
func (f *fixture) checkNext(ctx context.Context) (actions []actuator.Action, err error) {
	if f.actuator.Name() == "" {
		return nil, errors.New("the actuator has no name")
	}
	unchanged := f.guardCache()
	made := f.requests(nil, func() {
		var steps []actuator.Step
		if steps, err = f.next(ctx, f.state); err != nil {
			return
		}
		// A search also asks from states that other actuators have led to.
		foreign := f.state.Settings().With(foreignSetting, "kept")
		_, err = f.next(ctx, intent.Derive(f.state, intent.WithSettings(foreign)))
		for _, step := range steps {
			actions = append(actions, step.Action)
			if err == nil {
				_, err = f.next(ctx, intent.Derive(f.state, intent.WithSettings(step.Settings)))
			}
		}
	})
	if len(made) > 0 {
		return nil, fmt.Errorf("the Next method must do no I/O, but it makes the request %+v", made[0])
	}
	return actions, errors.Join(err, unchanged())
}

func (f *fixture) next(ctx context.Context, from intent.State) ([]actuator.Step, error) {
	steps, err := f.actuator.Next(ctx, from, f.goal)
	if err != nil {
		return nil, fmt.Errorf("the Next method fails from %q: %w", from.Settings(), err)
	}
	for _, step := range steps {
		if err := checkStep(f.actuator.Name(), from, step); err != nil {
			return nil, fmt.Errorf("the step from %q to %q %w", from.Settings(), step.Settings, err)
		}
	}
	var (
		callers sync.WaitGroup
		again   [repeats][]actuator.Step
	)
	for i := range again {
		callers.Go(func() { again[i], _ = f.actuator.Next(ctx, from, f.goal) })
	}
	callers.Wait()
	for _, other := range again {
		if !reflect.DeepEqual(steps, other) {
			return nil, errors.New("the Next method gives different steps for the same arguments")
		}
	}
	return steps, nil
}

func checkStep(name string, from intent.State, step actuator.Step) error {
	before, after, limits := from.Settings(), step.Settings, from.Subject().Limits
	switch {
	case step.Actuator != name:
		return fmt.Errorf("names the actuator %q, not %q", step.Actuator, name)
	case step.Disruption < 0 || math.IsNaN(step.Disruption) || math.IsInf(step.Disruption, 0):
		return fmt.Errorf("has a disruption of %v, which must be finite and not negative", step.Disruption)
	case after == before:
		return errors.New("changes nothing")
	case after.Replicas != before.Replicas && (after.Replicas < limits.MinReplicas || after.Replicas > limits.MaxReplicas),
		after.CPU != before.CPU && (after.CPU < limits.MinCPU || after.CPU > limits.MaxCPU):
		return fmt.Errorf("passes the limits %+v", limits)
	case after.Get(foreignSetting) != before.Get(foreignSetting):
		return errors.New("drops another actuator's setting; start from the state's Settings")
	}
	return nil
}

const foreignSetting intent.Setting = "actuatortest/foreign"

func (f *fixture) checkEffect(actions []actuator.Action) error {
	effector, ok := actuator.As[actuator.Effector](f.actuator)
	if !ok {
		return nil
	}
	for _, objective := range f.state.Objectives() {
		for _, action := range actions {
			if factor := effector.Effect(action.Settings, objective); factor <= 0 || math.IsNaN(factor) || math.IsInf(factor, 0) {
				return fmt.Errorf("the effect of %q is %v, which must be finite and above 0", action.Settings, factor)
			}
		}
	}
	return nil
}

func (f *fixture) checkEstimate(actions []actuator.Action) error {
	estimator, ok := actuator.As[actuator.Estimator](f.actuator)
	if !ok {
		return nil
	}
	for name := range f.state.Objectives() {
		if factor := estimator.Estimate(f.state.Subject(), f.state.Settings(), name); factor != 1 {
			return fmt.Errorf("the estimate for the observed settings is %v, which must be 1", factor)
		}
		for _, action := range actions {
			if factor := estimator.Estimate(f.state.Subject(), action.Settings, name); !(factor > 0) || math.IsInf(factor, 0) {
				return fmt.Errorf("the estimate for %q is %v, which must be finite and above 0", action.Settings, factor)
			}
		}
	}
	return nil
}

func (f *fixture) checkCost(actions []actuator.Action) error {
	coster, ok := actuator.As[actuator.Coster](f.actuator)
	if !ok {
		return nil
	}
	for _, action := range actions {
		if cost := coster.HourlyCost(f.state.Subject(), action.Settings); !(cost >= 0) || math.IsInf(cost, 0) {
			return fmt.Errorf("the hourly cost of %q is %v, which must be finite and not negative", action.Settings, cost)
		}
	}
	return nil
}

// checkPrices checks what a planner's heuristic relies on: more never costs less.
func (f *fixture) checkPrices(ctx context.Context) error {
	pricer, ok := actuator.As[actuator.Pricer](f.actuator)
	if !ok {
		return nil
	}
	prices, err := pricer.Prices(ctx, f.state)
	if err != nil {
		return fmt.Errorf("the Prices method fails: %w", err)
	}
	const cpuStep, rounding = 100, 1e-9
	limits := f.state.Subject().Limits
	for count := limits.MinReplicas; count <= limits.MaxReplicas; count++ {
		for cpu := limits.MinCPU; cpu <= limits.MaxCPU; cpu += cpuStep {
			settings := intent.Settings{Replicas: count, CPU: cpu}
			cost := prices.HourlyCost(settings)
			for _, more := range []intent.Settings{{Replicas: count + 1, CPU: cpu}, {Replicas: count, CPU: cpu + cpuStep}} {
				dearer := prices.HourlyCost(more)
				if sound := cost >= 0 && dearer >= cost-rounding; !sound {
					return fmt.Errorf("%q costs %v and %q costs %v; a cost is never negative and never falls", settings, cost, more, dearer)
				}
			}
		}
	}
	return nil
}
