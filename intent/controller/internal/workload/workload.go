// Package workload decides what state a workload is in, from its Kubernetes objects alone: how
// many pods serve, whether it is rolling out or has settled, and whether new pods are refused.
// It does no I/O.
package workload

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// Workload is a Deployment, ReplicaSet or StatefulSet with its pods. Its objects are shared with a cache: never modify them.
type Workload struct {
	intent.Workload
	Object   metav1.Object
	Replicas int32
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
	// ReplicaSets are those that make its pods. A StatefulSet has none.
	ReplicaSets []*appsv1.ReplicaSet
	// Pods are the live ones, in order of name. Terminating counts those that are on their way out.
	Pods        []*corev1.Pod
	Terminating int32
}

// PlannedContainer returns the named container, or else the template's main one.
func PlannedContainer(template *corev1.PodTemplateSpec, name string) (*corev1.Container, error) {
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

// WithBudgets raises the minimum of replicas to what the workload's disruption budgets require.
// A budget stops shrinking but never causes growth, since it may count other workloads' pods too.
func WithBudgets(limits intent.Limits, budgets []*policyv1.PodDisruptionBudget, podLabels labels.Set, replicas int32) intent.Limits {
	for _, budget := range budgets {
		// A percentage and maxUnavailable scale with the workload, and so require no pods.
		needed := budget.Spec.MinAvailable
		if needed == nil || needed.Type != intstr.Int || needed.IntVal <= limits.MinReplicas {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(podLabels) {
			limits.MinReplicas = max(limits.MinReplicas, min(needed.IntVal, replicas))
		}
	}
	limits.MaxReplicas = max(limits.MaxReplicas, limits.MinReplicas)
	return limits
}
