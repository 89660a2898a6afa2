package fit

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// largest caps a quantity, so that the sum over a node's pods cannot overflow.
const largest = 1 << 50

// Resources are the amounts that every node has. Memory and Storage are in bytes.
type Resources struct {
	MilliCPU int64
	Memory   int64
	Storage  int64
	Pods     int64
}

// Amount is a quantity of an extended resource or of huge pages.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Plus adds other so many times.
func (r Resources) Plus(other Resources, times int) Resources {
	n := int64(times)
	return Resources{r.MilliCPU + n*other.MilliCPU, r.Memory + n*other.Memory, r.Storage + n*other.Storage, r.Pods + n*other.Pods}
}

// Max is the larger of each amount.
func (r Resources) Max(other Resources) Resources {
	return Resources{max(r.MilliCPU, other.MilliCPU), max(r.Memory, other.Memory), max(r.Storage, other.Storage), max(r.Pods, other.Pods)}
}

// ResourcesOf reads the amounts in a list.
func ResourcesOf(list corev1.ResourceList) Resources {
	return Resources{
		MilliCPU: milliValue(list[corev1.ResourceCPU]),
		Memory:   value(list[corev1.ResourceMemory]),
		Storage:  value(list[corev1.ResourceEphemeralStorage]),
		Pods:     value(list[corev1.ResourcePods]),
	}
}

func extendedOf(list corev1.ResourceList) []Amount {
	var amounts []Amount
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods:
		default:
			if v := value(quantity); v > 0 {
				amounts = append(amounts, Amount{name, v})
			}
		}
	}
	slices.SortFunc(amounts, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	return amounts
}

func value(q resource.Quantity) int64 {
	if q.AsApproximateFloat64() > largest {
		return largest
	}
	return max(q.Value(), 0)
}

func milliValue(q resource.Quantity) int64 {
	if q.AsApproximateFloat64() > largest/1000 {
		return largest
	}
	return max(q.MilliValue(), 0)
}

// unbounded is the room left by a rule that sets no limit.
const unbounded = math.MaxInt32

// times is how often request goes into free. Asking for nothing always fits, even on an overfull node.
func times(free, request int64) int {
	switch {
	case request == 0:
		return unbounded
	case free < request:
		return 0
	}
	return int(min(free/request, unbounded))
}

// ShareOf is the larger of the shares of a node's CPU and memory.
func (r Resources) ShareOf(size Resources) float64 {
	return max(float64(r.MilliCPU)/float64(max(size.MilliCPU, 1)), float64(r.Memory)/float64(max(size.Memory, 1)))
}

// Requests returns so much CPU and memory, within the bounds that keep sums from overflowing.
func Requests(milliCPU, memory int64) Resources {
	return Resources{MilliCPU: min(max(milliCPU, 0), largest), Memory: min(max(memory, 0), largest)}
}
