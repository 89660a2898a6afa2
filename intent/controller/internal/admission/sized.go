package admission

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// SizedAnnotation is where our webhook notes what it changed in a pod, so that this can be told from what others did.
const SizedAnnotation = "trimtab.dev/sized"

// SizedNote returns the value of SizedAnnotation. It lists each size that differs, before and after.
func SizedNote(before, after *corev1.PodSpec) string {
	changes := []v1alpha1.ContainerSizing{}
	sized := slices.Collect(podsize.Containers(after))
	for i, container := range slices.Collect(podsize.Containers(before)) {
		change := v1alpha1.ContainerSizing{Name: container.Name}
		for _, name := range podsize.Names() {
			if from, to := podsize.Of(container.Resources, name), podsize.Of(sized[i].Resources, name); from != to {
				podsize.Store(&change.Original, name, from)
				podsize.Store(&change.Chosen, name, to)
			}
		}
		if change.Chosen.Requests != nil {
			changes = append(changes, change)
		}
	}
	// Names and quantities always have an encoding.
	note, _ := json.Marshal(changes)
	return string(note)
}

// sizedChanges returns those changes of our webhook that stood when the pod was admitted. It
// reports whether the webhook saw the pod, and no other one then overrode any of them.
func sizedChanges(pod *corev1.Pod) (changes []v1alpha1.ContainerSizing, whole bool) {
	note, seen := pod.Annotations[SizedAnnotation]
	if !seen || json.Unmarshal([]byte(note), &changes) != nil {
		return nil, false
	}
	if Resized(pod) {
		return changes, true
	}
	whole = true
	for container := range podsize.Containers(&pod.Spec) {
		change := podsize.Find(changes, container.Name)
		if change == nil {
			continue
		}
		for _, name := range podsize.Names() {
			if given := podsize.Stored(change.Chosen, name); given.Request > 0 && given != podsize.Of(container.Resources, name) {
				podsize.Store(&change.Chosen, name, podsize.Size{})
				whole = false
			}
		}
	}
	return changes, whole
}

// SizedAtStart reports whether our webhook had the last word on a pod's size.
func SizedAtStart(pod *corev1.Pod) bool {
	_, whole := sizedChanges(pod)
	return whole
}

// WithoutWebhook returns a pod's spec as it would be had our webhook not changed it. Never modify the result.
func WithoutWebhook(pod *corev1.Pod) *corev1.PodSpec {
	if changes, _ := sizedChanges(pod); len(changes) > 0 {
		return podsize.Undo(&pod.Spec, changes)
	}
	return &pod.Spec
}
