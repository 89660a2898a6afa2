package actuator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// sizedPod is what a running pod of a workload with spec.sizing requests. It is zero for any other.
type sizedPod struct {
	// otherCPU leaves out the planned container, whose CPU is a setting.
	otherCPU, memory int64
}

func sizedPodOf(subject intent.Subject) (pod sizedPod) {
	if subject.Sized == nil {
		return pod
	}
	requests := podpolicy.Resources(&subject.Sized.Spec).Requests
	pod.otherCPU, pod.memory = requests.Cpu().MilliValue(), requests.Memory().Value()
	if planned := containerIn(&subject.Sized.Spec, subject.Container); planned != nil {
		pod.otherCPU -= int64(requestOf(planned))
	}
	return pod
}

// lacksMemory reports whether a container of a pod has yet to get the memory that was chosen for it.
func lacksMemory(pod *corev1.Pod, sized *corev1.PodTemplateSpec) bool {
	if sized == nil {
		return false
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		wanted := containerIn(&sized.Spec, status.Name)
		if wanted != nil && status.Resources != nil && status.Resources.Requests.Memory().Cmp(*wanted.Resources.Requests.Memory()) < 0 {
			return true
		}
	}
	return false
}

// onlySizes is true for an intent with no objectives. Any room that it holds is left from a time when it had some.
func onlySizes(state intent.State) bool {
	for range state.Objectives() {
		return false
	}
	return state.Subject().Sized != nil
}

// stateSize is the upkeep of a workload that holds no room. If it is sized, the autoscaler must still know what
// its next pods ask for. Otherwise a drain would count on room for pods as small as those that it evicts.
func (n *nodes) stateSize(ctx context.Context, state intent.State) (err error) {
	subject := state.Subject()
	var stated bool
	n.records.update(subject, func(r *nodesRecord) { stated, r.sizeStated = r.sizeStated, subject.Sized != nil })
	switch pod := sizedPodOf(subject); {
	case subject.Sized != nil:
		claim := nodegroup.Claim{MilliCPU: int64(state.Settings().CPU) + pod.otherCPU, Memory: pod.memory}
		err = n.capacity.Reserve(ctx, nodegroup.Reservation{Demand: demandOf(subject), Claim: claim, SizeOnly: true, TTL: reservationTTL})
	case stated:
		err = n.capacity.Cancel(ctx, demandOf(subject).Owner)
	}
	if err != nil {
		return fmt.Errorf("tell the node autoscaler the size of new pods: %w", err)
	}
	return nil
}
