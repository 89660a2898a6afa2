package intent

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Kind is the kind of a workload.
type Kind string

// The kinds that an intent may target.
const (
	Deployment  Kind = "Deployment"
	ReplicaSet  Kind = "ReplicaSet"
	StatefulSet Kind = "StatefulSet"
)

// Workload names the object that an intent targets.
type Workload struct {
	Kind      Kind
	Namespace string
	Name      string
}

// String returns the workload as "Deployment shop/web".
func (w Workload) String() string { return string(w.Kind) + " " + w.Namespace + "/" + w.Name }

// Limits are the inclusive bounds of a plan. The controller has already applied
// the operator's bounds, the workload's disruption budget, and what quotas and
// other admission allow. A minimum may therefore be below the intent's own.
type Limits struct {
	MinReplicas, MaxReplicas int32
	MinCPU, MaxCPU           MilliCPU
}

// Subject says whose state this is.
type Subject struct {
	Intent   types.NamespacedName
	Workload Workload
	// Priority runs from 0.01 to 1. The higher one wins when capacity is short.
	Priority float64
	Limits   Limits
	// Container is the container whose CPU is planned.
	Container string
	// Selector is the workload's own. Template is too, but with the requests and containers
	// that admission gives its pods. Both are shared with a cache: never modify them.
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
}
