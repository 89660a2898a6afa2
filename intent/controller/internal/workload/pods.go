package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
)

const (
	// verticalAnnotation is what a VerticalPodAutoscaler leaves on a pod whose resources it has changed.
	verticalAnnotation = "vpaUpdates"
	// A pod that seems to have taken longer than longestStart lost its readiness and got it back.
	longestStart = 30 * time.Minute
)

// Summary sums up a workload's live pods.
type Summary struct {
	Ready int32
	// ReadyCPU is what the planned container really has in the ready pods together.
	ReadyCPU intent.MilliCPU
	// LastReady is when the last of them became ready.
	LastReady  time.Time
	RollingOut bool
	// PodStart is the median time from scheduled to ready, among pods that never restarted.
	PodStart time.Duration
	// VerticalPod names a pod that a VerticalPodAutoscaler has changed.
	VerticalPod string
	// Unschedulable is the scheduler's reason for a pod that fits no node.
	Unschedulable string

	// oldNode names a node whose kubelet cannot resize in place.
	oldNode *string
	// lacksRequest is true if the planned container of a ready pod has no CPU request.
	lacksRequest bool
}

// Summarize goes over the pods once.
func Summarize(pods []*corev1.Pod, container string) Summary {
	var summary Summary
	// A constant capacity keeps the slice on the stack for most workloads.
	starts := make([]time.Duration, 0, 128)
	for _, pod := range pods {
		summary.RollingOut = summary.RollingOut || !sameRevision(pod, pods[0], container)
		if _, changed := pod.Annotations[verticalAnnotation]; changed {
			summary.VerticalPod = pod.Name
		}
		ready := trueCondition(pod, corev1.PodReady)
		if ready == nil {
			summary.Unschedulable = cmp.Or(summary.Unschedulable, whyUnschedulable(pod))
			continue
		}
		size := actuator.PodCPU(pod, container)
		summary.Ready++
		summary.ReadyCPU += size
		summary.lacksRequest = summary.lacksRequest || size == 0
		if ready.LastTransitionTime.After(summary.LastReady) {
			summary.LastReady = ready.LastTransitionTime.Time
		}
		if summary.oldNode == nil && !reportsResources(pod, container) {
			summary.oldNode = &pod.Spec.NodeName
		}
		if took, ok := startTime(pod, ready); ok {
			starts = append(starts, took)
		}
	}
	if len(starts) > 0 {
		slices.Sort(starts)
		summary.PodStart = starts[(len(starts)-1)/2]
	}
	return summary
}

// Resizable says why the pods cannot be resized in place, or returns nil if they can.
func (s Summary) Resizable(admitted *corev1.PodTemplateSpec, container string) error {
	if err := actuator.Resizable(admitted, container); err != nil {
		return err
	}
	switch {
	case s.oldNode != nil:
		return fmt.Errorf("node %s does not resize pods in place", *s.oldNode)
	case s.lacksRequest && !s.RollingOut:
		return fmt.Errorf("container %q has no CPU request in pods that are older than its default", container)
	}
	return nil
}

// IsUnschedulable reports whether the scheduler has found no node for a pod.
func IsUnschedulable(pod *corev1.Pod) bool { return whyUnschedulable(pod) != "" }

func whyUnschedulable(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" {
			// The scheduler's account of preemption is long, and adds nothing.
			reason, _, _ := strings.Cut(condition.Message, " preemption:")
			return cmp.Or(strings.TrimSuffix(reason, "."), "no node has room")
		}
	}
	return ""
}

// sameRevision goes by the ReplicaSet for a Deployment's pods, and by a label for a StatefulSet's.
// Other owners may set no such label, and then the planned container's image is the only sign.
func sameRevision(a, b *corev1.Pod, container string) bool {
	if owner := metav1.GetControllerOfNoCopy(a); owner.Kind == string(intent.ReplicaSet) {
		return owner.UID == metav1.GetControllerOfNoCopy(b).UID
	}
	if label := revisionLabel(a.Labels); label != "" {
		return label == revisionLabel(b.Labels)
	}
	return imageOf(a, container) == imageOf(b, container)
}

func imageOf(pod *corev1.Pod, container string) string {
	if found := admission.Container(&pod.Spec, container); found != nil {
		return found.Image
	}
	return ""
}

// reportsResources applies the API server's own test of whether a kubelet can resize.
func reportsResources(pod *corev1.Pod, container string) bool {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == container && status.State.Running != nil {
			return status.Resources != nil
		}
	}
	return true
}

func startTime(pod *corev1.Pod, ready *corev1.PodCondition) (time.Duration, bool) {
	scheduled := trueCondition(pod, corev1.PodScheduled)
	if scheduled == nil || scheduled.LastTransitionTime.IsZero() {
		return 0, false
	}
	for i := range pod.Status.ContainerStatuses {
		if pod.Status.ContainerStatuses[i].RestartCount > 0 {
			return 0, false
		}
	}
	took := ready.LastTransitionTime.Sub(scheduled.LastTransitionTime.Time)
	return took, took >= 0 && took <= longestStart
}

// IsLive is false for a pod that is terminating or finished.
func IsLive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !IsFinished(pod) }

// IsFinished is true for a pod that has succeeded or failed.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsReady is true for a pod whose Ready condition is True.
func IsReady(pod *corev1.Pod) bool { return trueCondition(pod, corev1.PodReady) != nil }

// trueCondition returns a pod's condition if it is True, and otherwise nil.
func trueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if each := &pod.Status.Conditions[i]; each.Type == kind && each.Status == corev1.ConditionTrue {
			return each
		}
	}
	return nil
}
