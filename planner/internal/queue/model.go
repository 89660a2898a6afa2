// Package queue sizes the workers of a queue: for the items that arrive, plus draining those that wait in time.
//
// What the pods finish is what arrives less what the queue grows by. While work waits, that is all that
// they can do, whether CPU or I/O holds them back. While none waits, it is only a lower bound.
// Growth must show in what they finish, or it is undone: no number of pods helps a poison message,
// a stuck consumer or a topic with too few partitions.
//
// Durations are counted in settle times.
package queue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const (
	// aim is the level that plans keep the queue below. The rest is for surprises.
	aim = 0.5
	// From deepLevel, or from a settle time's arrivals, a queue keeps every pod busy.
	deepLevel = 0.25
	// staleAfter is the gap in samples after which arrivals have gone uncounted.
	staleAfter = 3.0
	// smoothing is the span of the recent arrivals, and mostSmoothing bounds that of the lasting ones.
	smoothing     = 2.0
	mostSmoothing = 30.0
	// The present arrivals are a mean over at least fewItems, or else over sparseSpan.
	fewItems   = 50.0
	sparseSpan = 5.0

	// Growth is judged once it reaches judgedGrowth. It has helped if it gave helpfulShare of its due.
	judgedGrowth = 1.5
	helpfulShare = 0.5
	// ageError is the share of the arrivals by which a count that is worked out from an age may be off.
	ageError = 0.1
	// fullSpeed is the share of their rate from which pods count as working flat out.
	fullSpeed = 0.9

	// A backlog that passed lowers the rate to no less than unprovenFall of it, as it may have been an outage.
	// Growth that has helped may take it to provenFall.
	unprovenFall = 0.75
	provenFall   = 0.25
	// bestMemory is the time over which a faster past is forgotten.
	bestMemory = 1440.0

	// firstRetry is how long growth that did not help is not tried again. It doubles each time, up to longestRetry.
	firstRetry   = 30.0
	longestRetry = 1440.0
)

// Model is what is known of one queue's workers. The zero value is ready, and its exported fields are its stored form.
type Model struct {
	// Rate is the items a second that one pod of the size CPU can finish.
	Rate float64         `json:"rate"`
	CPU  intent.MilliCPU `json:"cpu"`
	// Measured is when a backlog last showed where Rate ends. Until one has, Rate is a lower bound.
	Measured time.Time `json:"measured,omitzero"`
	// Best is the rate to which slowed pods may return.
	Best float64 `json:"best"`
	// Busiest is the most that all the pods have finished in a second.
	Busiest float64 `json:"busiest"`
	Stall   stall   `json:"stall,omitzero"`

	seen     time.Time
	arrivals arrivals
	// present, recent and lasting are means of the arrivals. The last spans the time in which they would fill the queue to its aim.
	present, recent, lasting float64
	now                      point
	window                   window
	// last is the latest reading, and fresh is true if it is of the pods that run now.
	last  reading
	fresh bool
	// base is the reading against which growth is judged. It has no pods unless the workers are behind.
	base reading
	// flatOut is what a pod finished in the latest such reading.
	flatOut float64
	// tooFew is the last size that had to grow where nothing was counted.
	tooFew struct {
		pods float64
		time time.Time
	}
}

// stall is a backlog that more pods did not help.
type stall struct {
	// Active is false while growth is tried again.
	Active bool `json:"active"`
	// Pods is the least size from which growth did not help.
	Pods     int32     `json:"pods"`
	Cause    string    `json:"cause"`
	RetryAt  time.Time `json:"retryAt"`
	Failures int       `json:"failures"`
}

// Learn takes the next sample. Growth that ends at mostReplicas is judged there, however small.
func (m *Model) Learn(s *sample.Sample, mostReplicas int32) {
	m.followWorkload(s)
	m.fresh = false
	if !m.measure(s) {
		m.window.restart(s)
		return
	}
	if !m.now.deep && (m.base.pods > 0 || m.Stall != stall{}) {
		m.catchUp(s)
	}
	r, ok := m.window.add(m.now, s)
	if !ok {
		return
	}
	m.last, m.fresh = r, true
	if !r.counted {
		m.judgeDrift(s, mostReplicas)
		return
	}
	if r.behind {
		m.judge(s, mostReplicas)
	}
	m.raise(s)
}

