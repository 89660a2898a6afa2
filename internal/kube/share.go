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

// siblings lets the pods of one owner share the parts in which they are equal,
// which are most of a trimmed pod. That is safe since nobody modifies a cached object.
type siblings struct {
	mu sync.Mutex
	// latest holds each owner's last pod, but does not keep it alive.
	latest map[types.UID]weak.Pointer[corev1.Pod]
	// alive is how many owners the last sweep left.
	alive int
}

func (s *siblings) share(owner types.UID, pod *corev1.Pod) {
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
	adopt(&own.Namespace, other.Namespace)
	adopt(&own.GenerateName, other.GenerateName)
	adoptDeep(&own.Labels, &other.Labels)
	adoptDeep(&own.Annotations, &other.Annotations)
	adoptDeep(&own.OwnerReferences, &other.OwnerReferences)
}

func shareSpec(own, other *corev1.PodSpec) {
	adopt(&own.ServiceAccountName, other.ServiceAccountName)
	adopt(&own.DeprecatedServiceAccount, other.DeprecatedServiceAccount)
	adopt(&own.SchedulerName, other.SchedulerName)
	adopt(&own.PriorityClassName, other.PriorityClassName)
	adopt(&own.DNSPolicy, other.DNSPolicy)
	adopt(&own.RestartPolicy, other.RestartPolicy)
	adoptDeep(&own.Priority, &other.Priority)
	adoptDeep(&own.PreemptionPolicy, &other.PreemptionPolicy)
	adoptDeep(&own.EnableServiceLinks, &other.EnableServiceLinks)
	adoptDeep(&own.TerminationGracePeriodSeconds, &other.TerminationGracePeriodSeconds)
	adoptDeep(&own.Containers, &other.Containers)
	adoptDeep(&own.InitContainers, &other.InitContainers)
	adoptDeep(&own.Volumes, &other.Volumes)
	adoptDeep(&own.Tolerations, &other.Tolerations)
	adoptDeep(&own.NodeSelector, &other.NodeSelector)
	adoptDeep(&own.Affinity, &other.Affinity)
	adoptDeep(&own.TopologySpreadConstraints, &other.TopologySpreadConstraints)
	adoptDeep(&own.Overhead, &other.Overhead)
	adoptDeep(&own.Resources, &other.Resources)
}

func shareStatus(own, other *corev1.PodStatus) {
	adopt(&own.Phase, other.Phase)
	adopt(&own.QOSClass, other.QOSClass)
	adoptDeep(&own.Resources, &other.Resources)
	adoptDeep(&own.AllocatedResources, &other.AllocatedResources)
	for i := range min(len(own.Conditions), len(other.Conditions)) {
		adopt(&own.Conditions[i].Type, other.Conditions[i].Type)
		adopt(&own.Conditions[i].Status, other.Conditions[i].Status)
	}
	shareContainerStatuses(own.ContainerStatuses, other.ContainerStatuses)
	shareContainerStatuses(own.InitContainerStatuses, other.InitContainerStatuses)
}

func shareContainerStatuses(own, other []corev1.ContainerStatus) {
	for i := range min(len(own), len(other)) {
		adopt(&own[i].Name, other[i].Name)
		adoptDeep(&own[i].Started, &other[i].Started)
		adoptDeep(&own[i].Resources, &other[i].Resources)
	}
}

func adopt[T ~string](own *T, other T) {
	if *own == other {
		*own = other
	}
}

func adoptDeep[T any](own, other *T) {
	if reflect.DeepEqual(own, other) {
		*own = *other
	}
}
