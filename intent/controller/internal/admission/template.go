package admission

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// Evidence is what shows how admission treats a workload's pods.
type Evidence struct {
	// Template is the workload's own, and Revision changes when it does.
	Template *corev1.PodTemplateSpec
	Revision string
	// Container is the one whose CPU is planned.
	Container string
	// Pod is the result of Example, or nil.
	Pod         *corev1.Pod
	LimitRanges []*corev1.LimitRange
	// StoredRequest is the container's admitted request as the intent's status has it, or 0.
	StoredRequest intent.MilliCPU
	// Sizes are those in the intent's status, which a pod may have been resized to.
	Sizes []v1alpha1.ContainerSizing
}

// Example returns the pod that best shows how the next will be admitted: the newest
// that was made from the present template, and if possible one that was never resized.
func Example(pods []*corev1.Pod, isCurrent func(*corev1.Pod) bool) (best *corev1.Pod) {
	for _, pod := range pods {
		if (best == nil || isBetterExample(pod, best)) && isCurrent(pod) {
			best = pod
		}
	}
	return best
}

func isBetterExample(pod, than *corev1.Pod) bool {
	if Resized(pod) != Resized(than) {
		return !Resized(pod)
	}
	return pod.CreationTimestamp.After(than.CreationTimestamp.Time)
}

// Resized reports whether a pod's spec has changed since it was admitted, which a resize does.
func Resized(pod *corev1.Pod) bool { return pod.Generation > 1 }

// Template follows what admission makes of a workload's pod template. It remembers
// the last pod that it saw unchanged, since soon every pod may have been resized.
type Template struct {
	last Evidence
	// borrowed is true while last.Pod is of an earlier revision that asked for the same resources.
	borrowed bool
	// admitted is nil while admission changes nothing that planning reads.
	admitted *corev1.PodTemplateSpec
	sizes    sizeRange
	// start and sized are those of SetSizes.
	start, sized *corev1.PodTemplateSpec
}

// Update takes in the latest evidence, and reports whether the admitted template has changed.
func (t *Template) Update(next Evidence) (changed bool) {
	last := t.last
	same := next.Revision == last.Revision && next.Container == last.Container
	if !same && last.Pod != nil {
		// A release has no pods at first. Most keep the resources, and are admitted like the last.
		t.borrowed = true
		if next.Container != last.Container || !sameResources(&next.Template.Spec, &last.Template.Spec) {
			last.Pod = nil
		}
	}
	if next.Pod != nil && (last.Pod == nil || t.borrowed && !Resized(next.Pod) || isBetterExample(next.Pod, last.Pod)) {
		t.borrowed = false
	} else {
		next.Pod = last.Pod
	}
	t.last = next
	if same && next.Pod == last.Pod && slices.Equal(next.LimitRanges, last.LimitRanges) {
		return false
	}
	admitted := admit(next)
	if changed = !equality.Semantic.DeepEqual(admitted, t.admitted); changed {
		t.admitted = admitted
	}
	t.sizes = admittedSizes(&t.Pod().Spec, next.Container, next.LimitRanges)
	return changed
}

// Pod returns the template as admitted, but without what our own webhook does. Never modify it.
func (t *Template) Pod() *corev1.PodTemplateSpec {
	if t.admitted == nil {
		return t.last.Template
	}
	return t.admitted
}

// SetSizes takes the spec with which new pods start, or nil if our webhook does not
// size them, and the one that running pods are given, or nil if they are not sized.
func (t *Template) SetSizes(start, sized *corev1.PodSpec) {
	template := func(spec *corev1.PodSpec) *corev1.PodTemplateSpec {
		if spec == nil {
			return nil
		}
		return &corev1.PodTemplateSpec{ObjectMeta: t.Pod().ObjectMeta, Spec: *spec}
	}
	t.start, t.sized = template(start), template(sized)
}

// Start returns the template with the sizes that a new pod really has. Never modify it.
func (t *Template) Start() *corev1.PodTemplateSpec { return cmp.Or(t.start, t.Pod()) }

// Sized returns the template with the sizes that running pods are given, or nil if they are not sized. Never modify it.
func (t *Template) Sized() *corev1.PodTemplateSpec { return t.sized }

// Request returns the planned container's CPU request in Pod, or 0 if it has none.
func (t *Template) Request() intent.MilliCPU {
	return Request(Container(&t.Pod().Spec, t.last.Container))
}

