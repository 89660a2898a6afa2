// Package envelope bounds what a planner may do, whatever it has learned or predicts.
// The limits that the user states come first. Within them:
//
//  1. With nothing measured, nothing changes.
//  2. Capacity is never cut below the CPU in use or the demand's need, and it is made before it is broken.
//  3. While the objectives are met, capacity stays within about twice the need, and no one sample moves it far.
//  4. A miss that demand does not explain gets one bounded trial, which is undone if it does not help.
//  5. Every step is measured from the settings in force, so proposals that are not performed do not pile up.
//
// Durations are counted in settle times.
package envelope

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/queue"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// Step is the most by which capacity is multiplied or divided in a settle time.
const Step = 2.0

const (
	// hold is how long fewer replicas must have been enough before any go, as with the HPA.
	hold = 5.0
	// rolloutWait is how long a rollout keeps its replicas. One that takes longer may be waiting for their room.
	rolloutWait = 20.0
	// Without a demand, replicas go as if latency rose with the square of the load on a pod, up to reactiveAim of its bound.
	reactiveAim = 0.85
	// A miss within blameFor of such a step, which allows for a lagging KPI, bars the step for firstBar
	// and then four times as long each time, or until latency has fallen to barLifted of what it was.
	blameFor  = 15.0
	firstBar  = 60.0
	barLifted = 0.75
	// longestWait bounds every wait that grows with failures.
	longestWait = 1440.0
)

// Envelope follows one intent. The zero value is ready, and its exported fields are its stored form.
type Envelope struct {
	Miss   miss  `json:"miss,omitzero"`
	Failed floor `json:"failed,omitzero"`

	// wanted holds the replicas wanted of late, each fewer than the one before, for the size wantedCPU.
	wanted    []timed
	wantedCPU intent.MilliCPU
	// recent holds the settings in force during the last settle time.
	recent []timed
	// shrunk is the state before the last step down that went by latency alone.
	shrunk           point
	resized, rollout time.Time
	// guarded is where growth for a missed guard began, or last narrowed the miss.
	guarded point
}

type timed struct {
	time     time.Time
	replicas int32
	// total is the CPU of all the pods, with any that run beyond the reservation.
	total float64
}

// point is a size of the workload, with what was measured there.
type point struct {
	Time     time.Time       `json:"time"`
	Replicas int32           `json:"replicas"`
	CPU      intent.MilliCPU `json:"cpu"`
	Demand   float64         `json:"demand"`
	Ratio    float64         `json:"ratio"`
}

// floor is the last size that worked before a smaller one failed.
type floor struct {
	point
	Until    time.Time `json:"until"`
	Failures int       `json:"failures"`
}

// Proposal is what a planner would do.
type Proposal struct {
	Settings intent.Settings
	// Current are the settings in force: those for which room is reserved, if there are any.
	Current intent.Settings
	// Demand is the forecast with its headroom, and Need the replicas of the current size that it takes.
	// Need is 0 if there is no demand or no capacity to go by.
	Demand float64
	Need   int32
	// Hold is how much longer than usual fewer replicas must have been enough before any go.
	Hold float64
	// Queue is what the intent's queue calls for. Need includes its replicas.
	Queue queue.Advice
	// ForUsage is the replicas that a target for utilization calls for. They need no trial, and none takes them away.
	ForUsage int32
}

// Decision is what may be done.
type Decision struct {
	Settings intent.Settings
	// Why says what overruled the proposal, or is empty.
	Why string
	// WhyLess says why capacity goes, if that is not for the lack of a need. A miss is never the cause of that.
	WhyLess string
	// Unreachable names the objectives that have been given up for now, and Cause says why.
	Unreachable []string
	Cause       string
}

// GivenUp puts Unreachable in words.
func (d *Decision) GivenUp() string {
	return "more capacity does not help " + strings.Join(d.Unreachable, ", ")
}

// step is the work of one call to Apply.
type step struct {
	*Envelope
	Proposal
	state  intent.State
	sample *sample.Sample
	model  *capacity.Model
	limits intent.Limits
}

// Apply bounds a proposal. It tells the model what a trial has shown.
func (e *Envelope) Apply(state intent.State, s *sample.Sample, model *capacity.Model, proposal Proposal) Decision {
	this := step{e, proposal, state, s, model, state.Subject().Limits}
	if !s.Resizable {
		this.limits.MinCPU, this.limits.MaxCPU = proposal.Current.CPU, proposal.Current.CPU
	}
	this.remember()
	decision := Decision{Settings: proposal.Current, Why: this.unmeasured()}
	if decision.Why == "" {
		decision = this.followMiss()
		this.followQueue(&decision)
		this.followGuard(&decision)
		decision.Settings.Replicas = max(decision.Settings.Replicas, proposal.ForUsage)
		decision.Settings = this.limitGrowth(decision.Settings)
		if why := this.limitShrinking(&decision.Settings); decision.Why == "" {
			decision.Why = why
		}
	} else {
		e.wanted = nil
	}
	decision.Settings = this.withinLimits(decision.Settings)
	decision.WhyLess = this.whyLess(&decision)
	return decision
}