// Arrivals is the rate to forecast from. Where items are few, the rate of one sample is mostly chance, which the queue absorbs.
func (m *Model) Arrivals() float64 { return m.present }

func (m *Model) followWorkload(s *sample.Sample) {
	if gap := s.Since(m.seen); gap < 0 || gap > staleAfter {
		m.arrivals, m.last, m.base = nil, reading{}, reading{}
		m.window.restart(s)
	}
	if m.seen = s.Time; m.last.pods == 0 || s.Ready == 0 {
		m.last, m.base = reading{pods: float64(max(s.Ready, 1))}, reading{}
	}
	if s.Changed {
		m.Best, m.Stall.Failures, m.Stall.RetryAt = m.Rate, 0, time.Time{}
	}
	if m.Stall.Active && !s.Time.Before(m.Stall.RetryAt) {
		m.Stall.Active, m.base = false, reading{}
	}
	if cpu := s.PodCPU(); cpu != m.CPU {
		if cpu > 0 && m.CPU > 0 {
			// Larger pods may be faster. Smaller ones are slower only as far as their CPU holds them back.
			change := float64(cpu) / float64(m.CPU)
			m.Rate, m.Best = min(m.Rate, max(change*m.Rate, m.last.allowedBy(cpu))), m.Best*max(change, 1)
		}
		m.CPU = cpu
		m.window.restart(s)
	}
}

// measure brings the arrivals and the queue up to date, and reports whether the queue is known and believed.
func (m *Model) measure(s *sample.Sample) bool {
	q := &s.Queue
	head := s.Time.Add(-time.Duration(min(q.Age, math.MaxInt32) * float64(time.Second)))
	rate, hasRate := s.Load.Get()
	if !hasRate {
		m.arrivals = nil
	} else {
		if m.recent += (rate - m.recent) * s.Elapsed / smoothing; m.arrivals == nil {
			m.present, m.recent, m.lasting = rate, rate, rate
			// What wakes a worker came just before its first sample. Left uncounted, it would hide what the pods finish.
			if s.Since(head) <= staleAfter {
				m.arrivals = arrivals{{time: head}}
			}
		}
		m.present += (rate - m.present) * min(s.Elapsed*max(m.recent*s.Span(1).Seconds()/fewItems, 1/sparseSpan), 1)
		m.arrivals = m.arrivals.add(s.Time, rate, head.Add(-s.Span(staleAfter)))
	}
	level, known := q.Level.Get()
	if !known {
		return false
	}
	items, counted := q.Items.Get()
	if !counted && q.MostAge > 0 {
		// In a first-come queue, all that came after the oldest item still waits.
		items, counted = m.arrivals.since(head)
		counted = counted && (items >= 1 || level < deepLevel)
	}
	m.now = point{time: s.Time, level: level, deep: level >= deepLevel}
	if counted && hasRate {
		m.now.counted, m.now.items, m.now.arrived = true, items, m.arrivals.total()
		span := aim * m.limit(q) / max(m.recent*s.Span(1).Seconds(), 1e-9)
		m.lasting += (rate - m.lasting) * s.Elapsed / min(max(span, smoothing), mostSmoothing)
		m.now.deep = m.now.deep || items > m.recent*s.Span(1).Seconds()+float64(s.Ready)
	}
	return s.Doubt == ""
}

// limit is how many items the queue may hold.
func (m *Model) limit(q *sample.Queue) float64 {
	if q.MostAge > 0 {
		return min(m.now.items+q.Room, q.MostAge*m.recent)
	}
	return m.now.items + q.Room
}

