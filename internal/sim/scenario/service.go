package scenario

import (
	"errors"
	"hash/fnv"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/trace"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

const (
	maxThreads = 64
	maxCalls   = 10
	maxBuckets = 100
	// These are the requests that the intent controller plans on its defaults.
	smallestCPU, largestCPU = 100, 4000
	smallestSizedCPU        = 10
)

func (r *reader) readServices(list value, prometheus scrape.Config) {
	known := len(*list.problems)
	items := list.required().list(maxServices)
	if len(items) == 0 && len(*list.problems) == known {
		list.failf("it must list at least one service")
	}
	var services []mapping
	for _, item := range items {
		get := item.mapping("name", "load", "objective", "cpuTime", "ioWait", "threads", "calls", "slowDependency",
			"cpu", "memory", "burst", "replicas", "minReplicas", "maxReplicas", "minCPU", "maxCPU", "startup", "coldStart", "prometheus",
			"memoryLimit", "memoryUse", "sizing", "queue", "schedules")
		services = append(services, get)
		r.world.Services = append(r.world.Services, r.readService(get, prometheus))
	}
	// A service may call one that is listed after it.
	for i, get := range services {
		r.readCalls(i, get("calls"))
	}
	if len(*list.problems) > 0 {
		return
	}
	for i, rates := range r.world.OfferedRates() {
		switch peak := slices.Max(rates); {
		case peak == 0:
			items[i].failf("%s has no load, and no service calls it", r.world.Services[i].Name)
		case peak > maxRate:
			items[i].failf("with its callers' calls, %s gets %.0f requests a second; the limit is %d", r.world.Services[i].Name, peak, maxRate)
		}
	}
}

func readCPUTime(v value) time.Duration {
	return v.duration(world.Defaults().Service.CPUTime, 10*time.Microsecond, 10*time.Second)
}

func (r *reader) readService(get mapping, prometheus scrape.Config) world.Service {
	s := world.Service{
		Name:      r.readName(get("name")),
		Objective: get("objective").duration(world.Defaults().Objective, time.Millisecond, time.Minute),
		Shape: service.Shape{
			CPUTime: readCPUTime(get("cpuTime")), IOWait: get("ioWait").duration(0, 0, time.Minute),
			Workers: 1, Threads: get("threads").integer(maxThreads, 1, maxThreads),
		},
		Size: readSize(get("cpu"), get("memory"), smallestCPU), Limit: world.LimitAtRequest,
		Startup:    get("startup").duration(world.PodStart, world.Step, 30*time.Minute),
		Prometheus: new(readPrometheus(get("prometheus"), prometheus)),
	}
	s.Rates, s.Queue = r.readLoad(get("load"), s.Name), readQueue(get)
	if get("burst").boolean(false) {
		s.Limit = world.NoLimit
	}
	s.MaxReplicas = get("maxReplicas").integer(world.MaxReplicas, 1, world.MaxReplicas)
	s.MinReplicas = get("minReplicas").integer(world.MinReplicas, 1, s.MaxReplicas)
	s.Replicas = get("replicas").integer(s.MinReplicas, s.MinReplicas, s.MaxReplicas)
	s.Windows = readWindows(get("schedules"))
	readSizing(get, &s)
	if s.Sizing.CPU {
		s.MinCPU = get("minCPU").cpu(smallestSizedCPU, smallestSizedCPU, s.CPU)
	} else {
		s.MinCPU = get("minCPU").cpu(s.CPU/2, smallestCPU, s.CPU)
	}
	s.MaxCPU = get("maxCPU").cpu(2*s.CPU, s.CPU, largestCPU)
	if v := get("coldStart"); v.given() {
		get := v.mapping("duration", "factor")
		s.ColdStart = world.ColdStart{
			Duration: get("duration").required().duration(0, world.Step, time.Hour), Factor: get("factor").required().number(1, 1, 20),
		}
	}
	if v := get("slowDependency"); v.given() {
		get := v.mapping("schedule", "duration", "delay")
		s.SlowDependency = world.SlowDependency{
			Schedule: r.readSchedule(get("schedule")), Duration: get("duration").required().duration(0, world.Step, world.Day),
			Delay: get("delay").required().duration(0, time.Millisecond, time.Minute),
		}
	}
	return s
}

func readSizing(get mapping, s *world.Service) {
	most := world.FirstNode().Room().Memory
	if v := get("memoryLimit"); v.given() {
		s.MemoryLimit = v.memory(s.Memory, s.Memory, most)
	}
	if v := get("memoryUse"); v.given() {
		get := v.mapping("base", "daily", "leak")
		s.MemoryUse = world.MemoryUse{Base: get("base").required().memory(1, 1, most), Daily: get("daily").memory(0, 0, most), Leak: get("leak").memory(0, 0, most)}
	}
	sizing := get("sizing").mapping("cpu", "memory", "lowerLimits", "minHistory")
	s.Sizing = world.Sizing{CPU: sizing("cpu").boolean(false), Memory: sizing("memory").boolean(false), LowerLimits: sizing("lowerLimits").boolean(false)}
	if get("sizing").given() {
		s.Sizing.MinHistory = sizing("minHistory").multiple(time.Minute, world.Day, time.Minute, 30*world.Day)
	}
	if s.Sizing.Memory && !get("memoryUse").given() {
		sizing("memory").failf("it needs the service's memoryUse")
	}
}

func readPrometheus(v value, config scrape.Config) scrape.Config {
	get := v.mapping("scrapeInterval", "range", "lag", "buckets", "cpuUse")
	config.Interval = get("scrapeInterval").multiple(world.Step, config.Interval, world.Step, time.Minute)
	config.Range = get("range").multiple(world.Step, config.Range, world.Step, 30*time.Minute)
	config.Lag = get("lag").multiple(world.Step, config.Lag, 0, 10*time.Minute)
	config.CPUUse = get("cpuUse").boolean(config.CPUUse)
	var buckets []float64
	for _, item := range get("buckets").list(maxBuckets) {
		bound := item.duration(0, time.Millisecond, 4*time.Minute).Seconds()
		if len(buckets) > 0 && bound <= buckets[len(buckets)-1] && len(*v.problems) == 0 {
			item.failf("each bucket must be above the one before it")
		}
		buckets = append(buckets, bound)
	}
	if buckets != nil {
		config.Buckets = buckets
	}
	return config
}

// readLoad returns a rate for each step.
func (r *reader) readLoad(v value, name string) []float64 {
	steps := int(r.length / world.Step)
	if !v.given() {
		return make([]float64, steps)
	}
	get := v.mapping("trace", "column", "shape", "peak", "shift", "surges")
	peak, shift := get("peak").required().number(1, 0.01, maxRate), get("shift").duration(0, 0, 366*world.Day)
	var load trace.Trace
	var ok bool
	switch file, shape := get("trace"), get("shape"); {
	case file.given() == shape.given():
		v.failf("give either a trace or a shape")
	case file.given():
		load, ok = r.readTrace(file, get("column"), shift+r.length)
	default:
		load, ok = generate(shape, shift+r.length, name)
	}
	if !ok {
		return nil
	}
	rates, err := load.Resample(shift, world.Step, steps, peak)
	if err != nil {
		v.failf("%w", err)
	}
	return r.addSurges(rates, get("surges"))
}

// generate seeds the shape with the service's name, so that services differ and each keeps its load as others are added.
func generate(v value, length time.Duration, name string) (trace.Trace, bool) {
	shape := v.text()
	if shape == "" {
		return trace.Trace{}, false
	}
	seed := fnv.New64a()
	seed.Write([]byte(name))
	load, err := trace.Generate(trace.Shape(shape), length, seed.Sum64())
	if err != nil {
		v.failf("%w", err)
	}
	return load, err == nil
}

type traceColumn struct{ path, column string }

func (r *reader) readTrace(v, column value, length time.Duration) (trace.Trace, bool) {
	path := v.text()
	if path == "" {
		return trace.Trace{}, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.traceDir, path)
	}
	source := traceColumn{path: path}
	if column.given() {
		source.column = column.text()
	}
	load, known := r.traces[source]
	if !known {
		var err error
		if load, err = trace.Load(path, source.column); errors.Is(err, fs.ErrNotExist) {
			v.failf("there is no file %s (a path starts at the scenario's folder, or at --trace-dir)", path)
			return load, false
		} else if err != nil {
			v.failf("%w", err)
			return load, false
		}
		r.traces[source], r.world.Files, r.world.Sources = load, append(r.world.Files, path), append(r.world.Sources, load.Source())
	}
	if load.Length() < length {
		v.failf("%s lasts %.4g days, but the run and its shift need %.4g", load.Name, load.Length().Hours()/24, length.Hours()/24)
		return load, false
	}
	return load, true
}

