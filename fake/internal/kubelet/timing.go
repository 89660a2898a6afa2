package kubelet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

// The annotations by which a pod gives its own times, as Go durations.
const (
	StartupAnnotation = "trimtab.dev/fake-startup"
	RunTimeAnnotation = "trimtab.dev/fake-run-time"
)

// startupOf returns how long a pod takes to be ready. It checks both annotations, so that a mistake in either shows.
func (k *Kubelet) startupOf(pod *corev1.Pod) (time.Duration, error) {
	if _, err := annotated(pod, RunTimeAnnotation, 0); err != nil {
		return 0, err
	}
	return annotated(pod, StartupAnnotation, k.timing.Startup)
}

func annotated(pod *corev1.Pod, key string, fallback time.Duration) (time.Duration, error) {
	text, given := pod.Annotations[key]
	if !given {
		return fallback, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("the annotation %s must be a duration such as 90s, not %q", key, text)
	}
	return d, nil
}

// runsToCompletion reports whether a pod will end by itself.
func runsToCompletion(pod *corev1.Pod) bool {
	return pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && pod.Annotations[RunTimeAnnotation] != ""
}

// finish ends a pod whose containers have all had their run time. A restart begins the work again.
func (k *Kubelet) finish(pod *corev1.Pod) bool {
	runTime, err := annotated(pod, RunTimeAnnotation, 0)
	if err != nil || !runsToCompletion(pod) {
		return false
	}
	for i := range pod.Status.ContainerStatuses {
		if running := pod.Status.ContainerStatuses[i].State.Running; running == nil || !k.reached(running.StartedAt.Add(runTime)) {
			return false
		}
	}
	k.end(pod, corev1.PodSucceeded)
	return true
}

// end puts a pod in a final phase, and stops the containers that still run.
func (k *Kubelet) end(pod *corev1.Pod, phase corev1.PodPhase) {
	pod.Status.Phase = phase
	for _, statuses := range []*[]corev1.ContainerStatus{&pod.Status.InitContainerStatuses, &pod.Status.ContainerStatuses} {
		*statuses = slices.Clone(*statuses)
		for i := range *statuses {
			status := &(*statuses)[i]
			status.Ready, status.Started = false, new(false)
			if running := status.State.Running; running != nil {
				status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: running.StartedAt, FinishedAt: k.now}}
			}
		}
	}
	for _, kind := range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		apiserver.SetCondition(pod, corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "PodCompleted", LastTransitionTime: k.now})
	}
}
