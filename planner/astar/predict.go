package astar

import (
	"math"
	"sort"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// tracked is an objective with what is known of it on this pass.
type tracked struct {
	intent.Objective
	name string
	// effectNow is the actuators' own effect on the measured value.
	effectNow float64
}

// assumption is what a prediction takes for granted.
type assumption struct {
	// demand multiplies the forecast.
	demand float64
	// podCapacity is capacity.Model's Likely or Proven.
	podCapacity func(intent.MilliCPU) float64
	// hopeful takes capacity to help a missed objective that has no model, which only a trial can show.
	hopeful bool
}

func (p *pass) likely() assumption { return assumption{1, p.known.Capacity.Likely, true} }
func (p *pass) proven() assumption { return assumption{1, p.known.Capacity.Proven, false} }

// effect combines the actuators' own effects. One that is not a positive number is ignored.
func (p *pass) effect(settings intent.Settings, objective intent.Objective) float64 {
	product := 1.0
	for _, effector := range p.effectors {
		if factor := effector.Effect(settings, objective); factor > 0 && !math.IsInf(factor, 1) {
			product *= factor
		}
	}
	return product
}

// ratio predicts how far an objective would go towards its bound, where 1 is the bound.
// It is modelled unless it is merely scaled from the present measurement.
func (p *pass) ratio(objective *tracked, settings intent.Settings, assume assumption) (ratio float64, modelled bool) {
	if sample.IsGuard(objective.Objective) {
		return 0, false // No setting is known to move it. The envelope answers its misses.
	}
	if sample.IsUtilization(objective.Objective) {
		// It is no model of what the other objectives need, so they keep their cautious steps.
		return float64(p.forUsage) / max(float64(settings.Replicas), 0.01), false
	}
	demand, forecast := p.demand.Get()
	demand *= assume.demand
	effect := p.effect(settings, objective.Objective) * p.estimate(settings, objective.name)
	if p.options.Predictor != nil {
		load := p.current.Load()
		if forecast {
			load = p.known.Vetter.Load(demand)
		}
		state := intent.Derive(p.current, intent.WithSettings(settings), intent.WithLoad(load))
		if value, known := p.options.Predictor.Predict(state, objective.name).Get(); known {
			return sample.Ratio(objective.Objective, value*effect), true
		}
	}
	if sample.IsQueue(objective.Objective) {
		return float64(p.queue.Replicas) / max(float64(settings.Replicas), 0.01), true
	}
	serving := max(float64(settings.Replicas-p.sample.Impaired), 0.01)
	if sample.IsLatency(objective.Objective) && forecast && p.known.Capacity.Known() {
		ratio = demand / serving / max(assume.podCapacity(settings.CPU)*capacity.Gain(effect/objective.effectNow), 1e-12)
		if p.sample.InCores {
			// Pods may pass their requests in a peak, but the nodes cannot give them more for long.
			ratio = max(ratio, assume.demand*p.known.Forecaster.Sustained()/totalCPU(settings))
		}
		return ratio, true
	}
	return p.scaledRatio(objective, serving, settings.CPU, effect/objective.effectNow), false
}

// scaledRatio predicts from the present measurement alone. It is crude, and the envelope keeps its steps short.
func (p *pass) scaledRatio(objective *tracked, serving float64, cpu intent.MilliCPU, effect float64) float64 {
	value, known := objective.Value.Get()
	if !known {
		return 0
	}
	// A wide miss says little about how much is needed.
	measured := sample.Ratio(objective.Objective, value)
	ratio := sample.Ratio(objective.Objective, value*effect) * min(envelope.Step/measured, 1)
	pods, size := serving/float64(max(p.sample.Ready, 1)), 1.0
	if cpu > 0 && p.sample.Settings.CPU > 0 {
		size = float64(cpu) / float64(p.sample.Settings.CPU)
	}
	switch traits := kpitype.Of(objective.Type); {
	case !sample.NeedsCapacity(objective.Objective):
		return ratio * pods * size
	case traits.IsShare && !objective.Missed() && p.podAvailability > 0:
		// Fewer pods lose only the nines that their own failures call for. The rest of the errors are not theirs.
		return min(ratio/pods, sample.Ratio(objective.Objective, p.podAvailability)/serving)
	case traits.IsShare:
		return ratio / pods
	case traits.IsLoad && !objective.Missed() && p.sample.Latency > 0 && p.known.Capacity.Known():
		return ratio // It is the demand, which the latency's model already finds room for.
	case size < 1:
		// Less CPU makes each request slower and each queue longer.
		return ratio / pods / (size * size)
	}
	return ratio / pods / math.Sqrt(size)
}

// enough reports whether the settings give every objective the capacity that it is predicted to need.
func (p *pass) enough(settings intent.Settings, assume assumption) bool {
	for i := range p.objectives {
		objective := &p.objectives[i]
		if ratio, modelled := p.ratio(objective, settings, assume); ratio > 1 && sample.NeedsCapacity(objective.Objective) && (modelled || !objective.Missed() || assume.hopeful) {
			return false
		}
	}
	return true
}

// miss is 0 if the settings meet every objective, and grows with how far they are off.
func (p *pass) miss(settings intent.Settings) float64 {
	var total float64
	for i := range p.objectives {
		if ratio, _ := p.ratio(&p.objectives[i], settings, p.likely()); ratio > 1 {
			total += math.Log(ratio)
		}
	}
	return total
}

// need is the fewest replicas of the settings' size that are enough, whatever the limits. It is 0 if nothing is modelled.
func (p *pass) need(settings intent.Settings, assume assumption) int32 {
	for i := range p.objectives {
		if _, modelled := p.ratio(&p.objectives[i], settings, assume); modelled {
			// Twice the limit is enough to tell that the limit is too low.
			return 1 + int32(sort.Search(2*int(min(p.current.Subject().Limits.MaxReplicas, math.MaxInt32/4)), func(above int) bool {
				settings.Replicas = 1 + int32(above)
				return p.enough(settings, assume)
			}))
		}
	}
	return 0
}

// totalCPU counts pods that request none as if they had a core, so that fewer of them are still less.
func totalCPU(settings intent.Settings) float64 {
	if settings.CPU == 0 {
		return float64(settings.Replicas)
	}
	return float64(settings.Replicas) * float64(settings.CPU) / 1000
}
