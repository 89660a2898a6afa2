// Package sample decides how far a measurement can be trusted, and turns it into a workload's demand.
package sample

import (
	"cmp"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/kpi"
)

// Credible is the Trust from which one sample is evidence by itself.
const Credible = 0.5

const (
	// saturatedUse is the share of its request from which a pod is plainly short of CPU.
	saturatedUse = 0.9
	// burstingUse is the share beyond which no limit holds a pod to its request, so the request says nothing about its capacity.
	burstingUse = 1.1
	// startGrace is how many settle times a pod may take, beyond twice the usual time, to become ready.
	startGrace = 5
)

// Sample is one measurement after vetting. Durations are counted in settle times.
type Sample struct {
	intent.Observation
	// Elapsed is the time since the previous sample, up to 1.
	Elapsed float64
	// Changed is true in the first sample of a new release or of new targets.
	Changed bool

	// Load is the request rate, or the rate at which a queue's items arrive, as far as it is believed.
	Load kpi.Value
	// Demand is the work that the pods do together: in cores if InCores, and otherwise in requests a second.
	Demand  kpi.Value
	InCores bool
	// Provisional is true while Demand is a first guess, taken from pods that were still arriving.
	Provisional bool
	// Rescale is the factor that converts earlier demands, in the sample whose unit changes. Otherwise it is 0.
	Rescale float64

	// Ratio is how far the worst objective that capacity helps has gone towards its bound, where
	// 1 is the bound. Latency is the same for latency objectives alone. Each is 0 if none is measured.
	Ratio, Latency float64
	// RecentLatency is Latency smoothed over most of a settle time. One slow scrape does not make a missed minute.
	RecentLatency float64
	// Trust runs from 0, for a doubted sample or one of very few requests, to 1.
	Trust float64
	// Doubt says what was not believed, or is empty.
	Doubt string
	// Queue, Guard and Usage hold the objectives of those kinds, which Ratio leaves out.
	Queue Queue
	Guard Guard
	Usage Usage

	// TemplateCPU is the request with which a pod starts, and Unlimited is true if it may use more.
	TemplateCPU intent.MilliCPU
	Unlimited   bool
	// UnsizedCPU is that of the subject: no smaller request makes a pod slower than this one.
	UnsizedCPU intent.MilliCPU

	// Stable is true if the objectives reflect the present replicas.
	Stable bool
	// Starting is true during a rollout, and while a new pod may still be warming up.
	Starting bool
	// MostReady is the most pods that have shared the load of late.
	MostReady int32
	// Impaired is how many pods' worth of capacity is lost to pods that stay unready, or smaller than planned.
	Impaired int32
	// unready is how many pods stay unready.
	unready int32
}

// Missed reports whether an objective that capacity helps is beyond its bound.
func (s *Sample) Missed() bool { return s.Ratio > 1 }

// Since returns the settle times that have passed since t.
func (s *Sample) Since(t time.Time) float64 {
	return float64(s.Time.Sub(t)) / float64(s.Span(1))
}

// Span converts a number of settle times.
func (s *Sample) Span(settleTimes float64) time.Duration {
	return time.Duration(settleTimes * float64(max(s.SettleTime, time.Second)))
}

// PerPod is the demand on each ready pod, or 0 if that is unknown.
func (s *Sample) PerPod() float64 {
	demand, _ := s.Demand.Get()
	return demand / float64(max(s.Ready, 1))
}

// PodCPU is the size that decides how fast a pod is: its request, unless sizing has cut that and left its limit.
func (s *Sample) PodCPU() intent.MilliCPU { return max(s.Settings.CPU, s.UnsizedCPU) }

// Utilization is the share of their PodCPU that the ready pods use.
func (s *Sample) Utilization() kpi.Value {
	cores, known := s.CPUUse.Get()
	if !known {
		return kpi.Value{}
	}
	return kpi.Known(cores * 1000 / float64(s.Ready) / float64(s.PodCPU()))
}

// Saturated reports whether latency is missed by pods that use all of their CPU.
// What they complete is then only a lower bound on the demand.
func (s *Sample) Saturated() bool { return s.Latency > 1 && s.ShortOfCPU() }

