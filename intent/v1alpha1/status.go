package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionMet says whether every objective is met. Its message names those that are not.
const ConditionMet = "Met"

// Reasons of the Met condition.
const (
	// ReasonMet goes with True.
	ReasonMet = "Met"
	// ReasonIdle goes with True: there are no requests, so there is no latency to miss.
	ReasonIdle = "Idle"
	// ReasonAsleep goes with True: the intent has scaled the workload to zero, as its spec asks.
	ReasonAsleep = "Asleep"
	// ReasonMissed goes with False.
	ReasonMissed = "Missed"
	// ReasonUnreachable goes with False: more capacity would not meet the objective, or cannot be had.
	ReasonUnreachable = "Unreachable"
	// ReasonNotMeasured goes with Unknown: an objective has no value.
	ReasonNotMeasured = "NotMeasured"
)

// ConditionActing says whether the controller may change the workload, and if not, why.
const ConditionActing = "Acting"

// Reasons of the Acting condition. Only ReasonActive goes with True.
const (
	ReasonActive = "Active"
	// ReasonInactive means that spec.active is false.
	ReasonInactive = "Inactive"
	// ReasonPaused means that the operator has paused all of Trimtab.
	ReasonPaused = "Paused"
	// ReasonConflict means that something else scales the workload.
	ReasonConflict = "Conflict"
	// ReasonScaledToZero means that someone has turned the workload off.
	ReasonScaledToZero = "ScaledToZero"
	// ReasonPlanFailed means that the planner returned an error or panicked.
	ReasonPlanFailed = "PlanFailed"
	// ReasonActionFailed means that an actuator did.
	ReasonActionFailed = "ActionFailed"
)

// ConditionLimited is present, and True, while the cluster keeps the workload from
// going where its limits would let it. Its message names the cause.
const ConditionLimited = "Limited"

// Reasons of the Limited condition.
const (
	ReasonResourceQuota = "ResourceQuota"
	ReasonLimitRange    = "LimitRange"
	// ReasonPodsRefused means that the API server refuses to create pods. It is also
	// the reason of the Acting condition while not even one pod can exist.
	ReasonPodsRefused = "PodsRefused"
	// ReasonResizeRefused means that the API server or a node has refused a size.
	ReasonResizeRefused = "ResizeRefused"
)

// Reasons that Met and Acting share. Met is then Unknown, and Acting is False.
const (
	// ReasonInvalid means that the intent's spec cannot be used.
	ReasonInvalid = "Invalid"
	// ReasonTargetNotFound means that the workload, or its kind, does not exist.
	ReasonTargetNotFound = "TargetNotFound"
	// ReasonTargetNotScalable means that its kind has no scale subresource, or that it owns no pods.
	ReasonTargetNotScalable = "TargetNotScalable"
	// ReasonTargetUnreadable means that the API server has failed for a while to give its scale.
	ReasonTargetUnreadable = "TargetUnreadable"
	// ReasonForbidden means that the controller may not read it. The message has the rule to add.
	ReasonForbidden = "Forbidden"
)

// IntentStatus is what the controller last saw and did. It is written when
// something changes that matters, so values can lag by a few minutes.
type IntentStatus struct {
	// Version is that of the status's format. A controller leaves a later one alone.
	Version int32 `json:"version,omitempty"`

	// ObservedGeneration is the generation of the spec that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Objectives holds each objective's measurement.
	Objectives []ObjectiveStatus `json:"objectives,omitempty"`
	// Metrics is present while the intent reads the standard series of its workload's requests.
	Metrics *MetricsStatus `json:"metrics,omitempty"`

	CPU      *CPUStatus  `json:"cpu,omitempty"`
	LastPlan *PlanStatus `json:"lastPlan,omitempty"`

	// Sizing is present while spec.sizing sizes anything.
	Sizing *SizingStatus `json:"sizing,omitempty"`

	// PlanReason is the planner's explanation of its latest plan, also of one with no actions, such as "awaiting approval".
	PlanReason string `json:"planReason,omitempty"`

	// Bounds is present while the spec has schedules, idleAfter or fallbackReplicas.
	Bounds *BoundsStatus `json:"bounds,omitempty"`
	// Sleep is present while the controller holds the workload at zero.
	Sleep *SleepStatus `json:"sleep,omitempty"`

	// MemoryKills is present while a container has been killed for memory within a day.
	MemoryKills *MemoryKillsStatus `json:"memoryKills,omitempty"`
	// Cost is present where the controller runs with the node autoscaler.
	Cost *CostStatus `json:"cost,omitempty"`

	// Conditions are Met, Acting and at times Limited and NewPodsSized.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ObjectiveStatus is the measurement of one objective.
type ObjectiveStatus struct {
	// Name is the objective's name in the spec.
	Name string `json:"name"`
	// Value is absent while the objective is unknown or the service is idle.
	Value *float64 `json:"value,omitempty"`
	// Reason says why there is no value, or what is odd about the objective.
	Reason string `json:"reason,omitempty"`
}

// CPUStatus is the CPU request that a plan chose. The pod template is never
// written, so the controller applies this size to each new pod.
type CPUStatus struct {
	// Workload is the target for which it was chosen, as "Deployment shop/web".
	Workload string `json:"workload"`
	// Container is the container for which it was chosen.
	Container string `json:"container"`
	// Request is the chosen size.
	Request resource.Quantity `json:"request"`
	// Admitted is the request of a new pod, if not the template's.
	Admitted *resource.Quantity `json:"admitted,omitempty"`
}

// PlanStatus is the last plan that had actions, or the present one until any has.
type PlanStatus struct {
	// Time is when the plan was made.
	Time metav1.Time `json:"time"`
	// Actions are the plan's steps, in order.
	Actions []string `json:"actions,omitempty"`
	// Performed is how many of them took effect.
	Performed int32 `json:"performed,omitempty"`
	// Reason is the planner's explanation.
	Reason string `json:"reason,omitempty"`
	// Error says why the next step failed or was refused.
	Error string `json:"error,omitempty"`
	// HourlyCost is what the workload costs, in dollars, by the planner's latest estimate.
	HourlyCost float64 `json:"hourlyCost,omitempty"`
}
