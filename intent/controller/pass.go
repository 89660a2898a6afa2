package controller

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/planner"
)

// stageTime bounds each stage of a pass: measuring, planning and acting, and reporting.
const stageTime = time.Minute

// reasonDryRun stands in for a reason of the Acting condition, which a dry run never writes.
const reasonDryRun = "DryRun"

// mode says whether an intent may act, in the terms of the Acting condition.
type mode struct{ reason, message string }

func (m mode) acting() bool { return m.reason == v1alpha1.ReasonActive }

// evaluation is all that one pass finds and does.
type evaluation struct {
	now  time.Time
	mode mode
	// measured is false if the intent is invalid or its workload is missing. The rest is then empty.
	measured bool
	workload workload
	snapshot intent.Snapshot
	// readings go with the snapshot's objectives.
	readings []reading
	// fixedSize says why the pods cannot be resized.
	fixedSize error
	// verticalPod names a pod that a VerticalPodAutoscaler has changed.
	verticalPod string
	// unschedulable is why a pod fits no node, or "".
	unschedulable string
	// specReplicas are the replicas of the workload's spec, of which some may be refused.
	specReplicas int32
	bounds       admission.Bounds

	// planErr is why there is no plan.
	planErr error
	outcome planner.Outcome
	// steps describe the plan's actions.
	steps []string
	// settings are those that the performed actions left.
	settings intent.Settings
}

func (c *Controller) pass(ctx context.Context, t *tracked, object *v1alpha1.Intent) {
	e := &evaluation{now: c.options.Clock.Now()}
	within(ctx, func(ctx context.Context) {
		c.follow(ctx, t, object, e.now)
		c.observe(ctx, t, e)
	})
	// Queries that a shutdown cut short say nothing about the workload.
	if ctx.Err() != nil {
		return
	}
	within(ctx, func(ctx context.Context) {
		if e.measured {
			e.mode = c.modeOf(t, e)
		}
		if !e.mode.acting() {
			c.release(ctx, t)
		}
		if e.measured {
			c.planAndAct(ctx, t, e)
		}
	})
	if ctx.Err() != nil {
		return
	}
	within(ctx, func(ctx context.Context) {
		c.report(ctx, t, e)
		c.saveIfDue(ctx, t, e.now)
	})
	c.metrics.countPass(t.status.current, c.options.Clock.Since(e.now))
}

func within(ctx context.Context, stage func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, stageTime)
	defer cancel()
	stage(ctx)
}

func (c *Controller) modeOf(t *tracked, e *evaluation) mode {
	if err := newerStatus(t.object); err != nil {
		return mode{v1alpha1.ReasonConflict, err.Error()}
	}
	if !t.spec.active {
		return mode{v1alpha1.ReasonInactive, "spec.active is false, so plans are not performed"}
	}
	if rival := c.rival(t, e); rival != "" {
		return mode{v1alpha1.ReasonConflict, rival + ", so this intent only observes"}
	}
	if e.snapshot.Observation.Settings.Replicas == 0 {
		return mode{v1alpha1.ReasonScaledToZero, "the workload has been scaled to zero, and is left so"}
	}
	if e.bounds.NoPods {
		return mode{v1alpha1.ReasonPodsRefused, e.bounds.MaxReplicas.Name + " allows no pod, so nothing is reserved or changed"}
	}
	if c.options.DryRun {
		return mode{reasonDryRun, "the controller is in a dry run"}
	}
	return mode{v1alpha1.ReasonActive, "plans are performed"}
}

func (c *Controller) planAndAct(ctx context.Context, t *tracked, e *evaluation) {
	subject := e.snapshot.Subject
	current, desired := e.snapshot.State(), e.snapshot.Desired()
	e.settings = current.Settings()
	if e.planErr == nil {
		e.planErr = c.restore(ctx, t, subject, e.now)
	}
	if e.planErr == nil {
		t.target.known = &subject
		e.planErr = c.guard(ctx, "the planner", func() error {
			plan, err := c.planner.Plan(ctx, current, desired)
			if err == nil {
				e.outcome.Plan, e.steps = plan, c.describe(plan.Actions, e.settings)
			}
			return err
		})
	}
	if e.mode.acting() {
		t.held = &subject
		c.perform(ctx, t, e, current)
		left := e.snapshot
		left.Pods, left.Observation.Settings = nil, e.settings
		t.target.left = &left
		err := c.maintain(ctx, t, intent.Derive(current, intent.WithSettings(e.settings)))
		if errors.Is(err, actuator.ErrInfeasible) || errors.Is(err, actuator.ErrDeferred) || errors.Is(err, actuator.ErrNotAdmitted) {
			c.handleStuckResize(ctx, t, e, err)
		}
	}
	c.trace(ctx, Pass{Current: current, Desired: desired, Mode: e.mode.reason, Outcome: e.outcome, Err: e.planErr})
	if reviewer, ok := c.planner.(planner.Reviewer); ok && e.planErr == nil {
		c.notify(ctx, "the planner", func() { reviewer.Review(ctx, current, e.outcome) })
	}
}

// upkeep lets the actuators tend new pods without waiting for the next pass.
func (c *Controller) upkeep(ctx context.Context, t *tracked) {
	if t.target == nil || t.target.left == nil {
		return
	}
	w, ok := c.caches.workload(t.target.workload)
	// A new template may call for other settings, which only a pass can work out.
	if !ok || t.target.revision.of(w) != t.target.left.Observation.Revision {
		c.schedule.passNow(t.name)
		return
	}
	snapshot := *t.target.left
	snapshot.Observation.Time = c.options.Clock.Now()
	pods, _ := c.caches.podsOf(w)
	// This is the only time that a new pod is seen as it was admitted.
	if c.followAdmission(t, w, snapshot.Subject.Container, pods, snapshot.Observation.Time) {
		c.schedule.passNow(t.name)
		return
	}
	snapshot.Pods = c.podStates(pods, snapshot.Observation.Time)
	within(ctx, func(ctx context.Context) { _ = c.maintain(ctx, t, snapshot.State()) })
}

// maintain has already reported the errors that it returns.
func (c *Controller) maintain(ctx context.Context, t *tracked, state intent.State) (failures error) {
	for _, each := range c.actuators {
		maintainer, ok := each.Actuator.(actuator.Maintainer)
		if !ok || slices.Contains(t.target.unobserved, each.Name()) || (each.setsCPU && !t.ownsSize(state)) {
			continue
		}
		err := c.guard(ctx, each.Name(), func() error { return maintainer.Maintain(ctx, state) })
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			c.warn(ctx, t, eventUpkeepFailed, each.Name()+": "+err.Error())
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// guard runs a plug-in's code, and turns a panic into an error.
func (c *Controller) guard(ctx context.Context, who string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", who, cause)
			c.metrics.panics.Inc()
			klog.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return call()
}

// notify is guard for a call with no result. A panic in it is only logged.
func (c *Controller) notify(ctx context.Context, who string, call func()) {
	_ = c.guard(ctx, who, func() error {
		call()
		return nil
	})
}
