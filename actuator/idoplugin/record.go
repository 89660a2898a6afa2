package idoplugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	// annotationPrefix and a plug-in's name make the annotation of an Intent that holds its record.
	annotationPrefix = "plugins.trimtab.dev/"
	recordVersion    = 1
)

var errNewerRecord = errors.New("it was stored by a newer release")

// record is the last action that a plug-in performed for an intent. The protocol has no way to ask
// for it, and without its utility a new leader would never see a gain in going back to a cheaper one.
type record struct {
	Version  int       `json:"version"`
	Workload string    `json:"workload"`
	Value    string    `json:"value"`
	Utility  float64   `json:"utility"`
	Time     time.Time `json:"time"`
}

// records are those of one plug-in.
type records struct {
	intents    v1alpha1.Interface
	annotation string
}

// read returns the zero record if there is none that can be used for the subject's workload.
func (r records) read(ctx context.Context, subject intent.Subject) (record, error) {
	// The controller's role lets it list intents, but not get one.
	list, err := r.intents.Intents(subject.Intent.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", subject.Intent.Name).String(),
	})
	if err != nil {
		return record{}, fmt.Errorf("read the annotation %s: %w", r.annotation, err)
	}
	for i := range list.Items {
		if list.Items[i].Name != subject.Intent.Name {
			continue
		}
		var stored record
		err := json.Unmarshal([]byte(list.Items[i].Annotations[r.annotation]), &stored)
		if stored.Version > recordVersion {
			return record{}, fmt.Errorf("read the annotation %s: %w", r.annotation, errNewerRecord)
		}
		if err == nil && stored.Workload == subject.Workload.String() && len(stored.Value) <= maxValueLength && stored.Utility >= 0 {
			return stored, nil
		}
	}
	return record{}, nil
}

// write stores a record, or removes the annotation for the zero one.
func (r records) write(ctx context.Context, name types.NamespacedName, stored record) error {
	var patch struct {
		Metadata struct {
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Annotations = map[string]*string{r.annotation: nil}
	if stored.Value != "" {
		text, err := json.Marshal(stored)
		if err != nil {
			return err
		}
		patch.Metadata.Annotations[r.annotation] = new(string(text))
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = r.intents.Intents(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("write the annotation %s: %w", r.annotation, err)
	}
	return nil
}
