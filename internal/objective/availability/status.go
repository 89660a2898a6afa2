package availability

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Crashing reports whether the pod has failed, or has a container that is down after an error.
func Crashing(pod *corev1.Pod) bool {
	for container := range containers(pod) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason == "CrashLoopBackOff" {
			return true
		}
		if ended := container.State.Terminated; ended != nil && (ended.ExitCode != 0 || ended.Reason == "OOMKilled") {
			return true
		}
	}
	return pod.Status.Phase == corev1.PodFailed
}

func containers(pod *corev1.Pod) iter.Seq[*corev1.ContainerStatus] {
	return func(yield func(*corev1.ContainerStatus) bool) {
		for _, statuses := range [...][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
			for i := range statuses {
				if !yield(&statuses[i]) {
					return
				}
			}
		}
	}
}

func readiness(pod *corev1.Pod) (ready bool, since time.Time) {
	for i := range pod.Status.Conditions {
		if condition := &pod.Status.Conditions[i]; condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	return false, time.Time{}
}

func restarts(pod *corev1.Pod) (count int32) {
	for container := range containers(pod) {
		count += container.RestartCount
	}
	return count
}

// restart is the end of a container's earlier run. Times that the kubelet did not give are zero.
type restart struct{ started, ended, resumed time.Time }

func lastRestart(pod *corev1.Pod) (last restart) {
	for container := range containers(pod) {
		if run := container.LastTerminationState.Terminated; run != nil && run.FinishedAt.After(last.ended) {
			last = restart{started: run.StartedAt.Time, ended: run.FinishedAt.Time}
			if running := container.State.Running; running != nil {
				last.resumed = running.StartedAt.Time
			}
		}
	}
	return last
}
