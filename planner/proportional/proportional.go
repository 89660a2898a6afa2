// Package proportional is a plain planner. It changes only replicas, in proportion to
// how far the worst objective is from its bound. It knows no prices and forecasts
// nothing, but like the default planner it moves in bounded steps, waits for each to
// show, and gives up on an objective that more replicas do not help.
package proportional

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/capacity"
	"github.com/trimtab-go/trimtab/planner/internal/envelope"
	"github.com/trimtab-go/trimtab/planner/internal/queue"
	"github.com/trimtab-go/trimtab/planner/internal/sample"
)

const (
	// In place of a forecast, a queue's arrivals are expected to rise by arrivalsHeadroom within queueHorizon settle times.
	arrivalsHeadroom = 1.25
	queueHorizon     = 5
)

// Options adjusts a Planner. The zero value gives the defaults.
type Options struct {
	// Aim is the share of its bound at which the worst objective is held, above 0 and up to 1. The default is 0.7.
	Aim float64
}

// Planner plans for any number of intents.
type Planner struct {
	aim float64

	mutex     sync.Mutex
	histories map[types.NamespacedName]*history
}

// history is what the envelope needs to know of one intent.
type history struct {
	vetter   sample.Vetter
	capacity capacity.Model
	workers  queue.Model
	envelope envelope.Envelope
}

var _ planner.Forgetter = (*Planner)(nil)

// New returns a planner. The controller needs [actuator.NewReplicas] to perform its plans.
func New(options Options) *Planner {
	return &Planner{aim: cmp.Or(options.Aim, 0.7), histories: map[types.NamespacedName]*history{}}
}

// Plan grows the workload when an objective is missed, and shrinks it while all are well within the aim.
func (p *Planner) Plan(ctx context.Context, current, _ intent.State) (planner.Plan, error) {
	if !(p.aim > 0 && p.aim <= 1) {
		return planner.Plan{}, fmt.Errorf("invalid planner options: Aim is %v: want a share above 0, up to 1", p.aim)
	}
	if err := ctx.Err(); err != nil {
		return planner.Plan{}, err
	}
	current, _ = intent.Measured(current)
	past := p.historyOf(current.Subject())
	seen := past.vetter.Vet(current)
	seen.Resizable = false
	past.capacity.Learn(&seen)
	proposal := p.propose(&seen, &past.capacity)
	if seen.Ratio == 0 && (seen.Queue.Pursued || seen.Usage.Pursued()) {
		proposal.Need = 0 // No other objective is measured, so a pod's share of CPU is only a guess.
	}
	cores, _ := seen.Usage.Cores.Get()
	proposal.ForUsage = seen.ReplicasFor(cores, cores, seen.Settings.Replicas)
	if seen.Queue.Pursued {
		past.workers.Learn(&seen, current.Subject().Limits.MaxReplicas)
		proposal.Queue = past.workers.Advise(&seen, queue.Outlook{
			Arrivals: arrivalsHeadroom * past.workers.Arrivals(), Horizon: seen.Span(queueHorizon), Replicas: seen.Settings.Replicas,
		})
		proposal.Need = max(proposal.Need, proposal.Queue.Replicas)
	}
	decision := past.envelope.Apply(current, &seen, &past.capacity, proposal)

	plan := planner.Plan{Unreachable: decision.Unreachable, UnreachableCause: decision.Cause, Reason: "every objective is met"}
	level, _ := seen.Queue.Level.Get()
	ratio := max(seen.Ratio, level, seen.Guard.Ratio)
	changed := decision.Settings != seen.Settings
	switch {
	case decision.WhyLess != "":
		plan.Reason = decision.WhyLess
	case len(decision.Unreachable) > 0:
		plan.Reason = decision.GivenUp()
	case changed && proposal.ForUsage >= decision.Settings.Replicas:
		plan.Reason = fmt.Sprintf("%.3g cores in use", cores)
	case changed && ratio > 0:
		plan.Reason = fmt.Sprintf("%s at %.0f%% of its bound", worst(current, ratio), 100*ratio)
	case decision.Why != "":
		plan.Reason = "holding: " + decision.Why
	}
	if changed {
		plan.Actions = []actuator.Action{{Actuator: actuator.ReplicasName, Settings: decision.Settings}}
		plan.Reason += fmt.Sprintf(": replicas %d→%d", seen.Settings.Replicas, decision.Settings.Replicas)
	}
	return plan, nil
}

func (p *Planner) propose(seen *sample.Sample, model *capacity.Model) envelope.Proposal {
	proposal := envelope.Proposal{Settings: seen.Settings, Current: seen.Settings}
	pods := func(count float64) int32 { return seen.Impaired + int32(min(max(math.Ceil(count), 1), 1e6)) }
	wish := pods(float64(seen.Ready) * seen.Ratio / p.aim)
	if demand, known := seen.Demand.Get(); known && model.Known() {
		proposal.Demand, proposal.Need = demand, pods(demand/model.Proven(seen.Settings.CPU))
		if !seen.Missed() && seen.Ratio > seen.Latency {
			proposal.Need = max(proposal.Need, pods(float64(seen.Ready)*seen.Ratio))
		}
	}
	if seen.Missed() && seen.Stable && (proposal.Need == 0 || model.Explains(seen)) || wish < seen.Settings.Replicas {
		proposal.Settings.Replicas = wish
	}
	return proposal
}

// Forget drops the subject's recent history.
func (p *Planner) Forget(subject intent.Subject) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.histories, subject.Intent)
}

func (p *Planner) historyOf(subject intent.Subject) *history {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.histories[subject.Intent] == nil {
		p.histories[subject.Intent] = &history{}
	}
	return p.histories[subject.Intent]
}

// worst names the objective that has the ratio.
func worst(state intent.State, ratio float64) string {
	for name, objective := range state.Objectives() {
		if value, known := objective.Value.Get(); known && sample.Ratio(objective, value) == ratio {
			return name
		}
	}
	return ""
}
