// Package newpods decides the size at which a workload's new pods start, and whether a plan may count on that.
// The webhook and the passes both go by it, so that they agree. It does no I/O.
package newpods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/sizing"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Sizes are those that one intent has chosen for its pods.
type Sizes struct {
	spec   spec.Spec
	policy spec.Policy
	// containers and planned are from the status. Either may be nil.
	containers []v1alpha1.ContainerSizing
	planned    *v1alpha1.CPUStatus
}

// Of returns an intent's sizes, and false if it must leave new pods alone. A pause or a failed plan does not
// stop it: each only keeps the sizes from changing, and a pod of the template's size might find no node.
func Of(parsed spec.Spec, stored *v1alpha1.IntentStatus, policy spec.Policy) (Sizes, bool) {
	if !parsed.Active || !parsed.Sizing.Enabled() {
		return Sizes{}, false
	}
	acting := meta.FindStatusCondition(stored.Conditions, v1alpha1.ConditionActing)
	if acting == nil || slices.Contains([]string{v1alpha1.ReasonInactive, v1alpha1.ReasonConflict, v1alpha1.ReasonInvalid}, acting.Reason) {
		return Sizes{}, false
	}
	return Sizes{spec: parsed, policy: policy, containers: containersOf(stored.Sizing, parsed.Workload), planned: stored.CPU}, true
}

func containersOf(stored *v1alpha1.SizingStatus, target intent.Workload) []v1alpha1.ContainerSizing {
	if stored == nil || stored.Workload != target.String() {
		return nil
	}
	return stored.Containers
}

// Running returns the spec that a pod has once it has been resized in place.
func Running(asked *corev1.PodSpec, stored *v1alpha1.SizingStatus, target intent.Workload) *corev1.PodSpec {
	return podsize.ApplyToNew(asked, containersOf(stored, target))
}

// Excess returns how much more so many pods ask for than they are given.
func Excess(asked, sized *corev1.PodSpec, pods int) nodegroup.Amounts {
	before, after := podpolicy.Resources(asked).Requests, podpolicy.Resources(sized).Requests
	excess := func(name corev1.ResourceName) int64 {
		return int64(pods) * max(podsize.Amount(before, name)-podsize.Amount(after, name), 0)
	}
	return nodegroup.Amounts{MilliCPU: excess(corev1.ResourceCPU), Memory: excess(corev1.ResourceMemory)}
}

// Apply returns the spec with which a pod is to start. It leaves out a resource whose size would
// break a LimitRange or change the QoS class. The result shares all that is unchanged with asked.
func (s Sizes) Apply(asked *corev1.PodSpec, ranges []*corev1.LimitRange) *corev1.PodSpec {
	sized := asked
	if podsize.Unsizable(asked) != "" {
		return sized
	}
	for _, name := range podsize.Names() {
		next := podsize.ApplyToNew(sized, s.chosen(asked, name))
		refuses := func(limitRange *corev1.LimitRange) bool { return podpolicy.CheckLimitRange(next, limitRange) != nil }
		if podsize.QoS(next) == podsize.QoS(asked) && !slices.ContainsFunc(ranges, refuses) {
			sized = next
		}
	}
	return sized
}

// chosen returns the sizes of one resource. The status may be older than the spec, or than the operator's bounds.
func (s Sizes) chosen(asked *corev1.PodSpec, name corev1.ResourceName) (sizes []v1alpha1.ContainerSizing) {
	most := s.policy.MaxMemory
	if name == corev1.ResourceCPU {
		most = int64(s.policy.Limits.MaxCPU)
		// The first entry of a container is the one that counts.
		sizes = s.plannedCPU(asked)
	}
	for _, each := range s.containers {
		original, chosen := podsize.Stored(each.Original, name), podsize.Stored(each.Chosen, name)
		if s.spec.Sizing.Sizes(name) && chosen.Request <= max(most, original.Request) {
			sizes = append(sizes, entry(each.Name, name, original, chosen))
		}
	}
	return sizes
}

// plannedCPU returns the size that a plan chose for its container, with the limit that a resize in place gives it.
func (s Sizes) plannedCPU(asked *corev1.PodSpec) []v1alpha1.ContainerSizing {
	if s.planned == nil {
		return nil
	}
	container := admission.Container(asked, s.planned.Container)
	request := admission.Request(container)
	size, kept := sizing.InForce(sizing.Container{Workload: s.spec.Workload, Name: s.planned.Container, InTemplate: request, Admitted: request, Observed: true},
		s.planned, s.spec.Sizing.Bounds(s.policy.Limits))
	if kept == nil {
		return nil
	}
	own := podsize.Of(container.Resources, corev1.ResourceCPU)
	limit := podpolicy.ScaledLimit(request, intent.MilliCPU(own.Limit), size)
	return []v1alpha1.ContainerSizing{entry(container.Name, corev1.ResourceCPU, own, podsize.Size{Request: int64(size), Limit: int64(limit)})}
}

func entry(container string, name corev1.ResourceName, original, chosen podsize.Size) v1alpha1.ContainerSizing {
	sizing := v1alpha1.ContainerSizing{Name: container}
	podsize.Store(&sizing.Original, name, original)
	podsize.Store(&sizing.Chosen, name, chosen)
	return sizing
}

// ExceedsQuota reports whether a pod has been given more of something than a quota has left. At the size
// that it asked for, it might still be admitted.
func ExceedsQuota(asked, sized *corev1.PodSpec, quotas []*corev1.ResourceQuota) bool {
	before, after := podpolicy.Resources(asked), podpolicy.Resources(sized)
	for _, quota := range quotas {
		if !podpolicy.InScope(sized, quota) {
			continue
		}
		for name, hard := range quota.Spec.Hard {
			free := podpolicy.Milli(hard) - podpolicy.Milli(quota.Status.Used[name])
			if needed := podpolicy.Usage(after, name); needed > free && needed > podpolicy.Usage(before, name) {
				return true
			}
		}
	}
	return false
}
