package workload

import (
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
)

// Revision follows a workload's pod template.
type Revision struct {
	// Name is a hash of the template, so that it survives a restart.
	Name string

	uid        types.UID
	generation int64
	// since is when the template was seen to change, or zero.
	since time.Time
	// set is the Deployment's ReplicaSet for the template, once it is known.
	set types.UID
}

// Update takes in the workload, and reports whether its template has changed since the last call.
func (r *Revision) Update(w Workload, now time.Time) (changed bool) {
	if uid, generation := w.Object.GetUID(), w.Object.GetGeneration(); r.Name == "" || r.uid != uid || r.generation != generation {
		name := hash(w.Template)
		if changed = r.Name != "" && r.Name != name; changed {
			r.since = now
		}
		r.Name, r.uid, r.generation, r.set = name, uid, generation, ""
	}
	if r.set == "" && w.Kind == intent.Deployment {
		for _, set := range w.ReplicaSets {
			if hashOfSet(set.Spec.Template) == r.Name {
				r.set = set.UID
			}
		}
	}
	return changed
}

// Made reports whether a pod of the workload was made from its present template.
func (r *Revision) Made(w Workload, pod *corev1.Pod) bool {
	switch object := w.Object.(type) {
	case *appsv1.Deployment:
		return metav1.GetControllerOfNoCopy(pod).UID == r.set
	case *appsv1.StatefulSet:
		return object.Status.ObservedGeneration >= object.Generation && pod.Labels[appsv1.StatefulSetRevisionLabel] == object.Status.UpdateRevision
	}
	// A ReplicaSet neither labels its pods by template nor replaces them.
	return pod.CreationTimestamp.After(r.since)
}

func hash(template *corev1.PodTemplateSpec) string {
	// Generated marshalling is deterministic, and cannot fail.
	encoded, _ := template.Marshal()
	return names.Digest(encoded)
}

// hashOfSet leaves out the one label that a Deployment adds to its ReplicaSet's template.
func hashOfSet(template corev1.PodTemplateSpec) string {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return hash(&template)
}
