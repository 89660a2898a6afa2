package actuator

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// Resizable says why the CPU of a container in the template's pods cannot be
// resized in place, or returns nil if it can, on a cluster that supports it.
func Resizable(template *corev1.PodTemplateSpec, container string) error {
	found := containerIn(&template.Spec, container)
	switch {
	case found == nil:
		return fmt.Errorf("the pods have no container %q", container)
	case requestOf(found) <= 0:
		return fmt.Errorf("container %q has no CPU request", container)
	case template.Spec.Resources != nil && len(template.Spec.Resources.Requests)+len(template.Spec.Resources.Limits) > 0:
		return errors.New("the pods have pod-level resources")
	case template.Spec.OS != nil && template.Spec.OS.Name == corev1.Windows:
		return errors.New("pods on Windows cannot be resized")
	}
	for _, policy := range found.ResizePolicy {
		if policy.ResourceName == corev1.ResourceCPU && policy.RestartPolicy == corev1.RestartContainer {
			return fmt.Errorf("the resizePolicy of container %q would restart every pod at once", container)
		}
	}
	return nil
}

// PodCPU returns the CPU request that is in force for a container, or 0 if it has
// none. It differs from the pod's spec until the kubelet has carried out a resize.
func PodCPU(pod *corev1.Pod, container string) intent.MilliCPU {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == container && status.Resources != nil {
			if request := milliCPU(status.Resources.Requests); request > 0 {
				return request
			}
		}
	}
	if found := containerIn(&pod.Spec, container); found != nil {
		return requestOf(found)
	}
	return 0
}

func containerIn(spec *corev1.PodSpec, name string) *corev1.Container {
	for i := range spec.Containers {
		if spec.Containers[i].Name == name {
			return &spec.Containers[i]
		}
	}
	return nil
}

// requesting returns the named container if it has a CPU request. That of a pod
// from an earlier revision may not, and giving it one could change its QoS class.
func requesting(pod *corev1.Pod, name string) *corev1.Container {
	if pod == nil {
		return nil
	}
	if container := containerIn(&pod.Spec, name); container != nil && requestOf(container) > 0 {
		return container
	}
	return nil
}

// requestOf follows Kubernetes in taking a limit for the request if there is none.
func requestOf(container *corev1.Container) intent.MilliCPU {
	if request, ok := container.Resources.Requests[corev1.ResourceCPU]; ok {
		return intent.MilliCPU(request.MilliValue())
	}
	return milliCPU(container.Resources.Limits)
}

func milliCPU(resources corev1.ResourceList) intent.MilliCPU {
	quantity := resources[corev1.ResourceCPU]
	return intent.MilliCPU(quantity.MilliValue())
}

// limitFor returns the CPU limit that goes with a request of size, or 0 for none.
func limitFor(container *corev1.Container, template *corev1.PodTemplateSpec, size intent.MilliCPU) intent.MilliCPU {
	request, limit := requestOf(container), milliCPU(container.Resources.Limits)
	// The template's ratio is free of the rounding of earlier resizes.
	if template != nil && limit > request {
		if original := containerIn(&template.Spec, container.Name); original != nil {
			if r, l := requestOf(original), milliCPU(original.Resources.Limits); r > 0 && l > r {
				request, limit = r, l
			}
		}
	}
	return podpolicy.ScaledLimit(request, limit, size)
}

// resizePatch is a strategic merge patch that leaves all else in the pod alone.
func resizePatch(container *corev1.Container, template *corev1.PodTemplateSpec, size intent.MilliCPU) []byte {
	resources := fmt.Sprintf(`"requests":{"cpu":%q}`, size)
	if limit := limitFor(container, template, size); limit > 0 {
		resources += fmt.Sprintf(`,"limits":{"cpu":%q}`, limit)
	}
	return fmt.Appendf(nil, `{"spec":{"containers":[{"name":%q,"resources":{%s}}]}}`, container.Name, resources)
}
