package reconcile

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/sizing"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// pass is one evaluation of one intent. Its stages fill in the result.
type pass struct {
	*tracked
	result status.Result

	workload  workload.Workload
	pods      workload.Summary
	container sizing.Container
	// admission is the workload as quotas and other admission see it.
	admission admission.Workload
	// specReplicas are the replicas of the workload's spec, of which some may be refused.
	specReplicas int32
	// pausedBy is read once the measurements are in, as they can take long.
	pausedBy string
	// imposed is true if the actions are the controller's own, which move the workload into its stated bounds.
	imposed bool
	// askedPlanner is true once the planner has been restored and asked for a plan.
	askedPlanner bool
}

func (t *tracked) pass(ctx context.Context, object *v1alpha1.Intent) {
	p := &pass{tracked: t, result: status.Result{Time: t.parts.Clock.Now()}}
	within(ctx, func(ctx context.Context) {
		t.update(ctx, object, p.result.Time)
		if p.result.Measured = p.observe(ctx); p.result.Measured {
			p.measure(ctx)
			p.bound(ctx)
		}
	})
	// Queries that a shutdown cut short say nothing about the workload.
	if stopped(ctx) {
		return
	}
	within(ctx, func(ctx context.Context) {
		if p.result.Measured {
			p.pausedBy = t.parts.Caches.PausedBy()
			p.result.Snapshot.Observation.Paused = p.pausedBy != ""
			p.result.Mode = p.chooseMode()
		}
		if !p.result.Mode.Acting() {
			t.release(ctx)
		}
		if p.result.Measured {
			p.planAndSize(ctx)
		}
		p.endSleep(ctx)
	})
	if stopped(ctx) {
		return
	}
	p.report(ctx)
	p.syncFinalizer(ctx)
	p.saveIfDue(ctx)
	p.saveDecisionsIfDue(ctx)
	t.parts.Metrics.ObservePass(t.name, &p.result, t.status.Current, t.parts.Clock.Since(p.result.Time))
}

// stopped reports whether the controller is shutting down, or no longer leads.
func stopped(ctx context.Context) bool { return fence.Check(ctx) != nil || ctx.Err() != nil }

func (p *pass) chooseMode() mode.Mode {
	facts := mode.Facts{NewerStatus: status.CheckVersion(p.object), Active: p.spec.Active, DryRun: p.parts.DryRun, Bounds: &p.result.Bounds, PausedBy: p.pausedBy}
	facts.Asleep = bounds.IsAsleep(p.sleep())
	if facts.Active {
		scalers := p.parts.Caches.Scalers(p.workload, &p.spec)
		scalers.VerticalPod, scalers.RevertedTo = p.pods.VerticalPod, p.target.writes.RevertedTo(p.result.Time)
		facts.Conflict = mode.Conflict(p.object, p.workload, scalers, p.parts.Policy)
	}
	return mode.Decide(facts)
}

func (p *pass) planAndAct(ctx context.Context) {
	result := &p.result
	subject := result.Snapshot.Subject
	current, desired := result.Snapshot.State(), result.Snapshot.Desired()
	result.Settings = current.Settings()
	actions, planned := p.decide(ctx, &subject, current, desired)
	if result.Mode.Acting() && result.Stated.Zero != "" {
		p.actAtZero(ctx, current, actions)
		p.recordPlan(ctx)
	} else if result.Mode.Acting() {
		p.held = &subject
		actions = p.follow(ctx, current, actions)
		result.Outcome.Err = p.perform(ctx, current, actions)
		p.recordPlan(ctx)
		applied := result.Snapshot
		applied.Pods, applied.Observation.Settings = nil, result.Settings
		p.target.applied = &applied
		if stuck := p.maintain(ctx, intent.Derive(current, intent.WithSettings(result.Settings))); stuck != nil {
			p.fallBack(ctx, stuck)
		}
	}
	p.parts.Trace(ctx, current, desired, result)
	if reviewer := p.planner.Reviewer; reviewer != nil && planned && result.PlanErr == nil {
		p.parts.Guard.Notify(ctx, thePlanner, func() { reviewer.Review(ctx, current, result.Outcome) })
	}
}