// whyLess names the exception to barsShrinking, or the limit, under which a decision takes capacity away.
func (s *step) whyLess(decision *Decision) string {
	switch to := decision.Settings; {
	case to.Replicas == s.limits.MaxReplicas && to.Replicas < max(s.Current.Replicas, s.sample.Settings.Replicas):
		return fmt.Sprintf("the limit is %d replicas", to.Replicas)
	case to.CPU == s.limits.MaxCPU && to.CPU < s.Current.CPU:
		return fmt.Sprintf("the limit is %v of CPU", to.CPU)
	case total(to) >= total(s.Current):
	case len(decision.Unreachable) > 0:
		return decision.GivenUp()
	case s.sample.Missed():
		return "too few requests for the miss to count"
	}
	return ""
}

func (s *step) remember() {
	// After a long gap, such as a night at zero, neither the pods nor the load say anything about a trial.
	if last := len(s.recent) - 1; last >= 0 && s.sample.Since(s.recent[last].time) > mostLag {
		s.Miss.Trial = nil
	}
	now := timed{s.sample.Time, s.Current.Replicas, max(total(s.Current), total(s.sample.Settings))}
	s.recent = append(slices.DeleteFunc(s.recent, func(t timed) bool { return math.Abs(s.sample.Since(t.time)) >= 1 }), now)
	if s.wantedCPU != s.Current.CPU || s.sample.Settings.CPU != s.Current.CPU {
		s.wanted, s.wantedCPU, s.resized = nil, s.Current.CPU, now.time
	}
	if !s.sample.RollingOut || s.rollout.IsZero() {
		s.rollout = now.time
	}
}

// unmeasured is rule 1. Demand alone is enough to grow on, once it is known what a pod can take.
func (s *step) unmeasured() (why string) {
	why = "no objective has a target"
	for _, objective := range s.state.Objectives() {
		if objective.Placeholder() {
			continue
		}
		if _, known := objective.Value.Get(); known || s.sample.Idle && s.sample.MayShrink || s.Need > 0 && s.model.Tested || s.Queue.Informed {
			return ""
		}
		why = "no objective is measured"
	}
	return why
}

// needed cuts the proposal down to what demand justifies: the upper half of rule 3.
func (s *step) needed() intent.Settings {
	want := s.Settings
	most := total(s.Current)
	switch {
	case s.Need > 0 && (!s.sample.Missed() || s.model.Explains(s.sample) || want.CPU > s.Current.CPU):
		most = Step * float64(s.Need) * size(s.Current)
	case s.Need > 0:
		most = float64(s.Need) * size(s.Current)
	}
	if want.CPU >= s.Current.CPU {
		want.Replicas = min(want.Replicas, max(whole(most/size(want)), min(s.Need, want.Replicas)))
	}
	return want
}

// followQueue gives a queue its workers whatever other objectives are tried or given up. It has a rule 4 of its own.
func (s *step) followQueue(decision *Decision) {
	decision.Settings.Replicas = max(decision.Settings.Replicas, s.Queue.Replicas)
	if s.Queue.Stalled == "" {
		return
	}
	for name, objective := range s.state.Objectives() {
		if objective.Missed() && sample.IsQueue(objective) {
			decision.Unreachable, decision.Cause = append(decision.Unreachable, name), s.Queue.Stalled
		}
	}
}

func (s *step) limitGrowth(want intent.Settings) intent.Settings {
	most := math.Inf(1)
	for _, each := range s.recent {
		most = max(min(most, Step*each.total), total(s.Current))
	}
	want.CPU = min(want.CPU, intent.MilliCPU(Step*float64(s.Current.CPU)))
	if want.CPU > s.Current.CPU {
		// The replicas stay until the larger pods are there.
		if want.Replicas = max(want.Replicas, s.Current.Replicas); float64(s.Current.Replicas)*size(want) > most {
			want.CPU = s.Current.CPU
		}
	}
	want.Replicas = min(want.Replicas, int32(min(most/max(size(want), size(s.Current))+1e-9, math.MaxInt32)))
	return want
}

