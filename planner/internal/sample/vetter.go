package sample

import (
	"errors"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// Durations are counted in settle times.
const (
	// fewRequests is the number in a settle time that earns half the trust. A p95 of fewer is just the slowest one.
	fewRequests = 20.0
	// warmUp is how long after a pod became ready its first, slow requests may still show.
	warmUp = 2.5
	// stableAnyway ends the wait for a workload that never settles, as when overload fails its readiness probes.
	stableAnyway = 5.0

	// A load that changes by jumpFactor at once is doubted for jumpDoubt, which outlasts a counter reset
	// in a query's range, unless CPU use changes by useEcho or latency by latencyEcho with it.
	jumpFactor  = 2.0
	jumpDoubt   = 3.0
	useEcho     = 1.2
	latencyEcho = 1.5

	// A latency that falls by collapseFactor, with no fall in the load on a pod, is most likely that of
	// fast errors. It is doubted for collapseDoubt, which is long enough to mend an outage, or until a release.
	collapseFactor = 8.0
	collapseDoubt  = 360.0

	// smoothing is the span of the recent latency. A sample counts as no more than mostLatency times the bound, so that an overload does not linger.
	smoothing   = 0.75
	mostLatency = 2.0
	// usualMemory is the time over which the usual latency and a request's CPU time are averaged.
	usualMemory = 20.0
	// busiestMemory keeps the daily peak of the load on a pod in mind through the night.
	busiestMemory = 4320.0
	// mostUnexplainedUse bounds the CPU use that is believed, as a multiple of what the requests explain. Beyond it are pods
	// that burn CPU while idle, and more of them would only burn more.
	mostUnexplainedUse = 1.5
)

// Vetter vets the measurements of one workload. The zero value is ready, and its exported fields are its stored form.
type Vetter struct {
	Revision string `json:"revision"`
	// Bounds is the sum of the objectives' bounds, which changes with any of them.
	Bounds float64 `json:"bounds"`
	// InCores is true once CPU use has been seen. CoreSeconds is the CPU time of one request, or 0 if unknown.
	InCores     bool    `json:"inCores"`
	CoreSeconds float64 `json:"coreSeconds"`
	// Busiest is the highest recent load on one core, at which idle use inflates CoreSeconds least.
	Busiest float64 `json:"busiest"`
	// Usual is how the workload has behaved of late, while it met its latency.
	Usual usual `json:"usual,omitzero"`
	// UsualErrors is the mean of an error rate that has no target, or nil if there has been none.
	UsualErrors *float64 `json:"usualErrors,omitempty"`

	last     intent.Observation
	lastLoad believedLoad
	// lastUse is the last CPU use that was believed, where no load stands in for it.
	lastUse kpi.Value
	// lastCores is the last Usage's.
	lastCores kpi.Value
	latency   float64
	// mostReady is the most ready pods since they last stood still.
	mostReady int32
	// scaled is when the settings last changed, or the workload was last settled.
	scaled, readyChanged, podStarted time.Time
}

type usual struct {
	Time        time.Time `json:"time"`
	Latency     float64   `json:"latency"`
	LoadPerCore float64   `json:"loadPerCore"`
}

// believedLoad is the last load that was not doubted, with what was measured beside it.
type believedLoad struct {
	time               time.Time
	load, use, latency float64
	// level is the queue's.
	level float64
}

type objectives []intent.Named[intent.Objective]

// Vet takes the next measurement.
func (v *Vetter) Vet(state intent.State) Sample {
	// They are read once, since each loop over a State allocates.
	var objectives objectives
	for name, objective := range state.Objectives() {
		objectives = append(objectives, intent.Named[intent.Objective]{Name: name, Value: objective})
	}
	s := Sample{Observation: state.Observation(), Trust: 1, Queue: readQueue(objectives)}
	v.readObjectives(objectives, &s)
	v.followPods(&s)
	s.readTemplate(state.Subject())
	s.Impaired, s.unready = impairedPods(state, &s)
	// Utilization is relative to the request, so no size is planned against it.
	if s.Usage = v.readUsage(objectives, &s); s.Usage.Pursued() {
		s.Resizable = false
	}

	load := v.vetLoad(state.Load(), &s)
	// Without a load, the best guess is that it has not changed.
	perCore := 1000 / float64(max(s.Ready, 1)) / float64(max(s.PodCPU(), 1))
	if rate, known := load.Get(); known {
		requests := rate * s.Span(1).Seconds()
		s.Trust *= requests / (requests + fewRequests)
		perCore *= rate
	}
	s.Load, s.Guard = load, v.readGuards(objectives, &s)
	v.vetLatency(perCore, &s)
	if v.latency += (min(s.Latency, mostLatency) - v.latency) * min(s.Elapsed/smoothing, 1); s.Elapsed == 0 && v.latency == 0 {
		v.latency = min(s.Latency, mostLatency)
	}
	s.RecentLatency = v.latency
	s.Demand = v.demand(load, perCore, &s)
	s.InCores = v.InCores
	v.last = s.Observation
	return s
}

// Load converts a demand back to requests a second.
func (v *Vetter) Load(demand float64) kpi.Value {
	if v.InCores {
		return kpi.Known(demand / v.CoreSeconds)
	}
	return kpi.Known(demand)
}

func (v *Vetter) readObjectives(objectives objectives, s *Sample) {
	var bounds float64
	for _, each := range objectives {
		objective := each.Value
		bounds += objective.Bound()
		if value, known := objective.Value.Get(); known && InRatio(objective) {
			ratio := Ratio(objective, value)
			if s.Ratio = max(s.Ratio, ratio); IsLatency(objective) {
				s.Latency = max(s.Latency, ratio)
			}
		}
	}
	if s.Changed = v.Revision != s.Revision || (v.Bounds != bounds && v.Bounds != 0); s.Changed {
		v.Usual, v.Busiest = usual{}, 0
	}
	v.Revision, v.Bounds = s.Revision, bounds
}

func (v *Vetter) followPods(s *Sample) {
	if v.last.Time.IsZero() || s.Time.Before(v.last.Time) {
		v.last, v.scaled, v.readyChanged, v.podStarted = s.Observation, s.Time, time.Time{}, time.Time{}
	}
	s.Elapsed = min(s.Since(v.last.Time), 1)
	if s.Settled || s.Settings != v.last.Settings {
		v.scaled = s.Time
	}
	if s.Ready != v.last.Ready {
		v.readyChanged = s.Time
	}
	if s.Ready > v.last.Ready || s.RollingOut {
		v.podStarted = s.Time
	}
	if v.mostReady = max(v.mostReady, s.Ready); s.Since(v.readyChanged) >= 1 {
		v.mostReady = s.Ready
	}
	s.Stable = s.Settled || s.Since(v.scaled) >= stableAnyway
	s.Starting, s.MostReady = s.Since(v.podStarted) < warmUp, v.mostReady
}

func (v *Vetter) vetLoad(measured kpi.Value, s *Sample) kpi.Value {
	load, known := measured.Get()
	if !known || load < 0 {
		return kpi.Value{}
	}
	use, _ := s.CPUUse.Get()
	before := v.lastLoad
	rose := load > jumpFactor*before.load && use <= useEcho*before.use && s.Latency <= min(latencyEcho*before.latency, 1)
	fell := jumpFactor*load < before.load && useEcho*use >= before.use && latencyEcho*s.Latency >= before.latency
	level, hasQueue := s.Queue.Level.Get()
	if hasQueue {
		// Workers that are busy use the same CPU whatever arrives. It is the queue that moves.
		rose, fell = rose && level <= before.level, false
	}
	if since := s.Since(before.time); (rose || fell) && since >= 0 && since <= jumpDoubt {
		s.Trust, s.Doubt = 0, "the load jumped while CPU use and latency did not"
		return kpi.Known(before.load)
	}
	v.lastLoad = believedLoad{s.Time, load, use, s.Latency, level}
	return measured
}

func (v *Vetter) vetLatency(loadPerCore float64, s *Sample) {
	u := &v.Usual
	switch {
	case s.Latency == 0 || s.Latency > 1:
	case collapseFactor*s.Latency < u.Latency && jumpFactor*loadPerCore > u.LoadPerCore && s.Since(u.Time) < collapseDoubt:
		s.Trust, s.Doubt = 0, "latency collapsed at the same load, as it does when requests fail fast"
		s.Ratio, s.Latency = 0, 0
	case s.Weight() > 0:
		rate := s.Weight() / usualMemory
		if s.Since(u.Time) >= collapseDoubt {
			rate = 1
		}
		*u = usual{s.Time, u.Latency + rate*(s.Latency-u.Latency), u.LoadPerCore + rate*(loadPerCore-u.LoadPerCore)}
	}
}

// demand is the CPU use where that can be believed, and otherwise the work that the requests imply.
func (v *Vetter) demand(measured kpi.Value, loadPerCore float64, s *Sample) kpi.Value {
	load, loadKnown := measured.Get()
	use, useKnown := s.CPUUse.Get()
	if useKnown = useKnown && use > 0 && s.Ready > 0 && s.Settings.CPU > 0; !useKnown && !v.InCores {
		return measured
	}
	if !v.InCores {
		if v.InCores = true; load > 0 {
			s.Rescale = use / load
		}
	}
	if useKnown && load > 0 && s.Weight() > 0 && !s.Saturated() {
		v.learnCoreSeconds(use/load, loadPerCore, s)
	}
	// The query multiplies an earlier mean by the pods that are ready now, and cold pods use more.
	believed := useKnown && s.Doubt == "" && (s.Stable && !s.Starting || s.Saturated() && s.Since(v.readyChanged) >= 1)
	implied := load * v.CoreSeconds
	switch utilization, _ := s.Utilization().Get(); {
	case !loadKnown || v.CoreSeconds == 0:
		if !useKnown || !loadKnown && utilization > burstingUse {
			v.lastUse = kpi.Value{}
		} else if believed || v.lastUse.Err() != nil {
			v.lastUse = kpi.Known(use)
		}
		s.Provisional = loadKnown && !believed
		return v.lastUse
	case believed && s.Saturated():
		return kpi.Known(max(use, implied))
	case believed && use <= mostUnexplainedUse*implied:
		return kpi.Known(use)
	}
	return kpi.Known(implied)
}

func (v *Vetter) learnCoreSeconds(coreSeconds, loadPerCore float64, s *Sample) {
	rate := s.Weight() / usualMemory
	v.Busiest = max(v.Busiest*(1-s.Elapsed/busiestMemory), loadPerCore)
	switch {
	case v.CoreSeconds == 0:
		rate = 1
	case coreSeconds > v.CoreSeconds:
		rate *= math.Pow(min(loadPerCore/v.Busiest, 1), 4)
	default:
		// An estimate from a lull can be a hundred times too high, and must not outlast it.
		change := v.CoreSeconds / coreSeconds
		rate = min(rate*(change*change), 1)
	}
	v.CoreSeconds += rate * (coreSeconds - v.CoreSeconds)
}

// Validate rejects a stored Vetter that Vet could not have made.
func (v *Vetter) Validate() error {
	if min(v.CoreSeconds, v.Busiest, v.Usual.Latency, v.Usual.LoadPerCore) < 0 || v.UsualErrors != nil && *v.UsualErrors < 0 {
		return errors.New("a negative CPU time, load, latency or error rate")
	}
	return nil
}