// plan asks the planner, and returns its actions with the settings that each will really leave.
func (p *pass) plan(ctx context.Context, subject *intent.Subject, current, desired intent.State) (actions []actuator.Action, err error) {
	warning, err := p.parts.Store.Restore(ctx, &p.stored, p.planner, *subject, p.result.Time)
	if err != nil {
		return nil, err
	}
	if warning != "" {
		p.warn(ctx, events.MemoryUnavailable, warning)
	}
	p.target.planned, p.askedPlanner = subject, true
	err = p.parts.Guard.Call(ctx, thePlanner, func() error {
		plan, err := p.planner.Plan(ctx, current, desired)
		if err == nil {
			actions = p.parts.Actuators.Resolve(plan.Actions, current.Settings())
			p.result.Outcome.Plan, p.result.Steps = plan, status.Describe(actions, current.Settings())
		}
		return err
	})
	return actions, err
}

// follow makes the room on nodes match the settings that the plan leaves, whichever planner made or edited it.
func (p *pass) follow(ctx context.Context, current intent.State, actions []actuator.Action) []actuator.Action {
	if (p.failedBriefly() || len(p.spec.Objectives) == 0) && len(actions) == 0 || !p.mayChange(ctx) {
		return actions
	}
	kept, err := p.parts.Actuators.Follow(ctx, current, actions)
	if err != nil {
		p.warn(ctx, events.UpkeepFailed, err.Error())
	}
	if len(kept) != len(actions) {
		p.result.Outcome.Plan.Actions, p.result.Steps = kept, status.Describe(kept, current.Settings())
	}
	return kept
}

// failureGrace is how long a planner that fails keeps what it holds, as its next plan may well succeed.
// Any longer, and its reservation would deny nodes to the replicas that a person sets meanwhile.
const failureGrace = 5 * time.Minute

func (p *pass) failedBriefly() bool {
	if p.result.PlanErr == nil {
		p.target.failingSince = time.Time{}
		return false
	}
	p.target.failingSince = cmp.Or(p.target.failingSince, p.result.Time)
	return p.result.Time.Sub(p.target.failingSince) < failureGrace
}

// report sends what the pass found to the log, to Events and, if it matters, to the status.
func (p *pass) report(ctx context.Context) {
	result, stored := &p.result, &p.status
	if status.IsRoutine(result, stored.Current.LastPlan) {
		result.Steps, result.Outcome.Performed = nil, 0
	}
	result.Cost = p.observeCost(ctx)
	stored.Current = status.Next(stored.Current, p.object.Generation, result)
	logger := klog.FromContext(ctx)
	if verbose := logger.V(3); verbose.Enabled() {
		verbose.Info("Pass ended", "mode", result.Mode.Reason, "settings", result.Settings.String(),
			"met", meta.FindStatusCondition(stored.Current.Conditions, v1alpha1.ConditionMet).Message, "plan", result.Outcome.Plan.Reason)
	}
	p.parts.Events.Send(ctx, p.object, p.events.AfterPass(result, stored.Current.Conditions)...)
	p.reportProposal(ctx)
	p.parts.Events.Send(ctx, p.object, p.events.OfPods(&stored.Current, result.Time)...)
	if p.parts.DryRun || status.CheckVersion(p.object) != nil || !stored.Due(p.object, result.Time) {
		return
	}
	// After a conflict the cache is about to catch up, and the next pass writes.
	var err error
	within(ctx, func(ctx context.Context) { err = p.parts.Statuses.Write(ctx, p.object, stored, result.Time) })
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		logger.Error(err, "Cannot write the intent's status")
	}
}

func (p *pass) saveIfDue(ctx context.Context) {
	subject := p.planned()
	if subject == nil || !p.stored.Due(p.result.Time) {
		return
	}
	var err error
	within(ctx, func(ctx context.Context) { err = p.parts.Store.SaveLatest(ctx, &p.stored, *subject, p.result.Time) })
	if err != nil && ctx.Err() == nil {
		p.warn(ctx, events.MemoryUnavailable, "cannot save what the planner has learned: "+err.Error())
	}
}
