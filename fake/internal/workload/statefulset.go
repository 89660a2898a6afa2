package workload

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

func (c *Controllers) syncStatefulSet(set *appsv1.StatefulSet, pods []*corev1.Pod) {
	revision := set.Name + "-" + c.hash(set, &set.Spec.Template)
	byOrdinal := map[int]*corev1.Pod{}
	for _, pod := range pods {
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil {
			byOrdinal[ordinal] = pod
		}
	}
	if c.fillOrdinals(set, revision, byOrdinal) {
		c.retireOrdinals(set, revision, byOrdinal)
	}

	n, old := count(pods, revision), &set.Status
	if old.ObservedGeneration == set.Generation && old.Replicas == n.active && old.ReadyReplicas == n.ready && old.UpdatedReplicas == n.updated {
		return
	}
	next := *set
	next.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation,
		Replicas:           n.active, ReadyReplicas: n.ready, AvailableReplicas: n.ready, UpdatedReplicas: n.updated,
		CurrentRevision: old.CurrentRevision, CurrentReplicas: n.active - n.updated, UpdateRevision: revision,
	}
	if n.updated == n.active {
		next.Status.CurrentRevision, next.Status.CurrentReplicas = revision, n.active
	}
	c.api.StatefulSets.Put(&next)
}

func isOrdered(set *appsv1.StatefulSet) bool {
	return set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func isServing(pod *corev1.Pod) bool {
	return pod != nil && apiserver.IsActive(pod) && apiserver.IsReady(pod)
}

// fillOrdinals makes the missing pods, and reports whether the set may go on to remove any.
func (c *Controllers) fillOrdinals(set *appsv1.StatefulSet, revision string, pods map[int]*corev1.Pod) bool {
	for ordinal := range int(*set.Spec.Replicas) {
		name := set.Name + "-" + strconv.Itoa(ordinal)
		switch pod := pods[ordinal]; {
		case pod == nil && c.api.Pods.Get(set.Namespace, name) == nil:
			pod = newPod(set, "StatefulSet", &set.Spec.Template)
			pod.Name = name
			pod.Labels = with(pod.Labels, appsv1.ControllerRevisionHashLabelKey, revision)
			pod.Labels[appsv1.StatefulSetPodNameLabel] = name
			if c.createPod(pod) != nil {
				return false
			}
		case pod != nil && apiserver.IsTerminal(pod):
			c.api.Delete(c.api.Pods, pod, nil)
		}
		if isOrdered(set) && !isServing(pods[ordinal]) {
			return false
		}
	}
	return true
}

// retireOrdinals deletes surplus pods and then outdated ones, from the highest ordinal down.
func (c *Controllers) retireOrdinals(set *appsv1.StatefulSet, revision string, pods map[int]*corev1.Pod) {
	want := int(*set.Spec.Replicas)
	for _, ordinal := range slices.Backward(slices.Sorted(maps.Keys(pods))) {
		if ordinal < want {
			break
		}
		c.api.Delete(c.api.Pods, pods[ordinal], nil)
		if isOrdered(set) {
			return
		}
	}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return
	}
	for ordinal := want - 1; ordinal >= 0 && isServing(pods[ordinal]); ordinal-- {
		if pods[ordinal].Labels[appsv1.ControllerRevisionHashLabelKey] != revision {
			c.api.Delete(c.api.Pods, pods[ordinal], nil)
			return
		}
	}
}
