package astar_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// irregularSales triples the load for 20 minutes, at times that no earlier day predicts.
func irregularSales(at time.Time) float64 {
	if at.Unix()/60%97 >= 77 {
		return 900
	}
	return 300
}

// runSales returns the share of steps missed and the mean replicas, after three hours of learning.
func runSales(t *testing.T, p planner.Planner) (missed, replicas float64) {
	const learning, steps = 720, 2400
	loop := looptest.New(t, p, looptest.Queue(100), 300)
	for i := range learning + steps {
		loop.Load = irregularSales(loop.Observation.Time.Add(looptest.Interval))
		if record := loop.Run(looptest.Interval); i >= learning {
			missed, replicas = missed+record.Missed/steps, replicas+float64(record.MostReplicas)/steps
		}
	}
	return missed, replicas
}

func TestAUsersForecast(t *testing.T) {
	actuators := []actuator.Actuator{actuator.NewReplicas(nil)}
	with := func(f astar.ForecasterFunc) planner.Planner {
		return astar.New(actuators, astar.Options{Forecaster: f})
	}
	perfect := func(state intent.State, horizon time.Duration) kpi.Value {
		now := state.Observation().Time
		return kpi.Known(max(irregularSales(now), irregularSales(now.Add(horizon))))
	}
	ownMissed, ownReplicas := runSales(t, astar.New(actuators, astar.Options{}))
	wrapped := astar.New(actuators, astar.Options{})

	for name, p := range map[string]planner.Planner{
		"as an option": with(perfect),
		"laid over the state": planner.Func(func(ctx context.Context, current, desired intent.State) (planner.Plan, error) {
			return wrapped.Plan(ctx, intent.Derive(current, intent.WithLoad(perfect(current, 2*time.Minute))), desired)
		}),
	} {
		t.Run("that is perfect misses less with fewer pods, "+name, func(t *testing.T) {
			missed, replicas := runSales(t, p)
			t.Logf("missed %.3f with %.1f pods, against %.3f with %.1f", missed, replicas, ownMissed, ownReplicas)
			assert.Less(t, missed, ownMissed/4)
			assert.Less(t, replicas, ownReplicas)
		})
	}
	t.Run("that is unknown changes nothing", func(t *testing.T) {
		missed, replicas := runSales(t, with(func(intent.State, time.Duration) kpi.Value { return kpi.Value{} }))
		assert.Equal(t, []float64{ownMissed, ownReplicas}, []float64{missed, replicas})
	})
	t.Run("that is too low still serves the present load", func(t *testing.T) {
		loop := looptest.New(t, with(func(intent.State, time.Duration) kpi.Value { return kpi.Known(0) }), looptest.Queue(100), 300)
		loop.Run(time.Hour)
		assert.Less(t, loop.Run(3*time.Hour).Missed, 0.01)
	})
}