// ShortOfCPU reports whether the pods use all of their CPU.
func (s *Sample) ShortOfCPU() bool {
	use, known := s.Utilization().Get()
	return known && use >= saturatedUse && use <= burstingUse
}

// Weight is how much the sample teaches about capacity.
func (s *Sample) Weight() float64 {
	if !s.Settled || s.Starting || s.Impaired > 0 || s.Ready == 0 || s.Guard.Alarm != "" {
		return 0
	}
	return s.Trust * s.Elapsed
}

// Ratio is how far a value has gone towards an objective's bound: up to 1 it is met, and 2 is twice too bad.
func Ratio(objective intent.Objective, value float64) float64 {
	const tiny = 1e-12
	switch bound := objective.Bound(); {
	case objective.Minimize:
		return max(value, tiny) / max(bound, tiny)
	case kpitype.Of(objective.Type).IsShare:
		// Counted in nines, availability is in proportion to the number of pods.
		return math.Log(max(1-bound, tiny)) / math.Log(min(max(1-value, tiny*tiny), 1-1e-3))
	default:
		return bound / max(value, 1e-3*bound, tiny)
	}
}

// NeedsCapacity reports whether more replicas or CPU are the way to meet the objective.
func NeedsCapacity(objective intent.Objective) bool {
	traits := kpitype.Of(objective.Type)
	return traits.CapacityHelps && objective.Minimize == traits.LowerIsBetter && !objective.Placeholder()
}

// InRatio reports whether the objective counts towards a Sample's Ratio, and so may be the subject of a trial.
func InRatio(objective intent.Objective) bool {
	return NeedsCapacity(objective) && !IsQueue(objective) && !IsUtilization(objective)
}

// IsLatency reports whether the objective depends on the demand on each pod, as latency does.
func IsLatency(objective intent.Objective) bool {
	return NeedsCapacity(objective) && kpitype.Of(objective.Type).IsLatency
}

func (s *Sample) readTemplate(subject intent.Subject) {
	if s.UnsizedCPU = subject.UnsizedCPU; subject.Template == nil {
		return
	}
	for i := range subject.Template.Spec.Containers {
		if container := &subject.Template.Spec.Containers[i]; container.Name == subject.Container {
			limit := container.Resources.Limits.Cpu().MilliValue()
			s.TemplateCPU = intent.MilliCPU(cmp.Or(container.Resources.Requests.Cpu().MilliValue(), limit))
			s.Unlimited = limit == 0 || limit > int64(max(s.TemplateCPU, s.UnsizedCPU))
		}
	}
}

// impairedPods counts no more than there are ready pods, so that a release whose pods all fail cannot run away.
func impairedPods(state intent.State, s *Sample) (impaired, unready int32) {
	if s.RollingOut {
		return 0, 0
	}
	overdue, container := s.Time.Add(-2*s.PodStart-s.Span(startGrace)), state.Subject().Container
	// The loop takes copies, or the whole sample would move to the heap.
	resized, planned, unsized := s.Settled && s.Resizable, s.Settings.CPU, s.UnsizedCPU
	var lost float64
	for _, pod := range state.Pods() {
		switch {
		case pod.Pod == nil || pod.Node == "":
		case !pod.Ready:
			if started := pod.Pod.Status.StartTime; started != nil && started.Time.Before(overdue) {
				lost++
				unready++
			}
		case resized:
			if size := actuator.PodCPU(pod.Pod, container); size > 0 && max(size, unsized) < planned {
				lost += 1 - float64(max(size, unsized))/float64(planned)
			}
		}
	}
	return min(int32(math.Round(lost)), s.Ready), unready
}

// DiscountSpare stops counting unready pods beyond the reserved number as lost. Nothing relied on them,
// and making up for one, such as a successor that never starts, would keep it in the plan for ever.
func (s *Sample) DiscountSpare(reserved int32) {
	spare := min(s.unready, max(s.Ready+s.unready-reserved, 0))
	s.Impaired = max(s.Impaired-spare, 0)
}
