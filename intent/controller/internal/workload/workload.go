// Package workload decides what state a workload is in, from its Kubernetes objects alone: how
// many pods serve, whether it is rolling out or has settled, and whether new pods are refused.
// It does no I/O.
package workload

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// Workload is an intent's target with its pods. Its objects are shared with a cache: never modify them.
type Workload struct {
	intent.Workload
	// Object is the workload itself or, for a custom kind, its scale.
	Object   metav1.Object
	Replicas int32
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
	// Source is the Deployment, ReplicaSet or StatefulSet that holds Template. It is nil for
	// a custom kind that makes its pods itself, whose Template is taken from one of them.
	Source metav1.Object
	// Ownership is nil unless the kind is a custom one.
	Ownership *intent.Ownership
	// ReplicaSets are those that make its pods. A StatefulSet has none.
	ReplicaSets []*appsv1.ReplicaSet
	// Pods are the live ones, in order of name. Terminating counts those that are on their way out.
	Pods        []*corev1.Pod
	Terminating int32
	// Failed are the pods that have ended badly, and have yet to be collected.
	Failed []*corev1.Pod
}

// AddPod counts a pod that the workload owns.
func (w *Workload) AddPod(pod *corev1.Pod) {
	switch {
	case pod.Namespace != w.Namespace || pod.Status.Phase == corev1.PodSucceeded:
	case pod.Status.Phase == corev1.PodFailed:
		w.Failed = append(w.Failed, pod)
	case pod.DeletionTimestamp != nil:
		w.Terminating++
	default:
		w.Pods = append(w.Pods, pod)
	}
}

// SortPods follows the last AddPod.
func (w *Workload) SortPods() {
	slices.SortFunc(w.Pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
}

// Newest returns the pod that was created last. There must be one.
func Newest(pods []*corev1.Pod) *corev1.Pod {
	return slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

// ByReplicaSets reports whether ReplicaSets make the workload's pods.
func (w Workload) ByReplicaSets() bool {
	_, stateful := w.Source.(*appsv1.StatefulSet)
	return w.Source != nil && !stateful
}

// PodCreator is the object whose Events say why a pod is refused, where no ReplicaSet makes them.
func (w Workload) PodCreator() intent.Workload {
	if set, ok := w.Source.(*appsv1.StatefulSet); ok {
		return intent.Workload{Kind: intent.StatefulSet, Namespace: set.Namespace, Name: set.Name}
	}
	return w.Workload
}

// StatedRequest is a container's CPU request in the template. It is 0 for a template that was taken
// from a pod: the status must then hold the request with which pods start, as all may be resized.
func (w Workload) StatedRequest(container *corev1.Container) intent.MilliCPU {
	if w.Source == nil {
		return 0
	}
	return admission.Request(container)
}

// ChooseContainer returns the planned container. A template that was taken from a pod keeps the one that
// was last resized, which may no longer be the largest. One of which nothing is known is given it, with no
// request, so that the workload can be woken from zero.
func (w *Workload) ChooseContainer(name string, resized *v1alpha1.CPUStatus) (*corev1.Container, error) {
	if w.Source != nil {
		return PlannedContainer(w.Template, name)
	}
	unknown := len(w.Template.Spec.Containers) == 0
	if name == "" && resized != nil && resized.Workload == w.String() && (unknown || admission.Container(&w.Template.Spec, resized.Container) != nil) {
		name = resized.Container
	}
	if unknown {
		w.Template = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: cmp.Or(name, w.Name)}}}}
		if w.Selector != nil {
			w.Template.Labels = w.Selector.MatchLabels
		}
	}
	return PlannedContainer(w.Template, name)
}

// PlannedContainer returns the named container, or else the template's main one.
func PlannedContainer(template *corev1.PodTemplateSpec, name string) (*corev1.Container, error) {
	container := podsize.MainContainer(template)
	if name != "" {
		container = admission.Container(&template.Spec, name)
	}
	if container == nil {
		return nil, fmt.Errorf("spec.limits.container is %.64q, and the workload has no such container", name)
	}
	return container, nil
}

// WithBudgets raises the minimum of replicas to what the workload's disruption budgets require.
// A budget stops shrinking but never causes growth, since it may count other workloads' pods too.
func WithBudgets(limits intent.Limits, budgets []*policyv1.PodDisruptionBudget, podLabels labels.Set, replicas int32) intent.Limits {
	for _, budget := range budgets {
		// A percentage and maxUnavailable scale with the workload, and so require no pods.
		needed := budget.Spec.MinAvailable
		if needed == nil || needed.Type != intstr.Int || needed.IntVal <= limits.MinReplicas {
			continue
		}
		if selects(budget.Spec.Selector, podLabels) {
			limits.MinReplicas = max(limits.MinReplicas, min(needed.IntVal, replicas))
		}
	}
	limits.MaxReplicas = max(limits.MaxReplicas, limits.MinReplicas)
	return limits
}

// selects spares the usual selector its conversion, which checks every label against a pattern that the API server has already applied.
func selects(selector *metav1.LabelSelector, podLabels labels.Set) bool {
	if selector != nil && len(selector.MatchExpressions) == 0 {
		return labels.ValidatedSetSelector(selector.MatchLabels).Matches(podLabels)
	}
	converted, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && converted.Matches(podLabels)
}
