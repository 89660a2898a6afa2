package reconcile

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// record logs a decision, and keeps it for the intent's record.
func (t *tracked) record(ctx context.Context, decision decisions.Decision) {
	logDecision(ctx, decision)
	if !t.parts.Decisions.Enabled {
		return
	}
	if err := t.decisions.Add(decision); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot record the decision")
	}
}

func logDecision(ctx context.Context, decision decisions.Decision) {
	klog.FromContext(ctx).Info("Decided", "decision", decision)
}

// recordPlan follows the attempt to perform a plan. One that only adjusted its reservation is logged, and no more.
func (p *pass) recordPlan(ctx context.Context) {
	result, by := &p.result, p.decider()
	switch {
	case result.Outcome.Performed == 0 && result.Outcome.Err == nil:
	case status.IsRoutine(result, p.status.Current.LastPlan):
		logDecision(ctx, decisions.OfPlan(by, result))
	default:
		p.record(ctx, decisions.OfPlan(by, result))
	}
}

// reportProposal records what an intent that is not acting would do, when that changes. The end of a
// proposal is recorded too, so that the last line before any time says what stood then.
func (p *pass) reportProposal(ctx context.Context) {
	result := &p.result
	if !result.Measured || !p.events.ProposalChanged(result, p.parts.DryRun) {
		return
	}
	if proposal := decisions.OfProposal(p.decider(), result); p.pausedBy == "" {
		p.record(ctx, proposal)
	} else {
		// The record keeps its room for the decisions that led up to the pause.
		logDecision(ctx, proposal)
	}
	if len(result.Steps) > 0 {
		p.parts.Events.Send(ctx, p.object, events.Proposal(result))
	}
}

func (p *pass) decider() decisions.Decider {
	if p.imposed {
		return decisions.Bounds
	}
	return decisions.Planner
}

func (t *tracked) saveDecisions(ctx context.Context) error {
	return t.parts.Decisions.Save(ctx, &t.decisions, t.name, t.parts.Clock.Now())
}

func (p *pass) saveDecisionsIfDue(ctx context.Context) {
	if !p.decisions.Due(p.result.Time) {
		return
	}
	var err error
	within(ctx, func(ctx context.Context) { err = p.saveDecisions(ctx) })
	if err != nil && ctx.Err() == nil {
		p.warn(ctx, events.DecisionsNotStored, err.Error())
	}
}

// trackRecorded takes up the intents that have a record and were deleted while no controller ran, so that it is deleted too.
func (r *Reconciler) trackRecorded(ctx context.Context, served []types.NamespacedName) error {
	others, err := r.parts.Decisions.Others(ctx, served)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot look for the decisions of deleted intents")
	}
	for _, name := range others {
		if r.isOrphan(name) {
			r.track(&v1alpha1.Intent{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
		}
	}
	return err
}
