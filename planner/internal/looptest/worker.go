package looptest

import (
	"cmp"
	"math"
	"testing"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// Worker is a Loop whose pods work off a first-come queue. Its Load is the items that arrive in a second.
type Worker struct {
	*Loop
	// Type and Target are the queue's objective.
	Type   kpi.Type
	Target float64
	// Rate is the items a second that a pod can finish, and CPUTime the seconds of CPU for one, or 0 if use is not measured.
	Rate, CPUTime float64
	// Partitions is the most pods that get work, if not 0.
	Partitions int32
	// Stuck is the share of the arrivals that nobody takes, and InFlight the seconds of arrivals that always count as waiting.
	Stuck, InFlight float64
	// Poisoned is when an item came that never leaves, unless it is zero.
	Poisoned time.Time

	// Value is the objective's in the last step.
	Value   float64
	waiting []batch
	stuck   float64
}

type batch struct {
	arrived time.Time
	items   float64
}

// NewWorker returns two settled pods with an empty queue.
func NewWorker(t testing.TB, p planner.Planner, kind kpi.Type, target, rate, load float64) *Worker {
	return &Worker{Loop: New(t, p, nil, load), Type: kind, Target: target, Rate: rate}
}

// Add puts items in the queue that the load does not show, as if they had come at a time.
func (w *Worker) Add(items float64, arrived time.Time) {
	w.waiting = append(w.waiting, batch{arrived, items})
}

// Purge empties the queue.
func (w *Worker) Purge() { w.waiting, w.stuck = nil, 0 }

// Run plans and performs for a duration.
func (w *Worker) Run(duration time.Duration) Record {
	w.t.Helper()
	return w.run(duration, w.measure)
}

func (w *Worker) measure() (missed bool) {
	w.advance()
	seen := &w.Observation
	w.Value = w.work()
	if w.Type == kpi.QueueAge {
		oldest := cmp.Or(w.Poisoned, seen.Time)
		if len(w.waiting) > 0 && w.waiting[0].arrived.Before(oldest) {
			oldest = w.waiting[0].arrived
		}
		w.Value = seen.Time.Sub(oldest).Seconds()
	}
	queue := intent.Objective{Type: w.Type, Minimize: true, Target: w.Target, Value: kpi.Known(w.Value)}
	if seen.Idle = w.Load == 0 && !w.HideLoad; w.Blind {
		queue.Value, seen.MayShrink = kpi.Unknown(kpi.ErrNoSeries), seen.Idle
	}
	w.Objectives = []intent.Named[intent.Objective]{{Name: "queue", Value: queue}}
	w.addOthers()
	return w.Value > w.Target
}

// work runs one interval, and returns the backlog.
func (w *Worker) work() (backlog float64) {
	seen, seconds := &w.Observation, Interval.Seconds()
	w.stuck += w.Stuck * w.Load * seconds
	for second := range int(seconds) {
		if items := (1 - w.Stuck) * w.Load; items > 0 {
			w.Add(items, seen.Time.Add(time.Duration(second+1)*time.Second-Interval))
		}
	}
	able := float64(min(seen.Ready, cmp.Or(w.Partitions, math.MaxInt32))) * w.Rate * seconds
	left := able
	for len(w.waiting) > 0 && w.waiting[0].items <= left {
		left, w.waiting = left-w.waiting[0].items, w.waiting[1:]
	}
	if len(w.waiting) > 0 {
		w.waiting[0].items, left = w.waiting[0].items-left, 0
	}
	if w.CPUTime > 0 {
		seen.CPUUse = kpi.Known((able - left) / seconds * w.CPUTime)
	}
	for _, each := range w.waiting {
		backlog += each.items
	}
	return backlog + w.stuck + w.InFlight*w.Load*math.Exp(w.Noise*w.random.NormFloat64())
}
