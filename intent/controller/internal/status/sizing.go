package status

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// sameSizes compares what the webhook and the next leader go by, and whether there is a recommendation at all.
func sameSizes(a, b *v1alpha1.SizingStatus) bool {
	if a == nil || b == nil {
		return a == b
	}
	same := func(a, b v1alpha1.Resources) bool {
		return maps.EqualFunc(a.Requests, b.Requests, resource.Quantity.Equal) && maps.EqualFunc(a.Limits, b.Limits, resource.Quantity.Equal)
	}
	sameTimes := func(a, b v1alpha1.SizingProgress) bool {
		return a.HeldUntil.Equal(b.HeldUntil) && a.KillsUntil.Equal(b.KillsUntil)
	}
	return a.Workload == b.Workload && slices.EqualFunc(a.Containers, b.Containers, func(a, b v1alpha1.ContainerSizing) bool {
		return a.Name == b.Name && same(a.Original, b.Original) && same(a.Chosen, b.Chosen) &&
			sameTimes(a.CPU, b.CPU) && sameTimes(a.Memory, b.Memory) && len(a.Recommended.Requests) == len(b.Recommended.Requests)
	})
}

// sizingDrifted takes two that have the same sizes.
func sizingDrifted(a, b *v1alpha1.SizingStatus) bool {
	return a != nil && (a.Message != b.Message || !slices.EqualFunc(a.Containers, b.Containers, func(a, b v1alpha1.ContainerSizing) bool {
		for _, name := range podsize.Names() {
			if apart(float64(podsize.Stored(a.Recommended, name).Request), float64(podsize.Stored(b.Recommended, name).Request)) {
				return false
			}
		}
		return a.CPU.Reason == b.CPU.Reason && a.Memory.Reason == b.Memory.Reason
	}))
}
