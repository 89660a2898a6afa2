package podmetrics

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/plumbing/metricsapi"
)

// These are the HorizontalPodAutoscaler's defaults.
const (
	// initialization is how long after its start a pod may be burning CPU on starting.
	initialization = 5 * time.Minute
	// readinessDelay is how soon after its start an unready pod's last change shows that it has never been ready.
	readinessDelay = 30 * time.Second
)

// Usage adds up the pods whose samples can be believed. With a container's name it counts only that one.
func Usage(pods []intent.Named[intent.PodState], samples map[string]*metricsapi.Sample, container string, now time.Time) (*intent.CPUUsage, error) {
	usage, starting := &intent.CPUUsage{}, 0
	var requests intent.MilliCPU
	for _, each := range pods {
		pod := each.Value.Pod
		request, err := requestOf(pod, container)
		if err != nil {
			return nil, err
		}
		sample := samples[pod.Name]
		cores, sampled := coresIn(sample, container)
		switch {
		case pod.Status.Phase == corev1.PodPending, sampled && isStarting(pod, sample, now):
			starting++
		case sampled:
			usage.Pods++
			usage.Cores += cores
			requests += request
			continue
		}
		if each.Value.Ready {
			usage.Unseen++
		}
	}
	switch {
	case len(pods) == 0:
		return nil, errors.New("the workload has no pods")
	case starting == len(pods):
		return nil, errors.New("every pod is still starting")
	case usage.Pods == 0:
		return nil, errors.New("the metrics API has no sample of a pod that has started")
	}
	usage.Request = float64(requests) / 1000 / float64(usage.Pods)
	return usage, nil
}

// coresIn is false unless there is a figure for every container that is asked for. The sample may be nil.
func coresIn(s *metricsapi.Sample, container string) (total float64, sampled bool) {
	if s == nil {
		return 0, false
	}
	for _, each := range s.Containers {
		if container != "" && each.Name != container {
			continue
		}
		use, ok := each.Usage[corev1.ResourceCPU]
		if !ok || use.Sign() < 0 {
			return 0, false
		}
		total, sampled = total+use.AsApproximateFloat64(), true
	}
	return total, sampled
}

// isStarting is true while a sample may include the work of starting. A pod that was
// ready and has failed since counts, because an overload may be why it did.
func isStarting(pod *corev1.Pod, sample *metricsapi.Sample, now time.Time) bool {
	i := slices.IndexFunc(pod.Status.Conditions, func(each corev1.PodCondition) bool { return each.Type == corev1.PodReady })
	if i < 0 || pod.Status.StartTime == nil {
		return true
	}
	started, changed := pod.Status.StartTime.Time, pod.Status.Conditions[i].LastTransitionTime.Time
	unready := pod.Status.Conditions[i].Status == corev1.ConditionFalse
	if now.Sub(started) < initialization {
		return unready || sample.Timestamp.Sub(changed) < sample.Window.Duration
	}
	return unready && changed.Sub(started) < readinessDelay
}

// requestOf adds up the requests in force of the containers that run side by side, unless the pod states its own.
func requestOf(pod *corev1.Pod, container string) (total intent.MilliCPU, err error) {
	if whole := pod.Spec.Resources; container == "" && whole != nil && whole.Requests.Cpu().Sign() > 0 {
		return intent.MilliCPU(whole.Requests.Cpu().MilliValue()), nil
	}
	for _, each := range metricsapi.RunningContainers(pod) {
		if container != "" && each.Name != container {
			continue
		}
		request := cmp.Or(actuator.PodCPU(pod, each.Name), intent.MilliCPU(each.Resources.Requests.Cpu().MilliValue()))
		if request <= 0 {
			return 0, fmt.Errorf("container %q has no CPU request, so its use is no percentage of one", each.Name)
		}
		total += request
	}
	return total, nil
}
