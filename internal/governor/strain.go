package governor

import (
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// Strain is how far a value has gone towards an objective's bound: below 1 it is met, and 2 is twice too bad.
func Strain(objective intent.Objective, value float64) float64 {
	const tiny = 1e-12
	switch bound := objective.Bound(); {
	case objective.Minimize:
		return max(value, 0) / max(bound, tiny)
	case objective.Type == kpi.Availability && value >= 1:
		return 0
	case objective.Type == kpi.Availability:
		// Counted in nines, availability is in proportion to the number of pods.
		return math.Log(max(1-bound, tiny)) / math.Log(min(max(1-value, tiny), 1-1e-3))
	default:
		return bound / max(value, 1e-3*bound, tiny)
	}
}

// NeedsCapacity reports whether more replicas or CPU are the way to meet the objective.
func NeedsCapacity(objective intent.Objective) bool {
	return !objective.Placeholder() && objective.Minimize == (objective.Type == kpi.Latency) && objective.Type != kpi.Power
}

// median holds the last three samples, so that one outlier moves nothing.
type median struct {
	samples [3]float64
	count   int
}

func (m *median) add(sample float64) {
	m.samples[m.count%len(m.samples)] = sample
	m.count++
}

// get returns the lower of two middle samples.
func (m *median) get() (float64, bool) {
	sorted := m.samples
	held := sorted[:min(m.count, len(sorted))]
	if len(held) == 0 {
		return 0, false
	}
	slices.Sort(held)
	return held[(len(held)-1)/2], true
}
