package queue

import (
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const (
	// lag is how long a change of the pods takes to show in the queue's series.
	lag = 0.75
	// A reading spans from shortestSpan to usualSpan, and up to longestSpan until it covers enoughItems.
	shortestSpan = 1.5
	usualSpan    = 3.0
	longestSpan  = 10.0
	enoughItems  = 20.0
	// A change of the pods by mostStep at once starts a new reading. Smaller ones are averaged, or steady growth would allow none.
	mostStep = 1.3
	// A queue counts as moving if it changes by leastChange of its arrivals, and by leastTrend of all its ups and downs.
	leastChange = 0.03
	leastTrend  = 0.6
)

// point is the queue at one time.
type point struct {
	time  time.Time
	level float64
	// counted is true if the items that wait and those that have arrived are known.
	counted        bool
	items, arrived float64
	// deep is true if so much waits that no pod should be idle.
	deep bool
	// podSeconds is a running total of the ready pods.
	podSeconds float64
}

// reading is what the pods did over some minutes. Rates are in a second.
type reading struct {
	// pods is their mean number.
	pods float64
	// done and arrivals are items, and known only if counted.
	counted        bool
	done, arrivals float64
	// drift is the change of the queue's level.
	drift float64
	// cores is the CPU in use, or 0 if that is unknown.
	cores float64
	// behind is true if work waited throughout. A short queue that stands still does not count:
	// it may be items in flight, or offsets that have yet to be committed.
	behind bool
	// steady is true once the reading is of its usual length, and new pods have had time to warm up.
	steady bool
}

func (r *reading) perPod() float64 { return r.done / r.pods }

// allowedBy is the rate at which a pod would use all of its CPU. It is infinite if that is unknown.
func (r *reading) allowedBy(cpu intent.MilliCPU) float64 {
	if r.cores == 0 || r.done == 0 || cpu == 0 {
		return math.Inf(1)
	}
	return r.done / r.cores * float64(cpu) / 1000
}

// window holds the points of the next reading.
type window struct {
	points []point
	ready  int32
	// began is when the window last restarted, and changed when the ready pods last changed.
	began, changed time.Time
}

func (w *window) restart(s *sample.Sample) {
	w.points, w.ready, w.began, w.changed = w.points[:0], s.Ready, s.Time, s.Time
}

// add returns a reading once the points are enough for one.
func (w *window) add(now point, s *sample.Sample) (reading, bool) {
	step := float64(max(s.Ready, w.ready)) / float64(max(min(s.Ready, w.ready), 1))
	if step >= mostStep || step > 1 && !now.counted || s.Ready == 0 || s.RollingOut || len(w.points) > 0 && w.points[0].counted != now.counted {
		w.restart(s)
	}
	if last := len(w.points) - 1; last >= 0 {
		now.podSeconds = w.points[last].podSeconds + float64(w.ready)*now.time.Sub(w.points[last].time).Seconds()
	}
	if s.Ready != w.ready {
		w.ready, w.changed = s.Ready, s.Time
	}
	if s.Since(w.began) < lag {
		return reading{}, false
	}
	covers := func(from point, span float64) bool {
		passed := now.arrived - from.arrived + max(from.items-now.items, 0)
		return s.Since(from.time) >= longestSpan || s.Since(from.time) >= span && (!now.counted || passed >= enoughItems)
	}
	w.points = append(w.points, now)
	// A backlog is read as soon as it can be, without the calm before it.
	for len(w.points) > 1 && (covers(w.points[1], usualSpan) || now.deep && !w.points[0].deep && covers(w.points[1], shortestSpan)) {
		w.points = w.points[1:]
	}
	first := w.points[0]
	if !covers(first, shortestSpan) {
		return reading{}, false
	}
	seconds, arrived, growth := now.time.Sub(first.time).Seconds(), now.arrived-first.arrived, now.items-first.items
	r := reading{
		pods: math.Round(100*(now.podSeconds-first.podSeconds)/seconds) / 100, counted: now.counted, done: max(arrived-growth, 0) / seconds, arrivals: arrived / seconds,
		drift: (now.level - first.level) / seconds, steady: covers(first, usualSpan) && s.Since(w.changed) >= shortestSpan,
	}
	r.cores, _ = s.CPUUse.Get()
	r.behind = w.behind()
	return r, true
}

func (w *window) behind() bool {
	first, last := w.points[0], w.points[len(w.points)-1]
	deep, high, travelled, before := true, true, 0.0, first
	for _, each := range w.points {
		deep, high = deep && each.deep, high && each.level > aim
		travelled, before = travelled+math.Abs(each.items-before.items), each
	}
	return high || deep && math.Abs(last.items-first.items) > max(leastChange*(last.arrived-first.arrived), leastTrend*travelled)
}
