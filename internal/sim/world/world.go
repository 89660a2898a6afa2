// Package world holds the rules that every run of the simulator follows, and scores the runs.
package world

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/billing"
)

// Time.
const (
	Step     = 15 * time.Second
	Day      = 24 * time.Hour
	PodStart = 30 * time.Second
	NodeBoot = 180 * time.Second

	StepsPerMinute = int(time.Minute / Step)
)

// The defaults of a service, and the DaemonSet. CPU is in thousandths of a core, and memory in MiB.
const (
	MinReplicas = 2
	MaxReplicas = 2000
	TemplateCPU = 1000
	MinCPU      = 500
	MaxCPU      = 2000
	PodMemory   = 512

	DaemonCPU    = 350
	DaemonMemory = 100
)

// MaxGroupSize is the most nodes of one type, as in the default cloud-config.
const MaxGroupSize = 254

// MaxNodes is the most that LKE allows in a cluster.
const MaxNodes = 250

// MaxPodsPerNode includes the DaemonSet's.
const MaxPodsPerNode = 110

const (
	// BadShare is the share of a minute's requests that may be slow or dropped.
	BadShare = 0.05
	// BudgetPercent is the share of minutes that may be violated.
	BudgetPercent = 1
)

// NodeType is a Linode plan.
type NodeType struct {
	Name                    string
	CPU, Memory             int
	HourlyCost, MonthlyCost float64
}

// NodeTypes are the plans on offer.
func NodeTypes() []NodeType {
	return []NodeType{{"g6-standard-2", 2000, 4096, 0.036, 24}, FirstNode(), {"g6-standard-6", 6000, 16384, 0.144, 96}}
}

// FirstNode is the plan of the node that a run starts with.
func FirstNode() NodeType { return NodeType{"g6-standard-4", 4000, 8192, 0.072, 48} }

// Waived is what the monthly cap takes off the hour that a node starts at a time. Both times are since the world's start.
func (w *World) Waived(t NodeType, created, at time.Duration) float64 {
	hour := w.Start.Add(at)
	return billing.Price{Hourly: t.HourlyCost, Monthly: t.MonthlyCost}.Waived(w.Start.Add(created), hour, hour.Add(time.Hour))
}

// AllocatableMemory is what the kubelet leaves of the plan's memory.
func (t NodeType) AllocatableMemory() int { return t.Memory*959/1000 - 100 }

// Room is what a node has for pods, beside the DaemonSet.
func (t NodeType) Room() Size { return Size{t.CPU - DaemonCPU, t.AllocatableMemory() - DaemonMemory} }

// Fits returns how many pods of the given CPU fit beside the DaemonSet.
func (t NodeType) Fits(cpu int) int {
	return min(t.Room().CPU/cpu, t.Room().Memory/PodMemory)
}

// World is what a cluster runs, and its load. It never changes, so runs can share it.
type World struct {
	// Name is that of its scenario or trace.
	Name string
	// Options are those that it was made of, or nil if it is a scenario's.
	Options *Options
	// Files are those that it was read from, and Sources say what was read from each trace.
	Files, Sources []string
	Seed           uint64
	Start          time.Time
	// WarmUp is the number of steps that count towards no score.
	WarmUp int

	// Services has at least one, and their calls form no cycle.
	Services   []Service
	Background []Background
	CronJobs   []CronJob
}

// IsScenario reports whether a scenario file describes the world.
func (w *World) IsScenario() bool { return w.Options == nil }

// Steps is the length of a run, which is a whole number of minutes.
func (w *World) Steps() int { return len(w.Services[0].Rates) }

// Days converts a number of days.
func Days(n float64) time.Duration { return time.Duration(n * float64(Day)).Round(time.Second) }

// DefaultWarmUp is a day, or a quarter of a run under two days, in steps.
func DefaultWarmUp(length time.Duration) int {
	if length < 2*Day {
		return int((length / 4).Truncate(time.Minute) / Step)
	}
	return int(Day / Step)
}

// Dependencies returns a service, after all that it calls directly or through others.
func (w *World) Dependencies(service int) []int { return w.appendCalled(nil, service) }

// calleesFirst returns every service, each after all that it calls.
func (w *World) calleesFirst() (order []int) {
	for i := range w.Services {
		order = w.appendCalled(order, i)
	}
	return order
}

func (w *World) appendCalled(order []int, service int) []int {
	if slices.Contains(order, service) {
		return order
	}
	for _, call := range w.Services[service].Calls {
		order = w.appendCalled(order, call.Service)
	}
	return append(order, service)
}

// OfferedRates returns each service's requests a second in each step, with the calls
// that it gets if no caller drops a request.
func (w *World) OfferedRates() [][]float64 {
	rates := make([][]float64, len(w.Services))
	for i, s := range w.Services {
		rates[i] = slices.Clone(s.Rates)
	}
	for _, caller := range slices.Backward(w.calleesFirst()) {
		for _, call := range w.Services[caller].Calls {
			for step, rate := range rates[caller] {
				rates[call.Service][step] += rate * call.PerRequest
			}
		}
	}
	return rates
}

// scoredMinutes tells, for each minute, whether it counts for a service: it is
// past the warm-up, and nothing that the service waits for has a slow dependency.
func (w *World) scoredMinutes(service int) []bool {
	scored := make([]bool, w.Steps()/StepsPerMinute)
	for minute := w.WarmUp / StepsPerMinute; minute < len(scored); minute++ {
		scored[minute] = true
	}
	for _, i := range w.Dependencies(service) {
		if slow := w.Services[i].SlowDependency; slow.Delay > 0 {
			for step := range w.Steps() {
				if slow.delayAt(step) > 0 {
					scored[step/StepsPerMinute] = false
				}
			}
		}
	}
	return scored
}
