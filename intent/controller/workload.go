package controller

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// workload is a cached Deployment, ReplicaSet or StatefulSet. Never modify it.
type workload struct {
	intent.Workload
	meta     *metav1.ObjectMeta
	replicas int32
	selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
	object   metav1.Object
}

// workload finds a workload that exists and is not being deleted.
func (c *caches) workload(target intent.Workload) (workload, bool) {
	name := types.NamespacedName{Namespace: target.Namespace, Name: target.Name}
	var found workload
	switch target.Kind {
	case intent.Deployment:
		if o, ok := get[*appsv1.Deployment](c.deployments, name); ok {
			found = workload{target, &o.ObjectMeta, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template, o}
		}
	case intent.ReplicaSet:
		if o, ok := get[*appsv1.ReplicaSet](c.replicaSets, name); ok {
			found = workload{target, &o.ObjectMeta, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template, o}
		}
	case intent.StatefulSet:
		if o, ok := get[*appsv1.StatefulSet](c.statefulSets, name); ok {
			found = workload{target, &o.ObjectMeta, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template, o}
		}
	}
	return found, found.meta != nil && found.meta.DeletionTimestamp == nil
}

// podsOf returns a workload's live pods in order of name, and counts those that are terminating.
// It goes by ownership, so a stranger with the same labels is never counted or touched.
func (c *caches) podsOf(w workload) (pods []*corev1.Pod, terminating int32) {
	if w.Kind == intent.Deployment {
		for _, set := range c.replicaSetsOf(w) {
			pods = append(pods, indexed[*corev1.Pod](c.pods, byOwner, string(set.UID))...)
		}
	} else {
		pods = indexed[*corev1.Pod](c.pods, byOwner, string(w.meta.UID))
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		if pod.Namespace != w.Namespace || finished(pod) {
			return true
		}
		if pod.DeletionTimestamp != nil {
			terminating++
		}
		return pod.DeletionTimestamp != nil
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods, terminating
}

// replicaSetsOf returns the ReplicaSets that make a workload's pods.
func (c *caches) replicaSetsOf(w workload) []*appsv1.ReplicaSet {
	if set, isSet := w.object.(*appsv1.ReplicaSet); isSet {
		return []*appsv1.ReplicaSet{set}
	}
	return indexed[*appsv1.ReplicaSet](c.replicaSets, byOwner, string(w.meta.UID))
}

// workloadsOf returns a pod's owner, and the owner's own if it is a ReplicaSet that has one.
func (c *caches) workloadsOf(pod *corev1.Pod) []intent.Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	workloads := []intent.Workload{{Kind: intent.Kind(owner.Kind), Namespace: pod.Namespace, Name: owner.Name}}
	if workloads[0].Kind != intent.ReplicaSet {
		return workloads
	}
	if set, ok := get[*appsv1.ReplicaSet](c.replicaSets, types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}); ok {
		if owner = metav1.GetControllerOfNoCopy(set); owner != nil {
			workloads = append(workloads, intent.Workload{Kind: intent.Kind(owner.Kind), Namespace: pod.Namespace, Name: owner.Name})
		}
	}
	return workloads
}

// budgetFloor returns the most pods that any of a workload's disruption budgets
// requires. A percentage and maxUnavailable scale with the workload, and require none.
func (c *caches) budgetFloor(w workload) int32 {
	budgets := indexed[*policyv1.PodDisruptionBudget](c.budgets, byLabel, w.Namespace)
	for name, value := range w.template.Labels {
		budgets = append(budgets, indexed[*policyv1.PodDisruptionBudget](c.budgets, byLabel, labelKey(w.Namespace, name, value))...)
	}
	var floor int32
	for _, budget := range budgets {
		needed := budget.Spec.MinAvailable
		if needed == nil || needed.Type != intstr.Int || needed.IntVal <= floor {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && matches(selector, w.template.Labels) {
			floor = needed.IntVal
		}
	}
	return floor
}

// withFloor raises limits to a disruption budget's floor. A budget stops shrinking
// but never causes growth, since it may count other workloads' pods too.
func withFloor(limits intent.Limits, floor, replicas int32) intent.Limits {
	limits.MinReplicas = max(limits.MinReplicas, min(floor, replicas))
	limits.MaxReplicas = max(limits.MaxReplicas, limits.MinReplicas)
	return limits
}

// plannedContainer returns the named container, or else the template's main one.
func plannedContainer(template *corev1.PodTemplateSpec, name string) (*corev1.Container, error) {
	containers := template.Spec.Containers
	wanted := cmp.Or(name, template.Annotations[defaultContainerAnnotation])
	var largest *corev1.Container
	for i := range containers {
		each := &containers[i]
		if each.Name == wanted {
			return each, nil
		}
		if largest == nil || admission.Request(each) > admission.Request(largest) {
			largest = each
		}
	}
	if name != "" || largest == nil {
		return nil, fmt.Errorf("spec.limits.container is %.64q, and the workload has no such container", name)
	}
	return largest, nil
}

// live is false for a pod that is terminating or finished.
func live(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !finished(pod) }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// trueCondition returns a pod's condition if it is True, and otherwise nil.
func trueCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if each := &pod.Status.Conditions[i]; each.Type == kind && each.Status == corev1.ConditionTrue {
			return each
		}
	}
	return nil
}
