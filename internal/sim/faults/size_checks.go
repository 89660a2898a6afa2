package faults

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// memoryOf returns what a pod's spec asks for, in MiB.
func memoryOf(pod *corev1.Pod) (request, limit int64) {
	resources := &pod.Spec.Containers[0].Resources
	return resources.Requests.Memory().Value() >> 20, resources.Limits.Memory().Value() >> 20
}

// checkSizes checks each ready pod, whether a resize or the webhook gave it its size.
func (s *simulation) checkSizes(w *workload, was, is workloadView) {
	for _, pod := range is.ready {
		cpu := askedCPU(pod)
		request, limit := memoryOf(pod)
		leastLimit := int64(memoryLimit)
		i := slices.IndexFunc(was.ready, func(earlier *corev1.Pod) bool { return earlier.UID == pod.UID })
		if i >= 0 {
			earlierRequest, earlierLimit := memoryOf(was.ready[i])
			leastLimit = max(leastLimit, earlierLimit)
			s.noteIf(request != earlierRequest, "resizes memory", "pod", pod.Name, "request", request)
			s.noteIf(limit > earlierLimit, "raises a memory limit", "pod", pod.Name, "limit", limit)
			s.noteIf(limit < earlierLimit, "lowers a memory limit", "pod", pod.Name, "limit", limit)
			if request < earlierRequest && s.isUnknown(w) {
				s.violate(holdsUnknown, "%s went from %dMi to %dMi with its %s unknown", pod.Name, earlierRequest, request, w.gap.name)
			}
		}
		switch {
		case cpu < w.minCPU || cpu > world.MaxCPU || request < minMemory || max(request, limit) > maxMemory:
			s.violate(keepsLimits, "%s requests %v and %dMi, with a limit of %dMi", pod.Name, cpu, request, limit)
		case limit < leastLimit && !w.sizing.LowerLimits:
			s.violate(sizesAsAsked, "the memory limit of %s fell from %dMi to %dMi", pod.Name, leastLimit, limit)
		case !w.sizing.Memory && (request != podMemory || limit != memoryLimit):
			s.violate(sizesAsAsked, "%s requests %dMi, with a limit of %dMi", pod.Name, request, limit)
		case cpu != podCPU && !w.sizing.CPU && w.kind != service && w.kind != worker:
			s.violate(sizesAsAsked, "%s requests %v", pod.Name, cpu)
		}
	}
}

// unsettledSizes names a recovered pod that lacks its chosen memory, or returns "".
func (s *simulation) unsettledSizes(w *workload) string {
	sizing, pods := s.intent(w).Status.Sizing, s.Cluster.ReadyPods(w.name)
	if len(pods) == 0 {
		return ""
	}
	if sizing == nil || len(sizing.Containers) == 0 {
		return fmt.Sprintf("%s: %s has no sizes in its status", sizesAsAsked, w.name)
	}
	chosen := sizing.Containers[0].Chosen.Requests.Memory().Value() >> 20
	for _, pod := range pods {
		if request, _ := memoryOf(pod); chosen > 0 && request != chosen {
			return fmt.Sprintf("%s: %s requests %dMi, and %dMi is chosen", sizesAsAsked, pod.Name, request, chosen)
		}
	}
	return ""
}

// countSharedDrains shows whether any seed gets as far as a consolidation of sized workloads.
func (s *simulation) countSharedDrains(w *workload, is workloadView) {
	for _, node := range s.Cluster.Nodes() {
		if strings.Contains(node.Annotations["trimtab.dev/drain"], `"replaced"`) &&
			slices.ContainsFunc(is.ready, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name }) {
			s.note("replaces a shared node", "node", node.Name, "workload", w.name)
		}
	}
}
