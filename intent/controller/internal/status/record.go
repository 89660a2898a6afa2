package status

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	version = 1
	// annotation holds the status where IDO's CRD, which has none, is installed.
	annotation = "trimtab.dev/status"

	// A value that has drifted by driftShare is written after driftDelay, and any
	// smaller difference after refreshDelay.
	driftShare   = 0.1
	driftDelay   = time.Minute
	refreshDelay = 10 * time.Minute
)

// Record holds an intent's status, which the controller trusts over its cache.
type Record struct {
	// Current is the status as it should be stored.
	Current v1alpha1.IntentStatus

	written   v1alpha1.IntentStatus
	writtenAt time.Time
	checkedAt time.Time
	// resourceVersion is the one that our last write made.
	resourceVersion string
	// writeFailed is true after a failed write, which may have happened all the same.
	writeFailed bool
}

// Load returns the record of what an intent has stored. It is empty if a later release wrote it.
func Load(object *v1alpha1.Intent) Record {
	if CheckVersion(object) != nil {
		return Record{}
	}
	stored := storedStatus(object)
	return Record{Current: stored, written: stored}
}

func storedStatus(object *v1alpha1.Intent) v1alpha1.IntentStatus {
	text, annotated := object.Annotations[annotation]
	if object.Status.Version != 0 || !annotated {
		return object.Status
	}
	var status v1alpha1.IntentStatus
	// A damaged annotation is written afresh, unless its version says that a later release wrote it.
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		var header struct{ Version int32 }
		if json.Unmarshal([]byte(text), &header) != nil || header.Version <= version {
			return v1alpha1.IntentStatus{}
		}
		return v1alpha1.IntentStatus{Version: header.Version}
	}
	return status
}

// CheckVersion returns an error if a later release wrote the status. It may hold
// choices that this one cannot read, so the workload is left alone too.
func CheckVersion(object *v1alpha1.Intent) error {
	if stored := storedStatus(object).Version; stored > version {
		return fmt.Errorf("the status has version %d, from a newer controller; this one reads version %d, and only observes", stored, version)
	}
	return nil
}

// LastActed is when a plan last changed the workload, or zero.
func (r *Record) LastActed() time.Time {
	if plan := r.Current.LastPlan; plan != nil && plan.Performed > 0 {
		return plan.Time.Time
	}
	return time.Time{}
}

// Due reports whether the status should be written now.
func (r *Record) Due(cached *v1alpha1.Intent, now time.Time) bool {
	switch {
	case r.writeFailed || urgent(r.written, r.Current):
		return true
	case now.Sub(r.writtenAt) >= driftDelay && drifted(r.written, r.Current):
		return true
	case now.Sub(r.writtenAt) < refreshDelay || now.Sub(r.checkedAt) < refreshDelay:
		return false
	}
	// Comparing with the cache also repairs a status that someone else has changed,
	// and moves one out of its annotation once the CRD has a place for it.
	r.checkedAt = now
	return !equality.Semantic.DeepEqual(cached.Status, r.Current)
}

// urgent is true for a difference that people or the next leader must know at once.
func urgent(a, b v1alpha1.IntentStatus) bool {
	sameVerdict := func(a, b metav1.Condition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
	}
	sameKind := func(a, b v1alpha1.ObjectiveStatus) bool {
		return a.Name == b.Name && (a.Value == nil) == (b.Value == nil)
	}
	newlyPerformed := b.LastPlan != nil && b.LastPlan.Performed > 0 &&
		(a.LastPlan == nil || !a.LastPlan.Time.Equal(&b.LastPlan.Time) || !samePlan(a.LastPlan, b.LastPlan))
	return a.Sleep != b.Sleep && !equality.Semantic.DeepEqual(a.Sleep, b.Sleep) || !sameBounds(a.Bounds, b.Bounds) || !sameSizes(a.Sizing, b.Sizing) ||
		a.Version != b.Version || a.ObservedGeneration != b.ObservedGeneration ||
		!slices.EqualFunc(a.Conditions, b.Conditions, sameVerdict) || !slices.EqualFunc(a.Objectives, b.Objectives, sameKind) ||
		!sameMetrics(a.Metrics, b.Metrics) || !sameCPU(a.CPU, b.CPU) || (a.LastPlan == nil) != (b.LastPlan == nil) || newlyPerformed
}

// sameBounds leaves out the message and the times, which can change at every pass.
func sameBounds(a, b *v1alpha1.BoundsStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.MinReplicas == b.MinReplicas && a.MaxReplicas == b.MaxReplicas &&
		slices.EqualFunc(a.Windows, b.Windows, func(a, b v1alpha1.WindowStatus) bool { return a.Phase == b.Phase })
}

// drifted is true for a difference that can wait a little. It is called only if none is urgent, so the two have the same shape.
func drifted(a, b v1alpha1.IntentStatus) bool {
	for i, each := range a.Objectives {
		if other := b.Objectives[i]; each.Reason != other.Reason || (each.Value != nil && apart(*each.Value, *other.Value)) {
			return true
		}
	}
	for i, each := range a.Conditions {
		// The message of Met repeats the values.
		if each.Type != v1alpha1.ConditionMet && each.Message != b.Conditions[i].Message {
			return true
		}
	}
	if KillCount(a.MemoryKills) != KillCount(b.MemoryKills) || costDrifted(a.Cost, b.Cost) || metricsDrifted(a.Metrics, b.Metrics) {
		return true
	}
	if a.Bounds != nil && a.Bounds.Message != b.Bounds.Message || sizingDrifted(a.Sizing, b.Sizing) {
		return true
	}
	return holdingReason(&a) != holdingReason(&b) || a.LastPlan != nil && (!samePlan(a.LastPlan, b.LastPlan) || apart(a.LastPlan.HourlyCost, b.LastPlan.HourlyCost))
}

// holdingReason is the reason of a plan with no actions, or "". That of any other quotes measurements, which move at every pass.
func holdingReason(status *v1alpha1.IntentStatus) string {
	if plan := status.LastPlan; plan != nil && len(plan.Actions) > 0 && plan.Reason == status.PlanReason {
		return ""
	}
	return status.PlanReason
}

func apart(a, b float64) bool { return math.Abs(a-b) > driftShare*max(math.Abs(a), math.Abs(b)) }

func samePlan(a, b *v1alpha1.PlanStatus) bool {
	return a.Performed == b.Performed && a.Error == b.Error && slices.Equal(a.Actions, b.Actions)
}

func sameCPU(a, b *v1alpha1.CPUStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Workload == b.Workload && a.Container == b.Container && a.Request.MilliValue() == b.Request.MilliValue() &&
		spec.MilliCPU(a.Admitted, 0) == spec.MilliCPU(b.Admitted, 0)
}
