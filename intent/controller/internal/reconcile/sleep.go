package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// sleeper is the workload that the record of a sleep names.
func (t *tracked) sleeper() intent.Workload {
	return spec.Workload(t.status.Current.Sleep.TargetRef, t.name.Namespace)
}

func (t *tracked) sleepsOnTarget() bool {
	return t.status.Current.Sleep != nil && t.invalid == nil && t.sleeper().String() == t.spec.Workload.String()
}

// sleep returns the record of the present target's sleep, or nil.
func (t *tracked) sleep() *v1alpha1.SleepStatus {
	if !t.sleepsOnTarget() {
		return nil
	}
	return t.status.Current.Sleep
}

// actAtZero takes a workload to zero or keeps it there. It holds no room, except for a wake that is near.
func (p *pass) actAtZero(ctx context.Context, current intent.State, actions []actuator.Action) {
	result, subject := &p.result, current.Subject()
	if result.Settings.Replicas > 0 {
		if result.Outcome.Err = p.recordSleep(ctx); result.Outcome.Err != nil {
			return
		}
		// No planner is ever given these limits, and only they let an actuator write a zero.
		subject.Limits.MinReplicas, subject.Limits.MaxReplicas = 0, 0
		current, p.held = intent.Derive(current, intent.WithLimits(subject.Limits)), &subject
	}
	if result.Outcome.Err = p.perform(ctx, current, actions); result.Settings.Replicas > 0 {
		return
	}
	p.status.Current.Sleep = bounds.Recognize(p.sleep(), p.workload.Object, 0)
	if p.target.applied = nil; result.Stated.WakesSoon {
		p.held = &subject
	} else {
		p.release(ctx)
	}
}

// recordSleep stores that the zero is ours before it is written. Otherwise a controller
// that died in between would leave a successor that takes it for a person's, and never wakes it.
func (p *pass) recordSleep(ctx context.Context) error {
	stored := &p.status.Current
	if stored.Sleep != nil && !p.sleepsOnTarget() {
		return fmt.Errorf("%s, the last target, has yet to be woken", p.sleeper())
	}
	earlier := stored.Sleep
	stored.Sleep = &v1alpha1.SleepStatus{
		Phase: v1alpha1.SleepStarting, Since: metav1.NewTime(p.result.Time).Rfc3339Copy(), Schedule: p.result.Stated.ZeroSchedule,
		TargetRef: p.object.Spec.TargetRef, TargetUID: p.workload.Object.GetUID(),
		Replicas: p.result.Stated.WakeReplicas(p.specReplicas), PodStartSeconds: int32(p.target.podStart / time.Second),
	}
	// A custom kind's scale is read afresh at each pass, and has no generation that outlasts this process.
	if !p.workload.Custom() {
		stored.Sleep.TargetGeneration = p.workload.Object.GetGeneration()
	}
	err := p.parts.Statuses.Write(ctx, p.object, &p.status, p.result.Time)
	if err == nil {
		err = p.parts.Statuses.SetFinalizer(ctx, p.object, &p.status, true)
	}
	if err != nil {
		stored.Sleep = earlier
		return fmt.Errorf("cannot record that the zero is ours, so the replicas stay: %w", err)
	}
	return nil
}

// endSleep ends the record of a workload that the pass has woken, and wakes one that no later pass would.
func (p *pass) endSleep(ctx context.Context) {
	result, stored := &p.result, &p.status.Current
	switch reason := result.Mode.Reason; {
	case stored.Sleep == nil:
	case !p.sleepsOnTarget() && p.invalid == nil:
		_ = p.handBack(ctx, p.object, "the intent has another target")
	case reason == v1alpha1.ReasonInvalid, reason == v1alpha1.ReasonConflict && status.CheckVersion(p.object) == nil:
		// An HPA, too, leaves a zero alone.
		if bounds.IsAsleep(stored.Sleep) {
			_ = p.handBack(ctx, p.object, "the intent cannot act")
		}
	case result.Snapshot.Observation.Settings.Replicas == 0 && result.Settings.Replicas > 0:
		stored.Sleep = nil
	}
	result.Asleep = result.Measured && result.Settings.Replicas == 0 && bounds.IsAsleep(p.sleep())
}