// limitShrinking is rule 2, and the lower half of rule 3.
func (s *step) limitShrinking(want *intent.Settings) (why string) {
	current, least := s.Current, s.leastReplicas()
	why = s.barsShrinking()
	if why != "" {
		least = current.Replicas
	}
	want.Replicas = s.held(max(want.Replicas, min(least, current.Replicas)))
	if want.CPU < current.CPU {
		use, _ := s.sample.CPUUse.Get()
		want.CPU = max(want.CPU, intent.MilliCPU(math.Ceil(float64(current.CPU)/Step)), intent.MilliCPU(math.Ceil(1000*use/float64(max(want.Replicas, 1)))))
		if s.sample.Time.Before(s.Failed.Until) {
			want.CPU = max(want.CPU, s.Failed.CPU)
		}
		// Smaller pods come only once all of them are there to take the load.
		ready := s.sample.Settled && want.Replicas == current.Replicas && s.sample.Ready >= want.Replicas && s.sample.Since(s.resized) >= hold
		if why != "" || s.sample.RollingOut || !ready || want.CPU > current.CPU {
			want.CPU = current.CPU
		}
	}
	if s.Need == 0 && total(*want) < total(current) && !s.sample.Missed() && !s.sample.Paused {
		s.shrunk = s.here()
	}
	if why == "" && total(*want) > total(s.Settings) {
		why = "waiting to see that less is enough"
	}
	return why
}

func (s *step) barsShrinking() string {
	switch {
	case s.sample.Guard.Alarm != "":
		return s.sample.Guard.Alarm
	case !s.sample.MayShrink:
		return "an objective is or was just unknown"
	case s.sample.Doubt != "":
		return s.sample.Doubt
	case s.sample.Since(s.rollout) < rolloutWait && s.sample.RollingOut:
		return "a rollout is under way"
	case s.Miss.givenUp():
	case s.sample.Missed() && s.sample.Trust >= sample.Credible:
		return "an objective is missed"
	case s.Need == 0 && !s.sample.Stable:
		return "waiting for the last change to show"
	}
	return ""
}

func (s *step) leastReplicas() int32 {
	var most int32
	for _, each := range s.recent {
		most = max(most, each.replicas)
	}
	use, _ := s.sample.CPUUse.Get()
	least := max(whole(float64(most)/Step), s.Need)
	if s.Current.CPU > 0 {
		// A target for utilization may let the pods use more than they request.
		least = max(least, whole(1000*use/size(s.Current)/max(s.sample.Usage.Target, 1)))
	}
	if s.Need > 0 || s.Miss.givenUp() {
		return least
	}
	if s.sample.Stable && s.sample.Ready <= s.Failed.Replicas && s.sample.Ratio < barLifted*s.Failed.Ratio {
		s.Failed = floor{}
	}
	if s.sample.Time.Before(s.Failed.Until) {
		least = max(least, s.Failed.Replicas)
	}
	return max(least, s.sample.Impaired+whole(float64(s.sample.Ready)*math.Sqrt(s.sample.Ratio/reactiveAim)))
}

// held returns the most replicas wanted during the hold, but keeps no more than there are.
func (s *step) held(replicas int32) int32 {
	now := timed{time: s.sample.Time, replicas: replicas}
	if len(s.wanted) == 0 {
		s.wanted = append(s.wanted, timed{time: now.time, replicas: s.Current.Replicas})
	}
	s.wanted = append(slices.DeleteFunc(s.wanted, func(t timed) bool {
		since := s.sample.Since(t.time)
		// A longer hold keeps only what rule 3 allows.
		return t.replicas <= replicas || since < 0 || since >= hold+s.Hold || since >= hold && float64(t.replicas) > Step*float64(replicas)
	}), now)
	return max(replicas, min(s.wanted[0].replicas, s.Current.Replicas))
}

// barLastShrink blames a new miss on the step down that came before it.
func (s *step) barLastShrink() {
	if s.Need == 0 && s.sample.Since(s.shrunk.Time) <= blameFor {
		wait := min(firstBar*math.Pow(4, float64(s.Failed.Failures)), longestWait)
		s.Failed, s.shrunk = floor{s.shrunk, s.sample.Time.Add(s.sample.Span(wait)), s.Failed.Failures + 1}, point{}
	}
}

func (s *step) withinLimits(settings intent.Settings) intent.Settings {
	settings.Replicas = min(max(settings.Replicas, s.limits.MinReplicas), s.limits.MaxReplicas)
	settings.CPU = min(max(settings.CPU, s.limits.MinCPU), s.limits.MaxCPU)
	return settings
}

func (s *step) here() point {
	demand, _ := s.sample.Demand.Get()
	return point{s.sample.Time, max(min(s.sample.Ready+s.sample.Impaired, s.sample.Settings.Replicas), 1), s.sample.Settings.CPU, demand, s.sample.Ratio}
}

func size(settings intent.Settings) float64 { return float64(max(settings.CPU, 1)) }

func total(settings intent.Settings) float64 { return float64(settings.Replicas) * size(settings) }

// whole rounds a number of pods up.
func whole(pods float64) int32 { return int32(min(math.Ceil(pods-1e-9), math.MaxInt32/2)) }

// Validate rejects a stored envelope that Apply could not have made.
func (e *Envelope) Validate() error {
	if trial := e.Miss.Trial; e.Failed.Failures < 0 || e.Miss.Failures < 0 || trial != nil && (trial.Base.Replicas < 1 || trial.Replicas < 1) {
		return errors.New("a negative count of failures, or a trial of no pods")
	}
	return nil
}
