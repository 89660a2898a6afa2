package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

// notReadyMessage marks a pod that the kubelet made unready, and so may make ready
// again. One that a test made unready stays so.
const notReadyMessage = "containers are starting, or their node is not ready"

// run takes a pod on a live node as far as it can go by now, and returns it.
func (k *Kubelet) run(h *host, pod *corev1.Pod) *corev1.Pod {
	if k.isSteady(pod) {
		return pod
	}
	next := *pod
	changed := k.start(&next)
	changed = k.applyCrash(&next) || changed
	changed = k.probe(&next) || changed
	changed = k.resize(h, &next) || changed
	changed = k.finish(&next) || changed
	if !changed {
		return pod
	}
	k.api.UpdatePodStatus(&next)
	return &next
}

func (k *Kubelet) isSteady(pod *corev1.Pod) bool {
	return pod.Status.StartTime != nil && pod.Status.ObservedGeneration == pod.Generation && apiserver.IsReady(pod) &&
		k.crashes[pod.UID] == nil && !runsToCompletion(pod) && apiserver.Condition(pod, corev1.PodResizePending) == nil
}

// The steps below work on a shallow copy of a pod, and report whether they changed it.

// start fills in the status of a pod that is new to its node, keeping what a test has put there.
func (k *Kubelet) start(pod *corev1.Pod) bool {
	status := &pod.Status
	if status.StartTime != nil {
		return false
	}
	status.StartTime, status.Phase, status.ObservedGeneration = new(k.now), corev1.PodRunning, pod.Generation
	if status.ContainerStatuses == nil {
		for i := range pod.Spec.Containers {
			status.ContainerStatuses = append(status.ContainerStatuses, k.running(&pod.Spec.Containers[i]))
		}
		for i := range pod.Spec.InitContainers {
			status.InitContainerStatuses = append(status.InitContainerStatuses, k.initialised(&pod.Spec.InitContainers[i]))
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized} {
		apiserver.SetCondition(pod, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: k.now})
	}
	if ready := apiserver.Condition(pod, corev1.PodReady); ready == nil || ready.Status == corev1.ConditionTrue {
		k.setReady(pod, ready != nil)
	}
	return true
}

func (k *Kubelet) running(container *corev1.Container) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: container.Name, Image: container.Image, Started: new(true),
		State:              corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: k.now}},
		Resources:          &container.Resources,
		AllocatedResources: container.Resources.Requests,
	}
}

// initialised is the status of an init container: finished, unless it is a sidecar.
func (k *Kubelet) initialised(container *corev1.Container) corev1.ContainerStatus {
	status := k.running(container)
	status.Ready = true
	if container.RestartPolicy == nil {
		status.Started = new(false)
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: k.now, FinishedAt: k.now}}
	}
	return status
}

func (k *Kubelet) probe(pod *corev1.Pod) bool {
	ready := apiserver.Condition(pod, corev1.PodReady)
	if ready == nil || ready.Message != notReadyMessage || k.crashes[pod.UID] != nil {
		return false
	}
	startup, err := k.startupOf(pod)
	if err != nil {
		malformed := *ready
		malformed.Message = err.Error()
		return apiserver.SetCondition(pod, malformed)
	}
	if !k.reached(pod.Status.StartTime.Add(startup)) {
		return false
	}
	k.setReady(pod, true)
	return true
}

func (k *Kubelet) setReady(pod *corev1.Pod, ready bool) {
	k.setReadyConditions(pod, ready)
	pod.Status.ContainerStatuses = slices.Clone(pod.Status.ContainerStatuses)
	for i := range pod.Status.ContainerStatuses {
		pod.Status.ContainerStatuses[i].Ready = ready
	}
}

func (k *Kubelet) setReadyConditions(pod *corev1.Pod, ready bool) {
	condition := corev1.PodCondition{Status: corev1.ConditionTrue, LastTransitionTime: k.now}
	if !ready {
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, "ContainersNotReady", notReadyMessage
	}
	for _, condition.Type = range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		apiserver.SetCondition(pod, condition)
	}
}
