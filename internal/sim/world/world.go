// Package world holds the rules that every run of the simulator lives by, and keeps its score.
package world

import (
	"errors"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/trace"
)

// Time.
const (
	Step     = 15 * time.Second
	Day      = 24 * time.Hour
	PodStart = 30 * time.Second
	NodeBoot = 180 * time.Second

	StepsPerMinute = int(time.Minute / Step)
)

// Pods. CPU is in thousandths of a core, and memory in MiB.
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

const (
	// BadShare is the share of a minute's requests that may be slow or dropped.
	BadShare = 0.05
	// BudgetPercent is the share of minutes that may be violated.
	BudgetPercent = 1
)

// NodeType is a Linode plan.
type NodeType struct {
	Name        string
	CPU, Memory int
	HourlyCost  float64
}

// NodeTypes are the plans on offer.
func NodeTypes() []NodeType {
	return []NodeType{{"g6-standard-2", 2000, 4096, 0.036}, FirstNode(), {"g6-standard-6", 6000, 16384, 0.144}}
}

// FirstNode is the plan of the node that a run starts with.
func FirstNode() NodeType { return NodeType{"g6-standard-4", 4000, 8192, 0.072} }

// AllocatableMemory is what the kubelet leaves of the plan's memory.
func (t NodeType) AllocatableMemory() int { return t.Memory*959/1000 - 100 }

// Fits returns how many pods of the given CPU fit beside the DaemonSet.
func (t NodeType) Fits(cpu int) int {
	return min((t.CPU-DaemonCPU)/cpu, (t.AllocatableMemory()-DaemonMemory)/PodMemory)
}

// Options are the parts of the world that a user may choose.
type Options struct {
	// SkipDays and Days pick the part of the trace to replay. A shorter trace is replayed to its end.
	SkipDays, Days float64
	// Peak is the highest request rate, to which that part is scaled.
	Peak      float64
	Objective time.Duration
	Service   service.Shape
	// HalveSpeed doubles the CPU time of every request from the middle of the run.
	HalveSpeed bool
	Seed       uint64
}

// Defaults returns the standard world.
func Defaults() Options {
	return Options{
		Days: 7, Peak: 1000, Objective: 200 * time.Millisecond, Seed: 1,
		Service: service.Shape{CPUTime: 20 * time.Millisecond, Workers: 1},
	}
}

func (o Options) validate() error {
	return errors.Join(
		within("skip-days", o.SkipDays, 0, 3660),
		within("days", o.Days, 0.01, 366),
		within("peak", o.Peak, 0.01, 100_000),
		within("objective", o.Objective, time.Millisecond, time.Minute),
		within("service-time", o.Service.CPUTime, 10*time.Microsecond, 10*time.Second),
		within("workers", o.Service.Workers, 1, 64),
		within("bottleneck", o.Service.Bottleneck, 0, 1_000_000),
	)
}

func within[T int | float64 | time.Duration](name string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s is %v, but must be from %v to %v", name, value, low, high)
}

// World is a load and a service. It never changes, so runs can share it.
type World struct {
	Options
	// Name says where the load came from.
	Name string
	// Rates is the requests a second in each step, for a whole number of minutes.
	Rates []float64
	// WarmUp is the number of steps that count towards neither bill nor violations.
	WarmUp int
}

// Load makes a world of a trace file or, if path is empty, of the generated trace.
func Load(path string, options Options) (*World, error) {
	if path == "" {
		return New(trace.Generated(), options)
	}
	load, err := trace.Load(path)
	if err != nil {
		return nil, err
	}
	return New(load, options)
}

// New scales a part of the trace into a world.
func New(load trace.Trace, options Options) (*World, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	skip := days(options.SkipDays)
	length := min(days(options.Days), load.Length()-skip).Truncate(time.Minute)
	if length < trace.MinLength {
		return nil, fmt.Errorf("%s lasts %.4g days, so skipping %v leaves too little to replay",
			load.Name, load.Length().Hours()/24, options.SkipDays)
	}
	rates, err := load.Resample(skip, Step, int(length/Step), options.Peak)
	if err != nil {
		return nil, err
	}
	warmUp := Day
	if length < 2*Day {
		warmUp = (length / 4).Truncate(time.Minute)
	}
	return &World{Options: options, Name: load.Name, Rates: rates, WarmUp: int(warmUp / Step)}, nil
}

func days(n float64) time.Duration { return time.Duration(n * float64(Day)).Round(time.Second) }

// ScoredMinutes is the length of the run after its warm-up.
func (w *World) ScoredMinutes() int { return (len(w.Rates) - w.WarmUp) / StepsPerMinute }

// Budget is how many minutes may be violated.
func (w *World) Budget() int { return w.ScoredMinutes() * BudgetPercent / 100 }

// CPUTime is a request's mean CPU time in the given step.
func (w *World) CPUTime(step int) time.Duration {
	if w.HalveSpeed && step >= len(w.Rates)/2 {
		return 2 * w.Service.CPUTime
	}
	return w.Service.CPUTime
}
