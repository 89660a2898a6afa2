package availability

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	window     = 24 * time.Hour
	maxOutages = 32
	// minOutage is the resolution of a pod's timestamps. No failure costs less.
	minOutage = time.Second
	// provenRun is how long a container or pod must have run for us to assume, not
	// having seen it, that it had been ready.
	provenRun = time.Minute
)

// outage is a span of time, for down of which the pod did not work. That is the whole span, unless several outages were merged into it.
type outage struct {
	start, end time.Time
	down       time.Duration
}

type history struct {
	uid types.UID
	// firstReady is zero until the pod has been ready, and downSince unless an outage is open.
	firstReady, downSince time.Time
	outages               []outage
	restarts              int32
	crashing              bool
}

// newHistory rebuilds as much of a pod's past as its status shows, so that a
// restart of the controller does not make a failing pod look healthy.
func newHistory(pod *corev1.Pod, now time.Time) *history {
	h := &history{uid: pod.UID, restarts: restarts(pod), crashing: Crashing(pod)}
	ready, since := readiness(pod)
	since = notAfter(since, now)
	last := lastRestart(pod)
	switch working := ready && !h.crashing; {
	case working && !last.started.IsZero() && last.ended.Sub(last.started) >= provenRun && last.ended.Before(now):
		h.firstReady = last.started
		h.record(last.ended, since, now)
	case working:
		h.firstReady = since
	case pod.Status.StartTime != nil && since.Sub(pod.Status.StartTime.Time) >= provenRun && !h.crashing:
		// The Ready condition of a pod that has never been ready dates from its start.
		h.firstReady, h.downSince = pod.Status.StartTime.Time, since
	case !last.started.IsZero() && last.ended.Sub(last.started) >= provenRun && last.ended.Before(now):
		h.firstReady, h.downSince = last.started, last.ended
	}
	return h
}

func (h *history) observe(pod *corev1.Pod, now time.Time) (failed bool) {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return false
	}
	count, crashing := restarts(pod), Crashing(pod)
	restarted := count > h.restarts
	failed = restarted || crashing && !h.crashing
	h.restarts, h.crashing = count, crashing

	ready, since := readiness(pod)
	if ready && crashing {
		// The condition lags behind the container, so its time says nothing.
		since = now
	}
	since = notAfter(since, now)
	working, open := ready && !crashing, !h.downSince.IsZero()
	switch {
	case h.firstReady.IsZero():
		if working {
			h.firstReady = since
		}
	case working && open:
		if since.Before(h.downSince) {
			since = now
		}
		h.record(h.downSince, since, now)
		h.downSince = time.Time{}
	case working && restarted:
		// The whole outage fell between two versions of the pod.
		last := lastRestart(pod)
		h.record(notAfter(last.ended, now), notAfter(last.resumed, now), now)
	case !working && !open:
		h.downSince, failed = later(since, h.lastUp()), true
	}
	return failed
}

// lastUp is the earliest time at which a new outage can have begun.
func (h *history) lastUp() time.Time {
	if len(h.outages) == 0 {
		return h.firstReady
	}
	return h.outages[len(h.outages)-1].end
}

func (h *history) record(start, end, now time.Time) {
	start = later(start, h.lastUp())
	end = later(end, start)
	if end.Sub(start) < minOutage {
		start = end.Add(-minOutage)
	}
	h.outages = slices.DeleteFunc(h.outages, func(o outage) bool { return now.Sub(o.end) >= window })
	if len(h.outages) == maxOutages {
		h.mergeClosest()
	}
	h.outages = append(h.outages, outage{start: start, end: end, down: end.Sub(start)})
}

// mergeClosest makes room by merging two neighbouring outages. Their downtime is kept, and it chooses the pair whose timing is blurred least.
func (h *history) mergeClosest() {
	span := func(i int) time.Duration { return h.outages[i+1].end.Sub(h.outages[i].start) }
	best := 0
	for i := range len(h.outages) - 1 {
		if span(i) < span(best) {
			best = i
		}
	}
	h.outages[best].end = h.outages[best+1].end
	h.outages[best].down += h.outages[best+1].down
	h.outages = slices.Delete(h.outages, best+1, best+2)
}

func (h *history) availability(now time.Time) float64 {
	if h.firstReady.IsZero() {
		return 0
	}
	if len(h.outages) == 0 && h.downSince.IsZero() {
		return 1
	}
	from := later(h.firstReady, now.Add(-window))
	var down float64
	for _, o := range h.outages {
		if inWindow := o.end.Sub(later(o.start, from)); inWindow > 0 {
			down += o.down.Seconds() * inWindow.Seconds() / o.end.Sub(o.start).Seconds()
		}
	}
	if !h.downSince.IsZero() {
		down += max(now.Sub(later(h.downSince, from)), minOutage).Seconds()
	}
	return max(0, 1-down/max(now.Sub(from), minOutage).Seconds())
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// notAfter returns now in place of a time that is missing, or that comes from a clock ahead of ours.
func notAfter(t, now time.Time) time.Time {
	if t.IsZero() || t.After(now) {
		return now
	}
	return t
}
