package podsize

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The controller's defaults, which the scan assumes too.
const (
	// DefaultMinCPU is in millicores.
	DefaultMinCPU = 100
	// SizingMinCPU takes the place of a higher minimum in an intent that sizes CPU.
	SizingMinCPU = 10
	// DefaultMaxCPU is in millicores.
	DefaultMaxCPU = 4000
	// DefaultMinMemory leaves room for the container runtime's own start.
	DefaultMinMemory = 32 * Mi
	// DefaultMaxMemory bounds a rise.
	DefaultMaxMemory = 8192 * Mi
	// DefaultMinHistory is the least that allows a cut.
	DefaultMinHistory = 24 * time.Hour
	// LeastCut is the share of a request that is worth a resize.
	LeastCut = 0.1
)

// DefaultContainerAnnotation names a pod's main container, as it does for kubectl.
const DefaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// MainContainer returns the container that the template's annotation names, or else the first
// of those that request most CPU. It is nil if there is no container.
func MainContainer(template *corev1.PodTemplateSpec) (main *corev1.Container) {
	for i := range template.Spec.Containers {
		each := &template.Spec.Containers[i]
		if each.Name == template.Annotations[DefaultContainerAnnotation] {
			return each
		}
		if main == nil || Of(each.Resources, corev1.ResourceCPU).Request > Of(main.Resources, corev1.ResourceCPU).Request {
			main = each
		}
	}
	return main
}
