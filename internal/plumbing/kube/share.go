package kube

import (
	"maps"
	"reflect"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podDeduplicator makes the pods of one owner share the memory of their equal fields,
// which are most of a trimmed pod. That is safe because nobody modifies a cached object.
type podDeduplicator struct {
	mu sync.Mutex
	// latest holds each owner's last pod, but does not keep it alive.
	latest map[types.UID]weak.Pointer[corev1.Pod]
	// alive is the size of latest after it was last pruned. It is pruned again when it has doubled.
	alive int
}

func (s *podDeduplicator) share(owner types.UID, pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil {
		s.latest = map[types.UID]weak.Pointer[corev1.Pod]{}
	}
	if sibling := s.latest[owner].Value(); sibling != nil && sibling != pod {
		shareMeta(&pod.ObjectMeta, &sibling.ObjectMeta)
		shareSpec(&pod.Spec, &sibling.Spec)
		shareStatus(&pod.Status, &sibling.Status)
	}
	s.latest[owner] = weak.Make(pod)
	if len(s.latest) > 2*s.alive {
		maps.DeleteFunc(s.latest, func(_ types.UID, last weak.Pointer[corev1.Pod]) bool { return last.Value() == nil })
		s.alive = len(s.latest)
	}
}

func shareMeta(own, other *metav1.ObjectMeta) {
	reuse(&own.Namespace, other.Namespace)
	reuse(&own.GenerateName, other.GenerateName)
	reuseDeep(&own.Labels, &other.Labels)
	reuseDeep(&own.Annotations, &other.Annotations)
	reuseDeep(&own.OwnerReferences, &other.OwnerReferences)
}

func shareSpec(own, other *corev1.PodSpec) {
	reuse(&own.ServiceAccountName, other.ServiceAccountName)
	reuse(&own.DeprecatedServiceAccount, other.DeprecatedServiceAccount)
	reuse(&own.SchedulerName, other.SchedulerName)
	reuse(&own.PriorityClassName, other.PriorityClassName)
	reuse(&own.DNSPolicy, other.DNSPolicy)
	reuse(&own.RestartPolicy, other.RestartPolicy)
	reuseDeep(&own.Priority, &other.Priority)
	reuseDeep(&own.PreemptionPolicy, &other.PreemptionPolicy)
	reuseDeep(&own.EnableServiceLinks, &other.EnableServiceLinks)
	reuseDeep(&own.TerminationGracePeriodSeconds, &other.TerminationGracePeriodSeconds)
	reuseDeep(&own.Containers, &other.Containers)
	reuseDeep(&own.InitContainers, &other.InitContainers)
	reuseDeep(&own.Volumes, &other.Volumes)
	reuseDeep(&own.Tolerations, &other.Tolerations)
	reuseDeep(&own.NodeSelector, &other.NodeSelector)
	reuseDeep(&own.Affinity, &other.Affinity)
	reuseDeep(&own.TopologySpreadConstraints, &other.TopologySpreadConstraints)
	reuseDeep(&own.Overhead, &other.Overhead)
	reuseDeep(&own.Resources, &other.Resources)
}

func shareStatus(own, other *corev1.PodStatus) {
	reuse(&own.Phase, other.Phase)
	reuse(&own.QOSClass, other.QOSClass)
	reuseDeep(&own.Resources, &other.Resources)
	reuseDeep(&own.AllocatedResources, &other.AllocatedResources)
	for i := range min(len(own.Conditions), len(other.Conditions)) {
		reuse(&own.Conditions[i].Type, other.Conditions[i].Type)
		reuse(&own.Conditions[i].Status, other.Conditions[i].Status)
	}
	shareContainerStatuses(own.ContainerStatuses, other.ContainerStatuses)
	shareContainerStatuses(own.InitContainerStatuses, other.InitContainerStatuses)
}

func shareContainerStatuses(own, other []corev1.ContainerStatus) {
	for i := range min(len(own), len(other)) {
		reuse(&own[i].Name, other[i].Name)
		reuseDeep(&own[i].Started, &other[i].Started)
		reuseDeep(&own[i].Resources, &other[i].Resources)
	}
}

// reuse points own at the bytes of other if the two are equal, so that its own can be freed.
func reuse[T ~string](own *T, other T) {
	if *own == other {
		*own = other
	}
}

func reuseDeep[T any](own, other *T) {
	if reflect.DeepEqual(own, other) {
		*own = *other
	}
}
