package apiserver

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// IsTerminal reports whether a pod has run to its end.
func IsTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsActive reports whether a pod counts towards its owner's replicas.
func IsActive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !IsTerminal(pod) }

// IsReady reports whether a pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	ready := Condition(pod, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// Condition returns one of a pod's conditions, or nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// SetCondition puts a condition on a shallow copy of a pod, and reports whether that changed it.
// The transition time moves only with the status.
func SetCondition(pod *corev1.Pod, condition corev1.PodCondition) bool {
	old := Condition(pod, condition.Type)
	if old == nil {
		pod.Status.Conditions = append(slices.Clip(pod.Status.Conditions), condition)
		return true
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	if *old == condition {
		return false
	}
	pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
	*Condition(pod, condition.Type) = condition
	return true
}

// NodeIsReady reports whether a node's Ready condition is true. A node without one counts as ready.
func NodeIsReady(node *corev1.Node) bool {
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Type == corev1.NodeReady {
			return c.Status == corev1.ConditionTrue
		}
	}
	return true
}
