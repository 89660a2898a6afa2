package admission

import (
	"fmt"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// largestSize is beyond any machine, and so ends the search for the largest size.
const largestSize intent.MilliCPU = 1 << 20

// sizeRange holds the requests that the LimitRanges admit for the planned container.
type sizeRange struct {
	floor, ceiling sizeBound
	// refusal is set if they refuse the template itself.
	refusal Cause
}

// sizeBound is no bound unless it has a cause.
type sizeBound struct {
	size  intent.MilliCPU
	cause Cause
}

// admittedSizes bisects on each side of the template's size. Every rule of a LimitRange
// is monotonic in the size, so the sizes that pass them all have no gaps.
func admittedSizes(template *corev1.PodSpec, container string, ranges []*corev1.LimitRange) (sizes sizeRange) {
	if len(ranges) == 0 {
		return sizes
	}
	if sizes.refusal = refusalOf(template, ranges); sizes.refusal != (Cause{}) {
		return sizes
	}
	spec := *template
	spec.Containers = slices.Clone(spec.Containers)
	planned := Container(&spec, container)
	original, start := planned.Resources, Request(planned)
	if start <= 0 || start >= largestSize {
		return sizes
	}
	search := func(direction, steps intent.MilliCPU) sizeBound {
		refusalAt := func(step int) Cause {
			planned.Resources = withRequest(original, start+direction*intent.MilliCPU(step+1))
			return refusalOf(&spec, ranges)
		}
		admitted := sort.Search(int(steps), func(step int) bool { return refusalAt(step) != Cause{} })
		if admitted == int(steps) {
			return sizeBound{}
		}
		return sizeBound{start + direction*intent.MilliCPU(admitted), refusalAt(admitted)}
	}
	sizes.floor, sizes.ceiling = search(-1, start-1), search(+1, largestSize-start)
	return sizes
}

func refusalOf(spec *corev1.PodSpec, ranges []*corev1.LimitRange) Cause {
	for _, limitRange := range ranges {
		if err := podpolicy.CheckLimitRange(spec, limitRange); err != nil {
			return Cause{v1alpha1.ReasonLimitRange, fmt.Sprintf("LimitRange %s (%v)", limitRange.Name, err)}
		}
	}
	return Cause{}
}
