package world

import (
	"errors"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/trace"
)

// Options describe a world of one service, as the flags do.
type Options struct {
	// Column, if not empty, chooses the rate among a trace file's columns or series.
	Column string
	// SkipDays and Days pick the part of the trace to replay. A shorter trace is replayed to its end.
	SkipDays, Days float64
	// Peak is the highest request rate, to which that part is scaled.
	Peak      float64
	Objective time.Duration
	// Backlog, unless it is 0, makes the service the worker of a queue that may hold so many items.
	Backlog int
	Service service.Shape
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
		within("backlog", o.Backlog, 0, MaxBacklog),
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

// Load makes a world of a trace file or, if path is empty, of the generated trace.
func Load(path string, options Options) (*World, error) {
	if path == "" {
		return New(trace.Generated(), options)
	}
	load, err := trace.Load(path, options.Column)
	if err != nil {
		return nil, err
	}
	w, err := New(load, options)
	if err != nil {
		return nil, err
	}
	w.Files, w.Sources = []string{path}, []string{load.Source()}
	return w, nil
}

// New scales a part of the trace into a world.
func New(load trace.Trace, options Options) (*World, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	skip := Days(options.SkipDays)
	length := min(Days(options.Days), load.Length()-skip).Truncate(time.Minute)
	if length < trace.MinLength {
		return nil, fmt.Errorf("%s lasts %.4g days, so skipping %v leaves too little to replay",
			load.Name, load.Length().Hours()/24, options.SkipDays)
	}
	rates, err := load.Resample(skip, Step, int(length/Step), options.Peak)
	if err != nil {
		return nil, err
	}
	web := Service{
		Name: "web", Rates: rates, Objective: options.Objective, Shape: options.Service,
		Size: Size{TemplateCPU, PodMemory}, Replicas: MinReplicas, Startup: PodStart,
		MinReplicas: MinReplicas, MaxReplicas: MaxReplicas, MinCPU: MinCPU, MaxCPU: MaxCPU,
	}
	if options.Backlog > 0 {
		web.Queue = &Queue{Backlog: options.Backlog, Concurrency: DefaultConcurrency}
	}
	if options.HalveSpeed {
		web.HalvedFrom = len(rates) / 2
	}
	return &World{
		Name: load.Name, Options: &options, Seed: options.Seed, Services: []Service{web},
		Start: time.Date(2026, time.January, 1, 1, 0, 0, 0, time.UTC), WarmUp: DefaultWarmUp(length),
	}, nil
}
