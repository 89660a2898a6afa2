package reconcile

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/bounds"
	"github.com/trimtab-go/trimtab/intent/controller/internal/decisions"
	"github.com/trimtab-go/trimtab/intent/controller/internal/events"
	"github.com/trimtab-go/trimtab/intent/controller/internal/measure"
	"github.com/trimtab-go/trimtab/intent/controller/internal/memorystore"
	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
	"github.com/trimtab-go/trimtab/intent/controller/internal/plugin"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
)

// tracked is what is remembered of one intent between passes.
type tracked struct {
	parts *Parts
	name  types.NamespacedName

	// mu is held for a whole pass, and guards the rest.
	mu sync.Mutex
	// object is the version that spec and invalid come from.
	object  *v1alpha1.Intent
	spec    spec.Spec
	invalid error

	// target and planner are nil until the spec has been valid.
	target  *target
	planner *plugin.Planner
	// held is the subject for which actuators may hold something, such as a reservation.
	held      *intent.Subject
	status    status.Record
	stored    memorystore.Entry
	events    events.History
	decisions decisions.Pending
	// removedAt is when the intent was first seen to be deleted or no longer served.
	removedAt time.Time
}

// target is the part of tracked that starts afresh when an intent names another workload.
type target struct {
	workload intent.Workload
	// planned is the subject that the planner was last given, if any.
	planned *intent.Subject
	// applied is the state that the last pass left, without its pods. It is nil unless that pass could act.
	applied *intent.Snapshot
	// unobserved names the actuators whose setting is missing from applied.
	unobserved []string
	// resizedRevision is the revision under which a resize was last tried.
	resizedRevision string

	revision workload.Revision
	settling workload.Settling
	stall    workload.Stall
	admitted admission.Template
	reach    newpods.Reach
	resizes  admission.Resizes
	writes   mode.ReplicaWrites
	checks   measure.Checks
	bounds   bounds.History
	warm     warmStart
	// discovery is nil until the intent reads the standard series, and sized while it does not size. Both are large.
	discovery *measure.Discovery
	sized     *sized
	// podStart is the last start-up time that the pods showed.
	podStart time.Duration
	// lastUnknown is when an objective was last unknown, or zero.
	lastUnknown time.Time
	// failingSince is when the plans began to fail, or zero.
	failingSince time.Time
}

func newTracked(parts *Parts, object *v1alpha1.Intent) *tracked {
	t := &tracked{parts: parts, name: names.Of(object), object: object, status: status.Load(object)}
	t.spec, t.invalid = spec.Parse(object, parts.Policy)
	t.events = events.Resume(t.status.Current)
	acting := meta.FindStatusCondition(t.status.Current.Conditions, v1alpha1.ConditionActing)
	if acting != nil && (acting.Status == metav1.ConditionTrue || acting.Reason == v1alpha1.ReasonPaused) && !parts.DryRun {
		t.assumeHeld()
	}
	return t
}

// assumeHeld notes that an earlier leader acted for the intent, so actuators may hold something for it.
func (t *tracked) assumeHeld() {
	t.held = &intent.Subject{Intent: t.name, Workload: spec.Target(t.object)}
}

// update takes in the latest version of the intent.
func (t *tracked) update(ctx context.Context, object *v1alpha1.Intent, now time.Time) {
	if !spec.Same(t.object, object) {
		t.spec, t.invalid = spec.Parse(object, t.parts.Policy)
		if t.target != nil {
			// An edit is the user's way to say that a conflict or a refusal has been dealt with.
			t.target.writes.ClearReverts()
			t.target.resizes = admission.Resizes{}
			if t.target.sized != nil {
				t.target.sized.Edited()
			}
		}
	}
	t.object = object
	if t.invalid == nil {
		t.choosePlanner(ctx)
	}
	if t.invalid != nil || (t.target != nil && t.target.workload == t.spec.Workload) {
		return
	}
	first := t.target == nil
	if !first {
		t.release(ctx)
		t.forgetLearning(ctx)
	}
	t.target = &target{workload: t.spec.Workload}
	if first && t.status.Current.Version != 0 {
		// An earlier leader served the intent, and may have just seen an unknown objective.
		t.target.lastUnknown = now
	}
}

// choosePlanner follows spec.planner. What the last planner learned stays stored, in case the intent goes back to it.
func (t *tracked) choosePlanner(ctx context.Context) {
	chosen := t.parts.Planners[t.spec.Planner]
	if t.planner != nil && t.planner != chosen {
		if err := t.save(ctx); err != nil {
			t.warn(ctx, events.MemoryUnavailable, "cannot save what the last planner learned: "+err.Error())
		}
		t.release(ctx)
		t.forgetLearning(ctx)
	}
	t.planner = chosen
}

// cleanUp follows an intent that is deleted, or handed over to another controller.
// It returns false if something failed or is paused, and should be tried again at the next sweep.
func (t *tracked) cleanUp(ctx context.Context, handedOver bool) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	now, waits := t.parts.Clock.Now(), !t.mayChange(ctx)
	if t.removedAt.IsZero() || waits {
		t.removedAt = now
	}
	t.parts.Costs.Forget(t.name)
	if t.parts.Metrics.Forget(t.name); waits && !handedOver {
		return false
	}
	if !handedOver && !t.leave(ctx) {
		return false
	}
	t.release(ctx)
	var err error
	if handedOver {
		err = errors.Join(t.save(ctx), t.saveDecisions(ctx))
	} else {
		err = errors.Join(t.parts.Store.Delete(ctx, &t.stored, t.name), t.parts.Decisions.Delete(ctx, t.name))
	}
	t.forgetLearning(ctx)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot clean up after the intent")
	}
	return (err == nil && t.held == nil) || now.Sub(t.removedAt) > cleanupTime
}

// mayChange reports whether the controller still leads, and is not paused.
func (t *tracked) mayChange(ctx context.Context) bool {
	return fence.Check(ctx) == nil && t.parts.Caches.PausedBy() == ""
}

// release has the actuators drop what they hold for the intent. After a failure or a pause, the next call tries again.
func (t *tracked) release(ctx context.Context) {
	if t.target != nil {
		t.target.applied = nil
	}
	if t.held == nil || !t.mayChange(ctx) {
		return
	}
	if err := t.parts.Actuators.Forget(ctx, *t.held); err != nil {
		klog.FromContext(ctx).Error(err, "An actuator cannot let go of the workload")
		return
	}
	t.held = nil
}

// planned returns the subject of which the planner may have learned something, or nil.
func (t *tracked) planned() *intent.Subject {
	if t.target == nil {
		return nil
	}
	return t.target.planned
}

// forgetLearning has the planner drop what it knows of the intent's present target.
func (t *tracked) forgetLearning(ctx context.Context) {
	if t.planned() != nil && t.planner.Forgetter != nil {
		t.parts.Guard.Notify(ctx, thePlanner, func() { t.planner.Forgetter.Forget(*t.target.planned) })
		t.target.planned, t.target.warm = nil, warmStart{}
	}
	t.stored.Forgotten()
}

func (t *tracked) save(ctx context.Context) error {
	if subject := t.planned(); subject != nil {
		return t.parts.Store.Save(ctx, &t.stored, *subject)
	}
	return nil
}

// warn sends a warning, unless one with its reason has just been sent.
func (t *tracked) warn(ctx context.Context, reason, message string) {
	if t.events.Allow(reason, t.parts.Clock.Now()) {
		t.parts.Events.Send(ctx, t.object, events.Warning(reason, message))
	}
}