// handBack wakes a workload that the intent is leaving, and drops the record. It reports whether nothing
// is left to do. An inactive intent never acts, so that is the way to leave a workload at zero.
func (t *tracked) handBack(ctx context.Context, object *v1alpha1.Intent, because string) (done bool) {
	stored := &t.status.Current
	switch {
	case !bounds.IsAsleep(stored.Sleep):
	case t.parts.DryRun || !ptr.Deref(object.Spec.Active, true):
		return true
	case !t.mayChange(ctx):
		return false
	default:
		if err := t.wake(ctx, because); err != nil {
			t.warn(ctx, events.WakeFailed, fmt.Sprintf("cannot wake %s: %v", t.sleeper(), err))
			return false
		}
	}
	stored.Sleep = nil
	return true
}

// wake sets the replicas outside a plan, unless the zero is no longer ours.
func (t *tracked) wake(ctx context.Context, because string) error {
	record, target, policy := t.status.Current.Sleep, t.sleeper(), t.parts.Policy
	// Where the status is an annotation, whoever may write the intent may write the record.
	if target.Namespace != t.name.Namespace && !policy.AllowCrossNamespace {
		return nil
	}
	w, problem := t.parts.Caches.Read(ctx, target, t.parts.Clock.Now())
	switch {
	case problem != nil && problem.Reason != v1alpha1.ReasonTargetNotFound:
		return errors.New(problem.Message)
	case problem != nil || !bounds.IsAsleep(bounds.Recognize(record, w.Object, w.Replicas)):
		return nil
	}
	name := t.parts.Actuators.Scaler()
	scaler := t.parts.Actuators.Named(name)
	if scaler == nil {
		return fmt.Errorf("the controller has no actuator named %q", name)
	}
	asleep := intent.Snapshot{Subject: intent.Subject{Intent: t.name, Workload: target, Limits: policy.Limits, Selector: w.Selector, Template: w.Template}}
	action := actuator.Action{Actuator: name, Settings: intent.Settings{Replicas: bounds.Within(record.Replicas, policy.Limits)}}
	err := scaler.Perform(ctx, asleep.State(), action)
	step := fmt.Sprintf("%s: replicas 0→%d", target, action.Settings.Replicas)
	t.record(ctx, decisions.New(t.parts.Clock.Now(), decisions.HandBack, []string{step}, because, err))
	if t.parts.Metrics.CountAction(name, err); err == nil {
		t.parts.Events.Send(ctx, t.object, events.Event{Type: corev1.EventTypeNormal, Reason: events.Woken, Message: step + ", because " + because})
	}
	return err
}

// syncFinalizer keeps the finalizer on an intent for just as long as deleting it would have to wake a workload.
func (p *pass) syncFinalizer(ctx context.Context) {
	if p.parts.DryRun || status.CheckVersion(p.object) != nil {
		return
	}
	wanted := bounds.IsAsleep(p.status.Current.Sleep) && ptr.Deref(p.object.Spec.Active, true)
	// The pass that began the sleep has just added it.
	if wanted != status.HasFinalizer(p.object) && (!wanted || p.result.Outcome.Performed == 0) {
		within(ctx, func(ctx context.Context) { p.setFinalizer(ctx, p.object, wanted) })
	}
}

// leave wakes the workload of an intent that is deleted, and then lets the deletion end. It reports whether both are done.
func (t *tracked) leave(ctx context.Context) (done bool) {
	latest, exists := t.parts.Caches.Intent(t.name)
	if exists = exists && latest.UID == t.object.UID; !exists {
		latest = t.object
	}
	return t.handBack(ctx, latest, "the intent was deleted") &&
		(!exists || t.parts.DryRun || status.CheckVersion(latest) != nil || t.setFinalizer(ctx, latest, false))
}

// setFinalizer reports whether it succeeded. If not, the next sweep tries again.
func (t *tracked) setFinalizer(ctx context.Context, object *v1alpha1.Intent, wanted bool) bool {
	err := t.parts.Statuses.SetFinalizer(ctx, object, &t.status, wanted)
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot change the intent's finalizer")
	}
	return err == nil || apierrors.IsNotFound(err)
}

// trackFinalizing takes up the intents that were deleted while asleep, and while no controller ran.
func (r *Reconciler) trackFinalizing() {
	for _, object := range r.parts.Caches.Finalizing() {
		if r.tracking(names.Of(object)) == nil && !r.parts.DryRun {
			r.track(object)
		}
	}
}
