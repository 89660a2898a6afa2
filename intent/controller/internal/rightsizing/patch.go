package rightsizing

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Patch changes one resource of one pod.
type Patch struct {
	Pod      *corev1.Pod
	Resource corev1.ResourceName
	sized    *corev1.PodSpec
}

// holds reports whether a pod's spec has all that the patch asks for.
func (p *Patch) holds(spec *corev1.PodSpec) bool {
	for wanted := range podsize.Containers(p.sized) {
		if container := containerIn(spec, wanted.Name); container != nil {
			// A LimitRange that is newer than the pod may fill in what was missing.
			want, got := podsize.Of(wanted.Resources, p.Resource), podsize.Of(container.Resources, p.Resource)
			if want.Request != 0 && got.Request != want.Request || want.Limit != 0 && got.Limit != want.Limit {
				return false
			}
		}
	}
	return true
}

// Data returns a strategic merge patch that leaves all else in the pod alone.
func (p *Patch) Data() ([]byte, error) {
	type container struct {
		Name      string             `json:"name"`
		Resources v1alpha1.Resources `json:"resources"`
	}
	changed := func(own, sized []corev1.Container) (containers []container) {
		for i := range sized {
			if size := podsize.Of(sized[i].Resources, p.Resource); size != podsize.Of(own[i].Resources, p.Resource) {
				containers = append(containers, container{Name: sized[i].Name})
				podsize.Store(&containers[len(containers)-1].Resources, p.Resource, size)
			}
		}
		return containers
	}
	var patch struct {
		Spec struct {
			InitContainers []container `json:"initContainers,omitempty"`
			Containers     []container `json:"containers,omitempty"`
		} `json:"spec"`
	}
	patch.Spec.InitContainers = changed(p.Pod.Spec.InitContainers, p.sized.InitContainers)
	patch.Spec.Containers = changed(p.Pod.Spec.Containers, p.sized.Containers)
	return json.Marshal(patch)
}
