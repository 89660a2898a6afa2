package astar

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/internal/looptest"
)

// fixedRoom is a Pricer that holds room for some pods, and lets eight run whatever is needed.
type fixedRoom struct {
	actuator.Actuator
	reserved int32
	short    int
}

func (f fixedRoom) Prices(context.Context, intent.State) (actuator.PriceList, error) { return f, nil }

func (fixedRoom) HourlyCost(settings intent.Settings) float64 { return totalCPU(settings) }
func (fixedRoom) Lead() time.Duration                         { return time.Minute }
func (fixedRoom) CPUSizes() []intent.MilliCPU                 { return nil }
func (f fixedRoom) Reserved() intent.Settings {
	return intent.Settings{Replicas: f.reserved, CPU: 1000}
}

func (f fixedRoom) Provide(needed intent.Settings) actuator.Provision {
	needed.Replicas = 8
	return actuator.Provision{Settings: needed, Short: f.short}
}

func TestPodsThatGoForTheirRoomAreNotBlamedOnAMiss(t *testing.T) {
	for want, room := range map[string]fixedRoom{
		"the autoscaler's limits leave too little room: replicas 12→8": {reserved: 12, short: 4},
		"waiting for room: replicas 12→8":                              {reserved: 12},
		"pods beyond the 8 planned were spare: replicas 12→8":          {reserved: 8},
	} {
		web := looptest.New(t, nil, nil, 0).Snapshot
		web.Observation.Settings.Replicas, web.Observation.Ready, web.Observation.MayShrink = 12, 8, true
		web.Objectives = []intent.Named[intent.Objective]{{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: 100, Value: kpi.Known(1972)}}}
		room.Actuator = actuator.NewNodes(nil)
		plan, err := New(append(actuator.Defaults(nil), room), Options{}).Plan(t.Context(), web.State(), web.Desired())
		require.NoError(t, err)
		assert.Equal(t, want, plan.Reason)
	}
}

func TestAMissOfVeryFewRequestsIsNotBlamedForShrinking(t *testing.T) {
	_, loop := trained(t)
	loop.Load = 0.05
	loop.Run(4 * time.Minute)
	loop.Service = func(float64, int32, intent.MilliCPU) float64 { return 250 }
	for before := loop.Observation.Settings.Replicas; loop.Observation.Settings.Replicas >= before; loop.Run(looptest.Interval) {
		require.Less(t, loop.Observation.Time.Hour(), 5, "it never shrank")
	}
	assert.Contains(t, loop.Plan.Reason, "too few requests for the miss to count: replicas ")
}
