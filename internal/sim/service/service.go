// Package service simulates every request to a replicated service.
//
// Requests arrive as a Poisson stream and go to a random pod, which is a
// first-come queue. Two services with one seed and one load see the same
// requests, whatever their pods, so runs differ only by their decisions.
package service

import (
	"math"
	"time"
)

// Times are in seconds.
const (
	fixedDelay = 0.005
	maxBacklog = 2.0
)

// Shape describes a service.
type Shape struct {
	// CPUTime is the mean and the standard deviation of a request's lognormal CPU time.
	CPUTime time.Duration
	// Workers is how many requests a pod serves at once, each on an equal share of its CPU.
	Workers int
	// Threads is the most cores that a worker can use, with a request on one of them at
	// a time. At 0 it instead serves one request, most of which spreads over its cores.
	Threads int
	// IOWait is the mean time that a request waits for I/O, during which it needs no CPU.
	IOWait time.Duration
	// Bottleneck is the most requests a second that a queue shared by all pods can pass, or 0 for none.
	Bottleneck float64
}

// Pod is a ready pod. Its backlog lasts from one step to the next.
type Pod struct {
	// Cores is the most CPU that it may use.
	Cores float64
	// Overhead is the share by which its requests need more CPU time than the shape says.
	Overhead float64
	// Use is the cores that it used in the last step, and CPUSeconds all that it has used.
	Use, CPUSeconds float64
	// backlog is the CPU time that each worker has yet to spend.
	backlog []float64
}

// Measurement is what happened in one step.
type Measurement struct {
	// Requests counts arrivals, and Bad those that were slower than the objective or dropped.
	Requests, Bad int
	// Admitted counts those that a pod took on.
	Admitted int
	// Wait is the mean seconds of backlog that a request met at its pod.
	Wait float64
	// P95 is in seconds, and NaN with no requests. A dropped request counts as the backlog that it met.
	P95 float64
	// Cores is the CPU that the pods used together.
	Cores float64
	// Backlog is the items in a [Queue] as the step ends, and Age the seconds that the oldest has waited.
	Backlog, Age float64
}

// Service serves requests, one step at a time.
type Service struct {
	shape     Shape
	objective float64
	random    generator
	gaps      *distribution
	cpuTimes  *distribution
	ioWaits   *distribution
	calls     []call
	slowdown  float64

	// completed and failed hold the latencies of the last step.
	completed, failed histogram
	failures          int
	// replies is nil unless another service calls this one.
	replies *replies

	// These times count from the start of the step.
	sharedFree float64
	workers    []worker
}

type worker struct {
	// free is when it will have finished what it has taken on.
	free float64
	// pace is the seconds that it needs for a second of CPU time.
	pace float64
	// serial is how much longer than that a request takes, as it runs on one core.
	serial float64
	// cost multiplies the CPU time of its requests.
	cost float64
	// work is the CPU time that it has taken on, or was left from the step before.
	work float64
}

// New returns an idle service, whose requests are bad if they take longer than the objective.
func New(shape Shape, objective time.Duration, seed uint64) *Service {
	mixer := generator(seed)
	shape.Workers = max(shape.Workers, 1)
	return &Service{
		shape: shape, objective: objective.Seconds(), random: generator(mixer.next()),
		gaps: tabulate(exponential), cpuTimes: tabulate(lognormal), ioWaits: tabulate(narrowLognormal),
	}
}

// SetCPUTime changes the mean CPU time of later requests, as a release might.
func (s *Service) SetCPUTime(mean time.Duration) { s.shape.CPUTime = mean }

// SetSlowdown adds a wait to every later request, as a slow database would.
func (s *Service) SetSlowdown(wait time.Duration) { s.slowdown = wait.Seconds() }

// newWorker returns an idle worker with the given cores.
func (s Shape) newWorker(cores float64) worker {
	switch {
	case cores <= 1:
		return worker{pace: 1 / cores}
	case s.Threads > 0:
		pace := 1 / min(cores, float64(s.Threads))
		return worker{pace: pace, serial: 1 - pace}
	}
	// Only four fifths of a request can use more than one core.
	speed := 1 / (0.2 + 0.8/cores)
	return worker{pace: 1 / speed}
}

// Serve sends the pods rate requests a second for the length of a step.
func (s *Service) Serve(pods []*Pod, rate float64, step time.Duration) Measurement {
	seconds := step.Seconds()
	inherited := s.takeBacklog(pods)
	clear(s.completed[:])
	if s.failures > 0 {
		clear(s.failed[:])
		s.failures = 0
	}

	var m Measurement
	var admitted float64
	if rate > 0 {
		m, admitted = s.arrive(uint64(len(pods)), 1/rate, seconds)
	}
	all := &s.completed
	if s.failures > 0 {
		all = s.failed.plus(all)
	}
	m.P95 = all.quantile(0.95, m.Requests)
	m.Cores = max(0, inherited+admitted-s.leaveBacklog(pods, seconds)) / seconds
	s.sharedFree = max(0, s.sharedFree-seconds)
	if s.replies != nil && m.Requests > 0 {
		s.replies.fill(&s.completed, m.Requests)
	}
	return m
}

