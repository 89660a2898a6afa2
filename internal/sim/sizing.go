package sim

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// resourceLimits are those of a service's template.
func resourceLimits(s *world.Service) (limits corev1.ResourceList) {
	set := func(name corev1.ResourceName, amount string) {
		if limits == nil {
			limits = corev1.ResourceList{}
		}
		limits[name] = resource.MustParse(amount)
	}
	if s.Limit == world.LimitAtRequest {
		set(corev1.ResourceCPU, milli(s.CPU))
	}
	if s.MemoryLimit > 0 {
		set(corev1.ResourceMemory, mebi(s.MemoryLimit))
	}
	return limits
}

func sizingOf(s *world.Service) *v1alpha1.Sizing {
	if !s.Sizing.Enabled() {
		return nil
	}
	return &v1alpha1.Sizing{CPU: s.Sizing.CPU, Memory: s.Sizing.Memory, LowerLimits: s.Sizing.LowerLimits, MinHistory: s.Sizing.MinHistory.String()}
}

// grant gives a pod the limits and the memory that its kubelet has put in force.
func grant(p *world.Pod, pod *corev1.Pod) {
	if resources := pod.Status.ContainerStatuses[0].Resources; resources != nil {
		p.CPULimit = int(resources.Limits.Cpu().MilliValue())
		p.MemoryRequest, p.MemoryLimit = mebibytes(resources.Requests), mebibytes(resources.Limits)
	}
}

func mebibytes(list corev1.ResourceList) int { return int(list.Memory().Value() >> 20) }

// reportKills has the kubelet show the containers that the last step killed.
func (l *workloads) reportKills(pods []*corev1.Pod) error {
	for _, pod := range pods {
		if p := l.serving[pod.UID]; p != nil && p.Killed {
			crash := fake.Crash{Reason: "OOMKilled", For: l.world.Services[l.services[pod.Labels[appLabel]]].Startup}
			if err := l.cluster.Crash(pod.Namespace, pod.Name, crash); err != nil {
				return fmt.Errorf("killing %s: %w", pod.Name, err)
			}
		}
	}
	return nil
}
