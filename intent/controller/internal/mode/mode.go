// Package mode decides whether an intent may act or only observes, chiefly by whether
// anything else scales its workload. It does no I/O.
package mode

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// ReasonDryRun stands in for a reason of the Acting condition, which a dry run never writes.
const ReasonDryRun = "DryRun"

// Mode says whether an intent may act, in the terms of the Acting condition.
type Mode struct{ Reason, Message string }

// Acting reports whether plans are performed.
func (m Mode) Acting() bool { return m.Reason == v1alpha1.ReasonActive }

// Facts are what the mode of a valid intent with a workload depends on.
type Facts struct {
	// NewerStatus is set if a later release wrote the intent's status.
	NewerStatus    error
	Active, DryRun bool
	// Conflict is the result of the function of that name.
	Conflict string
	Bounds   *admission.Bounds
	// PausedBy is what pauses the controller, or empty.
	PausedBy string
	// Asleep is true if the controller itself has scaled the workload to zero.
	Asleep bool
}

// Decide returns the first reason not to act, or else the active mode.
func Decide(facts Facts) Mode {
	decided := firstReason(facts)
	if facts.Asleep && !decided.Acting() && decided.Reason != v1alpha1.ReasonConflict {
		decided.Message += "; the workload is asleep, and cannot wake meanwhile"
	}
	return decided
}

func firstReason(facts Facts) Mode {
	switch {
	case facts.NewerStatus != nil:
		return Mode{v1alpha1.ReasonConflict, facts.NewerStatus.Error()}
	case !facts.Active:
		return Mode{v1alpha1.ReasonInactive, "spec.active is false, so plans are not performed"}
	case facts.Conflict != "":
		return Mode{v1alpha1.ReasonConflict, facts.Conflict + ", so this intent only observes"}
	case facts.Bounds.Settings.Replicas == 0 && !facts.Asleep:
		return Mode{v1alpha1.ReasonScaledToZero, "the workload has been scaled to zero, and is left so"}
	case facts.Bounds.NoPods:
		return Mode{v1alpha1.ReasonPodsRefused, facts.Bounds.MaxReplicas.Name + " allows no pod, so nothing is reserved or changed"}
	case facts.PausedBy != "":
		return Mode{v1alpha1.ReasonPaused, "plans are not performed, because " + facts.PausedBy}
	case facts.DryRun:
		return Mode{ReasonDryRun, "the controller is in a dry run"}
	}
	return Mode{v1alpha1.ReasonActive, "plans are performed"}
}

// Scaler is an autoscaler, and what it targets. The zero Scaler is none.
type Scaler struct {
	Name   string
	Target intent.Workload
}

// Scalers are the things that target one workload.
type Scalers struct {
	Horizontal, Vertical Scaler
	// VerticalsWatched is false if VerticalPodAutoscalers cannot be listed. VerticalPod,
	// a pod that one has changed, is then the only sign of them.
	VerticalsWatched bool
	VerticalPod      string
	// Intents include those that other controllers serve.
	Intents []*v1alpha1.Intent
	// RevertedTo is the result of ReplicaWrites.RevertedTo.
	RevertedTo *int32
}

// Conflict says what else scales an intent's workload, or returns "".
func Conflict(ours *v1alpha1.Intent, w workload.Workload, scalers Scalers, policy spec.Policy) string {
	switch manager, owner := metav1.GetControllerOfNoCopy(w.Object), owningIntent(ours, scalers.Intents, policy); {
	case manager != nil && w.Kind == intent.ReplicaSet:
		return fmt.Sprintf("%s %s manages %s", manager.Kind, manager.Name, w.Workload)
	case scalers.Horizontal.Name != "" && len(ours.Spec.Objectives) == 0:
		return fmt.Sprintf("HorizontalPodAutoscaler %s scales %s by its use of a request that spec.sizing would change (size only the other resource, or give it an averageValue)",
			scalers.Horizontal.Name, scalers.Horizontal.Target)
	case scalers.Horizontal.Name != "":
		return fmt.Sprintf("HorizontalPodAutoscaler %s scales %s", scalers.Horizontal.Name, scalers.Horizontal.Target)
	case scalers.Vertical.Name != "":
		return fmt.Sprintf("VerticalPodAutoscaler %s resizes %s", scalers.Vertical.Name, scalers.Vertical.Target)
	case !scalers.VerticalsWatched && scalers.VerticalPod != "":
		return "a VerticalPodAutoscaler has resized pod " + scalers.VerticalPod
	case owner != ours:
		return fmt.Sprintf("Intent %s was first to target %s", names.Of(owner), spec.Target(owner))
	case scalers.RevertedTo != nil:
		return fmt.Sprintf("another writer keeps setting the replicas of %s back to %d", w.Workload, *scalers.RevertedTo)
	}
	return ""
}

// isOlder goes by name between two intents of the same second.
func isOlder(a, b *v1alpha1.Intent) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), names.Compare(names.Of(a), names.Of(b))) < 0
}

// owningIntent returns the oldest intent that is valid and active, or ours if none is older.
func owningIntent(ours *v1alpha1.Intent, others []*v1alpha1.Intent, policy spec.Policy) *v1alpha1.Intent {
	owner := ours
	for _, other := range others {
		if !isOlder(other, owner) || other.DeletionTimestamp != nil {
			continue
		}
		if parsed, err := spec.Parse(other, policy); err == nil && parsed.Active {
			owner = other
		}
	}
	return owner
}
