// Package events decides which Kubernetes Events a pass gives rise to, without repeating
// itself. Only the Sender does I/O.
package events

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/safety"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

// Reasons of Events, beside those of the conditions.
const (
	UpkeepFailed       = "UpkeepFailed"
	ResizeUndone       = "ResizeUndone"
	Resized            = "Resized"
	Recommended        = "Recommended"
	MemoryUnavailable  = "MemoryUnavailable"
	DecisionsNotStored = "DecisionsNotStored"
	Woken              = "Woken"
	WakeFailed         = "WakeFailed"

	performed      = "Performed"
	proposed       = "Proposed"
	refused        = "Refused"
	replicasOnly   = "ReplicasOnly"
	placeholder    = "Placeholder"
	limitsNarrowed = "LimitsNarrowed"
	suspect        = "SuspectMeasurement"
)

const (
	// repeatDelay is the least time between two Events of one reason on one intent. Actions are always reported.
	repeatDelay = 5 * time.Minute
	// reminderDelay is when a lasting problem is reported again, since Events expire after an hour.
	reminderDelay = 50 * time.Minute
)

// Event is one Kubernetes Event.
type Event struct{ Type, Reason, Message string }

// Warning returns an Event of that type.
func Warning(reason, message string) Event { return Event{corev1.EventTypeWarning, reason, message} }

// History remembers the Events that have been sent for one intent.
type History struct {
	// met and acting are the reasons of the conditions that were reported last.
	met, acting string
	proposal    string
	// kills is how many of the status's have been reported.
	kills int32
	sent  map[string]time.Time
}

// Resume returns the history that an earlier leader's status implies, so that a new leader repeats no Event.
func Resume(stored v1alpha1.IntentStatus) History {
	h := History{acting: v1alpha1.ReasonActive, kills: status.KillCount(stored.MemoryKills), sent: map[string]time.Time{}}
	for _, condition := range stored.Conditions {
		if last := h.lastReason(condition.Type); last != nil {
			*last = condition.Reason
		}
	}
	return h
}

func (h *History) lastReason(conditionType string) *string {
	switch conditionType {
	case v1alpha1.ConditionMet:
		return &h.met
	case v1alpha1.ConditionActing:
		return &h.acting
	}
	return nil
}

// Allow reports whether an Event of the reason may be sent now. If so, it counts as sent.
func (h *History) Allow(reason string, now time.Time) bool {
	return h.allowAfter(repeatDelay, reason, now)
}

func (h *History) allowAfter(delay time.Duration, reason string, now time.Time) bool {
	if last, sent := h.sent[reason]; sent && now.Sub(last) < delay {
		return false
	}
	h.sent[reason] = now
	return true
}

// AfterPass returns the Events for what is new since the last pass. They count as sent.
func (h *History) AfterPass(result *status.Result, conditions []metav1.Condition) (events []Event) {
	for _, condition := range conditions {
		// Every wake begins without the pods' values. If they stay missing, that is reported once they are due.
		if condition.Reason != v1alpha1.ReasonNotMeasured || !result.Stated.Waking {
			events = append(events, h.ofCondition(condition, result.Time)...)
		}
	}
	if !result.Measured {
		return events
	}
	return slices.Concat(events, h.reminders(result, conditions), h.ofPlan(result))
}

// ofCondition delays the Event for a change whose reason was sent lately. A condition that
// flaps then causes few Events, and the last of them still matches its final state.
func (h *History) ofCondition(condition metav1.Condition, now time.Time) []Event {
	last := h.lastReason(condition.Type)
	if last == nil {
		return nil
	}
	kind := corev1.EventTypeWarning
	if condition.Status == metav1.ConditionTrue || condition.Reason == v1alpha1.ReasonInactive || condition.Reason == mode.ReasonDryRun {
		kind = corev1.EventTypeNormal
	}
	delay := repeatDelay
	if *last == condition.Reason {
		if kind == corev1.EventTypeNormal {
			return nil
		}
		delay = reminderDelay
	}
	if !h.allowAfter(delay, condition.Reason, now) {
		return nil
	}
	*last = condition.Reason
	return []Event{{kind, condition.Reason, condition.Message}}
}

// reminders are the warnings about problems that last.
func (h *History) reminders(result *status.Result, conditions []metav1.Condition) (events []Event) {
	due := func(reason string) bool { return h.allowAfter(reminderDelay, reason, result.Time) }
	if result.NotResizable != nil && len(result.Spec.Objectives) > 0 && due(replicasOnly) {
		events = append(events, Warning(replicasOnly, "CPU will not be planned: "+result.NotResizable.Error()))
	}
	if limits := result.Spec.Limits; result.Spec.Narrowed && due(limitsNarrowed) {
		events = append(events, Warning(limitsNarrowed, fmt.Sprintf("the operator's bounds narrow spec.limits to %d to %d replicas, of %v to %v of CPU",
			limits.MinReplicas, limits.MaxReplicas, limits.MinCPU, limits.MaxCPU)))
	}
	if limited := meta.FindStatusCondition(conditions, v1alpha1.ConditionLimited); limited != nil && due(limited.Type) {
		events = append(events, Warning(limited.Type, limited.Message))
	}
	for i, each := range result.Snapshot.Objectives {
		if finding := result.Readings[i].Finding.Message; finding != "" && due(suspect) {
			events = append(events, Warning(suspect, each.Name+": "+finding))
		}
		if each.Value.Placeholder() && kpitype.Of(each.Value.Type).IsLatency && due(placeholder) {
			events = append(events, Warning(placeholder, each.Name+" has a target of 0, so it is measured but not pursued"))
		}
	}
	return events
}

func (h *History) ofPlan(result *status.Result) (events []Event) {
	outcome := result.Outcome
	if outcome.Performed > 0 {
		events = append(events, Event{corev1.EventTypeNormal, performed, explain(result, outcome.Performed)})
	}
	if errors.Is(outcome.Err, safety.ErrRefused) && h.Allow(refused, result.Time) {
		events = append(events, Warning(refused, outcome.Err.Error()))
	}
	return events
}

// ProposalChanged reports whether an intent that is not acting would now do something else than was
// last reported, which may be nothing. If so, the new proposal counts as reported.
func (h *History) ProposalChanged(result *status.Result, dryRun bool) bool {
	if result.Mode.Acting() {
		h.proposal = ""
		return false
	}
	// A dry run has only its log, so it reports each new proposal at once.
	proposal := strings.Join(result.Steps, ", ")
	if proposal == h.proposal || proposal != "" && !dryRun && !h.Allow(proposed, result.Time) {
		return false
	}
	h.proposal = proposal
	return true
}

// Proposal returns the Event for a plan that has steps and is not performed.
func Proposal(result *status.Result) Event {
	return Event{corev1.EventTypeNormal, proposed, "not performed: " + explain(result, len(result.Steps))}
}

// explain gives a plan's first steps, with the planner's reason.
func explain(result *status.Result, steps int) string {
	text, reason := strings.Join(result.Steps[:steps], ", "), result.Outcome.Plan.Reason
	switch {
	case reason == "":
		return text
	case steps == len(result.Steps) && strings.Contains(reason, "→"):
		// The planner's line already gives the changes.
		return reason
	}
	return text + " (" + reason + ")"
}
