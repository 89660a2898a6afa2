package actuatortest_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/actuatortest"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
)

// In a test, call actuatortest.Run(t, build, options) in the same way.
func ExampleCheck() {
	build := func(cluster *fake.Cluster) actuator.Actuator { return actuator.NewReplicas(cluster.Client()) }
	fmt.Println(actuatortest.Check(context.Background(), build, actuatortest.Options{}))
	// Output: <nil>
}

// broken is the replicas actuator with one fault.
type broken struct {
	actuator.Actuator
	cluster  *fake.Cluster
	step     func(b *broken, from intent.State, step *actuator.Step)
	perform  func(b *broken, state intent.State, action actuator.Action) error
	maintain func(b *broken, state intent.State) error
}

func (b *broken) Next(ctx context.Context, from intent.State, goal actuator.Goal) ([]actuator.Step, error) {
	steps, err := b.Actuator.Next(ctx, from, goal)
	if b.step != nil && len(steps) > 0 {
		b.step(b, from, &steps[0])
	}
	return steps, err
}

func (b *broken) Perform(ctx context.Context, state intent.State, action actuator.Action) error {
	if b.perform != nil {
		return b.perform(b, state, action)
	}
	return b.Actuator.Perform(ctx, state, action)
}

func (b *broken) Maintain(_ context.Context, state intent.State) error {
	if b.maintain != nil {
		return b.maintain(b, state)
	}
	return nil
}

func TestABrokenActuatorFails(t *testing.T) {
	ctx := t.Context()
	var calls atomic.Int64
	step := func(change func(*actuator.Step)) broken {
		return broken{step: func(_ *broken, _ intent.State, step *actuator.Step) { change(step) }}
	}
	for want, fault := range map[string]broken{
		"names the actuator": step(func(s *actuator.Step) { s.Actuator = "other" }),
		"not negative":       step(func(s *actuator.Step) { s.Disruption = -1 }),
		"passes the limits":  step(func(s *actuator.Step) { s.Settings.Replicas = 21 }),
		"drops another": step(func(s *actuator.Step) {
			s.Settings = intent.Settings{Replicas: s.Settings.Replicas, CPU: s.Settings.CPU}
		}),
		"different steps":     step(func(s *actuator.Step) { s.Disruption = float64(calls.Add(1)) }),
		"must be an Observer": step(func(s *actuator.Step) { s.Settings = s.Settings.With("cache", "large") }),
		"panics":              step(func(*actuator.Step) { panic("oops") }),
		"changes nothing":     {step: func(_ *broken, from intent.State, s *actuator.Step) { s.Settings = from.Settings() }},
		"must do no I/O": {step: func(b *broken, _ intent.State, _ *actuator.Step) {
			_, _ = b.cluster.Client().CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		}},
		"actions are absolute": {perform: func(*broken, intent.State, actuator.Action) error { return nil }},
		"reports success": {perform: func(b *broken, state intent.State, action actuator.Action) error {
			_ = b.Actuator.Perform(ctx, state, action)
			return nil
		}},
		"belongs to a cache": {perform: func(b *broken, state intent.State, action actuator.Action) error {
			state.Subject().Template.Name = "scribble"
			return b.Actuator.Perform(ctx, state, action)
		}},
		"writes although nothing has changed": {maintain: func(b *broken, _ intent.State) error {
			_, _ = b.cluster.Client().CoreV1().Pods("default").Create(ctx, fake.Pod("probe", "", ""), metav1.CreateOptions{})
			return nil
		}},
	} {
		err := actuatortest.Check(ctx, func(cluster *fake.Cluster) actuator.Actuator {
			b := fault
			b.Actuator, b.cluster = actuator.NewReplicas(cluster.Client()), cluster
			return &b
		}, actuatortest.Options{})
		assert.ErrorContains(t, err, want)
	}
}

type silent struct{ actuator.Actuator }

func (silent) Next(context.Context, intent.State, actuator.Goal) ([]actuator.Step, error) {
	return nil, nil
}

func TestAnActuatorThatProposesNothingNeedsActions(t *testing.T) {
	build := func(cluster *fake.Cluster) actuator.Actuator { return silent{actuator.NewReplicas(cluster.Client())} }
	assert.ErrorContains(t, actuatortest.Check(t.Context(), build, actuatortest.Options{}), "Options.Actions")
	actuatortest.Run(t, build, actuatortest.Options{Actions: func(state intent.State) []actuator.Action {
		return []actuator.Action{{Actuator: actuator.ReplicasName, Settings: state.Settings()}}
	}})
}

// discount prices more replicas lower.
type discount struct {
	actuator.Actuator
	actuator.PriceList
}

func (d discount) Prices(context.Context, intent.State) (actuator.PriceList, error) { return d, nil }

func (discount) HourlyCost(settings intent.Settings) float64 { return 1 / float64(settings.Replicas) }

func TestAPriceThatFallsFails(t *testing.T) {
	build := func(cluster *fake.Cluster) actuator.Actuator {
		return discount{Actuator: actuator.NewReplicas(cluster.Client())}
	}
	assert.ErrorContains(t, actuatortest.Check(t.Context(), build, actuatortest.Options{}), "never falls")
}
