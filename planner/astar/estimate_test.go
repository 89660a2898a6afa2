package astar

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// tuning offers one setting, which it expects to halve the latency.
type tuning struct {
	actuator.Actuator
	offered, inForce bool
}

func (*tuning) Name() string { return "tuning" }

func (a *tuning) Next(_ context.Context, from intent.State, _ actuator.Goal) ([]actuator.Step, error) {
	if !a.offered {
		return nil, nil
	}
	return []actuator.Step{{Action: actuator.Action{Settings: from.Settings().With("tuned", "yes")}}}, nil
}

func (a *tuning) Estimate(_ intent.Subject, settings intent.Settings, objective string) float64 {
	if objective == "p95" && !a.inForce && settings.Get("tuned") != "" {
		return 0.5
	}
	return 1
}

func TestAnEstimateEntersTheModelOnlyOnceItsPlanIsPerformed(t *testing.T) {
	tuner := &tuning{}
	p := New(append(actuator.Defaults(nil), tuner), Options{})
	loop := looptest.New(t, p, looptest.Queue(100), 500)
	loop.Run(time.Hour)
	model := &p.knowledgeOf(loop.Subject).Capacity
	before := model.Likely(1000)

	tuner.offered = true
	for range 3 {
		plan, err := p.Plan(t.Context(), loop.State(), loop.Desired())
		require.NoError(t, err)
		require.NotEmpty(t, plan.Actions)
	}
	assert.InEpsilon(t, before, model.Likely(1000), 0.01)

	loop.Run(looptest.Interval)
	require.Equal(t, "yes", loop.Observation.Settings.Get("tuned"))
	tuner.inForce = true
	loop.Run(2 * looptest.Interval)
	assert.InEpsilon(t, before*capacity.Gain(0.5), model.Likely(1000), 0.01)
}
