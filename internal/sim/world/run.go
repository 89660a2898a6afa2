package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
)

// Run serves a world's requests and keeps the score. Its caller supplies the pods.
type Run struct {
	world        *World
	services     []*serviceRun
	calleesFirst []int
	sharesCPU    bool
	usesMemory   bool
	step         int
	measured     []service.Measurement

	minutes                    []Minute
	warmUpBill                 float64
	evictions, warmUpEvictions int
}

type serviceRun struct {
	*Service
	queues *service.Service
	// items takes the place of queues for the worker of a queue.
	items *service.Queue
	pods  []*service.Pod
	rate  float64
	// admitted is the share of the last step's requests that a pod took on. Only those make calls.
	admitted float64

	scored                  []bool
	scoredMinutes, violated int
	// These four are of the present minute.
	requests, bad          int
	worstP95, longestQueue float64
	result                 ServiceResult
}

// NewRun begins a run. Every run of one world gets the same requests from outside.
func (w *World) NewRun() *Run {
	r := &Run{world: w, calleesFirst: w.calleesFirst(), usesMemory: w.UsesMemory(), measured: make([]service.Measurement, len(w.Services))}
	minutes := w.Steps() / StepsPerMinute
	r.minutes = make([]Minute, 0, minutes)
	for i := range w.Services {
		spec := &w.Services[i]
		s := &serviceRun{
			Service: spec, queues: service.New(spec.Shape, spec.Objective, w.Seed+uint64(i)<<32),
			items: spec.NewQueue(w.Seed + uint64(i)<<32), admitted: 1, scored: w.scoredMinutes(i),
			result: ServiceResult{Name: spec.Name, Minutes: make([]ServiceMinute, 0, minutes)},
		}
		for _, scored := range s.scored {
			if scored {
				s.scoredMinutes++
			}
		}
		r.services = append(r.services, s)
		r.sharesCPU = r.sharesCPU || spec.Limit == NoLimit || spec.Sizing.CPU
	}
	for _, s := range r.services {
		for _, call := range s.Calls {
			s.queues.Call(r.services[call.Service].queues, call.PerRequest)
		}
	}
	return r
}

// Step is the number of steps that have been served.
func (r *Run) Step() int { return r.step }

// Done reports whether every step has been served.
func (r *Run) Done() bool { return r.step == r.world.Steps() }

// Violated is the number of a service's scored minutes that have been violated so far.
func (r *Run) Violated(service int) int { return r.services[service].violated }

// Budget is how many of a service's minutes may be violated.
func (r *Run) Budget(service int) int { return r.services[service].scoredMinutes * BudgetPercent / 100 }

// Scores reports whether a step counts for a service.
func (r *Run) Scores(service, step int) bool { return r.services[service].scored[step/StepsPerMinute] }

// Completed is [service.Service.Completed] for the last step.
func (r *Run) Completed(service int, bounds []float64) []float64 {
	return r.services[service].queues.Completed(bounds)
}

// Pods returns those that served the last step. The next step overwrites the slice.
func (r *Run) Pods(i int) []*service.Pod { return r.services[i].pods }

// Serve runs the next step, and returns each service's measurement. The next step overwrites the slice.
func (r *Run) Serve(fleet Fleet) []service.Measurement {
	if r.sharesCPU {
		fleet.tallyUse()
	}
	if r.usesMemory {
		r.useMemory(fleet)
	}
	for i, s := range r.services {
		r.preparePods(s, fleet.Ready[i])
		s.rate = s.Rates[r.step]
	}
	// Load passes from callers to callees, and latency comes back.
	for _, i := range slices.Backward(r.calleesFirst) {
		caller := r.services[i]
		for _, call := range caller.Calls {
			r.services[call.Service].rate += caller.rate * caller.admitted * call.PerRequest
		}
	}
	for _, i := range r.calleesFirst {
		r.measured[i] = r.services[i].serve(r.step)
	}
	r.step++
	if r.step%StepsPerMinute == 0 {
		r.closeMinute(fleet)
	}
	return r.measured
}

// preparePods sets each pod's speed for the coming step, and counts the new ones.
func (r *Run) preparePods(s *serviceRun, ready []*Pod) {
	pastWarmUp := r.step >= r.world.WarmUp
	if pastWarmUp {
		s.result.PeakReplicas = max(s.result.PeakReplicas, len(ready))
	}
	s.pods = s.pods[:0]
	for _, pod := range ready {
		if !pod.hasServed {
			pod.hasServed, pod.firstStep = true, r.step
			if pastWarmUp && r.step > 0 {
				s.result.PodStarts++
			}
		}
		if r.step < pod.restartsAt {
			pod.Use = 0
			continue
		}
		age := time.Duration(r.step-pod.firstStep) * Step
		if pod.firstStep == 0 {
			// The pods that a run starts with are warm.
			age += s.ColdStart.Duration
		}
		pod.Overhead = s.cost(pod.Release, age) - 1
		if pod.Cores = pod.requestedCores(); s.Limit == NoLimit {
			pod.Cores = pod.burstCores()
		} else if limit := cmp.Or(pod.CPULimit, s.KeptCPULimit); limit > pod.Request {
			pod.Cores = min(pod.burstCores(), float64(limit)/1000)
		}
		s.pods = append(s.pods, &pod.Pod)
	}
}

func (s *serviceRun) serve(step int) service.Measurement {
	if s.items != nil {
		return s.work(step)
	}
	s.queues.SetCPUTime(s.CPUTime(step))
	s.queues.SetSlowdown(s.SlowDependency.delayAt(step))
	measured := s.queues.Serve(s.pods, s.rate, Step)
	s.requests += measured.Requests
	s.bad += measured.Bad
	if measured.Requests > 0 {
		s.worstP95 = max(s.worstP95, measured.P95)
		s.admitted = float64(measured.Admitted) / float64(measured.Requests)
	}
	return measured
}

func (r *Run) closeMinute(fleet Fleet) {
	r.evictions = fleet.Evictions
	warmingUp := r.step <= r.world.WarmUp
	if warmingUp {
		r.warmUpBill, r.warmUpEvictions = fleet.Bill, fleet.Evictions
	}
	for i, s := range r.services {
		s.closeMinute(fleet.Ready[i], warmingUp)
	}
	r.minutes = append(r.minutes, Minute{Nodes: fleet.Nodes, Bill: fleet.Bill - r.warmUpBill})
}

func (s *serviceRun) closeMinute(ready []*Pod, warmingUp bool) {
	scored := s.scored[len(s.result.Minutes)]
	minute := ServiceMinute{
		P95: s.worstP95, Queue: s.longestQueue, Replicas: len(ready), Slow: !scored && !warmingUp,
		Violated: float64(s.bad) > BadShare*float64(s.requests) || s.Queue != nil && s.longestQueue > s.Queue.Target(),
	}
	for _, pod := range ready {
		minute.Cores += pod.requestedCores()
	}
	switch {
	case minute.Slow:
		s.result.SlowMinutes++
		if minute.Violated {
			s.result.SlowViolated++
		}
	case scored && minute.Violated:
		s.violated++
	}
	s.result.Minutes = append(s.result.Minutes, minute)
	s.requests, s.bad, s.worstP95, s.longestQueue = 0, 0, 0, 0
}
