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
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/governor"
	"github.com/trimtab-go/trimtab/planner"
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
	governors map[types.NamespacedName]*governor.Governor
}

var _ planner.Forgetter = (*Planner)(nil)

// New returns a planner. The controller needs [actuator.NewReplicas] to perform its plans.
func New(options Options) *Planner {
	return &Planner{aim: cmp.Or(options.Aim, 0.7), governors: map[types.NamespacedName]*governor.Governor{}}
}

// Plan grows the workload when an objective is missed, and shrinks it while all are well within the aim.
func (p *Planner) Plan(ctx context.Context, current, _ intent.State) (planner.Plan, error) {
	if !(p.aim > 0 && p.aim <= 1) {
		return planner.Plan{}, fmt.Errorf("invalid planner options: Aim is %v: want a share above 0, up to 1", p.aim)
	}
	if err := ctx.Err(); err != nil {
		return planner.Plan{}, err
	}
	current = governor.FixedSize(current)
	seen, limiter := current.Observation(), p.governorOf(current.Subject())
	limiter.Observe(current)
	broken := governor.BrokenPods(current)
	ruling := limiter.Rule(current, governor.Basis{Replicas: seen.Settings.Replicas, Broken: broken})

	worst, strain := worstStrain(current, limiter)
	settings := seen.Settings
	if wish := broken + int32(min(math.Ceil(float64(seen.Ready)*strain/p.aim), 1e6)); strain > 1 || wish < settings.Replicas {
		settings.Replicas = wish
	}
	settings.Replicas = min(max(settings.Replicas, ruling.Limits.MinReplicas), ruling.Limits.MaxReplicas)

	plan := planner.Plan{Unreachable: ruling.Unreachable, Reason: "every objective is met"}
	switch {
	case len(ruling.Unreachable) > 0:
		plan.Reason = "more capacity does not help " + strings.Join(ruling.Unreachable, ", ")
	case settings != seen.Settings && worst != "":
		plan.Reason = fmt.Sprintf("%s at %.0f%% of its bound", worst, 100*strain)
	case ruling.Why != "":
		plan.Reason = "holding: " + ruling.Why
	}
	if settings != seen.Settings {
		plan.Actions = []actuator.Action{{Actuator: actuator.ReplicasName, Settings: settings}}
		plan.Reason += fmt.Sprintf(": replicas %d→%d", seen.Settings.Replicas, settings.Replicas)
	}
	return plan, nil
}

// Forget drops the subject's recent history.
func (p *Planner) Forget(subject intent.Subject) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.governors, subject.Intent)
}

func (p *Planner) governorOf(subject intent.Subject) *governor.Governor {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.governors[subject.Intent] == nil {
		p.governors[subject.Intent] = &governor.Governor{}
	}
	return p.governors[subject.Intent]
}

func worstStrain(state intent.State, limiter *governor.Governor) (worst string, strain float64) {
	for name := range state.Objectives() {
		if each, known := limiter.Strain(name); known && each > strain && !limiter.Unreachable(name) {
			worst, strain = name, each
		}
	}
	return worst, strain
}
