package propose

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/rightsize/recommend"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// size sets Sized to the requests at which sizing would settle, and reports whether any changes.
func (p *Proposal) size(in *Input, intent *v1alpha1.IntentSpec, sizing v1alpha1.Sizing) bool {
	spec := &in.Template.Spec
	if why := podsize.Unsizable(spec); why != "" {
		p.note("%s", why)
		return false
	}
	if len(in.Past.Use) == 0 {
		return false
	}
	if podsize.QoS(spec) == corev1.PodQOSGuaranteed {
		p.note("its pods are Guaranteed, so they shrink only with sizing.lowerLimits")
		return false
	}
	var sizes []v1alpha1.ContainerSizing
	for container := range podsize.Containers(spec) {
		entry := v1alpha1.ContainerSizing{Name: container.Name}
		if sizing.CPU {
			choose(&entry, container, corev1.ResourceCPU, p.cpuFor(in, intent, container))
		}
		if sizing.Memory {
			choose(&entry, container, corev1.ResourceMemory, p.memoryFor(in, container))
		}
		if len(entry.Chosen.Requests) > 0 {
			sizes = append(sizes, entry)
		}
	}
	if len(sizes) == 0 {
		return false
	}
	sized := podsize.Apply(spec, sizes, podsize.Names()...)
	for _, limitRange := range in.LimitRanges {
		if limitRange.Namespace == in.Namespace && podpolicy.CheckLimitRange(sized, limitRange) != nil {
			p.note("LimitRange %s refuses the size that its use calls for, so none is counted", limitRange.Name)
			return true
		}
	}
	p.Sized = sized
	return true
}

// choose stores a request that differs enough from the container's own. Zero is no request.
func choose(entry *v1alpha1.ContainerSizing, container *corev1.Container, name corev1.ResourceName, request int64) {
	own := podsize.Of(container.Resources, name)
	podsize.Store(&entry.Original, name, own)
	if change := float64(max(request-own.Request, own.Request-request)); request > 0 && change >= podsize.LeastCut*float64(own.Request) {
		podsize.Store(&entry.Chosen, name, podsize.Size{Request: request, Limit: own.Limit})
	}
}

func (p *Proposal) cpuFor(in *Input, intent *v1alpha1.IntentSpec, container *corev1.Container) int64 {
	use, own := in.Past.Use[container.Name], podsize.Of(container.Resources, corev1.ResourceCPU)
	if use.CPUHistory < podsize.DefaultMinHistory {
		return 0
	}
	subject := recommend.Container{Original: own, Current: own, Min: podsize.SizingMinCPU, Max: podsize.DefaultMaxCPU, StartTime: recommend.StartTime(container)}
	if p.Latency == nil {
		return recommend.CPU(use, subject).Request
	}
	// With fewer replicas, each pod is as busy all day as it was at its peak.
	if use.CPU = use.PeakCPU; container.Name != podsize.MainContainer(&in.Template).Name {
		return recommend.CPU(use, subject).Request
	}
	// The controller spreads the whole use over the fewest replicas, up to twice one pod's, and leaves growth to the planner.
	use.CPU = min(use.TotalCPU/float64(*intent.Limits.MinReplicas), 2*use.CPU)
	return min(recommend.CPU(use, subject).Request, own.Request)
}

func (p *Proposal) memoryFor(in *Input, container *corev1.Container) int64 {
	use, own := in.Past.Use[container.Name], podsize.Of(container.Resources, corev1.ResourceMemory)
	if use.MemoryHistory < podsize.DefaultMinHistory {
		return 0
	}
	request := recommend.Memory(use, recommend.Container{Original: own, Current: own, Min: podsize.DefaultMinMemory, Max: podsize.DefaultMaxMemory}).Request
	if slices.ContainsFunc(in.Pods, func(pod *corev1.Pod) bool { return wasKilled(pod, container.Name) }) {
		p.note("container %s was killed for memory, so that is not cut", container.Name)
		return max(request, own.Request)
	}
	return request
}

func wasKilled(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses), func(status corev1.ContainerStatus) bool {
		last := status.LastTerminationState.Terminated
		return status.Name == container && last != nil && last.Reason == "OOMKilled"
	})
}
