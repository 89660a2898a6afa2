package kube

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compact copies the small values that differ from pod to pod into two allocations. After
// decoding they are scattered among trimmed fields, and keep the garbage collector from
// freeing those pages.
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

// join copies the strings into one allocation, and points each field at its part of it.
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
