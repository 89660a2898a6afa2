package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
)

// Reasons of Events, beside those of the two conditions.
const (
	eventPerformed    = "Performed"
	eventProposed     = "Proposed"
	eventRefused      = "Refused"
	eventUpkeepFailed = "UpkeepFailed"
	eventResizeUndone = "ResizeUndone"
	eventReplicasOnly = "ReplicasOnly"
	eventPlaceholder  = "Placeholder"
	eventLimitsCut    = "LimitsNarrowed"
	eventSuspect      = "SuspectMeasurement"
	eventMemory       = "MemoryUnavailable"
)

const (
	// repeatDelay is the least time between two Events of one reason on one intent. Actions are always told.
	repeatDelay = 5 * time.Minute
	// reminderDelay is when a lasting problem is told again, since Events expire after an hour.
	reminderDelay = 50 * time.Minute
)

// story is what has been told of one intent.
type story struct {
	// met and acting are the reasons of the conditions that were told last.
	met, acting string
	proposal    string
	told        map[string]time.Time
}

// resume takes up the story where an earlier leader left it.
func (s *story) resume(status v1alpha1.IntentStatus) {
	s.acting, s.told = v1alpha1.ReasonActive, map[string]time.Time{}
	for _, condition := range status.Conditions {
		if last := s.lastReason(condition.Type); last != nil {
			*last = condition.Reason
		}
	}
}

func (s *story) lastReason(conditionType string) *string {
	switch conditionType {
	case v1alpha1.ConditionMet:
		return &s.met
	case v1alpha1.ConditionActing:
		return &s.acting
	}
	return nil
}

// mayTell reports whether a reason has rested for the delay, and if so starts its next rest.
func (s *story) mayTell(reason string, now time.Time, delay time.Duration) bool {
	if last, told := s.told[reason]; told && now.Sub(last) < delay {
		return false
	}
	s.told[reason] = now
	return true
}

// narrate tells what is new since the last pass.
func (c *Controller) narrate(ctx context.Context, t *tracked, e *evaluation) {
	for _, condition := range t.status.current.Conditions {
		c.tellCondition(ctx, t, condition, e.now)
	}
	if !e.measured {
		return
	}
	remind := func(applies bool, reason string, message func() string) {
		if applies && t.story.mayTell(reason, e.now, reminderDelay) {
			c.tell(ctx, t, corev1.EventTypeWarning, reason, message())
		}
	}
	remind(e.fixedSize != nil, eventReplicasOnly, func() string { return "CPU will not be planned: " + e.fixedSize.Error() })
	remind(t.spec.narrowed, eventLimitsCut, func() string {
		limits := t.spec.limits
		return fmt.Sprintf("the operator's bounds narrow spec.limits to %d to %d replicas, of %v to %v of CPU",
			limits.MinReplicas, limits.MaxReplicas, limits.MinCPU, limits.MaxCPU)
	})
	limited := meta.FindStatusCondition(t.status.current.Conditions, v1alpha1.ConditionLimited)
	remind(limited != nil, v1alpha1.ConditionLimited, func() string { return limited.Message })
	for i, each := range e.snapshot.Objectives {
		finding := e.readings[i].finding
		remind(finding.Message != "", eventSuspect, func() string { return each.Name + ": " + finding.Message })
		remind(each.Value.Placeholder() && each.Value.Type == kpi.Latency, eventPlaceholder, func() string {
			return each.Name + " has a target of 0, so it is measured but not pursued"
		})
	}
	c.tellPlan(ctx, t, e)
}

// tellCondition tells a change once its reason has rested, so a flapping condition is told seldom but ends up right.
func (c *Controller) tellCondition(ctx context.Context, t *tracked, condition metav1.Condition, now time.Time) {
	last := t.story.lastReason(condition.Type)
	if last == nil {
		return
	}
	kind := corev1.EventTypeWarning
	if condition.Status == metav1.ConditionTrue || condition.Reason == v1alpha1.ReasonInactive || condition.Reason == reasonDryRun {
		kind = corev1.EventTypeNormal
	}
	delay := repeatDelay
	if *last == condition.Reason {
		if kind == corev1.EventTypeNormal {
			return
		}
		delay = reminderDelay
	}
	if t.story.mayTell(condition.Reason, now, delay) {
		*last = condition.Reason
		c.tell(ctx, t, kind, condition.Reason, condition.Message)
	}
}

func (c *Controller) tellPlan(ctx context.Context, t *tracked, e *evaluation) {
	explain := func(steps []string) string {
		text, reason := strings.Join(steps, ", "), e.outcome.Plan.Reason
		switch {
		case reason == "":
			return text
		case len(steps) == len(e.steps) && strings.Contains(reason, "→"):
			// The planner's line already gives the changes.
			return reason
		}
		return text + " (" + reason + ")"
	}
	if e.outcome.Performed > 0 {
		c.tell(ctx, t, corev1.EventTypeNormal, eventPerformed, explain(e.steps[:e.outcome.Performed]))
	}
	if errors.Is(e.outcome.Err, ErrRefused) {
		c.warn(ctx, t, eventRefused, e.outcome.Err.Error())
	}
	if e.mode.acting() || len(e.steps) == 0 {
		t.story.proposal = ""
		return
	}
	// A dry run has only its log, so it tells each new proposal at once.
	proposal := strings.Join(e.steps, ", ")
	if proposal != t.story.proposal && (c.options.DryRun || t.story.mayTell(eventProposed, e.now, repeatDelay)) {
		t.story.proposal = proposal
		c.tell(ctx, t, corev1.EventTypeNormal, eventProposed, "not performed: "+explain(e.steps))
	}
}

// warn tells of a problem, unless one of its kind has just been told.
func (c *Controller) warn(ctx context.Context, t *tracked, reason, message string) {
	if t.story.mayTell(reason, c.options.Clock.Now(), repeatDelay) {
		c.tell(ctx, t, corev1.EventTypeWarning, reason, message)
	}
}

func (c *Controller) tell(ctx context.Context, t *tracked, kind, reason, message string) {
	logger := klog.FromContext(ctx)
	if kind == corev1.EventTypeNormal && !c.options.DryRun {
		logger = logger.V(1)
	}
	message = clip(message)
	logger.Info(reason, "message", message)
	c.emit(reference("Intent", t.object), kind, reason, message)
}

func (c *Controller) emit(about *corev1.ObjectReference, kind, reason, message string) {
	if c.recorder != nil && !c.options.DryRun {
		c.recorder.Event(about, kind, reason, message)
	}
}

// reference spares the recorder a scheme that knows our kinds.
func reference(kind string, object metav1.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: kind,
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
	}
}
