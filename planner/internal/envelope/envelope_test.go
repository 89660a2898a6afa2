package envelope

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

// workload shows an envelope the same sample and proposal on every pass, and performs its decisions at once.
type workload struct {
	Envelope
	capacity.Model
	sample   sample.Sample
	proposal Proposal
	// respond, if set, changes the sample before each pass.
	respond  func()
	observes bool
	last     Decision
	most     int32
}

// newWorkload has ten pods of one core that need eight, and meet their latency.
func newWorkload() *workload {
	settings := intent.Settings{Replicas: 10, CPU: 1000}
	w := &workload{proposal: Proposal{Settings: settings, Need: 8, Demand: 800}}
	w.Model = capacity.Model{Tested: true, Sizes: []capacity.Size{{CPU: 1000, Capacity: 100, Weight: 100}}}
	w.sample = sample.Sample{Elapsed: 0.25, Trust: 1, Stable: true, Ratio: 0.5, Latency: 0.5, Demand: kpi.Known(800)}
	w.sample.Observation = intent.Observation{Time: time.Unix(1e9, 0), SettleTime: time.Minute, Settings: settings, Ready: 10, Settled: true, MayShrink: true}
	return w
}

func (w *workload) miss(ratio float64) { w.sample.Ratio, w.sample.Latency = ratio, ratio }

func (w *workload) run(minutes float64) intent.Settings {
	for range int(4 * minutes) {
		s := &w.sample
		if s.Time = s.Time.Add(15 * time.Second); w.respond != nil {
			w.respond()
		}
		latency := intent.Objective{Type: kpi.Latency, Minimize: true, Target: 1}
		if s.Ratio > 0 {
			latency.Value = kpi.Known(s.Ratio)
		}
		state := intent.Snapshot{
			Subject:    intent.Subject{Limits: intent.Limits{MinReplicas: 1, MaxReplicas: 1000, MinCPU: 100, MaxCPU: 4000}},
			Objectives: []intent.Named[intent.Objective]{{Name: "p95", Value: latency}},
		}.State()
		w.proposal.Current = s.Settings
		if w.last = w.Apply(state, s, &w.Model, w.proposal); !w.observes {
			s.Settings, s.Ready = w.last.Settings, w.last.Settings.Replicas
		}
		w.most = max(w.most, s.Settings.Replicas)
	}
	return w.last.Settings
}

func TestProposalsAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		change         func(*workload)
		proposed, want int32
		minutes        float64
	}{
		"nothing is measured":            {func(w *workload) { w.miss(0); w.Tested = false }, 15, 10, 10},
		"twice the need":                 {nil, 100, 16, 10},
		"double in a settle time":        {func(w *workload) { w.proposal.Need = 100 }, 100, 20, 1},
		"not below the need":             {nil, 1, 8, 30},
		"not below the CPU in use":       {func(w *workload) { w.sample.CPUUse = kpi.Known(8.5) }, 1, 9, 30},
		"not before the hold":            {nil, 8, 10, 4},
		"half at once":                   {func(w *workload) { w.proposal.Need = 1 }, 1, 5, 5.5},
		"not in a rollout":               {func(w *workload) { w.sample.RollingOut = true }, 8, 10, 19},
		"not on a doubted sample":        {func(w *workload) { w.sample.Doubt = "odd" }, 8, 10, 30},
		"not while missed":               {func(w *workload) { w.miss(1.1); w.sample.Stable = false }, 8, 10, 30},
		"an overload that lasts grows":   {func(w *workload) { w.miss(4); w.sample.Demand = kpi.Known(1100) }, 10, 15, 1.5},
		"an unexplained miss is a trial": {func(w *workload) { w.miss(1.1) }, 100, 20, 2.25},
	} {
		w := newWorkload()
		if w.proposal.Settings.Replicas = c.proposed; c.change != nil {
			c.change(w)
		}
		assert.Equal(t, c.want, w.run(c.minutes).Replicas, name)
	}
}