// serviceNamed returns a service's index, or -1.
func (r *reader) serviceNamed(v value) int {
	name := v.required().text()
	if name == "" {
		return -1
	}
	i := slices.IndexFunc(r.world.Services, func(s world.Service) bool { return s.Name == name })
	// A service whose name could not be read may be the one that is meant.
	if i < 0 && !slices.ContainsFunc(r.world.Services, func(s world.Service) bool { return s.Name == "" }) {
		v.failf("there is no service %.60q", name)
	}
	return i
}

// readCalls leaves out a call that would close a cycle, so that the graph never has one.
func (r *reader) readCalls(caller int, list value) {
	s := &r.world.Services[caller]
	for _, item := range list.list(maxCalls) {
		get := item.mapping("service", "perRequest")
		call := world.Call{Service: r.serviceNamed(get("service")), PerRequest: get("perRequest").number(1, 0.001, 10)}
		switch {
		case call.Service < 0:
		case r.world.Services[call.Service].Queue != nil:
			item.failf("%s is the worker of a queue, which cannot be called: give it a load", r.world.Services[call.Service].Name)
		case slices.Contains(r.world.Dependencies(call.Service), caller):
			item.failf("the calls form a cycle: %s → %s", s.Name, strings.Join(r.callPath(call.Service, caller), " → "))
		default:
			s.Calls = append(s.Calls, call)
		}
	}
}

// callPath names the services from one to another that it depends on.
func (r *reader) callPath(from, to int) []string {
	path := []string{r.world.Services[from].Name}
	for _, call := range r.world.Services[from].Calls {
		if slices.Contains(r.world.Dependencies(call.Service), to) {
			return append(path, r.callPath(call.Service, to)...)
		}
	}
	return path
}
