package astar

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/forecast"
)

// knowledgeV1 is version 1 of the stored form, whose demand is in requests a second. It has curves of
// latency where version 2 has capacities, so it can be migrated only once the objectives' bounds are known.
type knowledgeV1 struct {
	Workload, Revision string
	Models             map[string]*struct{ Curves []*curveV1 }
	Forecaster         struct {
		Time                                   time.Time
		Last, History, RecentError, UsualError float64
		Levels                                 [forecast.Levels]float64
		Gram                                   [(forecast.Levels + 1) * (forecast.Levels + 1)]float64
		Moments, Weights                       [forecast.Levels + 1]float64
	}
	Budget   forecast.Headroom
	Governor struct {
		Chases map[string]*struct {
			Base             pointV1
			Changed, RetryAt time.Time
			Retries          int
		}
		LastMet pointV1
	}
	NoResizeUntil time.Time

	stored []byte
}

// curveV1 has the logarithms of the load on a pod (X) and of its latency (Y), in order of load.
type curveV1 struct {
	CPU  intent.MilliCPU
	Bins []struct{ X, Y, Weight float64 }
}

type pointV1 struct {
	Ready        int32
	CPU          intent.MilliCPU
	Load, Strain float64
}

func decodeV1(data []byte) (*knowledge, error) {
	old := &knowledgeV1{stored: slices.Clone(data)}
	if err := json.Unmarshal(data, old); err != nil {
		return nil, err
	}
	for name, model := range old.Models {
		if model == nil || slices.ContainsFunc(model.Curves, func(c *curveV1) bool { return c == nil || len(c.Bins) == 0 }) {
			return nil, fmt.Errorf("objective %q has no model, or an empty curve", name)
		}
	}
	for name, attempt := range old.Governor.Chases {
		if attempt == nil || attempt.Base.Ready < 1 || attempt.Retries < 0 {
			return nil, fmt.Errorf("the record of missed objective %q is incomplete", name)
		}
	}
	known := &knowledge{Version: knowledgeVersion, Workload: old.Workload, Budget: old.Budget, NoResizeUntil: old.NoResizeUntil, old: old}
	f := &old.Forecaster
	known.Vetter.Revision, known.Forecaster = old.Revision, forecast.Forecaster{
		Time: f.Time, Last: f.Last, Levels: f.Levels, Usual: f.Levels[forecast.Levels-1], History: f.History, RecentError: f.RecentError, UsualError: f.UsualError,
	}
	for i := range f.Moments {
		known.Forecaster.Moments[i], known.Forecaster.Weights[i] = f.Moments[i], f.Weights[i]
		copy(known.Forecaster.Gram[i][:], f.Gram[i*len(f.Moments):][:len(f.Moments)])
	}
	return known, known.Forecaster.Validate()
}

// migrate reads each size's capacity off the curves. The unit changes to cores with the first CPU use that is seen.
func (k *knowledge) migrate(current intent.State) {
	old := k.old
	if old == nil {
		return
	}
	k.old = nil
	sizes := map[intent.MilliCPU]capacity.Size{}
	for name, objective := range current.Objectives() {
		if attempt := old.Governor.Chases[name]; attempt != nil && !attempt.RetryAt.IsZero() {
			base := attempt.Base
			k.Envelope.GiveUpUntil(attempt.RetryAt, attempt.Changed, intent.Settings{Replicas: base.Ready, CPU: base.CPU}, base.Load, base.Strain, attempt.Retries)
		}
		if model := old.Models[name]; model != nil && !objective.Placeholder() {
			for _, curve := range model.Curves {
				if size, other := curve.size(objective.Bound()), sizes[curve.CPU]; size.Capacity > 0 && (other.Capacity == 0 || size.Capacity < other.Capacity) {
					sizes[curve.CPU] = size
				}
			}
		}
	}
	if met := old.Governor.LastMet; met.Ready > 0 && met.Load > 0 && sizes[met.CPU].Capacity == 0 {
		sizes[met.CPU] = capacity.Size{CPU: met.CPU, Capacity: met.Load / float64(met.Ready), Weight: 1}
	}
	for _, size := range sizes {
		k.Capacity.Sizes, k.Capacity.Tested = append(k.Capacity.Sizes, size), true
	}
	slices.SortFunc(k.Capacity.Sizes, func(a, b capacity.Size) int { return cmp.Compare(a.CPU, b.CPU) })
	if k.Capacity.Validate() != nil {
		k.Capacity = capacity.Model{}
	}
}

// size takes the heaviest load that met the bound. Its Capacity is 0 if none did.
func (c *curveV1) size(bound float64) capacity.Size {
	size := capacity.Size{CPU: c.CPU, Lowest: 1}
	for _, bin := range c.Bins {
		ratio := math.Exp(bin.Y) / bound
		if size.Bounded = ratio > 1; !size.Bounded {
			// A bin's weight counts samples, of which a settle time has about four.
			size.Capacity, size.Weight, size.Lowest = math.Exp(min(bin.X, 100)), size.Weight+bin.Weight/4, min(size.Lowest, ratio)
		}
	}
	return size
}
