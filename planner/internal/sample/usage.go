package sample

import (
	"cmp"
	"math"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/kpi"
)

// Usage is what an objective for CPU utilization says. It is kept out of a Sample's Ratio, because
// it needs neither learning nor trials: it falls in proportion to the pods that share the work.
type Usage struct {
	// Target and Bound are shares of the request, or 0 if no such objective is pursued.
	Target, Bound float64
	// Cores is what the pods use together, and Request what each requests.
	Cores   kpi.Value
	Request float64
}

// IsUtilization reports whether the objective bounds the share of their requests that the pods use.
func IsUtilization(objective intent.Objective) bool {
	return NeedsCapacity(objective) && kpitype.Of(objective.Type).IsUtilization
}

// Pursued reports whether such an objective has a target.
func (u *Usage) Pursued() bool { return u.Target > 0 }

// ReplicasFor returns the replicas that bring the use of some cores to the target, or 0 if nothing is measured.
// As with the HPA, none are added to the present ones while the most that may be used is within the bound.
func (s *Sample) ReplicasFor(cores, most float64, present int32) int32 {
	u := &s.Usage
	if u.Cores.Err() != nil {
		return 0
	}
	replicas := s.Impaired + int32(min(math.Ceil(cores/(u.Request*u.Target)-1e-6), math.MaxInt32/4))
	if most <= float64(present-s.Impaired)*u.Request*u.Bound {
		return min(replicas, present)
	}
	return replicas
}

// Throttled reports whether the pods use all that their limits allow, so that more would use more.
func (s *Sample) Throttled() bool {
	cores, _ := s.Usage.Cores.Get()
	return !s.Unlimited && cores >= saturatedUse*float64(s.Ready)*s.Usage.Request
}

func (v *Vetter) readUsage(objectives objectives, s *Sample) (usage Usage) {
	var percent kpi.Value
	for _, each := range objectives {
		if objective := each.Value; IsUtilization(objective) && (usage.Target == 0 || objective.Target/100 < usage.Target) {
			usage.Target, usage.Bound, percent = objective.Target/100, objective.Bound()/100, objective.Value
		}
	}
	value, known := percent.Get()
	if !known {
		v.lastCores = kpi.Value{}
		return usage
	}
	// A state that is written by hand may have only the percentage.
	request := float64(cmp.Or(s.Settings.CPU, 1000)) / 1000
	seen := cmp.Or(s.CPUUsage, &intent.CPUUsage{Cores: value / 100 * request * float64(s.Ready), Request: request})

	// As with the HPA, a pod that is unseen counts as idle towards growing and as full towards shrinking.
	// Between the two the last figure stands. So it does after pods have gone, until the rest show their work.
	most := seen.Cores + float64(seen.Unseen)*seen.Request*max(usage.Target, 1)
	last, measured := v.lastCores.Get()
	switch {
	case !measured:
		last = min(most, float64(s.Ready)*seen.Request*usage.Target)
	case s.Stable:
		last = min(last, most)
	}
	v.lastCores = kpi.Known(max(seen.Cores, last))
	usage.Cores, usage.Request = v.lastCores, seen.Request
	return usage
}
