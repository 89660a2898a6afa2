package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

// Crash is a container's failure.
type Crash struct {
	Container string
	Reason    string
	For       time.Duration
}

type crash struct {
	Crash
	at metav1.Time
	// restarts is the count before the crash. The crash is kept until a higher one is seen, as a write may fail.
	restarts int32
}

// Crash has a running pod's container fail now. It shows at the next sync.
func (k *Kubelet) Crash(namespace, name string, c Crash) error {
	pods := k.api.Pods()
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace == namespace && pod.Name == name })
	if i < 0 || len(pods[i].Status.ContainerStatuses) == 0 {
		return fmt.Errorf("pod %s/%s is not running", namespace, name)
	}
	pod := pods[i]
	c.Container = cmp.Or(c.Container, pod.Status.ContainerStatuses[0].Name)
	status := containerStatus(pod, c.Container)
	if status == nil {
		return fmt.Errorf("pod %s/%s has no container %q", namespace, name, c.Container)
	}
	k.crashes[pod.UID] = &crash{c, metav1.NewTime(k.clock.Now()), status.RestartCount}
	return nil
}

func containerStatus(pod *corev1.Pod, name string) *corev1.ContainerStatus {
	return cmp.Or(findStatus(pod.Status.ContainerStatuses, name), findStatus(pod.Status.InitContainerStatuses, name))
}

// applyCrash shows the container down, and in a later write up again, so that watchers see both.
func (k *Kubelet) applyCrash(pod *corev1.Pod) bool {
	c := k.crashes[pod.UID]
	if c == nil {
		return false
	}
	pod.Status.ContainerStatuses = slices.Clone(pod.Status.ContainerStatuses)
	pod.Status.InitContainerStatuses = slices.Clone(pod.Status.InitContainerStatuses)
	status := containerStatus(pod, c.Container)
	switch {
	case status.RestartCount > c.restarts:
		delete(k.crashes, pod.UID)
		return false
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		status.State = corev1.ContainerState{Terminated: c.termination(status.State.Running)}
		k.end(pod, corev1.PodFailed)
	case status.State.Waiting == nil:
		status.LastTerminationState = corev1.ContainerState{Terminated: c.termination(status.State.Running)}
		status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		status.Ready, status.Started = false, new(false)
		k.setReadyConditions(pod, false)
	case k.reached(c.at.Add(c.For)):
		status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: k.now}}
		status.Ready, status.Started = true, new(true)
		status.RestartCount++
	default:
		return false
	}
	return true
}

func (c *crash) termination(was *corev1.ContainerStateRunning) *corev1.ContainerStateTerminated {
	const killed = 137
	ended := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: cmp.Or(c.Reason, "Error"), FinishedAt: c.at}
	if c.Reason == "OOMKilled" {
		ended.ExitCode = killed
	}
	if was != nil {
		ended.StartedAt = was.StartedAt
	}
	return ended
}

func (k *Kubelet) forgetCrashes(pods []*corev1.Pod) {
	maps.DeleteFunc(k.crashes, func(uid types.UID, _ *crash) bool {
		return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid && !apiserver.IsTerminal(pod) })
	})
}
