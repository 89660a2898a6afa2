package intent

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Kind is the kind of a workload.
type Kind string

// The kinds that an intent may target without an API version.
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
	// APIVersion is empty for a Deployment, ReplicaSet or StatefulSet of Kubernetes itself.
	APIVersion string
}

// Custom reports whether the workload is of another kind than those three, whatever its Kind is called.
func (w Workload) Custom() bool { return w.APIVersion != "" }

// String returns the workload as "Deployment shop/web" or "Rollout.argoproj.io shop/web".
// It is the same for every version of a kind.
func (w Workload) String() string {
	if group, _, named := strings.Cut(w.APIVersion, "/"); named {
		return string(w.Kind) + "." + group + " " + w.Namespace + "/" + w.Name
	}
	return string(w.Kind) + " " + w.Namespace + "/" + w.Name
}

// Ownership says how a workload of a custom kind comes by its pods.
type Ownership struct {
	// Through are the objects between it and its pods, such as a Rollout's ReplicaSets, in order of name.
	Through []Workload
	// ByReplicaSets is true if ReplicaSets make its pods.
	ByReplicaSets bool
}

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
	// Sized is nil unless the intent has spec.sizing. It is the template with the requests that running pods
	// are given, but for the planned CPU, which is in the Settings. Template has the chosen sizes too while
	// the webhook gives them to new pods. Never modify it.
	Sized *corev1.PodTemplateSpec
	// UnsizedCPU is the planned container's request without spec.sizing, if sizing cuts that request but
	// not its limit. A pod with a smaller request then runs as fast as one of this size. Otherwise it is 0.
	UnsizedCPU MilliCPU
	// Ownership is nil unless the workload is of a custom kind. Its Template then comes from what
	// it owns, and its Selector from its scale subresource, which may state none. Never modify it.
	Ownership *Ownership
}

// ChoosesPods reports whether there is a say in which pod goes when the replicas are lowered.
// A ReplicaSet heeds the pods' deletion cost, but a StatefulSet always removes its last.
func (s Subject) ChoosesPods() bool {
	if s.Ownership != nil {
		return s.Ownership.ByReplicaSets
	}
	return s.Workload.Kind != StatefulSet
}
