package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonOutOfMemory is a reason of the Met condition, and goes with False: no
// objective is missed, but a container has lately been killed for memory.
const ReasonOutOfMemory = "OutOfMemory"

// ConditionNewPodsSized is present while an intent sizes its pods. It says whether new
// ones start at the chosen size. If not, its message says what that would save.
const ConditionNewPodsSized = "NewPodsSized"

// Reasons of the NewPodsSized condition. Only ReasonWebhook goes with True.
const (
	ReasonWebhook = "Webhook"
	// ReasonNoWebhook means that the controller runs without it.
	ReasonNoWebhook = "NoWebhook"
	// ReasonWebhookStarting lasts for some seconds after the controller has started.
	ReasonWebhookStarting = "WebhookStarting"
	// ReasonWebhookDown means that the API server gets no answer from it.
	ReasonWebhookDown = "WebhookDown"
	// ReasonWebhookMissed means that it works, but not for this workload's pods.
	ReasonWebhookMissed = "WebhookMissed"
)

// MemoryKillsStatus records the containers that were killed for memory. It goes a day after the last kill.
type MemoryKillsStatus struct {
	// Workload is the target whose containers they were, as "Deployment shop/web".
	Workload string `json:"workload"`
	// Count is how many kills have been seen since this record began.
	Count int32 `json:"count"`
	// Latest are the last ten at most, oldest first.
	Latest []MemoryKill `json:"latest,omitempty"`
}

// MemoryKill is one kill of one container or pod.
type MemoryKill struct {
	Time metav1.Time `json:"time"`
	Pod  string      `json:"pod"`
	// Container is absent if the whole pod was evicted, because its node ran short of memory.
	Container string `json:"container,omitempty"`
	// Limit is the container's memory limit. It is absent if there was none, and so the node ran out.
	Limit *resource.Quantity `json:"limit,omitempty"`
}

// CostStatus is the workload's share of what the nodes cost, by its pods' requests for CPU and memory.
type CostStatus struct {
	// Hourly is that share, in dollars an hour.
	Hourly float64 `json:"hourly"`
	// Cluster is the whole bill, of which Hourly is a part.
	Cluster ClusterCost `json:"cluster"`
}

// ClusterCost divides the cost of the managed nodes, in dollars an hour.
type ClusterCost struct {
	// Hourly is the sum of the other three.
	Hourly float64 `json:"hourly"`
	// Intents is the sum of the intents' shares.
	Intents float64 `json:"intents"`
	// Other is the share of the pods that no intent covers, such as those of DaemonSets.
	Other float64 `json:"other"`
	// Idle is the share that no pod requests.
	Idle float64 `json:"idle"`
}
