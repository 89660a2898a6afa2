package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	statusVersion = 1
	// statusAnnotation holds the status where IDO's CRD, which has none, is installed.
	statusAnnotation = "trimtab.dev/status"

	// A value that has drifted by driftShare is written after driftDelay, and any
	// smaller difference after refreshDelay.
	driftShare   = 0.1
	driftDelay   = time.Minute
	refreshDelay = 10 * time.Minute
)

// statusRecord holds an intent's status, which the controller trusts over its cache.
type statusRecord struct {
	current, written v1alpha1.IntentStatus
	writtenAt        time.Time
	checkedAt        time.Time
	// version is the resource version that our last write made.
	version string
	// doubtful is true after a failed write, which may have happened all the same.
	doubtful bool
}

func (r *statusRecord) load(object *v1alpha1.Intent) {
	if newerStatus(object) == nil {
		r.current = storedStatus(object)
		r.written = r.current
	}
}

func storedStatus(object *v1alpha1.Intent) v1alpha1.IntentStatus {
	annotation, annotated := object.Annotations[statusAnnotation]
	if object.Status.Version != 0 || !annotated {
		return object.Status
	}
	var status v1alpha1.IntentStatus
	// An annotation that is damaged is written afresh, unless its version says that it is not ours to judge.
	if err := json.Unmarshal([]byte(annotation), &status); err != nil {
		var header struct{ Version int32 }
		if json.Unmarshal([]byte(annotation), &header) != nil || header.Version <= statusVersion {
			return v1alpha1.IntentStatus{}
		}
		return v1alpha1.IntentStatus{Version: header.Version}
	}
	return status
}

// newerStatus returns an error if a later release wrote the status. It may hold
// choices that this one cannot read, so the workload is left alone too.
func newerStatus(object *v1alpha1.Intent) error {
	if version := storedStatus(object).Version; version > statusVersion {
		return fmt.Errorf("the status has version %d, from a newer controller; this one reads version %d, and only observes", version, statusVersion)
	}
	return nil
}

// lastActed is when a plan last changed the workload, or zero.
func (r *statusRecord) lastActed() time.Time {
	if plan := r.current.LastPlan; plan != nil && plan.Performed > 0 {
		return plan.Time.Time
	}
	return time.Time{}
}

// due reports whether the status should be written now.
func (r *statusRecord) due(cached *v1alpha1.Intent, now time.Time) bool {
	switch {
	case r.doubtful || decisive(r.written, r.current):
		return true
	case now.Sub(r.writtenAt) >= driftDelay && drifted(r.written, r.current):
		return true
	case now.Sub(latest(r.writtenAt, r.checkedAt)) < refreshDelay:
		return false
	}
	// Comparing with the cache also repairs a status that someone else has changed,
	// and moves one out of its annotation once the CRD has a place for it.
	r.checkedAt = now
	return !equality.Semantic.DeepEqual(cached.Status, r.current)
}

// decisive is true for a difference that people or the next leader must know at once.
func decisive(a, b v1alpha1.IntentStatus) bool {
	sameVerdict := func(a, b metav1.Condition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
	}
	sameKind := func(a, b v1alpha1.ObjectiveStatus) bool {
		return a.Name == b.Name && (a.Value == nil) == (b.Value == nil)
	}
	newlyPerformed := b.LastPlan != nil && b.LastPlan.Performed > 0 &&
		(a.LastPlan == nil || !a.LastPlan.Time.Equal(&b.LastPlan.Time) || !samePlan(a.LastPlan, b.LastPlan))
	return a.Version != b.Version || a.ObservedGeneration != b.ObservedGeneration ||
		!slices.EqualFunc(a.Conditions, b.Conditions, sameVerdict) || !slices.EqualFunc(a.Objectives, b.Objectives, sameKind) ||
		!sameCPU(a.CPU, b.CPU) || (a.LastPlan == nil) != (b.LastPlan == nil) || newlyPerformed
}

// drifted is true for a difference that can wait a little. It follows decisive, so the two have the same shape.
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
	return a.LastPlan != nil && (!samePlan(a.LastPlan, b.LastPlan) || apart(a.LastPlan.HourlyCost, b.LastPlan.HourlyCost))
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
		milliCPU(a.Admitted, 0) == milliCPU(b.Admitted, 0)
}

// writeStatus stores the current status, in an annotation if the CRD has no place for it.
func (c *Controller) writeStatus(ctx context.Context, t *tracked, now time.Time) error {
	record := &t.status
	record.current.Version = statusVersion
	updated := t.object.DeepCopy()
	record.current.DeepCopyInto(&updated.Status)
	if order, err := resourceversion.CompareResourceVersion(record.version, updated.ResourceVersion); err == nil && order > 0 {
		updated.ResourceVersion = record.version
	}
	stored, err := c.intents.Intents(t.name.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: component})
	if apierrors.IsNotFound(err) {
		stored, err = c.annotateStatus(ctx, updated, &updated.Status)
	} else if err == nil && metav1.HasAnnotation(stored.ObjectMeta, statusAnnotation) {
		// The status wins over the annotation, so a failure can wait for the next write.
		if cleaned, err := c.annotateStatus(ctx, stored, nil); err == nil {
			stored = cleaned
		}
	}
	if record.doubtful = err != nil; err != nil {
		return err
	}
	record.written, record.writtenAt, record.version = record.current, now, stored.ResourceVersion
	return nil
}

// annotateStatus sets the annotation, or removes it if status is nil.
func (c *Controller) annotateStatus(ctx context.Context, object *v1alpha1.Intent, status *v1alpha1.IntentStatus) (*v1alpha1.Intent, error) {
	var patch struct {
		Metadata struct {
			// UID makes the patch fail on another intent that has taken the name.
			UID         types.UID          `json:"uid,omitempty"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = object.UID, map[string]*string{statusAnnotation: nil}
	if status != nil {
		text, err := json.Marshal(status)
		if err != nil {
			return nil, err
		}
		patch.Metadata.Annotations[statusAnnotation] = new(string(text))
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return c.intents.Intents(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: component})
}