// Completed returns how many of the last step's requests succeeded within each of the
// rising bounds, in seconds, and then how many succeeded at all.
func (s *Service) Completed(bounds []float64) []float64 { return s.completed.cumulative(bounds) }

// takeBacklog lays the pods' workers out side by side, and returns the CPU time that they owe.
func (s *Service) takeBacklog(pods []*Pod) (total float64) {
	s.workers = s.workers[:0]
	for _, pod := range pods {
		if pod.backlog == nil {
			pod.backlog = make([]float64, s.shape.Workers)
		}
		w := s.shape.newWorker(pod.Cores / float64(s.shape.Workers))
		w.cost = 1 + pod.Overhead
		for _, owed := range pod.backlog {
			w.free, w.work = owed*w.pace, owed
			s.workers = append(s.workers, w)
			total += owed
		}
	}
	return total
}

// leaveBacklog gives the pods what is unfinished at the end of the step, and returns its CPU time.
func (s *Service) leaveBacklog(pods []*Pod, end float64) (total float64) {
	for i, pod := range pods {
		var done float64
		for j := range pod.backlog {
			w := &s.workers[i*s.shape.Workers+j]
			owed := max(0, w.free-end) / w.pace
			pod.backlog[j] = owed
			total += owed
			done += max(0, w.work-owed)
		}
		pod.Use = done / end
		pod.CPUSeconds += done
	}
	return total
}

// arrive is the hot loop. One random number gives a request its gap, CPU time,
// time in the shared queue or in I/O, and pod. It also returns the CPU time that the pods took on.
func (s *Service) arrive(pods uint64, meanGap, end float64) (m Measurement, admitted float64) {
	random, meanCPU := s.random, s.shape.CPUTime.Seconds()
	meanIO := s.shape.IOWait.Seconds()
	waitsOutside := meanIO > 0 || s.slowdown > 0 || len(s.calls) > 0
	var requests, served, slow int
	var waited float64
	for now := 0.0; ; requests++ {
		bits := random.next()
		if now += s.gaps.sample(bits) * meanGap; now >= end {
			break
		}
		delay, passed := fixedDelay, pods > 0
		if passed && s.shape.Bottleneck > 0 {
			delay, passed = s.passShared(now, bits>>(2*sliceBits))
		}
		if !passed {
			waited += maxBacklog
			s.fail(maxBacklog + fixedDelay)
			continue
		}
		w := s.firstFree(int((bits >> (3 * sliceBits)) * pods >> (64 - 3*sliceBits)))
		start := later(w.free, now)
		waited += start - now
		if start-now > maxBacklog {
			s.fail(start - now + delay)
			continue
		}
		cpu := s.cpuTimes.sample(bits>>sliceBits) * meanCPU * w.cost
		served++
		admitted += cpu
		w.work += cpu
		w.free = start + cpu*w.pace
		latency := w.free - now + delay + cpu*w.serial
		if waitsOutside {
			outside := s.slowdown + meanIO*s.ioWaits.sample(bits>>(2*sliceBits))
			if len(s.calls) > 0 {
				outside += s.callOthers(generator(bits))
			}
			if math.IsInf(outside, 1) {
				s.fail(latency + maxBacklog)
				continue
			}
			latency += outside
		}
		if latency > s.objective {
			slow++
		}
		s.completed.add(latency)
	}
	s.random = random
	return Measurement{
		Requests: requests, Bad: slow + s.failures, Admitted: served, Wait: waited / float64(max(requests, 1)),
	}, admitted
}

func (s *Service) fail(latency float64) {
	s.failures++
	s.failed.add(latency)
}

// later is max for times that are not negative. On their bits it needs no branch.
func later(a, b float64) float64 {
	return math.Float64frombits(max(math.Float64bits(a), math.Float64bits(b)))
}

func (s *Service) firstFree(pod int) *worker {
	first := &s.workers[pod*s.shape.Workers]
	for i := 1; i < s.shape.Workers; i++ {
		if w := &s.workers[pod*s.shape.Workers+i]; w.free < first.free {
			first = w
		}
	}
	return first
}

// passShared returns a request's time outside its pod, or false if the shared queue drops it.
func (s *Service) passShared(now float64, random uint64) (float64, bool) {
	if s.sharedFree-now > maxBacklog {
		return 0, false
	}
	s.sharedFree = later(s.sharedFree, now) + s.gaps.sample(random)/s.shape.Bottleneck
	return s.sharedFree - now + fixedDelay, true
}
