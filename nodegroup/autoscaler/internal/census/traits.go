package census

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// The cluster-autoscaler's annotations on pods.
const (
	safeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	daemonSetPod       = "cluster-autoscaler.kubernetes.io/daemonset-pod"
	podScaleUpDelay    = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
)

// stuckAfter is how long past its grace period a terminating pod is taken to be stuck.
const stuckAfter = time.Minute

// Traits are what the pods of a class have in common.
type Traits struct {
	Shape *fit.Shape
	// Controller is empty for a pod that nothing would recreate.
	Controller types.UID
	Grace      time.Duration
	Priority   int32
	Consent    Consent
	// ScaleUpDelay is how old a pod must be before a node is bought for it.
	ScaleUpDelay time.Duration
	// Daemon pods belong to their node, and go with it.
	Daemon bool
	// Job pods run to completion, and lose their work if they are evicted.
	Job bool
	// Leaving pods are being deleted.
	Leaving bool
	// LocalStorage is data on the node's disk that is not declared safe to lose.
	LocalStorage bool
	// Volumes is true for pods with persistent volumes.
	Volumes bool
}

// Consent is what a pod's annotation says about evicting it.
type Consent uint8

// The kinds of consent.
const (
	Unstated Consent = iota
	Given
	Refused
)

func traitsOf(pod *corev1.Pod, shape *fit.Shape) Traits {
	traits := Traits{
		Shape:    shape,
		Grace:    Grace(pod),
		Priority: ptr.Deref(pod.Spec.Priority, 0),
		Daemon:   IsDaemon(pod),
		Leaving:  pod.DeletionTimestamp != nil,
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		traits.Controller, traits.Job = controller.UID, controller.Kind == "Job"
	}
	if policy := pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure {
		traits.Job = true
	}
	if text := pod.Annotations[podScaleUpDelay]; text != "" {
		traits.ScaleUpDelay, _ = time.ParseDuration(text) // The cluster-autoscaler ignores a malformed one too.
	}
	switch pod.Annotations[safeToEvict] {
	case "true":
		traits.Consent = Given
	case "false", "on-completion":
		traits.Consent = Refused
	}
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		onDisk := volume.HostPath != nil || volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
		traits.LocalStorage = traits.LocalStorage || onDisk && !listed(pod.Annotations[safeToEvictVolumes], volume.Name) && !isCSIScratch(pod, volume)
		traits.Volumes = traits.Volumes || volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	}
	return traits
}

// isCSIScratch reports whether a local volume is one in which Linode's CSI controller keeps no data: the
// folder for its socket, or the node's devices. LKE manages that pod, so an annotation on it might not last.
func isCSIScratch(pod *corev1.Pod, volume *corev1.Volume) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return pod.Namespace == metav1.NamespaceSystem && controller != nil && controller.Name == "csi-linode-controller" &&
		(volume.EmptyDir != nil || volume.HostPath.Path == "/dev")
}

func listed(list, name string) bool {
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == name {
			return true
		}
	}
	return false
}

// stageOf returns false for a pod that neither holds nor wants a node.
func stageOf(pod *corev1.Pod) (stage Stage, node string, counts bool) {
	switch {
	case IsFinished(pod):
		return 0, "", false
	case pod.Spec.NodeName != "":
		return Bound, pod.Spec.NodeName, true
	case pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || IsDaemon(pod):
		return 0, "", false
	case pod.Status.NominatedNodeName != "":
		return Nominated, pod.Status.NominatedNodeName, true
	case IsUnschedulable(pod):
		return Unschedulable, "", true
	}
	// Another scheduler may hold a pod back for ever without saying why.
	return Untried, "", pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName
}

// Grace is how long a pod may take to stop, up to a day.
func Grace(pod *corev1.Pod) time.Duration {
	seconds := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	return time.Duration(min(max(seconds, 0), 24*60*60)) * time.Second
}

// IsDaemon reports whether a pod is a DaemonSet's or a static one, or is annotated to be treated as such.
func IsDaemon(pod *corev1.Pod) bool {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil && (controller.Kind == "DaemonSet" || controller.Kind == "Node") {
		return true
	}
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return static || pod.Annotations[daemonSetPod] == "true"
}

// IsStuck reports whether a terminating pod should have gone by now.
func IsStuck(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) >= stuckAfter
}

// IsFinished reports whether a pod's containers have stopped for good.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsUnschedulable reports whether the scheduler has found no node for a pod.
func IsUnschedulable(pod *corev1.Pod) bool {
	c := Condition(pod, corev1.PodScheduled)
	return pod.Spec.NodeName == "" && c != nil && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
}

// IsReady reports whether a pod is serving.
func IsReady(pod *corev1.Pod) bool {
	c := Condition(pod, corev1.PodReady)
	return c != nil && c.Status == corev1.ConditionTrue
}

// Condition returns one of a pod's conditions, or nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind {
			return c
		}
	}
	return nil
}
