package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

func (c *Controllers) syncReplicaSet(set *appsv1.ReplicaSet, pods []*corev1.Pod) {
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !apiserver.IsActive(pod) })
	want := int(*set.Spec.Replicas)
	var conditions []appsv1.ReplicaSetCondition
	for len(pods) < want {
		pod := newPod(set, "ReplicaSet", &set.Spec.Template)
		if err := c.createPod(pod); err != nil {
			conditions = append(conditions, appsv1.ReplicaSetCondition{
				Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: failedCreate, Message: err.Error(),
			})
			break
		}
		pods = append(pods, pod)
	}
	if surplus := len(pods) - want; surplus > 0 {
		sortForRemoval(pods)
		for _, pod := range pods[:surplus] {
			c.api.Delete(c.api.Pods, pod, nil)
		}
		pods = pods[surplus:]
	}
	n := count(pods, "")
	if old := &set.Status; old.ObservedGeneration != set.Generation || old.Replicas != n.active || old.ReadyReplicas != n.ready ||
		!slices.Equal(old.Conditions, conditions) {
		next := *set
		next.Status = appsv1.ReplicaSetStatus{
			ObservedGeneration: set.Generation,
			Replicas:           n.active, FullyLabeledReplicas: n.active,
			ReadyReplicas: n.ready, AvailableReplicas: n.ready, Conditions: conditions,
		}
		c.api.ReplicaSets.Put(&next)
	}
}

// sortForRemoval puts first the pods that a shrinking ReplicaSet drops first: unbound, unready,
// cheapest to delete, on the node with most of its pods, newest.
func sortForRemoval(pods []*corev1.Pod) {
	onNode := map[string]int{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName]++
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(onNode[b.Spec.NodeName], onNode[a.Spec.NodeName]),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		)
	})
}

func progress(pod *corev1.Pod) int {
	switch {
	case pod.Spec.NodeName == "":
		return 0
	case !apiserver.IsReady(pod):
		return 1
	}
	return 2
}

func deletionCost(pod *corev1.Pod) int {
	text, ok := pod.Annotations[corev1.PodDeletionCost]
	if !ok {
		return 0
	}
	cost, _ := strconv.Atoi(text) // a malformed cost counts as 0
	return cost
}