// raise takes what the pods have finished as the least that they can.
func (m *Model) raise(s *sample.Sample) {
	r := &m.last
	if s.Guard.Alarm != "" || r.behind && s.Queue.Items.Err() != nil && r.done < ageError*r.arrivals {
		return
	}
	// A queue also falls when it is purged or its items expire, so what it falls by is believed slowly.
	m.Rate = max(m.Rate, min(r.done, r.arrivals)/r.pods)
	if r.behind && r.perPod() > m.Rate {
		m.Rate = cmp.Or(m.Rate, r.perPod())
		m.Rate += (min(r.perPod(), 2*m.Rate) - m.Rate) * s.Elapsed
	}
	m.Best = max(m.Best*(1-s.Elapsed/bestMemory), m.Rate)
	m.Busiest = max(m.Busiest, min(r.done, m.Rate*r.pods))
}

// blind reports whether only an age counts the queue, and all that the pods have finished is within the error of that.
// Twice as many may then be of use and not show it, as one pod of the forty that are needed does not.
func (m *Model) blind(s *sample.Sample) bool {
	return m.Rate == 0 && s.Queue.Items.Err() != nil
}

// judge compares what the pods finish, while work waits, with what fewer of them did.
func (m *Model) judge(s *sample.Sample, mostReplicas int32) {
	r, base := m.last, m.base
	m.flatOut = r.perPod()
	if m.Stall.Active {
		if m.Rate == 0 && r.done > ageError*r.arrivals || m.Rate > 0 && r.perPod() >= fullSpeed*m.Rate {
			m.Stall.Active, m.base = false, r
		}
		return
	}
	if base.pods == 0 || r.pods <= base.pods || !base.counted {
		m.base = r
		return
	}
	growth, judged := r.pods/base.pods, judgedGrowth
	if m.blind(s) {
		judged = blindGrowth
	}
	due := helpfulShare * (growth - 1) * base.done
	if s.Queue.Items.Err() != nil && !s.ShortOfCPU() {
		due = max(due, ageError*r.arrivals)
	}
	switch {
	case growth < judged && r.pods < float64(mostReplicas):
	case r.done > base.done+due:
		m.base, m.Stall.Pods = r, 0
		m.bound(s, provenFall)
	case r.steady && (m.Rate == 0 || r.perPod() < fullSpeed*m.Rate):
		m.giveUp(s)
	}
}

// catchUp ends a backlog, during which the pods did all that they could.
func (m *Model) catchUp(s *sample.Sample) {
	// One that hardly anybody worked on was an outage.
	if m.base.counted && !m.Stall.Active && m.flatOut > provenFall*m.Rate {
		m.bound(s, unprovenFall)
	}
	m.base, m.Stall, m.last.behind = reading{}, stall{}, false
}

// bound takes what was done flat out for all that a pod can do, down to a share of the rate.
func (m *Model) bound(s *sample.Sample, share float64) {
	if s.Guard.Alarm == "" {
		m.Rate, m.Measured = min(max(m.flatOut, share*m.Rate), m.Rate), s.Time
	}
}

func (m *Model) giveUp(s *sample.Sample) {
	wait := min(firstRetry*math.Pow(2, float64(m.Stall.Failures)), longestRetry)
	pods := int32(math.Round(m.base.pods))
	m.Stall = stall{
		Active: true, Pods: min(cmp.Or(m.Stall.Pods, pods), pods), RetryAt: s.Time.Add(s.Span(wait)), Failures: m.Stall.Failures + 1,
		Cause: fmt.Sprintf("going from %d pods to %.0f did not drain the queue that much faster: "+
			"look for a stuck item or consumer, a slow dependency, or too few partitions", pods, m.last.pods),
	}
}

// Validate rejects a stored model that Learn could not have made.
func (m *Model) Validate() error {
	if min(m.Rate, m.Best, m.Busiest) < 0 || m.CPU < 0 || m.Stall.Pods < 0 || m.Stall.Failures < 0 {
		return errors.New("the queue's workers have a negative rate, size or count")
	}
	return nil
}
