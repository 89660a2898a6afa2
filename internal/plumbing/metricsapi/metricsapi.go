// Package metricsapi holds the part of metrics.k8s.io that Trimtab reads, which is too little to be worth a module.
package metricsapi

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// List is a PodMetricsList.
type List struct {
	Items []Sample `json:"items"`
}

// Sample is the record of one pod.
type Sample struct {
	metav1.ObjectMeta `json:"metadata"`
	// The use is a mean over the Window that ends at Timestamp.
	Timestamp  metav1.Time     `json:"timestamp"`
	Window     metav1.Duration `json:"window"`
	Containers []Container     `json:"containers"`
}

// Container is what one container uses.
type Container struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

// RunningContainers returns those that run side by side in a pod: its sidecars, and then its regular ones.
func RunningContainers(pod *corev1.Pod) []corev1.Container {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(each corev1.Container) bool {
		return each.RestartPolicy == nil || *each.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	return append(sidecars, pod.Spec.Containers...)
}

// ListOf is the list of a stand-in for metrics-server. It leaves out a pod in which use gives any container less than 0 cores.
func ListOf(pods []*corev1.Pod, now time.Time, window time.Duration, use func(pod *corev1.Pod, container string) float64) (list List) {
	for _, pod := range pods {
		sample := Sample{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			Timestamp:  metav1.NewTime(now), Window: metav1.Duration{Duration: window},
		}
		complete := true
		for _, container := range RunningContainers(pod) {
			cores := use(pod, container.Name)
			complete = complete && cores >= 0
			usage := corev1.ResourceList{corev1.ResourceCPU: *resource.NewScaledQuantity(int64(math.Round(cores*1e9)), resource.Nano)}
			sample.Containers = append(sample.Containers, Container{container.Name, usage})
		}
		if complete {
			list.Items = append(list.Items, sample)
		}
	}
	return list
}
