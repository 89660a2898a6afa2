package envelope

import (
	"fmt"
	"math"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const (
	// A miss that demand explains, and that has lasted overloadWait, adds up to overloadStep times the
	// ready pods. Saturated pods hide how much more is needed.
	overloadWait = 1.5
	overloadStep = 1.5

	// trialWait is how much unexplained miss starts a trial where the pods' capacity is known.
	// Where their CPU is seen to be idle as well, idleTrialWait lets a slow dependency recover first.
	trialWait     = 2.0
	idleTrialWait = 5.0
	// toleratedShare is the share of time in which stray misses never add up to a trial.
	toleratedShare = 0.03
	// leastTrial is the smallest growth whose effect can be told from noise, and helpful the ratio's fall that shows one.
	leastTrial = 1.2
	helpful    = 0.85
	// blindGrowth bounds a trial with no capacity and no CPU use to go by: an overloaded service stays
	// flat until it has enough. Beyond overloadRatio, such a miss is taken for too few pods rather than too slow ones.
	blindGrowth   = 8.0
	overloadRatio = 3.0
	// mostLag is how late a KPI may be. A trial that would end in doubt waits so long for it.
	mostLag = 10.0
	// pendingWait is how long a trial waits for its pods.
	pendingWait = 20.0

	// firstRetry is how long a failed trial is not repeated. It doubles each time.
	firstRetry = 60.0
	// After recovered without a miss the objective is reachable again, and after forgotten its failures are forgotten.
	recovered = 3.0
	forgotten = 120.0
	// lasting is how long an objective stays out of reach before the learned capacity gives way to a modest utilization.
	lasting = 30.0
	// modestHeadroom bounds the headroom on top of that utilization, which is headroom itself.
	modestHeadroom = 1.25
	// noise is the rise in demand that does not yet cost a replica, where no capacity is known.
	noise = 1.1
)

// miss is rule 4: the attempt to meet objectives that are missed.
type miss struct {
	// Last is the latest sample that missed.
	Last time.Time `json:"last,omitzero"`
	// Trial is the one under way, if any.
	Trial *trial `json:"trial,omitempty"`
	// Base is where the first of the failed trials began, and GivenUp when it ended. They are zero while the objectives are in reach.
	Base    point     `json:"base,omitzero"`
	GivenUp time.Time `json:"givenUp,omitzero"`
	Cause   string    `json:"cause,omitempty"`
	// No trial starts before RetryAt, unless the miss doubles from FailedRatio or the release, targets or Limits change.
	RetryAt     time.Time     `json:"retryAt,omitzero"`
	Failures    int           `json:"failures,omitempty"`
	FailedRatio float64       `json:"failedRatio,omitempty"`
	Limits      intent.Limits `json:"limits,omitzero"`
	// FailedCPU is the larger size that has not helped this release, or 0.
	FailedCPU intent.MilliCPU `json:"failedCPU,omitempty"`

	// overloaded and unexplained are how long each kind of miss has lasted, and mean is the recent ratio.
	overloaded, unexplained, mean float64
	// helpedAt is when a trial last helped, and helpedWith the CPU of all its pods.
	helpedAt   time.Time
	helpedWith float64
}

// trial is growth that is kept only if it helps.
type trial struct {
	Base     point           `json:"base"`
	Replicas int32           `json:"replicas"`
	CPU      intent.MilliCPU `json:"cpu"`
	// Steps counts its steps, of which the last was taken at Since.
	Steps int       `json:"steps"`
	Since time.Time `json:"since"`

	// mean is the ratio over the time for which the last step has been watched.
	mean, watched float64
}

func (m *miss) givenUp() bool { return !m.GivenUp.IsZero() && m.Trial == nil }

// followMiss returns the proposal, or what a missed objective calls for in its place.
func (s *step) followMiss() Decision {
	m := &s.Miss
	explained := s.model.Explains(s.sample)
	s.countMiss(explained)
	if t := m.Trial; t != nil && t.Steps == 1 && s.Current.Replicas <= t.Base.Replicas && s.Current.CPU <= t.Base.CPU {
		m.Trial = nil // Nobody performed it, so it is worked out afresh.
	}
	if m.Trial != nil {
		s.judgeTrial()
	} else if s.sample.Missed() && s.sample.Stable {
		s.startTrial(explained)
	}

	decision := Decision{Settings: s.needed()}
	switch t := m.Trial; {
	case t != nil:
		decision.Settings.Replicas, decision.Settings.CPU = max(t.Replicas, s.Need), t.CPU
		decision.Why = "trying whether more capacity helps"
	case m.givenUp():
		decision.Settings.Replicas, decision.Settings.CPU = s.followDemand(), s.Current.CPU
		// A size that is nearer to the trial's than to the base is the trial's. A smaller one only fills left-over CPU.
		if m.FailedCPU > 0 && s.Current.CPU*s.Current.CPU >= m.FailedCPU*m.Base.CPU {
			decision.Settings.CPU = m.Base.CPU
		}
	}
	if m.overloaded >= overloadWait && s.sample.Stable {
		ready := s.sample.Ready
		more := max(ready+1, whole(float64(ready)*min(math.Sqrt(s.sample.Latency), overloadStep)))
		decision.Settings.Replicas = max(decision.Settings.Replicas, s.sample.Impaired+more)
	}
	if !m.GivenUp.IsZero() {
		for name, objective := range s.state.Objectives() {
			if objective.Missed() && sample.InRatio(objective) {
				decision.Unreachable, decision.Cause = append(decision.Unreachable, name), m.Cause
			}
		}
	}
	return decision
}

func (s *step) countMiss(explained bool) {
	m, now := &s.Miss, s.sample
	limits := intent.Limits{MaxReplicas: s.limits.MaxReplicas, MaxCPU: s.state.Subject().Limits.MaxCPU}
	if now.Changed || m.Limits != limits && m.Limits != (intent.Limits{}) || now.Ratio > Step*m.FailedRatio {
		m.RetryAt = time.Time{}
	}
	if now.Changed {
		m.Failures, s.Failed = 0, floor{}
		if s.Current.CPU < m.FailedCPU {
			m.FailedCPU = 0 // Otherwise the size is still to be undone.
		}
	}
	m.Limits = limits
	if now.Ratio == 0 && !now.Idle {
		return
	}
	if m.mean += (now.Ratio - m.mean) * now.Elapsed / max(m.unexplained, 1); m.unexplained == 0 {
		m.mean = now.Ratio
	}
	switch quiet := now.Since(m.Last); {
	case now.Missed():
		if quiet > recovered {
			s.barLastShrink()
		}
		m.Last = now.Time
	case m.Trial != nil:
	case quiet >= forgotten:
		*m = miss{FailedCPU: m.FailedCPU}
	case quiet >= recovered:
		m.Base, m.GivenUp, m.Cause = point{}, time.Time{}, ""
	}
	if m.overloaded += now.Elapsed * now.Trust; !explained {
		m.overloaded = 0
	}
	// New pods explain a miss too, but not for ever where there is no CPU use to tell an overload by.
	if now.Missed() && !explained && now.Stable && (!now.Starting || !now.Settled && !s.cpuKnown()) {
		m.unexplained = min(m.unexplained+now.Elapsed*now.Trust, 2*idleTrialWait)
	} else {
		m.unexplained = max(m.unexplained-now.Elapsed*toleratedShare, 0)
	}
}

// informed reports whether experience says what the pods can take.
func (s *step) informed() bool { return s.Need > 0 && s.model.Tested }

func (s *step) cpuKnown() bool {
	_, known := s.sample.Utilization().Get()
	return known
}

func (s *step) startTrial(explained bool) {
	m, base := &s.Miss, s.here()
	atMost := base.Replicas >= s.limits.MaxReplicas
	wait := 0.0
	switch {
	case explained:
		// More replicas are the answer, until there can be no more.
		if !atMost || m.overloaded < overloadWait {
			return
		}
	case s.sample.Since(m.helpedAt) <= lasting && s.informed():
		// The last trial did not go far enough, or the miss has returned as its pods went.
	case s.cpuKnown() && s.sample.Latency > 1:
		wait = idleTrialWait
	case s.informed(), s.sample.Trust < sample.Credible:
		wait = trialWait
	}
	if m.unexplained < wait || s.sample.Time.Before(m.RetryAt) || s.sample.Ready == 0 {
		return
	}
	if m.unexplained > 0 {
		base.Ratio = m.mean
	}
	m.Trial = &trial{Base: base, Replicas: base.Replicas, CPU: base.CPU}
	if !s.grow(atMost || s.looksTooSmall(base)) {
		s.giveUp(fmt.Sprintf("the limits allow no more than %d replicas of %v", s.limits.MaxReplicas, base.CPU))
	}
}

// looksTooSmall reports whether larger pods are a likelier cure than more of them.
func (s *step) looksTooSmall(base point) bool {
	if s.informed() {
		// This size has been fast enough before, so a wide miss is not its doing.
		return s.Miss.Failures > 0 && base.Ratio < overloadRatio
	}
	return s.Miss.Failures > 0 || s.Miss.Base.Replicas == 0 && s.cpuKnown() && s.sample.Latency > 1
}

// grow takes a trial's next step, and reports whether there was one to take.
func (s *step) grow(preferSize bool) bool {
	t := s.Miss.Trial
	// Only a wide miss can be an overload.
	ratio := t.Base.Ratio
	left := min(max(ratio*ratio*ratio, Step), blindGrowth) * float64(t.Base.Replicas) * float64(max(t.Base.CPU, 1)) / float64(t.Replicas) / float64(max(t.CPU, 1))
	factor := min(max(ratio, leastTrial), Step)
	switch {
	case t.Steps > 0:
		factor = min(left, Step)
	case s.cpuKnown() && s.sample.Latency > 1:
		factor = leastTrial
	default:
		factor = min(max(factor, total(s.Settings)/total(s.Current)), Step)
	}
	switch {
	case factor < leastTrial:
		return false
	case preferSize && t.CPU < s.limits.MaxCPU && s.Miss.FailedCPU == 0 && left >= Step:
		t.CPU = min(intent.MilliCPU(Step*float64(t.CPU)), s.limits.MaxCPU)
	case t.Replicas < s.limits.MaxReplicas:
		t.Replicas = min(whole(factor*float64(t.Replicas)), s.limits.MaxReplicas)
	default:
		return false
	}
	t.Steps, t.Since, t.watched = t.Steps+1, s.sample.Time, 0
	return true
}

func (s *step) judgeTrial() {
	m, t, now := &s.Miss, s.Miss.Trial, s.sample
	arrived := now.Settings.Replicas >= t.Replicas && now.Settings.CPU >= t.CPU && (now.Ready+now.Impaired >= t.Replicas || !now.Settled)
	if now.Paused {
		t.Since = now.Time // The wait for its pods begins when the pause ends.
	}
	stalled := !arrived && now.Since(t.Since) >= pendingWait
	if now.Ratio == 0 && !now.Idle || !stalled && (!arrived || !now.Stable) {
		return
	}
	t.watched += now.Elapsed
	t.mean += (now.Ratio - t.mean) * now.Elapsed / min(max(t.watched, 1e-9), 1)
	if t.watched < 1 {
		return
	}
	blind := !s.informed() && !s.cpuKnown()
	// Each failure may have been a KPI that lags, so the next trial waits longer.
	patience := min(math.Pow(2, float64(m.Failures)), mostLag)
	switch {
	case s.helped():
		returned := now.Since(m.helpedAt) <= lasting && total(intent.Settings{Replicas: t.Base.Replicas, CPU: t.Base.CPU}) < m.helpedWith
		switch {
		case t.CPU > t.Base.CPU && t.Base.Ratio < overloadRatio:
			s.model.TooSmall = t.Base.CPU
		case s.informed() && !returned && !s.completedMore():
			// A slow dependency may have recovered just now. If so, the miss will not return when the pods go.
		case now.Latency > 0:
			s.model.Confirm(now)
		}
		*m = miss{Last: m.Last, FailedCPU: m.FailedCPU, helpedAt: now.Time, helpedWith: total(now.Settings)}
	case stalled:
		s.giveUp("the pods that might help find no room")
	case blind && t.watched < float64(t.Steps), !blind && t.watched < patience:
	case blind && s.grow(t.Base.Ratio < overloadRatio && t.CPU == t.Base.CPU || t.Replicas >= s.limits.MaxReplicas):
	case blind && t.watched < mostLag:
	default:
		s.giveUp(fmt.Sprintf("going from %d pods of %v to %d of %v did not help", t.Base.Replicas, t.Base.CPU, t.Replicas, t.CPU))
	}
}

// helped reports whether the miss has ended or clearly narrowed, or overloaded pods have completed more.
func (s *step) helped() bool {
	t := s.Miss.Trial
	return t.mean < helpful*t.Base.Ratio || t.mean <= 1 && t.Base.Ratio > 1 && s.sample.Since(s.Miss.Last) >= 1 || s.completedMore()
}

func (s *step) completedMore() bool {
	t := s.Miss.Trial
	demand, _ := s.sample.Demand.Get()
	growth := float64(t.Replicas) / float64(t.Base.Replicas)
	return t.Base.Ratio > overloadRatio && growth > 1 && t.Base.Demand > 0 && demand/t.Base.Demand > 1+helpful*(growth-1)
}

func (s *step) giveUp(cause string) {
	m, base := &s.Miss, s.Miss.Trial.Base
	if m.Trial.CPU > base.CPU {
		m.FailedCPU = m.Trial.CPU
	}
	if m.GivenUp.IsZero() {
		m.GivenUp = s.sample.Time
	}
	// The first base stays, or each retry would add to the last one's rounding.
	if m.Base.Replicas == 0 || m.Trial.Steps == 0 {
		m.Base = base
	}
	wait := min(firstRetry*math.Pow(2, float64(m.Failures)), longestWait)
	if !s.informed() && m.Failures == 0 && m.FailedCPU == 0 && m.Trial.Steps > 0 && m.Trial.Replicas >= s.limits.MaxReplicas && base.CPU < s.limits.MaxCPU {
		wait = 0 // The limit cut the trial short, and larger pods are yet to be tried.
	}
	m.Trial, m.Cause, m.FailedRatio, m.unexplained = nil, cause, base.Ratio, 0
	m.RetryAt, m.Failures = s.sample.Time.Add(s.sample.Span(wait)), m.Failures+1
}

// followDemand sizes a workload whose objective is out of reach.
func (s *step) followDemand() int32 {
	base := s.Miss.Base
	demand, known := s.sample.Demand.Get()
	switch {
	case s.informed() && (!s.sample.InCores || s.sample.Since(s.Miss.GivenUp) < lasting):
		return s.Need
	case s.Need > 0 && s.sample.InCores:
		return max(s.Need, whole(1000*min(s.Demand, modestHeadroom*demand)/capacity.ModestUtilization/float64(max(base.CPU, s.sample.UnsizedCPU, 1))))
	case known && base.Demand > 0:
		return whole(float64(base.Replicas) * demand / base.Demand / noise)
	}
	return base.Replicas
}

// GiveUpUntil takes over an objective that an earlier release found unreachable at the given size.
func (e *Envelope) GiveUpUntil(retryAt, since time.Time, base intent.Settings, demand, ratio float64, failures int) {
	e.Miss = miss{
		Last: since, GivenUp: since, RetryAt: retryAt, Failures: failures, FailedRatio: ratio, Cause: "more capacity did not help",
		Base: point{since, base.Replicas, base.CPU, demand, ratio},
	}
}
