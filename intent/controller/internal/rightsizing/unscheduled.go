package rightsizing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Nothing refuses a new pod whose raised request no node can hold: it only stays pending. So a pod that
// has waited for scheduleWait, which is time enough to buy a node, asks for no more than it would without sizing.
const scheduleWait = 10 * time.Minute

func foundNoNode(pod *corev1.Pod, now time.Time) bool {
	return workload.IsUnschedulable(pod) && now.Sub(pod.CreationTimestamp.Time) >= scheduleWait
}

// unraised returns the original size. A request cannot be removed, so where there was none it has the least.
func unraised(entry *v1alpha1.ContainerSizing, name corev1.ResourceName) podsize.Size {
	size := podsize.Stored(entry.Original, name)
	size.Request = cmp.Or(size.Request, paceOf(name).leastCut)
	return size
}

// giveUpUnscheduled takes back each raised request for which a pod has found no node, unless another pod shows that it can be had.
// It goes back to the most that a pod has on a node, so that none loses anything.
func (s *Sizer) giveUpUnscheduled(status *v1alpha1.SizingStatus, name corev1.ResourceName, pods []*corev1.Pod, now time.Time) (*v1alpha1.SizingStatus, []Change) {
	var changes []Change
	for i := range status.Containers {
		entry := &status.Containers[i]
		chosen, most := podsize.Stored(entry.Chosen, name), unraised(entry, name)
		waiting := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
			container := containerIn(&pod.Spec, entry.Name)
			return foundNoNode(pod, now) && container != nil && podsize.Of(container.Resources, name).Request == chosen.Request
		})
		if waiting < 0 {
			continue
		}
		for _, pod := range pods {
			container := containerIn(&pod.Spec, entry.Name)
			if container != nil && pod.Spec.NodeName != "" && inForce(pod, container, name).Request > most.Request {
				most = inForce(pod, container, name)
			}
		}
		if chosen.Request > most.Request {
			status = clone(status)
			changes = append(changes, s.takeBack(status, slot{entry.Name, name}, most, fmt.Errorf("pod %s has found no node", pods[waiting].Name), now))
		}
	}
	return status, changes
}
