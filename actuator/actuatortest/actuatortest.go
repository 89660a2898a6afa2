// Package actuatortest checks that an actuator keeps the promises of the
// actuator.Actuator interface, and of the optional ones that it implements.
package actuatortest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

// Factory returns the actuator under test, working on the given cluster. It is
// called many times, each with a new cluster that runs the workload default/web.
type Factory func(cluster *fake.Cluster) actuator.Actuator

// Options adapt the suite to an actuator. The zero value works.
type Options struct {
	// Actions returns actions to perform beside those that Next proposes.
	// An actuator that proposes none needs it.
	Actions func(state intent.State) []actuator.Action
}

// Run fails the test with what Check finds. Given a *testing.T, it also reports a skipped subtest
// for each optional interface that the actuator lacks, so that one which a wrapper has hidden shows.
func Run(t testing.TB, build Factory, options Options) {
	t.Helper()
	if err := Check(t.Context(), build, options); err != nil {
		t.Error(err)
	}
	parent, ok := t.(*testing.T)
	if !ok {
		return
	}
	built := build(fake.NewCluster(fake.ClusterOptions{}))
	for _, skipIfLacking := range []func(*testing.T, actuator.Actuator){
		optional[actuator.Observer], optional[actuator.Effector], optional[actuator.Coster], optional[actuator.Pricer],
		optional[actuator.Estimator], optional[actuator.Maintainer], optional[actuator.Reviewer], optional[actuator.Forgetter],
	} {
		skipIfLacking(parent, built)
	}
}

func optional[T any](t *testing.T, built actuator.Actuator) {
	t.Helper()
	if _, ok := actuator.As[T](built); !ok {
		name := reflect.TypeFor[T]().Name()
		t.Run(name, func(t *testing.T) { t.Skipf("the actuator is no %s; a wrapper of one needs an Unwrap method", name) })
	}
}

// Check returns the first promise that the actuator breaks, or nil. It tries a healthy
// Deployment, one with a crashing pod, one with pending pods, one without requests,
// one whose limits leave no choice, and a StatefulSet. Run it under the race
// detector, as it also calls Next concurrently.
func Check(ctx context.Context, build Factory, options Options) error {
	performed := 0
	for _, scenario := range scenarios() {
		suite := suite{scenario: scenario, build: build, options: options}
		actions, err := suite.check(ctx)
		performed += actions
		if err != nil {
			return fmt.Errorf("with %s: %w", scenario.name, err)
		}
	}
	if performed == 0 {
		return errors.New("the actuator proposed no step, so Perform is untested: set Options.Actions")
	}
	return nil
}

// maxActions bounds the actions that are performed in one scenario, each on a cluster of its own.
const maxActions = 3

type suite struct {
	scenario scenario
	build    Factory
	options  Options
}

func (s suite) check(ctx context.Context) (performed int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the actuator panics: %v", cause)
		}
	}()
	f, err := s.newFixture(ctx)
	if err != nil {
		return 0, err
	}
	actions, err := f.checkNext(ctx)
	if err != nil {
		return 0, err
	}
	actions = sample(actions, maxActions)
	if s.options.Actions != nil {
		actions = append(actions, s.options.Actions(f.state)...)
	}
	for _, action := range actions {
		fresh, err := s.newFixture(ctx)
		if err == nil {
			err = fresh.checkPerform(ctx, action)
		}
		if err != nil {
			return 0, fmt.Errorf("action %q: %w", action.Settings, err)
		}
	}
	return len(actions), errors.Join(f.checkEffect(actions), f.checkEstimate(actions), f.checkCost(actions), f.checkPrices(ctx), f.checkUpkeep(ctx))
}

// sample picks at most n actions, evenly spaced from the first to the last.
func sample(actions []actuator.Action, n int) []actuator.Action {
	if len(actions) <= n {
		return actions
	}
	picked := make([]actuator.Action, n)
	for i := range picked {
		picked[i] = actions[i*(len(actions)-1)/(n-1)]
	}
	return picked
}
