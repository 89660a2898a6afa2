package rightsizing

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/podresize"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Lagging says why some of the pods do not have the chosen sizes and will not soon, or take more room than those. It returns "" otherwise.
func (s *Sizer) Lagging(status *v1alpha1.SizingStatus, pods []*corev1.Pod, now time.Time) string {
	for _, pod := range pods {
		for _, name := range podsize.Names() {
			failure, pending := s.pods[pod.UID].failure(status, name, now), podresize.Condition(pod, corev1.PodResizePending)
			for container := range podsize.Containers(&pod.Spec) {
				entry := podsize.Find(status.Containers, container.Name)
				if entry == nil || podsize.Stored(entry.Chosen, name).Request == 0 || Current(entry, name) == inForce(pod, container, name) {
					continue
				}
				switch why := whyNotInPlace(pod, container, name); {
				case why != "":
					return fmt.Sprintf("only new pods can get the %s of container %s: %s", name, container.Name, why)
				case foundNoNode(pod, now):
					return fmt.Sprintf("pod %s has found no node", pod.Name)
				case failure != nil && !failure.deferred:
					return fmt.Sprintf("pod %s was refused its %s: %v", pod.Name, name, failure.cause)
				case failure != nil || pending != nil && isUnderway(pod, name):
					return fmt.Sprintf("the node of pod %s has no room for its %s", pod.Name, name)
				}
			}
		}
	}
	return s.heldByInit(status)
}

// heldByInit says which init container keeps a cut from freeing room, or returns "". A pod counts
// as at least its largest one for as long as it runs.
func (s *Sizer) heldByInit(status *v1alpha1.SizingStatus) string {
	if len(s.original.InitContainers) == 0 {
		return ""
	}
	sized := podsize.Apply(s.original, status.Containers, podsize.Names()...)
	for _, name := range podsize.Names() {
		var before, after int64
		for container := range podsize.Containers(s.original) {
			before += podsize.Of(container.Resources, name).Request
			after += podsize.Of(containerIn(sized, container.Name).Resources, name).Request
		}
		for i := range sized.InitContainers {
			if each := &sized.InitContainers[i]; after < before && podsize.Of(each.Resources, name).Request > after {
				return fmt.Sprintf("init container %s asks for more %s than the sized containers, so each pod keeps that room: lower its request in the template", each.Name, name)
			}
		}
	}
	return ""
}
