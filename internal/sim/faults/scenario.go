package faults

import (
	"math/rand/v2"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
	"github.com/trimtab-go/trimtab/pool"
)

// random makes every choice of a run, from its seed.
type random struct{ *rand.Rand }

func (r random) chance(p float64) bool     { return r.Float64() < p }
func (r random) between(low, high int) int { return low + r.IntN(high-low+1) }

func (r random) upTo(longest time.Duration) time.Duration {
	return time.Duration(r.between(1, int(longest/faultStep))) * faultStep
}

func oneOf[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

// addPools gives the cluster pools that Trimtab manages and, often, some that it must leave alone.
func (s *simulation) addPools() {
	s.config.Cloud.Groups = map[string]lke.GroupConfig{}
	for _, nodeType := range world.NodeTypes() {
		limits := nodegroup.Limits{Min: oneOf(s.random, 0, 0, 0, 1), Max: s.between(2, 6)}
		s.config.Cloud.Groups[nodeType.Name] = lke.GroupConfig{Limits: limits}
	}
	for range s.between(1, 2) {
		s.Cloud.AddPool(pool.Spec{Type: s.anyType()})
	}
	if s.chance(0.35) {
		s.config.Cloud.ExcludedPools = []int{s.Cloud.AddPool(pool.Spec{Type: "g6-standard-2"}).ID}
	}
	if s.chance(0.25) {
		s.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 2})
	}
}

func (s *simulation) anyType() string { return oneOf(s.random, world.NodeTypes()...).Name }

// chooseOptions mostly shortens the waits, so that drains and purchases happen often while faults are injected.
func (s *simulation) chooseOptions() {
	options := autoscaler.Options{
		MaxNodesTotal: oneOf(s.random, 0, 0, 7), MaxHourlyCost: oneOf(s.random, 0, 0, 0.45),
		ScaleDown: autoscaler.ScaleDownOptions{DisableConsolidation: s.chance(0.5)},
	}
	// Whatever the pools' minimums hold, the limits must leave room for the demand of the recovery.
	if len(s.config.Cloud.Pools) > 0 || s.hasDatabase {
		options.MaxNodesTotal, options.MaxHourlyCost = 2*options.MaxNodesTotal, 2*options.MaxHourlyCost
	}
	if s.chance(0.8) {
		options.MaxNodeProvisionTime = 6 * time.Minute
		down := &options.ScaleDown
		down.UnneededTime, down.UnreadyTime, down.DelayAfterAdd = new(time.Minute), new(4*time.Minute), new(time.Minute)
		down.IgnorePaidHour = s.chance(0.8)
	}
	options.Buffer.MilliCPU = oneOf[int64](s.random, 0, 0, 0, 0, podCPU, 2*podCPU)
	s.config.Autoscaler = options
	s.config.Controller.Tracer = s
	if s.chance(0.7) {
		s.addWebhook()
	}
	s.config.NewPlanner = func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }
	if s.reserves = s.chance(0.75); !s.reserves {
		s.config.NewPlanner = func([]actuator.Actuator) planner.Planner { return proportional.New(proportional.Options{}) }
	}
}
