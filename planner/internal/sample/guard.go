package sample

import (
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

const (
	// An error rate with no target counts as an incident beyond errorsFactor times the usual one, plus errorsMargin.
	errorsFactor = 2.0
	errorsMargin = 0.05
	// errorsMemory is the settle times over which the usual one is averaged, so that a lasting rate stops counting.
	errorsMemory = 360.0
)

// Guard is what the error rates say. Requests that fail are cheap and quick, so they flatter every other measurement.
type Guard struct {
	// Alarm says why nothing may shrink or be learned, or is empty.
	Alarm string
	// Ratio is how far the worst guard has gone towards its bound, or 0 if none is measured and has a target.
	Ratio float64
	// Alone is true if only guards have targets, so that no objective says how many pods are enough.
	Alone bool
}

// IsGuard reports whether the objective is a guard with a target.
func IsGuard(objective intent.Objective) bool {
	return kpitype.Of(objective.Type).IsGuard && objective.Minimize && !objective.Placeholder()
}

func (v *Vetter) readGuards(objectives objectives, s *Sample) (guard Guard) {
	var guards, others int
	untargeted := -1.0
	for _, each := range objectives {
		name, objective := each.Name, each.Value
		value, known := objective.Value.Get()
		switch {
		case IsGuard(objective):
			if guards++; known {
				guard.Ratio = max(guard.Ratio, Ratio(objective, value))
			}
			if objective.Missed() {
				guard.Alarm = name + " is missed"
			}
		case !objective.Placeholder():
			others++
		case known && kpitype.Of(objective.Type).IsGuard:
			untargeted = max(untargeted, value)
		}
	}
	guard.Alone = guards > 0 && others == 0
	// The errors of an overload flatter nothing, and its missed latency must still be learned from.
	if guards == 0 && untargeted >= 0 && v.unusualErrors(untargeted, s) && s.Latency <= 1 {
		guard.Alarm = "errors are far above their usual rate"
	}
	return guard
}

func (v *Vetter) unusualErrors(rate float64, s *Sample) bool {
	if s.Trust < Credible {
		return false
	}
	if v.UsualErrors == nil {
		v.UsualErrors = new(rate)
	}
	*v.UsualErrors += (rate - *v.UsualErrors) * s.Elapsed / errorsMemory
	return rate > errorsFactor**v.UsualErrors+errorsMargin
}
