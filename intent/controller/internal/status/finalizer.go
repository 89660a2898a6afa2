package status

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// HasFinalizer reports whether an intent has the finalizer of SetFinalizer.
func HasFinalizer(object *v1alpha1.Intent) bool {
	return slices.Contains(object.Finalizers, v1alpha1.FinalizerWake)
}

// SetFinalizer adds or removes the finalizer that keeps a deleted intent, and with it the record of its zero.
func (w Writer) SetFinalizer(ctx context.Context, object *v1alpha1.Intent, r *Record, wanted bool) error {
	if HasFinalizer(object) == wanted {
		return nil
	}
	var patch struct {
		Metadata struct {
			// ResourceVersion keeps the patch from undoing a change to the other finalizers.
			ResourceVersion string   `json:"resourceVersion"`
			Finalizers      []string `json:"finalizers"`
		} `json:"metadata"`
	}
	finalizers := slices.DeleteFunc(slices.Clone(object.Finalizers), func(each string) bool { return each == v1alpha1.FinalizerWake })
	if wanted {
		finalizers = append(finalizers, v1alpha1.FinalizerWake)
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Finalizers = r.latestVersion(object), finalizers
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	stored, err := w.Client.Intents(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: w.FieldManager})
	if err == nil {
		r.resourceVersion = stored.ResourceVersion
	}
	return err
}
