package world

import (
	"slices"
	"sort"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/service"
)

// Size is a pod's requests, in thousandths of a core and MiB.
type Size struct{ CPU, Memory int }

// CPULimit says how much CPU a service's pods may use.
type CPULimit int

const (
	// UnstatedLimit holds a pod to its request, although its spec has no limit.
	UnstatedLimit CPULimit = iota
	// LimitAtRequest gives a pod a limit that equals its request.
	LimitAtRequest
	// NoLimit lets a pod use its node's idle CPU.
	NoLimit
)

// Service is a Deployment with a load and an objective.
type Service struct {
	Name string
	// Rates is the requests a second in each step, apart from other services' calls.
	Rates     []float64
	Objective time.Duration
	Shape     service.Shape
	Calls     []Call
	// Queue is nil for a service that answers requests.
	Queue *Queue
	// HalvedFrom is the step from which requests need twice the CPU time, or 0 for none.
	HalvedFrom     int
	SlowDependency SlowDependency

	// Size and Replicas are those that it starts with.
	Size
	Replicas                 int
	MinReplicas, MaxReplicas int
	MinCPU, MaxCPU           int
	Limit                    CPULimit
	// Windows take the place of the bounds on the replicas at times.
	Windows []Window
	// KeptCPULimit is a limit that stayed where it was when the request was cut, or 0.
	KeptCPULimit int
	// MemoryLimit is 0 for none.
	MemoryLimit int
	MemoryUse   MemoryUse
	Sizing      Sizing
	// Startup is a pod's time from being bound to being ready.
	Startup   time.Duration
	ColdStart ColdStart
	// Deploys are in order of time. Release 0 runs at the start, and Deploys[n] brings release n+1.
	Deploys []Deploy

	// Prometheus is nil if Trimtab gets the exact KPIs of the last step.
	Prometheus *scrape.Config
}

// CPUTime is a request's mean CPU time in the given step, on a warm pod of release 0.
func (s *Service) CPUTime(step int) time.Duration {
	if s.HalvedFrom > 0 && step >= s.HalvedFrom {
		return 2 * s.Shape.CPUTime
	}
	return s.Shape.CPUTime
}

// Release is the newest that has been deployed by the given step.
func (s *Service) Release(step int) int {
	return sort.Search(len(s.Deploys), func(i int) bool { return s.Deploys[i].Step > step })
}

// cost is how many times CPUTime a request needs on a pod that has been ready for age.
func (s *Service) cost(release int, age time.Duration) float64 {
	cost := 1.0
	if release > 0 {
		cost = float64(s.Deploys[release-1].CPUTime) / float64(s.Shape.CPUTime)
	}
	if cold := s.ColdStart; age < cold.Duration {
		cost *= 1 + (cold.Factor-1)*(1-float64(age)/float64(cold.Duration))
	}
	return cost
}

// Call is a service's use of another.
type Call struct {
	// Service is an index of World.Services.
	Service    int
	PerRequest float64
}

// ColdStart makes a new pod's requests need Factor times the CPU, falling evenly to normal over Duration.
type ColdStart struct {
	Duration time.Duration
	Factor   float64
}

// Deploy starts a rolling update to a release whose requests need CPUTime.
type Deploy struct {
	Step    int
	CPUTime time.Duration
}

// Schedule is a rising list of steps.
type Schedule []int

// Has reports whether the step is on the schedule.
func (s Schedule) Has(step int) bool {
	_, found := slices.BinarySearch(s, step)
	return found
}

// SlowDependency adds Delay to every request for Duration from each step of its schedule.
type SlowDependency struct {
	Schedule        Schedule
	Duration, Delay time.Duration
}

func (d SlowDependency) delayAt(step int) time.Duration {
	begun, _ := slices.BinarySearch(d.Schedule, step+1)
	if begun > 0 && time.Duration(step-d.Schedule[begun-1])*Step < d.Duration {
		return d.Delay
	}
	return 0
}

// Background is a Deployment that nothing scales.
type Background struct {
	Name string
	Size
	Replicas int
	// CPUUse is what each pod uses, in thousandths of a core.
	CPUUse int
}

// CronJob runs Replicas pods, each for Duration from being bound. An evicted pod
// starts again, and a run is skipped while the one before it is unfinished.
type CronJob struct {
	Background
	Schedule Schedule
	Duration time.Duration
}
