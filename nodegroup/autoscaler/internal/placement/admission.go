package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// Container is what a container of a template requests.
type Container struct {
	Name             string
	MilliCPU, Memory int64
}

// NewContainer takes a limit for a missing request, as the API server does.
func NewContainer(c *corev1.Container) Container {
	requests, limits := fit.ResourcesOf(c.Resources.Requests), fit.ResourcesOf(c.Resources.Limits)
	return Container{c.Name, cmp.Or(requests.MilliCPU, limits.MilliCPU), cmp.Or(requests.Memory, limits.Memory)}
}

// Newer returns the class whose pods were made later, leaving out pods that are being deleted. The first may be zero.
func Newer(a, b census.Sample) census.Sample {
	if b.Class.Leaving || a.Class != nil && b.Pod.CreationTimestamp.Before(&a.Pod.CreationTimestamp) {
		return a
	}
	return b
}

// Admitted is the shape that a workload's next pod will have, going by its newest pods. Each request is
// the larger of the template's and the admitted pods', so what the template already has is not added again.
func (w Workload) Admitted(shapes *fit.Shapes, newest census.Sample) *fit.Shape {
	if newest.Class == nil || w.Sized {
		return w.Template
	}
	shape, spec := w.Template, &newest.Pod.Spec
	if len(spec.Containers)+len(spec.InitContainers) > len(w.Containers) && !newest.Class.Volumes {
		shape = newest.Class.Shape // What injects containers may inject ports and placement rules too.
	}
	requests := newest.Admitted
	if requests == (fit.Resources{}) {
		requests = beforeResize(w.Containers, spec)
	}
	return shapes.WithRequests(shape, requests.Max(w.Template.Requests()))
}

// beforeResize estimates what a pod requested when it was admitted, from the parts that a resize is not expected
// to change: its overhead, containers that the template lacks, and memory where the template asks for none.
func beforeResize(template []Container, spec *corev1.PodSpec) fit.Resources {
	total := fit.ResourcesOf(spec.Overhead)
	add := func(c *corev1.Container) {
		requests := fit.ResourcesOf(c.Resources.Requests)
		if i := slices.IndexFunc(template, func(t Container) bool { return t.Name == c.Name }); i >= 0 {
			requests.MilliCPU, requests.Memory = template[i].MilliCPU, cmp.Or(template[i].Memory, requests.Memory)
		}
		total = total.Plus(requests, 1)
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return total
}
