package controller

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// cleanupTime is how long the controller keeps trying to clean up after an intent.
const cleanupTime = time.Hour

// tracked is what the controller remembers of one intent between passes.
type tracked struct {
	name types.NamespacedName
	// summary is for the metrics, which must not wait for a pass.
	summary atomic.Pointer[summary]

	// mu is held for a whole pass, and guards the rest.
	mu sync.Mutex
	// object is the version that spec and invalid come from.
	object  *v1alpha1.Intent
	spec    spec
	invalid error

	// target is nil until the spec has been valid.
	target *target
	// held is the subject for which actuators may hold something.
	held   *intent.Subject
	status statusRecord
	memory memoryRecord
	story  story
	// departedAt is when the intent was first seen to be gone.
	departedAt time.Time
}

// target is the part of tracked that starts afresh when an intent names another workload.
type target struct {
	workload intent.Workload
	// known is the subject that the planner was last given, if any.
	known *intent.Subject
	// left is the state as the last pass left it, without its pods. It is nil unless that pass could act.
	left *intent.Snapshot
	// unobserved names the actuators whose setting is missing from left.
	unobserved []string
	// resized is the revision under which a resize was last tried.
	resized string

	revision    revision
	settling    settling
	replicas    replicaLedger
	admitted    admission.Template
	resizes     admission.Resizes
	stall       stall
	release     release
	checks      []objectiveCheck
	podStart    time.Duration
	lastUnknown time.Time
}

// reconcile brings one intent up to date, with a whole pass or only with upkeep.
func (c *Controller) reconcile(ctx context.Context, name types.NamespacedName, wholePass bool) {
	ctx = klog.NewContext(ctx, klog.LoggerWithValues(klog.FromContext(ctx), "intent", name))
	object, exists := get[*v1alpha1.Intent](c.caches.intents, name)
	served := exists && c.serves(object)
	c.mu.Lock()
	t := c.tracked[name]
	c.mu.Unlock()
	if t != nil && (!served || t.object.UID != object.UID || !t.departedAt.IsZero()) {
		handedOver := exists && t.object.UID == object.UID && object.DeletionTimestamp == nil
		// An intent that takes the name cannot wait for the old one's cleanup to succeed.
		c.retire(ctx, t, handedOver, served)
		t = nil
	}
	if !served {
		return
	}
	if t == nil {
		t, wholePass = c.track(object), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if wholePass {
		c.pass(ctx, t, object)
	} else if sameSpec(t.object, object) {
		c.upkeep(ctx, t)
	}
}

func (c *Controller) track(object *v1alpha1.Intent) *tracked {
	t := &tracked{name: nameOf(object), object: object}
	t.spec, t.invalid = parseSpec(object, c.options)
	t.status.load(object)
	t.story.resume(t.status.current)
	if meta.IsStatusConditionTrue(t.status.current.Conditions, v1alpha1.ConditionActing) && !c.options.DryRun {
		t.inherit()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tracked[t.name] = t
	return t
}

// inherit notes that an earlier leader acted for the intent, so actuators may hold something for it.
func (t *tracked) inherit() {
	t.held = &intent.Subject{Intent: t.name, Workload: targetOf(t.object)}
}

// follow takes in the latest version of the intent.
func (c *Controller) follow(ctx context.Context, t *tracked, object *v1alpha1.Intent, now time.Time) {
	if !sameSpec(t.object, object) {
		t.spec, t.invalid = parseSpec(object, c.options)
		if t.target != nil {
			// An edit is the user's way to say that a conflict has been dealt with.
			t.target.replicas.forgive()
			t.target.resizes = admission.Resizes{}
		}
	}
	t.object = object
	if t.invalid != nil || (t.target != nil && t.target.workload == t.spec.workload) {
		return
	}
	first := t.target == nil
	if !first {
		c.release(ctx, t)
		c.forgetLearning(ctx, t)
	}
	t.target = &target{workload: t.spec.workload}
	if first && t.status.current.Version != 0 {
		// An earlier leader served the intent, and what it saw last is lost.
		t.target.lastUnknown = now
	}
}

// retire cleans up after an intent that is deleted, or handed over to another
// controller. What fails is tried again at each sweep, unless this is the last chance.
func (c *Controller) retire(ctx context.Context, t *tracked, handedOver, lastChance bool) {
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	t.mu.Lock()
	defer t.mu.Unlock()
	now := c.options.Clock.Now()
	if t.departedAt.IsZero() {
		t.departedAt = now
	}
	t.summary.Store(nil)
	c.release(ctx, t)
	var err error
	if handedOver {
		err = c.save(ctx, t)
	} else {
		err = c.deleteMemory(ctx, t)
	}
	c.forgetLearning(ctx, t)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot clean up after the intent")
	}
	if (err == nil && t.held == nil) || lastChance || now.Sub(t.departedAt) > cleanupTime {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.tracked, t.name)
	}
}

// release has the actuators drop what they hold for the intent. After a failure, the next call tries again.
func (c *Controller) release(ctx context.Context, t *tracked) {
	if t.target != nil {
		t.target.left = nil
	}
	if t.held == nil {
		return
	}
	var err error
	for _, each := range c.actuators {
		if forgetter, ok := each.Actuator.(actuator.Forgetter); ok {
			err = errors.Join(err, c.guard(ctx, each.Name(), func() error { return forgetter.Forget(ctx, *t.held) }))
		}
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "An actuator cannot let go of the workload")
		return
	}
	t.held = nil
}
