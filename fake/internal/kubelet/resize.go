package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// resize puts a pod's resources in force if its node has room, and otherwise says why not.
func (k *Kubelet) resize(h *host, pod *corev1.Pod) bool {
	changed := pod.Status.ObservedGeneration != pod.Generation
	if !changed && apiserver.Condition(pod, corev1.PodResizePending) == nil {
		return false
	}
	pod.Status.ObservedGeneration = pod.Generation
	if reason, lacking := h.admit(pod); reason != "" {
		return apiserver.SetCondition(pod, corev1.PodCondition{
			Type: corev1.PodResizePending, Status: corev1.ConditionTrue, ObservedGeneration: pod.Generation, LastTransitionTime: k.now,
			Reason: reason, Message: "Node didn't have enough resource: " + string(lacking),
		}) || changed
	}
	pod.Status.Conditions = slices.DeleteFunc(slices.Clone(pod.Status.Conditions), func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending
	})
	pod.Status.ContainerStatuses = slices.Clone(pod.Status.ContainerStatuses)
	pod.Status.InitContainerStatuses = slices.Clone(pod.Status.InitContainerStatuses)
	for container := range podsize.Containers(&pod.Spec) {
		if status := containerStatus(pod, container.Name); status != nil {
			status.Resources, status.AllocatedResources = &container.Resources, container.Resources.Requests
		}
	}
	return true
}

// admit returns why the node cannot give a pod what its spec asks, and of what, or nothing.
func (h *host) admit(pod *corev1.Pod) (reason string, lacking corev1.ResourceName) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		want := requested(pod, name)
		if want <= allocated(pod, name) {
			continue
		}
		capacity := h.node.Status.Allocatable[name]
		free := capacity.MilliValue()
		if want > free {
			return corev1.PodReasonInfeasible, name
		}
		for _, other := range h.pods {
			if other.UID != pod.UID {
				free -= allocated(other, name)
			}
		}
		if want > free {
			reason, lacking = corev1.PodReasonDeferred, name
		}
	}
	return reason, lacking
}

// requested is what a pod's spec asks for, in thousandths.
func requested(pod *corev1.Pod, name corev1.ResourceName) int64 {
	amount := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[name]
	return amount.MilliValue()
}

// allocated is what a pod has been given, in thousandths.
func allocated(pod *corev1.Pod, name corev1.ResourceName) int64 {
	total := requested(pod, name)
	for container := range podsize.Containers(&pod.Spec) {
		if status := containerStatus(pod, container.Name); status != nil && status.Resources != nil {
			has, asks := status.Resources.Requests[name], container.Resources.Requests[name]
			total += has.MilliValue() - asks.MilliValue()
		}
	}
	return total
}

func findStatus(statuses []corev1.ContainerStatus, name string) *corev1.ContainerStatus {
	for i := range statuses {
		if statuses[i].Name == name {
			return &statuses[i]
		}
	}
	return nil
}