// SizeIn returns the planned container's share of a whole pod's CPU request.
func (t *Template) SizeIn(podMilliCPU int64) intent.MilliCPU {
	spec := &cmp.Or(t.sized, t.Pod()).Spec
	whole := podpolicy.Resources(spec)
	return intent.MilliCPU(podMilliCPU-whole.Requests.Cpu().MilliValue()) + Request(Container(spec, t.last.Container))
}

// Observed reports whether a pod has shown how the template is admitted.
func (t *Template) Observed() bool { return t.last.Pod != nil }

// admit returns the template with what admission adds to it, or nil if that is nothing.
func admit(evidence Evidence) *corev1.PodTemplateSpec {
	own := &evidence.Template.Spec
	admitted := *evidence.Template
	spec := &admitted.Spec
	spec.InitContainers, spec.Containers = slices.Clone(own.InitContainers), slices.Clone(own.Containers)
	podpolicy.ApplyDefaults(spec, evidence.LimitRanges)
	if pod := evidence.Pod; pod != nil {
		expected := Container(spec, evidence.Container).Resources
		inPod := WithoutWebhook(pod)
		if Resized(pod) {
			inPod = podsize.Undo(inPod, evidence.Sizes)
		}
		spec.InitContainers = admitContainers(spec.InitContainers, inPod.InitContainers)
		spec.Containers = admitContainers(spec.Containers, inPod.Containers)
		spec.Resources, spec.Overhead, spec.PriorityClassName = pod.Spec.Resources, pod.Spec.Overhead, pod.Spec.PriorityClassName
		spec.NodeSelector, spec.Tolerations = pod.Spec.NodeSelector, pod.Spec.Tolerations
		if Resized(pod) {
			// The pod's own request may be one that a plan chose.
			request := cmp.Or(evidence.StoredRequest, Request(&corev1.Container{Resources: expected}))
			if planned := Container(spec, evidence.Container); request > 0 {
				planned.Resources = withRequest(planned.Resources, request)
			}
		}
		// A LimitRange may be newer than the pod.
		podpolicy.ApplyDefaults(spec, evidence.LimitRanges)
	}
	if sameResources(spec, own) && spec.PriorityClassName == own.PriorityClassName && maps.Equal(spec.NodeSelector, own.NodeSelector) {
		return nil
	}
	return &admitted
}

// admitContainers gives the template's containers the pod's resources, and appends those that were injected.
func admitContainers(own, inPod []corev1.Container) []corev1.Container {
	for _, container := range inPod {
		if i := slices.IndexFunc(own, func(each corev1.Container) bool { return each.Name == container.Name }); i >= 0 {
			own[i].Resources, own[i].ResizePolicy = container.Resources, container.ResizePolicy
		} else {
			own = append(own, container)
		}
	}
	return own
}

func sameResources(a, b *corev1.PodSpec) bool {
	sameList := func(a, b corev1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) }
	sameContainer := func(a, b corev1.Container) bool {
		return a.Name == b.Name && sameList(a.Resources.Requests, b.Resources.Requests) && sameList(a.Resources.Limits, b.Resources.Limits)
	}
	return slices.EqualFunc(a.Containers, b.Containers, sameContainer) && slices.EqualFunc(a.InitContainers, b.InitContainers, sameContainer) &&
		sameList(a.Overhead, b.Overhead) && equality.Semantic.DeepEqual(a.Resources, b.Resources)
}

// Container returns the named container, or nil.
func Container(spec *corev1.PodSpec, name string) *corev1.Container {
	for i := range spec.Containers {
		if spec.Containers[i].Name == name {
			return &spec.Containers[i]
		}
	}
	return nil
}

// Request returns the CPU that a container requests, which is its limit if it states no request. Nil requests none.
func Request(container *corev1.Container) intent.MilliCPU {
	if container == nil {
		return 0
	}
	request, ok := container.Resources.Requests[corev1.ResourceCPU]
	if !ok {
		request = container.Resources.Limits[corev1.ResourceCPU]
	}
	return intent.MilliCPU(request.MilliValue())
}

// withRequest returns a copy of the resources as a resize would leave them.
func withRequest(resources corev1.ResourceRequirements, size intent.MilliCPU) corev1.ResourceRequirements {
	with := func(list corev1.ResourceList, amount intent.MilliCPU) corev1.ResourceList {
		changed := corev1.ResourceList{}
		maps.Copy(changed, list)
		changed[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(amount), resource.DecimalSI)
		return changed
	}
	request, limit := Request(&corev1.Container{Resources: resources}), intent.MilliCPU(resources.Limits.Cpu().MilliValue())
	if limit > 0 {
		resources.Limits = with(resources.Limits, podpolicy.ScaledLimit(request, limit, size))
	}
	resources.Requests = with(resources.Requests, size)
	return resources
}
