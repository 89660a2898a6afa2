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
	// Bottleneck is the most requests a second that a queue shared by all pods can pass, or 0 for none.
	Bottleneck float64
}

// Pod is a ready pod. Its backlog lasts from one step to the next.
type Pod struct {
	Cores float64
	// backlog is the CPU time that each worker has yet to spend.
	backlog []float64
}

// Measurement is what happened in one step.
type Measurement struct {
	// Requests counts arrivals, and Bad those that were slower than the objective or dropped.
	Requests, Bad int
	// P95 is in seconds, and NaN with no requests. A dropped request counts as the backlog that it met.
	P95 float64
	// Cores is the CPU that the pods used together.
	Cores float64
}

// Service serves requests, one step at a time.
type Service struct {
	shape     Shape
	objective float64
	random    generator
	gaps      *distribution
	cpuTimes  *distribution
	latencies histogram

	// These times count from the start of the step.
	sharedFree float64
	workers    []worker
}

type worker struct {
	// free is when it will have finished what it has taken on.
	free float64
	// pace is the seconds that it needs for a second of CPU time.
	pace float64
}

// New returns an idle service, whose requests are bad if they take longer than the objective.
func New(shape Shape, objective time.Duration, seed uint64) *Service {
	mixer := generator(seed)
	shape.Workers = max(shape.Workers, 1)
	return &Service{
		shape: shape, objective: objective.Seconds(), random: generator(mixer.next()),
		gaps: tabulate(exponential), cpuTimes: tabulate(lognormal),
	}
}

// SetCPUTime changes the mean CPU time of later requests, as a release might.
func (s *Service) SetCPUTime(mean time.Duration) { s.shape.CPUTime = mean }

// speed is the CPU time that a worker gets through in a second. Only four fifths
// of a request can use more than one core.
func speed(cores float64) float64 {
	if cores <= 1 {
		return cores
	}
	return 1 / (0.2 + 0.8/cores)
}

// Serve sends the pods rate requests a second for the length of a step.
func (s *Service) Serve(pods []*Pod, rate float64, step time.Duration) Measurement {
	seconds := step.Seconds()
	inherited := s.takeBacklog(pods)
	clear(s.latencies[:])

	var m Measurement
	var admitted float64
	if rate > 0 {
		m.Requests, m.Bad, admitted = s.arrive(uint64(len(pods)), 1/rate, seconds)
	}
	m.P95 = s.latencies.quantile(0.95, m.Requests)
	m.Cores = max(0, inherited+admitted-s.leaveBacklog(pods, seconds)) / seconds
	s.sharedFree = max(0, s.sharedFree-seconds)
	return m
}

// takeBacklog lays the pods' workers out side by side, and returns the CPU time that they owe.
func (s *Service) takeBacklog(pods []*Pod) (total float64) {
	s.workers = s.workers[:0]
	for _, pod := range pods {
		if pod.backlog == nil {
			pod.backlog = make([]float64, s.shape.Workers)
		}
		pace := 1 / speed(pod.Cores/float64(s.shape.Workers))
		for _, owed := range pod.backlog {
			s.workers = append(s.workers, worker{free: owed * pace, pace: pace})
			total += owed
		}
	}
	return total
}

// leaveBacklog gives the pods what is unfinished at the end of the step, and returns its CPU time.
func (s *Service) leaveBacklog(pods []*Pod, end float64) (total float64) {
	for i, w := range s.workers {
		owed := max(0, w.free-end) / w.pace
		pods[i/s.shape.Workers].backlog[i%s.shape.Workers] = owed
		total += owed
	}
	return total
}

// arrive is the hot loop. One random number gives a request its gap, CPU time,
// time in the shared queue and pod.
func (s *Service) arrive(pods uint64, meanGap, end float64) (requests, bad int, admitted float64) {
	random, meanCPU := s.random, s.shape.CPUTime.Seconds()
	for now := 0.0; ; requests++ {
		bits := random.next()
		if now += s.gaps.sample(bits) * meanGap; now >= end {
			s.random = random
			return requests, bad, admitted
		}
		delay, passed := fixedDelay, pods > 0
		if passed && s.shape.Bottleneck > 0 {
			delay, passed = s.passShared(now, bits>>(2*sliceBits))
		}
		if !passed {
			bad++
			s.latencies.add(maxBacklog + fixedDelay)
			continue
		}
		w := s.firstFree(int((bits >> (3 * sliceBits)) * pods >> (64 - 3*sliceBits)))
		start := later(w.free, now)
		if start-now > maxBacklog {
			bad++
			s.latencies.add(start - now + delay)
			continue
		}
		cpu := s.cpuTimes.sample(bits>>sliceBits) * meanCPU
		admitted += cpu
		w.free = start + cpu*w.pace
		latency := w.free - now + delay
		if latency > s.objective {
			bad++
		}
		s.latencies.add(latency)
	}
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
