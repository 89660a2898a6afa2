package mode

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
)

// Opposes reports whether a HorizontalPodAutoscaler would work against an intent. One without objectives
// leaves the replicas alone, and so is opposed only by a target that is a share of a request that it sizes.
func Opposes(autoscaler *autoscalingv2.HorizontalPodAutoscaler, ours *spec.Spec) bool {
	metrics := autoscaler.Spec.Metrics
	// With no metrics an autoscaler goes by the utilization of CPU.
	if len(ours.Objectives) > 0 || len(metrics) == 0 && ours.Sizing.CPU {
		return true
	}
	sharesSized := func(name corev1.ResourceName, target autoscalingv2.MetricTarget) bool {
		return ours.Sizing.Sizes(name) && target.AverageUtilization != nil
	}
	return slices.ContainsFunc(metrics, func(metric autoscalingv2.MetricSpec) bool {
		return metric.Resource != nil && sharesSized(metric.Resource.Name, metric.Resource.Target) ||
			metric.ContainerResource != nil && sharesSized(metric.ContainerResource.Name, metric.ContainerResource.Target)
	})
}
