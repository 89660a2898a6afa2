package status

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Writer stores statuses.
type Writer struct {
	Client       v1alpha1.Interface
	FieldManager string
}

// Write stores the record's current status, in an annotation if the CRD has no place for it.
func (w Writer) Write(ctx context.Context, object *v1alpha1.Intent, r *Record, now time.Time) error {
	r.Current.Version = version
	updated := object.DeepCopy()
	r.Current.DeepCopyInto(&updated.Status)
	updated.ResourceVersion = r.latestVersion(object)
	stored, err := w.Client.Intents(object.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: w.FieldManager})
	if apierrors.IsNotFound(err) {
		stored, err = w.annotate(ctx, updated, &updated.Status)
	} else if err == nil && metav1.HasAnnotation(stored.ObjectMeta, annotation) {
		// The status wins over the annotation, so a failure can wait for the next write.
		if cleaned, err := w.annotate(ctx, stored, nil); err == nil {
			stored = cleaned
		}
	}
	if r.writeFailed = err != nil; err != nil {
		return err
	}
	r.written, r.writtenAt, r.resourceVersion = r.Current, now, stored.ResourceVersion
	return nil
}

// latestVersion is the cached object's resource version, or that of our own write if the cache has yet to show it.
func (r *Record) latestVersion(cached *v1alpha1.Intent) string {
	if order, err := resourceversion.CompareResourceVersion(r.resourceVersion, cached.ResourceVersion); err == nil && order > 0 {
		return r.resourceVersion
	}
	return cached.ResourceVersion
}

// annotate sets the annotation, or removes it if status is nil.
func (w Writer) annotate(ctx context.Context, object *v1alpha1.Intent, status *v1alpha1.IntentStatus) (*v1alpha1.Intent, error) {
	var patch struct {
		Metadata struct {
			// UID makes the patch fail on another intent that has taken the name.
			UID         types.UID          `json:"uid,omitempty"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = object.UID, map[string]*string{annotation: nil}
	if status != nil {
		text, err := json.Marshal(status)
		if err != nil {
			return nil, err
		}
		patch.Metadata.Annotations[annotation] = new(string(text))
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return w.Client.Intents(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: w.FieldManager})
}

// WriteProfile stores a KPIProfile's status.
func (w Writer) WriteProfile(ctx context.Context, object *v1alpha1.KPIProfile, status v1alpha1.KPIProfileStatus) error {
	updated := object.DeepCopy()
	updated.Status = status
	_, err := w.Client.KPIProfiles(object.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{FieldManager: w.FieldManager})
	return err
}
