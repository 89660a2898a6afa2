package scan

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/replay"
)

// A request is no guide to a container's need if the use is over twice that, and over it by this much.
const (
	leastExcessCPU    = 100
	leastExcessMemory = 64 * podsize.Mi
)

// findRoom counts the pods at their use where they request far less. Packing by requests alone would
// save the nodes that they really fill.
func (s *service) findRoom(use map[string]recommend.Use) {
	s.room = atUse(&s.Template.Spec, use)
	if s.sizedRoom = s.room; s.Sized != nil {
		s.sizedRoom = cmp.Or(atUse(s.Sized, use), s.Sized)
	}
	switch cores, memory := inventory.Requests(&s.Template.Spec); {
	case s.room != nil:
		cores, memory = inventory.Requests(s.room)
		s.gaps.Add(gap.LowRequests, "it requests far less than it uses, so a pod counts at %.0fm and %.0fMi; request that before you adopt a pool", 1000*cores, memory/podsize.Mi)
	case len(use) == 0 && (cores == 0 || memory == 0):
		s.gaps.Add(gap.NoRequests, "it lacks a request for CPU or memory and its use is not known, so packing leaves it too little room")
	}
}

// atUse returns nil if every request is a guide.
func atUse(spec *corev1.PodSpec, use map[string]recommend.Use) (raised *corev1.PodSpec) {
	if spec.Resources != nil {
		return nil
	}
	copied := spec.DeepCopy()
	for container := range podsize.Containers(copied) {
		raise := func(name corev1.ResourceName, used, leastExcess int64) {
			own := podsize.Of(container.Resources, name)
			if used = min(used, cmp.Or(own.Limit, used)); used > own.Request+max(own.Request, leastExcess) {
				if container.Resources.Requests == nil {
					container.Resources.Requests = corev1.ResourceList{}
				}
				container.Resources.Requests[name], raised = podsize.Quantity(name, used), copied
			}
		}
		raise(corev1.ResourceCPU, int64(math.Round(1000*use[container.Name].CPU)), leastExcessCPU)
		raise(corev1.ResourceMemory, int64(use[container.Name].PeakMemory), leastExcessMemory)
	}
	return raised
}

// safeNodes is how many nodes a pool must keep while pods request too little, since the real autoscaler sees
// only requests. That is the most that packing needed, or the fewest that the pool has had if that is lower or the need is unknown.
func (s *scan) safeNodes(pool, fewest int, packing *replay.Result) int {
	if _, unknown := s.Gaps.First(gap.NoRequests); unknown || s.cluster.PodsUnknown {
		return fewest
	}
	var cores, memory float64
	for _, each := range s.services {
		if each.room != nil {
			needCores, needMemory := inventory.Requests(each.room)
			ownCores, ownMemory := inventory.Requests(&each.Template.Spec)
			pods := float64(max(len(each.Pods), 1))
			cores, memory = cores+pods*(needCores-ownCores), memory+pods*(needMemory-ownMemory)
		}
	}
	// Packed nodes have this much to spare between them.
	const spare = 0.25
	if plan := s.cluster.Pools[pool].Plan; cores < spare*float64(plan.CPUs) && memory < spare*float64(plan.MemoryMiB)*podsize.Mi {
		return 0
	}
	return min(packing.Peaks[pool], fewest)
}
