package faults

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	targetLatency     = 200 * time.Millisecond
	targetBacklog     = 500
	targetUtilization = 60
	// utilization names the objective that builtin:cpu measures.
	utilization = "cpu"

	requestsPerCore = 50
	// lowLoad fits within any limits that a scenario can have.
	lowLoad = 40
	// longestQueue is where the broker begins to drop items.
	longestQueue = 20_000
	// historyLength is enough for sizing to cut at its first pass, and short enough to be read at every restart.
	historyLength = 2 * time.Hour
)

// serveKPIs answers the queries, the metrics API and the history of use.
func (s *simulation) serveKPIs() {
	for _, name := range []string{testenv.Latency, testenv.Backlog, testenv.Throughput, kpi.CPUUseName} {
		s.KPIs.Handle(name, func(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
			w := s.workloadNamed(query.Workload.Name)
			if name == w.gap.name && s.isUnknown(w) {
				return w.gap.series, w.gap.err
			}
			return []kpi.Series{{Value: kpi.Known(s.measure(w, name))}}, nil
		})
	}
	s.Cluster.SetCPUUse(func(pod *corev1.Pod, _ string) float64 {
		w := s.workloadOf(pod)
		if w == nil || w.kind != utilized || s.isUnknown(w) {
			return -1
		}
		return s.measure(w, utilization) / 100 * podCPU / 1000
	})
	began := s.Clock.Now().Add(-historyLength)
	s.KPIs.SetHistory(func(workload kpi.Workload, at time.Time) map[string]kpi.UseSample {
		if at.Before(began) {
			return nil
		}
		w := s.workloadNamed(workload.Name)
		cores := s.measure(w, kpi.CPUUseName)
		each := cores / float64(max(len(s.Cluster.ReadyPods(w.name)), 1))
		return map[string]kpi.UseSample{"app": {CPU: kpi.Known(each), TotalCPU: kpi.Known(cores), Memory: kpi.Known(float64(w.memoryUse << 20))}}
	})
}

func (s *simulation) workloadNamed(name string) *workload {
	if i := slices.IndexFunc(s.workloads, func(w *workload) bool { return w.name == name }); i >= 0 {
		return s.workloads[i]
	}
	return nil
}

func (s *simulation) workloadOf(pod *corev1.Pod) *workload { return s.workloadNamed(pod.Labels["app"]) }

// cores is the CPU of a workload's ready pods, which serve one queue together.
func (s *simulation) cores(w *workload) (cores float64) {
	for _, pod := range s.Cluster.ReadyPods(w.name) {
		cores += float64(grantedCPU(pod)) / 1000
	}
	return cores
}

// measure gives a workload's KPIs, by name.
func (s *simulation) measure(w *workload, name string) float64 {
	switch name {
	case testenv.Throughput:
		return w.load
	case testenv.Backlog:
		return w.backlog
	}
	cores := s.cores(w)
	used := min(cores, w.load/requestsPerCore)
	if w.backlog > 0 {
		used = cores
	}
	switch {
	case name == kpi.CPUUseName:
		return used
	case name == utilization && cores == 0:
		return 100
	case name == utilization:
		return 100 * used / cores
	}
	const idle, timeout = 60, 2000
	return math.Min(timeout, idle/max(0, 1-w.load/requestsPerCore/cores))
}

// advanceQueues lets the workers' items arrive and be served.
func (s *simulation) advanceQueues(length time.Duration) {
	for _, w := range s.workloads {
		if w.kind != worker {
			continue
		}
		w.backlog = min(max(w.backlog+(w.load-s.cores(w)*requestsPerCore)*length.Seconds(), 0), longestQueue)
		if w.backlog > 0 || w.load > 0 {
			w.lastWork = s.Clock.Now()
		}
	}
}

// objective names the KPI that has a target.
func (w *workload) objective() string {
	return map[kind]string{service: testenv.Latency, worker: testenv.Backlog, utilized: utilization}[w.kind]
}

// missed describes an objective that is not met, or returns "".
func (s *simulation) missed(w *workload) string {
	const utilizationTolerance = 1.1
	bound := map[kind]float64{service: float64(targetLatency.Milliseconds()), worker: targetBacklog, utilized: targetUtilization * utilizationTolerance}
	if value := s.measure(w, w.objective()); value > bound[w.kind] {
		return fmt.Sprintf("%s has a %s of %.0f", w.name, w.objective(), value)
	}
	return ""
}

// kpiGap is a time in which one of a workload's objectives is unknown.
type kpiGap struct {
	name   string
	until  time.Time
	series []kpi.Series
	err    error
}

func (s *simulation) isUnknown(w *workload) bool { return s.Clock.Now().Before(w.gap.until) }

func (s *simulation) loseKPI() { s.loseKPIOf(oneOf(s.random, s.workloads...)) }

func (s *simulation) loseKPIOf(w *workload) {
	if !w.hasObjectives() {
		return
	}
	gaps := []kpiGap{
		{err: errInjected},
		{series: []kpi.Series{{Value: kpi.Known(math.Inf(-1))}}},
		{series: []kpi.Series{{Value: kpi.Known(1)}, {Value: kpi.Known(2)}}},
		{},
		{series: []kpi.Series{{Value: kpi.Known(math.NaN())}}},
	}
	// To a worker that has no arrivals, the last two mean an empty queue.
	if w.kind == worker {
		gaps = gaps[:3]
	}
	w.gap = oneOf(s.random, gaps...)
	w.gap.name, w.gap.until = w.objective(), s.Clock.Now().Add(s.upTo(oneOf(s.random, 3*time.Minute, 15*time.Minute, faultPeriod)))
	if w.kind != utilized && s.chance(1.0/3) {
		w.gap.name = testenv.Throughput
	}
	// A low load makes the KPIs that are still known suggest a scale-down.
	if s.chance(0.5) {
		w.load = min(w.load, 10)
	}
	s.note("KPI gap", "workload", w.name, "kpi", w.gap.name, "until", w.gap.until)
}
