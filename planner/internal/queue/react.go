package queue

import (
	"math"

	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// Without arrivals, or with an age that reaches back before they were counted, only the queue's drift is known.
const (
	// leastStep is the growth for a queue that is still within its bound.
	leastStep = 1.25
	// Growth is judged at blindGrowth, as an overloaded queue hardly slows before. It must have cut the drift by helpfulDrift.
	blindGrowth  = 8.0
	helpfulDrift = 0.25
	// While the queue is short, replicas are multiplied by stepDown. Pods that run beyond them, in room that is paid
	// for, hide the effect, so they stay above leastOfReady of those.
	stepDown     = 0.85
	leastOfReady = 0.65
	// barFor is how long a size that was too few is not tried again.
	barFor = 30.0
	// mostUtilization is the share of their CPU that a step down may leave the pods with.
	mostUtilization = 0.85
)

// react moves the replicas in steps, and waits for each to show.
func (m *Model) react(s *sample.Sample, outlook Outlook) int32 {
	r, level := &m.last, m.now.level
	if !m.fresh {
		return outlook.Replicas
	}
	switch {
	case m.losing(s):
		step := leastStep
		if level+r.drift*outlook.Horizon.Seconds() > 1 {
			step = trialGrowth
		}
		m.tooFew.pods, m.tooFew.time = r.pods, s.Time
		return max(outlook.Replicas, s.Impaired+whole(step*r.pods))
	case m.now.deep || level+r.drift*s.Span(drainTime).Seconds() > deepLevel:
		return outlook.Replicas
	}
	fewer := max(min(whole(stepDown*float64(outlook.Replicas)), outlook.Replicas-1), int32(math.Round(leastOfReady*r.pods)))
	if s.Since(m.tooFew.time) < barFor {
		fewer = max(fewer, whole(m.tooFew.pods)+1)
	}
	if m.CPU > 0 {
		fewer = max(fewer, whole(1000*r.cores/mostUtilization/float64(m.CPU)))
	}
	return min(fewer, outlook.Replicas)
}

// losing reports whether the queue is on course to pass its aim, or not to be back within its bound in time.
func (m *Model) losing(s *sample.Sample) bool {
	level, drift := m.now.level, m.last.drift
	return level+drift*s.Span(drainTime).Seconds() > 1 && (m.now.deep || level+drift*s.Span(leastHorizon).Seconds() > aim)
}

// judgeDrift gives up growth that has not slowed the queue, or that left the added pods idle.
func (m *Model) judgeDrift(s *sample.Sample, mostReplicas int32) {
	r, base := m.last, m.base
	switch {
	case m.Stall.Active:
		if r.drift < 0 && s.ShortOfCPU() {
			m.Stall.Active, m.base = false, r
		}
		return
	case !m.losing(s):
		m.base = reading{}
		return
	case base.pods == 0 || r.pods <= base.pods:
		m.base = r
		return
	}
	growth := r.pods / base.pods
	slowed := r.drift < base.drift-math.Abs(base.drift)*helpfulDrift*(growth-1)/(blindGrowth-1)
	idle := growth >= trialGrowth && r.cores > 0 && r.cores < base.cores*(1+helpfulShare*(growth-1))
	switch judged := growth >= blindGrowth || r.pods >= float64(mostReplicas); {
	case idle, judged && !slowed && !s.ShortOfCPU():
		m.giveUp(s)
	case judged:
		m.base, m.Stall.Pods = r, 0
	}
}
