package workload

import (
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	if w.Source == nil {
		r.uid = ""
		return r.rename(revisionOf(w.Template.Labels, &w.Template.Spec), now)
	}
	if uid, generation := w.Source.GetUID(), w.Source.GetGeneration(); r.Name == "" || r.uid != uid || r.generation != generation {
		changed = r.rename(hash(w.Template), now)
		r.uid, r.generation, r.set = uid, generation, ""
	}
	if _, isDeployment := w.Source.(*appsv1.Deployment); r.set == "" && isDeployment {
		for _, set := range w.ReplicaSets {
			if hashOfSet(set.Spec.Template) == r.Name {
				r.set = set.UID
			}
		}
	}
	return changed
}

func (r *Revision) rename(name string, now time.Time) (changed bool) {
	if changed = r.Name != "" && r.Name != name; changed {
		r.since = now
	}
	r.Name = name
	return changed
}

// Made reports whether a pod of the workload was made from its present template.
func (r *Revision) Made(w Workload, pod *corev1.Pod) bool {
	switch object := w.Source.(type) {
	case nil:
		return revisionOf(pod.Labels, &pod.Spec) == r.Name
	case *appsv1.Deployment:
		return metav1.GetControllerOfNoCopy(pod).UID == r.set
	case *appsv1.StatefulSet:
		return object.Status.ObservedGeneration >= object.Generation && pod.Labels[appsv1.StatefulSetRevisionLabel] == object.Status.UpdateRevision
	}
	if w.Custom() {
		// Its owner makes another ReplicaSet for each template.
		return metav1.GetControllerOfNoCopy(pod).UID == r.uid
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
