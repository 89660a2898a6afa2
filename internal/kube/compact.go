package kube

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compact moves the small values that are a pod's own into two allocations. As decoded they
// lie scattered among dropped ones, and keep the collector from freeing the pages around them.
func compact(pod *corev1.Pod) {
	status := &pod.Status
	join(&pod.Name, (*string)(&pod.UID), &pod.ResourceVersion, &pod.Spec.NodeName, &status.HostIP, &status.PodIP)

	const usualConditions = 2 // Ready and PodScheduled
	if len(status.Conditions) != usualConditions || status.StartTime == nil || len(status.ContainerStatuses) == 0 {
		return
	}
	block := &struct {
		conditions [usualConditions]corev1.PodCondition
		started    metav1.Time
		running    corev1.ContainerStateRunning
	}{conditions: [usualConditions]corev1.PodCondition(status.Conditions), started: *status.StartTime}
	status.Conditions, status.StartTime = block.conditions[:], &block.started
	if state := &status.ContainerStatuses[0].State; state.Running != nil {
		block.running, state.Running = *state.Running, &block.running
	}
}

// join makes the strings parts of one.
func join(fields ...*string) {
	size := 0
	for _, field := range fields {
		size += len(*field)
	}
	var joined strings.Builder
	joined.Grow(size)
	for _, field := range fields {
		joined.WriteString(*field)
	}
	rest := joined.String()
	for _, field := range fields {
		*field, rest = rest[:len(*field)], rest[len(*field):]
	}
}
