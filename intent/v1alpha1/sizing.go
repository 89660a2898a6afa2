package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Sizing sets the requests of the workload's containers from their past use.
type Sizing struct {
	// CPU sizes the CPU requests.
	CPU bool `json:"cpu,omitempty"`

	// Memory sizes the memory requests, and raises the limit of a container that is killed for memory.
	Memory bool `json:"memory,omitempty"`

	// MinHistory is the least history that allows a cut, such as "12h" or "7d". The default is a day.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]{1,3})?(s|m|h|d|w))+$`
	MinHistory string `json:"minHistory,omitempty"`

	// LowerLimits lets limits fall too, though never below the peak of use. Guaranteed pods cannot shrink without it.
	LowerLimits bool `json:"lowerLimits,omitempty"`
}

// SizingStatus holds the sizes of the workload's containers. The pod template is never written, so this is their only record.
type SizingStatus struct {
	// Workload is the target that was sized, as "Deployment shop/web".
	Workload string `json:"workload"`
	// Containers has an entry for each container and sidecar.
	Containers []ContainerSizing `json:"containers,omitempty"`
	// Message says what keeps the workload from being sized, or some of its pods from the chosen sizes.
	Message string `json:"message,omitempty"`
}

// ContainerSizing is the size of one container.
type ContainerSizing struct {
	// Name is the container's.
	Name string `json:"name"`
	// Original is what a new pod asks for without sizing. A release that asks for something else is not given the chosen size.
	// +optional
	Original Resources `json:"original,omitzero"`
	// Recommended is what the container's use calls for. No pod is given it until it is chosen.
	// +optional
	Recommended Resources `json:"recommended,omitzero"`
	// Chosen is what the pods are given. It is stored before any gets it, and what it leaves out stays as it is.
	// +optional
	Chosen Resources `json:"chosen,omitzero"`
	// CPU says how the choice of CPU stands.
	// +optional
	CPU SizingProgress `json:"cpu,omitzero"`
	// Memory says how the choice of memory stands.
	// +optional
	Memory SizingProgress `json:"memory,omitzero"`
}

// Resources are the requests and limits of a container, for CPU and memory.
type Resources struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
	Limits   corev1.ResourceList `json:"limits,omitempty"`
}

// SizingProgress says how the choice of one resource of one container stands.
type SizingProgress struct {
	// Reason says why the chosen size is not the recommended one.
	Reason string `json:"reason,omitempty"`
	// Changed is when the chosen size last changed.
	Changed *metav1.Time `json:"changed,omitempty"`
	// HeldUntil is when cuts may resume: after a kill for memory, a release that asks
	// for other resources, or a rise that an objective needed.
	HeldUntil *metav1.Time `json:"heldUntil,omitempty"`
	// KillsUntil is the time up to which kills for memory have been answered, so that none raises the size twice.
	KillsUntil *metav1.Time `json:"killsUntil,omitempty"`
}
