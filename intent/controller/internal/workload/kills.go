package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// oomKilled is the reason with which the kubelet reports a kill for memory.
const oomKilled = "OOMKilled"

// Kill is the end of a container that ran out of memory.
type Kill struct {
	// Container is empty for a whole pod that was evicted, which only AllKills returns.
	Pod, Container string
	// Time is by the node's clock, in whole seconds.
	Time time.Time
	// Request and Limit are the container's memory in bytes, or 0 where it has none. A pod keeps no
	// record of earlier sizes, so they are those of the kill only until the pod is next resized.
	Request, Limit int64
}

// Kills returns the kills that the pods show, oldest first. A container shows only the end of its present
// run and of the one before. It goes on showing them, so a caller tells new kills from old by their time.
func Kills(pods []*corev1.Pod) (kills []Kill) {
	for _, pod := range pods {
		kills = appendKills(kills, pod, pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
		kills = appendKills(kills, pod, pod.Spec.Containers, pod.Status.ContainerStatuses)
	}
	slices.SortFunc(kills, func(a, b Kill) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
	})
	// A container that is about to restart shows one end in both of its states.
	return slices.Compact(kills)
}

// AllKills adds to the Kills of a workload's live pods those of its failed ones, and the pods that
// a kubelet evicted when its node ran short of memory. They come in no order.
func (w Workload) AllKills() []Kill {
	kills := append(Kills(w.Pods), Kills(w.Failed)...)
	for _, pod := range w.Failed {
		// Only the message says of what the node was short.
		ended := trueCondition(pod, corev1.DisruptionTarget)
		if ended != nil && pod.Status.Reason == "Evicted" && strings.Contains(pod.Status.Message, "low on resource: memory") {
			kills = append(kills, Kill{Pod: pod.Name, Time: ended.LastTransitionTime.UTC().Truncate(time.Second)})
		}
	}
	return kills
}

func appendKills(kills []Kill, pod *corev1.Pod, containers []corev1.Container, statuses []corev1.ContainerStatus) []Kill {
	for i := range statuses {
		status := &statuses[i]
		for _, ended := range [...]*corev1.ContainerStateTerminated{status.LastTerminationState.Terminated, status.State.Terminated} {
			if ended == nil || ended.Reason != oomKilled {
				continue
			}
			resources := resourcesInForce(containers, status)
			kills = append(kills, Kill{
				Pod: pod.Name, Container: status.Name, Time: ended.FinishedAt.UTC().Truncate(time.Second),
				Request: resources.Requests.Memory().Value(), Limit: resources.Limits.Memory().Value(),
			})
		}
	}
	return kills
}

// resourcesInForce prefers the kubelet's report to the spec, which may hold a resize that has not happened.
func resourcesInForce(containers []corev1.Container, status *corev1.ContainerStatus) corev1.ResourceRequirements {
	if status.Resources != nil {
		return *status.Resources
	}
	if i := slices.IndexFunc(containers, func(each corev1.Container) bool { return each.Name == status.Name }); i >= 0 {
		return containers[i].Resources
	}
	return corev1.ResourceRequirements{}
}
