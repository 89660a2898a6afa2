// Package podsize applies the sizes in an intent's status to a pod. A resize in place and the
// admission of a new pod both go through it, so that they agree. It does no I/O.
package podsize

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Mi is a mebibyte, to which sizes of memory are rounded.
const Mi = 1 << 20

// Names returns the resources that can be sized.
func Names() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceCPU}
}

// Amount returns CPU in millicores or memory in bytes, and 0 if the list has none.
func Amount(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// Quantity is the inverse of Amount.
func Quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.BinarySI)
}

// Size is the request and the limit of one resource, in the units of Amount. Zero is none.
type Size struct{ Request, Limit int64 }

// Of returns a container's size. It follows Kubernetes in taking a limit for the request if there is none.
func Of(resources corev1.ResourceRequirements, name corev1.ResourceName) Size {
	size := Size{Amount(resources.Requests, name), Amount(resources.Limits, name)}
	if _, given := resources.Requests[name]; !given {
		size.Request = size.Limit
	}
	return size
}

// Stored returns a size from a status.
func Stored(resources v1alpha1.Resources, name corev1.ResourceName) Size {
	return Size{max(Amount(resources.Requests, name), 0), max(Amount(resources.Limits, name), 0)}
}

// Store is the inverse of Stored. It replaces the lists, which may be shared, and never modifies them.
func Store(resources *v1alpha1.Resources, name corev1.ResourceName, size Size) {
	resources.Requests, resources.Limits = with(resources.Requests, name, size.Request), with(resources.Limits, name, size.Limit)
}

func with(list corev1.ResourceList, name corev1.ResourceName, amount int64) corev1.ResourceList {
	if Amount(list, name) == amount {
		return list
	}
	changed := corev1.ResourceList{}
	maps.Copy(changed, list)
	if delete(changed, name); amount > 0 {
		changed[name] = Quantity(name, amount)
	}
	if len(changed) == 0 {
		return nil
	}
	return changed
}

func set(container *corev1.Container, name corev1.ResourceName, size Size) {
	resources := &container.Resources
	resources.Requests, resources.Limits = with(resources.Requests, name, size.Request), with(resources.Limits, name, size.Limit)
}

// Containers yields those that run for the pod's whole life: its sidecars, and then its ordinary containers.
func Containers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.InitContainers {
			each := &spec.InitContainers[i]
			if each.RestartPolicy != nil && *each.RestartPolicy == corev1.ContainerRestartPolicyAlways && !yield(each) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(&spec.Containers[i]) {
				return
			}
		}
	}
}

// Find returns the entry of a container, or nil.
func Find(sizes []v1alpha1.ContainerSizing, container string) *v1alpha1.ContainerSizing {
	if i := slices.IndexFunc(sizes, func(each v1alpha1.ContainerSizing) bool { return each.Name == container }); i >= 0 {
		return &sizes[i]
	}
	return nil
}

// QoS returns the class of a pod that has no pod-level resources.
func QoS(spec *corev1.PodSpec) corev1.PodQOSClass {
	some, all := false, true
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, name := range Names() {
				size := Of(containers[i].Resources, name)
				some, all = some || size != Size{}, all && size.Limit > 0 && size.Request == size.Limit
			}
		}
	}
	switch {
	case !some:
		return corev1.PodQOSBestEffort
	case all:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

// Unsizable says why no size can be applied to a pod, or returns "".
func Unsizable(spec *corev1.PodSpec) string {
	switch {
	case spec.Resources != nil && len(spec.Resources.Requests)+len(spec.Resources.Limits) > 0:
		return "the pods have pod-level resources"
	case QoS(spec) == corev1.PodQOSBestEffort:
		return "the pods request nothing, and a request would change their QoS class"
	}
	return ""
}

// Apply returns a pod's spec with the chosen sizes of the named resources. It keeps the QoS class, adds
// no limit, and lowers one only if a lower one was chosen. The result shares all that is unchanged with spec.
func Apply(spec *corev1.PodSpec, sizes []v1alpha1.ContainerSizing, names ...corev1.ResourceName) *corev1.PodSpec {
	return apply(spec, sizes, names, func(*v1alpha1.ContainerSizing, corev1.ResourceName, Size) bool { return true })
}

// ApplyToNew is Apply for a pod that is being admitted, or for a template. It leaves a resource alone if the
// container asks for something other than the original: that is a release for which nothing has been chosen yet.
func ApplyToNew(spec *corev1.PodSpec, sizes []v1alpha1.ContainerSizing) *corev1.PodSpec {
	return apply(spec, sizes, Names(), func(entry *v1alpha1.ContainerSizing, name corev1.ResourceName, own Size) bool {
		return own == Stored(entry.Original, name)
	})
}

// Undo returns the spec of a pod that may have been sized, with the original of each resource for which a size is chosen.
func Undo(spec *corev1.PodSpec, sizes []v1alpha1.ContainerSizing) *corev1.PodSpec {
	original := clone(spec)
	for container := range Containers(original) {
		for _, name := range Names() {
			if entry := Find(sizes, container.Name); entry != nil && Stored(entry.Chosen, name).Request > 0 {
				set(container, name, Stored(entry.Original, name))
			}
		}
	}
	return original
}

func clone(spec *corev1.PodSpec) *corev1.PodSpec {
	copied := *spec
	copied.InitContainers, copied.Containers = slices.Clone(spec.InitContainers), slices.Clone(spec.Containers)
	return &copied
}

func apply(spec *corev1.PodSpec, sizes []v1alpha1.ContainerSizing, names []corev1.ResourceName,
	applies func(*v1alpha1.ContainerSizing, corev1.ResourceName, Size) bool,
) *corev1.PodSpec {
	sized, class := clone(spec), QoS(spec)
	if Unsizable(spec) != "" {
		return sized
	}
	for container := range Containers(sized) {
		entry := Find(sizes, container.Name)
		if entry == nil {
			continue
		}
		for _, name := range names {
			own, chosen := Of(container.Resources, name), Stored(entry.Chosen, name)
			if chosen.Request == 0 || !applies(entry, name, own) {
				continue
			}
			size := merge(own, chosen, class)
			if set(container, name, size); QoS(sized) != class {
				// The last request has reached its limit, which would make the pod Guaranteed.
				size.Request -= step(name)
				if size.Request <= 0 {
					size = own
				}
				set(container, name, size)
			}
		}
	}
	return sized
}

func merge(own, chosen Size, class corev1.PodQOSClass) Size {
	size := Size{chosen.Request, own.Limit}
	if own.Limit > 0 && chosen.Limit > 0 {
		size.Limit = chosen.Limit
	}
	switch {
	case class == corev1.PodQOSGuaranteed:
		size.Request = max(size.Request, size.Limit)
		size.Limit = size.Request
	case size.Limit > 0:
		size.Request = min(size.Request, size.Limit)
	}
	return size
}

func step(name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return 1
	}
	return Mi
}
