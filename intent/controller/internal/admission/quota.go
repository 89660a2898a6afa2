package admission

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// headroom is what the ResourceQuotas leave for a workload to grow into.
type headroom struct {
	resources []quotaResource
	// existing counts the pods that hold quota, and live those of them that are not terminating.
	existing, live int32
	// start is the planned container's request in a new pod, and requested its sum over the live ones.
	start, requested intent.MilliCPU
}

// quotaResource is one resource of one quota. Its amounts are in thousandths.
type quotaResource struct {
	quota *corev1.ResourceQuota
	name  corev1.ResourceName
	free  float64
	// perPod is what a new pod takes, and perMilliCPU what it takes more for each millicore of a larger size.
	perPod, perMilliCPU float64
}

func newHeadroom(template *Template, workload Workload) headroom {
	if len(workload.Quotas) == 0 {
		return headroom{}
	}
	spec, container := &template.Start().Spec, template.last.Container
	room := headroom{live: int32(len(workload.Pods)), start: Request(Container(spec, container))}
	room.existing = room.live + workload.Terminating
	for _, pod := range workload.Pods {
		room.requested += Request(Container(&pod.Spec, container))
	}
	limit := podpolicy.Milli(Container(spec, container).Resources.Limits[corev1.ResourceCPU])
	perMilliCPU := map[corev1.ResourceName]float64{
		corev1.ResourceCPU: 1, corev1.ResourceRequestsCPU: 1, corev1.ResourceLimitsCPU: limit / float64(max(room.start, 1)),
	}
	resources := podpolicy.Resources(spec)
	for _, quota := range workload.Quotas {
		if !podpolicy.InScope(spec, quota) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			if perPod := podpolicy.Usage(resources, name); perPod > 0 {
				free := podpolicy.Milli(quota.Spec.Hard[name]) - podpolicy.Milli(quota.Status.Used[name])
				room.resources = append(room.resources, quotaResource{quota, name, max(free, 0), perPod, perMilliCPU[name]})
			}
		}
	}
	return room
}

// exceeded returns a resource that cannot hold so many pods of the size, or nil.
func (h headroom) exceeded(replicas int32, size intent.MilliCPU) *quotaResource {
	newPods := float64(max(replicas-h.existing, 0))
	// A size below the one at which a new pod starts saves nothing until it runs.
	growth := float64(max(intent.MilliCPU(h.live)*size-h.requested, 0)) + newPods*float64(max(size-h.start, 0))
	for i := range h.resources {
		if each := &h.resources[i]; newPods*each.perPod+growth*each.perMilliCPU > each.free {
			return each
		}
	}
	return nil
}

// mostReplicas returns the most pods of the size that the quotas hold, with a cause if that is below wanted.
func (h headroom) mostReplicas(size intent.MilliCPU, wanted int32) (int32, Cause) {
	if wanted <= h.existing || h.exceeded(wanted, size) == nil {
		return wanted, Cause{}
	}
	most := h.existing + int32(sort.Search(int(wanted-h.existing), func(more int) bool { return h.exceeded(h.existing+int32(more)+1, size) != nil }))
	return most, h.exceeded(most+1, size).cause()
}

// ceiling returns the largest size for the replicas, if that is below wanted.
func (h headroom) ceiling(replicas int32, size, wanted intent.MilliCPU) sizeBound {
	if wanted <= size || h.exceeded(replicas, wanted) == nil {
		return sizeBound{}
	}
	size += intent.MilliCPU(sort.Search(int(wanted-size), func(more int) bool { return h.exceeded(replicas, size+intent.MilliCPU(more)+1) != nil }))
	return sizeBound{size, h.exceeded(replicas, size+1).cause()}
}

// cause gives the hard limit and not the use, so that it stays the same while other workloads come and go.
func (r *quotaResource) cause() Cause {
	hard := r.quota.Spec.Hard[r.name]
	return Cause{v1alpha1.ReasonResourceQuota, fmt.Sprintf("ResourceQuota %s (%s: %s)", r.quota.Name, r.name, &hard)}
}
