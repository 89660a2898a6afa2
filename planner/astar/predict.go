package astar

import (
	"math"
	"sort"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/internal/model"
	"github.com/trimtab-go/trimtab/kpi"
)

// deadBand is the extra load that a smaller state must bear, so that a borderline one does not flap.
const deadBand = 1.08

// tracked is an objective with what is known of it on this pass.
type tracked struct {
	intent.Objective
	name          string
	needsCapacity bool
	// waived is true while the objective is unreachable.
	waived bool
	// strain is as measured, or 0 if unknown.
	strain float64
	// effectNow is the actuators' own effect on the measured value.
	effectNow float64
	model     *model.Latency
}

// assumption is what a prediction takes for granted.
type assumption struct {
	load  kpi.Value
	trust model.Trust
}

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

// strain predicts how far an objective would go towards its bound, where 1 is the bound.
func (p *pass) strain(objective *tracked, settings intent.Settings, assume assumption) float64 {
	load, loadKnown := assume.load.Get()
	if p.prices == nil && capacity(settings) < capacity(p.seen.Settings) {
		load *= deadBand
	}
	effect := p.effect(settings, objective.Objective)
	if p.options.Predictor != nil {
		if loadKnown {
			assume.load = kpi.Known(load)
		}
		state := intent.Derive(p.current, intent.WithSettings(settings), intent.WithLoad(assume.load))
		if value, known := p.options.Predictor.Predict(state, objective.name).Get(); known {
			return governor.Strain(objective.Objective, value*effect)
		}
	}
	serving := max(float64(settings.Replicas-p.broken), 0.01)
	if loadKnown && objective.model != nil && objective.model.Known() {
		if p.seen.Idle && load < 1 {
			return 0
		}
		if settings.CPU < p.seen.Settings.CPU {
			assume.trust = model.Proven
		}
		pod := model.Pod{Load: load / serving, CPU: settings.CPU}
		return objective.model.Predict(pod, objective.Bound(), assume.trust) * effect / objective.Bound()
	}
	return p.scaledStrain(objective, serving, settings.CPU, effect/objective.effectNow)
}

// scaledStrain predicts from the present measurement alone. It is crude, and the governor keeps its steps short.
func (p *pass) scaledStrain(objective *tracked, serving float64, cpu intent.MilliCPU, effect float64) float64 {
	if p.seen.Ready == 0 {
		return objective.strain
	}
	pods, size := serving/float64(p.seen.Ready), 1.0
	if cpu > 0 && p.seen.Settings.CPU > 0 {
		size = float64(cpu) / float64(p.seen.Settings.CPU)
	}
	if !objective.Minimize {
		effect = 1 / effect
	}
	switch {
	case !objective.needsCapacity:
		return objective.strain * effect * pods * size
	case objective.Type == kpi.Availability:
		return objective.strain * effect / pods
	case size < 1:
		// Less CPU makes each request slower and each queue longer.
		return objective.strain * effect / pods / (size * size)
	default:
		return objective.strain * effect / pods / math.Sqrt(size)
	}
}

// enough reports whether the settings give every objective the capacity that it needs.
func (p *pass) enough(settings intent.Settings, assume assumption) bool {
	for i := range p.objectives {
		if objective := &p.objectives[i]; objective.needsCapacity && !objective.waived && p.strain(objective, settings, assume) > 1 {
			return false
		}
	}
	return true
}

// worst returns the objective that the settings strain most, or nil if there is none.
func (p *pass) worst(settings intent.Settings) (worst *tracked, strain float64) {
	for i := range p.objectives {
		if objective := &p.objectives[i]; !objective.waived {
			if each := p.strain(objective, settings, assumption{load: p.load}); worst == nil || each > strain {
				worst, strain = objective, each
			}
		}
	}
	return worst, strain
}

// miss is 0 if the settings meet every objective, and grows with how far they are off.
func (p *pass) miss(settings intent.Settings) float64 {
	var total float64
	for i := range p.objectives {
		if objective := &p.objectives[i]; !objective.waived {
			if strain := p.strain(objective, settings, assumption{load: p.load}); strain > 1 {
				total += math.Log(strain)
			}
		}
	}
	return total
}

// fewest returns the settings with the fewest replicas from lowest to highest that are enough.
func (p *pass) fewest(settings intent.Settings, lowest, highest int32, assume assumption) (_ intent.Settings, found bool) {
	above := int32(sort.Search(int(highest-lowest+1), func(above int) bool {
		settings.Replicas = lowest + int32(above)
		return p.enough(settings, assume)
	}))
	settings.Replicas = min(lowest+above, highest)
	return settings, lowest+above <= highest
}

func capacity(settings intent.Settings) float64 {
	return float64(settings.Replicas) * float64(max(settings.CPU, 1))
}