func TestPodsShrinkOnlyOnceThereAreEnoughOfThem(t *testing.T) {
	w := newWorkload()
	w.sample.Resizable = true
	w.run(10)
	w.proposal.Settings = intent.Settings{Replicas: 16, CPU: 500}
	assert.Equal(t, intent.Settings{Replicas: 16, CPU: 1000}, w.run(0.25))
	assert.Equal(t, w.proposal.Settings, w.run(0.25))
}

func TestStepDownThatLedToAMissIsNotRepeated(t *testing.T) {
	w := newWorkload()
	w.proposal.Need, w.proposal.Settings.Replicas, w.sample.Demand = 0, 1, kpi.Value{}
	missed := 0
	w.respond = func() {
		if w.miss(0.6); w.sample.Ready < 10 {
			w.miss(1.1)
			missed++
		}
	}
	w.run(55)
	assert.Equal(t, 1, missed)
}

func TestTrialThatIsNotPerformedNeverFails(t *testing.T) {
	w := newWorkload()
	w.observes = true
	w.miss(1.1)
	assert.Equal(t, int32(12), w.run(120).Replicas)
	assert.Empty(t, w.last.Unreachable)
}

func TestTrialWhosePodsFindNoRoomIsGivenUp(t *testing.T) {
	w := newWorkload()
	w.miss(1.1)
	w.proposal.Need, w.respond = 10, func() { w.sample.Ready = min(w.sample.Ready, 10) }
	assert.Equal(t, int32(10), w.run(40).Replicas)
	assert.Contains(t, w.last.Cause, "no room")
}

func TestTrialThatASleepCutShortIsNotJudged(t *testing.T) {
	w := newWorkload()
	w.miss(1.1)
	w.run(2.25)
	assert.NotNil(t, w.Miss.Trial)
	// The workload wakes with the same replicas, most of which have yet to start.
	w.sample.Time = w.sample.Time.Add(8 * time.Hour)
	w.respond = func() { w.sample.Ready = 1 }
	w.run(2)
	assert.Empty(t, w.last.Unreachable)
}

func TestModelChangesOnlyAfterASecondTrialHasHelped(t *testing.T) {
	w := newWorkload()
	w.respond = func() {
		if w.miss(0.5); w.sample.Ready < 12 {
			w.miss(1.1)
		}
	}
	w.run(5)
	assert.Equal(t, int32(12), w.most)
	assert.InDelta(t, 100, w.Proven(1000), 0)
	w.run(10)
	assert.InDelta(t, 800.0/12, w.Proven(1000), 1)
}

func TestMissThatFadesDuringTwoTrialsChangesNoModel(t *testing.T) {
	w, ratio := newWorkload(), 3.0
	w.respond = func() {
		if w.most > 10 {
			ratio = max(0.9*ratio, 0.5)
		}
		w.miss(ratio)
	}
	w.run(30)
	assert.Greater(t, w.most, int32(20), "a second trial follows the first")
	assert.InDelta(t, 100, w.Proven(1000), 0)
}

func TestOverloadedPodsThatCompleteMoreHaveHelped(t *testing.T) {
	w := newWorkload()
	w.miss(10)
	w.respond = func() { w.sample.Demand = kpi.Known(40 * float64(w.sample.Ready)) }
	w.run(4)
	assert.Less(t, w.Proven(1000), 41.0)
	assert.Empty(t, w.last.Unreachable)
}

func TestTrialsWaitForAKPIThatLags(t *testing.T) {
	for name, c := range map[string]struct {
		tested  bool
		minutes float64
	}{"with no history, at the end of the first": {false, 13}, "with history, longer after each failure": {true, 4 * 60}} {
		w, readies := newWorkload(), []int32{}
		w.Tested, w.proposal.Need = c.tested, 10
		w.respond = func() {
			readies = append(readies, w.sample.Ready)
			if w.miss(1.1); readies[max(len(readies)-13, 0)] > 10 {
				w.miss(0.5)
			}
		}
		helped := false
		for range int(4 * c.minutes) {
			w.run(0.25)
			helped = helped || !w.Miss.helpedAt.IsZero()
		}
		assert.True(t, helped, name)
	}
}
