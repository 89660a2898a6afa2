package propose

import (
	"cmp"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// keptShare is the share of steps in which an objective must have been kept, as in the planner's default budget.
	keptShare = 0.99
	// leastRequests in a step make its p95 worth reading.
	leastRequests = 100
	// mostErrors is the share of requests that may fail. Failures are quick, and make a latency look good.
	mostErrors = 0.02
	// proof is how many steps of like load must all have kept the objective.
	proof = 2 * past.Hour
)

// Latency is what the history shows of a workload's p95.
type Latency struct {
	// Objective is the tightest bucket bound that it kept, in milliseconds.
	Objective float64
	// PerPod is the most requests a second that a pod was seen to take within that.
	PerPod float64
}

type observation struct {
	perPod, p95 float64
	failing     bool
}

// observe returns false for a step that says nothing of latency.
func observe(history *past.Workload, ran []int32, step int) (observation, bool) {
	load, _ := history.Load.At(step)
	p95, timed := history.P95.At(step)
	failed, _ := history.Errors.At(step)
	// The load is a mean since the step before, when there may have been more pods.
	pods := max(ran[step], ran[max(step-1, 0)])
	if !timed || pods == 0 || load*past.Step.Seconds() < leastRequests {
		return observation{}, false
	}
	return observation{load / float64(pods), p95, failed > mostErrors*load}, true
}

// latencyOf returns nil unless a day of history shows both an objective and what a pod can take within it.
func latencyOf(history *past.Workload, ran []int32) *Latency {
	var seen []observation
	for step := range ran {
		_, reset := history.Resets.At(step)
		if o, ok := observe(history, ran, step); ok && !reset {
			seen = append(seen, o)
		}
	}
	if len(seen) < past.Day {
		return nil
	}
	slices.SortFunc(seen, func(a, b observation) int { return cmp.Compare(a.p95, b.p95) })
	at, _ := slices.BinarySearch(history.Bounds, seen[int(keptShare*float64(len(seen)-1))].p95)
	if at == len(history.Bounds) {
		return nil
	}
	slices.SortStableFunc(seen, func(a, b observation) int { return cmp.Compare(b.perPod, a.perPod) })
	kept := 0
	for _, o := range seen {
		if kept++; o.p95 > history.Bounds[at] || o.failing {
			kept = 0
		}
		if kept == proof {
			return &Latency{Objective: history.Bounds[at], PerPod: o.perPod}
		}
	}
	return nil
}

// Missed counts the steps from a first one in which the objective was missed, and those in which it might have
// been with other replicas. Those are the same steps, and each one with fewer pods and more load on them than PerPod.
func (l *Latency) Missed(history *past.Workload, ran, replicas []int32, first int) (measured, possible int) {
	for step := first; step < len(ran); step++ {
		o, ok := observe(history, ran, step)
		load, _ := history.Load.At(step)
		switch {
		case ok && o.p95 > l.Objective*(1+1e-5):
			measured++
			possible++
		case replicas[step] < ran[step] && load > l.PerPod*float64(replicas[step]):
			possible++
		}
	}
	return measured, possible
}

// model tells the planner that the objective is reached at PerPod, so that it relies on no more than was seen.
func (l *Latency) model(history *past.Workload) *model {
	return &model{demand: history.Load, predictor: l, measure: func(s *intent.Snapshot, load float64) {
		s.Load, s.Observation.Idle = kpi.Known(load), load == 0
		s.Objectives = []intent.Named[intent.Objective]{
			{Name: "p95", Value: intent.Objective{Type: kpi.Latency, Minimize: true, Target: l.Objective, Value: l.at(load, s.Observation.Ready)}},
			{Name: "load", Value: intent.Objective{Type: kpi.Throughput, Value: s.Load}},
		}
	}}
}

// Predict implements astar.Predictor.
func (l *Latency) Predict(state intent.State, objective string) kpi.Value {
	if load, known := state.Load().Get(); known && objective == "p95" {
		return l.at(load, state.Settings().Replicas)
	}
	return kpi.Value{}
}

func (l *Latency) at(load float64, replicas int32) kpi.Value {
	return kpi.Known(l.Objective * load / float64(replicas) / l.PerPod)
}
