package queue

import (
	"math"
	"time"

	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const (
	// drainTime is how long a backlog beyond its bound may take to drain. A shorter time buys nodes for minutes and pays for hours.
	drainTime = 10.0
	// leastHorizon keeps the answer to a backlog slower than the measurements, or the replicas would swing.
	leastHorizon = 3.0
	// lastAge is the share of its bound by which the oldest item should be done.
	lastAge = 0.8

	// stretch is how much more than they have shown the pods are trusted with. Only a backlog shows where their rate ends.
	stretch = 1.25
	// After one, that trust returns over usualRegain, or over slowedRegain if they have been faster before.
	usualRegain  = 1440.0
	slowedRegain = 60.0

	// Until a reading shows that they are of use, pods are multiplied by at most trialGrowth, or by provenGrowth if they work flat out.
	trialGrowth  = 2.0
	provenGrowth = 4.0
	// stalledSpare keeps some pods beyond the work that gets done in a stall, so that its end shows.
	stalledSpare = 1.25
)

// Outlook is what a planner expects.
type Outlook struct {
	// Arrivals is the highest rate, with headroom, until more pods could be working. Horizon is how long that takes.
	Arrivals float64
	Horizon  time.Duration
	// Replicas are those in force.
	Replicas int32
}

// Advice is what a queue calls for.
type Advice struct {
	// Replicas is 0 only if the intent has no queue.
	Replicas int32
	// Informed is true if they follow from the arrivals, and so hold while the queue itself is unknown.
	Informed bool
	// Stalled says why more pods are not the answer, or is empty.
	Stalled string
}

// Advise sizes the workers after the sample that Learn was last given.
func (m *Model) Advise(s *sample.Sample, outlook Outlook) Advice {
	outlook.Horizon = max(outlook.Horizon, s.Span(leastHorizon))
	advice := Advice{Informed: m.Rate > 0 && s.Load.Err() == nil}
	var forArrivals int32
	if advice.Informed {
		forArrivals = m.forArrivals(s, outlook.Arrivals)
	}
	switch known := s.Queue.Level.Err() == nil; {
	case !known && s.Idle && !m.now.deep:
		// Many exporters drop the series of an empty queue. One that was long when last seen is not taken for empty.
	case !known:
		advice.Replicas = max(outlook.Replicas, forArrivals)
	case m.Stall.Active:
		advice.Replicas, advice.Stalled = m.whileStalled(s, forArrivals), m.Stall.Cause
	case m.now.counted:
		advice.Replicas = m.forWork(s, outlook, forArrivals)
	default:
		advice.Replicas = max(m.react(s, outlook), forArrivals)
	}
	if s.Queue.Missed() && advice.Stalled == "" {
		advice.Replicas = max(advice.Replicas, outlook.Replicas)
	}
	advice.Replicas = max(advice.Replicas, 1)
	return advice
}

// forArrivals leaves the backlog aside. A rate that is only a lower bound may be far too low, so it is not followed far.
func (m *Model) forArrivals(s *sample.Sample, arrivals float64) int32 {
	pods := arrivals / m.Rate
	if m.Measured.IsZero() {
		pods = min(pods, trialGrowth*m.usefulPods())
	}
	return s.Impaired + whole(pods)
}

// usefulPods is how many run, or have had work before.
func (m *Model) usefulPods() float64 {
	if m.Rate == 0 {
		return m.last.pods
	}
	return max(m.last.pods, m.Busiest/m.Rate)
}

func (m *Model) forWork(s *sample.Sample, outlook Outlook, forArrivals int32) int32 {
	work, rate, most := m.work(s, outlook), m.trustedRate(s), trialGrowth*m.usefulPods()
	if r := &m.last; r.behind && r.counted {
		// The pods may have slowed. That is acted on at once, and believed once more of them have helped.
		fall := unprovenFall
		if m.now.level > aim {
			fall = provenFall
		}
		switch rate = max(r.perPod(), fall*m.Rate, 1e-9); {
		case m.blind(s):
			most = blindGrowth * max(m.base.pods, 1)
		case m.Measured.IsZero() || rate < fullSpeed*m.Rate:
			most = trialGrowth * max(m.base.pods, 1)
		default:
			most = max(most, provenGrowth*r.pods)
		}
	}
	switch {
	case rate > 0:
		return min(s.Impaired+whole(work/rate), max(s.Impaired+whole(most), forArrivals))
	case s.Idle && !m.now.deep:
		return 0
	}
	return outlook.Replicas
}

// work is the items a second that the pods should be able to finish.
func (m *Model) work(s *sample.Sample, outlook Outlook) float64 {
	q, items, drain := &s.Queue, m.now.items, s.Span(drainTime).Seconds()
	limit := m.limit(q)
	// What is free in the queue takes the place of headroom, and what is above the aim goes within the horizon.
	excess := items - aim*limit
	catchUp := min(excess/outlook.Horizon.Seconds(), outlook.Arrivals)
	if q.Missed() {
		catchUp = max(catchUp, excess/drain)
	}
	// In the long run the pods must keep up, and leave the queue empty for the next surge. One that it can hold buys no nodes.
	steady := min(m.recent, m.lasting) + min(items/drain, m.recent*items/max(limit, 1))
	work := max(outlook.Arrivals+catchUp, steady)
	if q.MostAge > 0 && !q.Missed() {
		// A batch grows old even if nothing more arrives.
		work = max(work, items/max(lastAge*q.MostAge-q.Age, min(q.MostAge, drain)/2))
	}
	return work
}

// trustedRate is what a pod is given to do while the pods keep up.
func (m *Model) trustedRate(s *sample.Sample) float64 {
	r, factor := &m.last, stretch
	switch {
	case s.Guard.Alarm != "":
		return m.Rate
	case !m.Measured.IsZero():
		regain := usualRegain
		if m.Best > m.Rate/fullSpeed {
			regain = slowedRegain
		}
		factor = 1 + (stretch-1)*min(max(s.Since(m.Measured), 0)/regain, 1)
	case r.pods >= 2:
		// Among a few pods, the least that can be tried is one fewer.
		factor = max(factor, r.pods/((r.pods-1)*fullSpeed))
	}
	// Low CPU use proves nothing, as the pods may wait on I/O. But they cannot do more than their CPU allows.
	return max(min(factor*m.Rate, r.allowedBy(m.CPU)), m.Rate)
}

// whileStalled follows the work that does get done, or the arrivals if a stuck item hides that.
func (m *Model) whileStalled(s *sample.Sample, forArrivals int32) int32 {
	switch {
	case forArrivals == 0 && !(s.Idle && m.Rate > 0):
		return s.Impaired + m.Stall.Pods
	case s.Queue.Items.Err() != nil && !m.last.counted:
		return max(s.Impaired+m.Stall.Pods, forArrivals)
	case s.Queue.Items.Err() != nil:
		return max(forArrivals, s.Impaired+whole(stalledSpare*m.last.done/m.Rate))
	}
	return max(min(s.Impaired+m.Stall.Pods, forArrivals), s.Impaired+whole(stalledSpare*m.last.done/m.Rate))
}

// whole rounds a number of pods up.
func whole(pods float64) int32 { return int32(min(math.Ceil(pods-1e-9), math.MaxInt32/4)) }
