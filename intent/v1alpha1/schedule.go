package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FinalizerWake is on an intent while it holds its workload at zero, so that deleting it wakes the workload first.
const FinalizerWake = "trimtab.dev/wake"

// Schedule is a recurring window in which other bounds on the replicas take the place of spec.limits.
//
// +kubebuilder:validation:XValidation:rule="has(self.minReplicas) || has(self.maxReplicas)",message="give minReplicas, maxReplicas or both"
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="minReplicas must not be above maxReplicas"
type Schedule struct {
	// Name is unique within the intent.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// Start says when the window opens, as five cron fields such as "0 8 * * 1-5", or a name such as "@daily".
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule=`self.matches('^\\s*(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([-0-9A-Za-z*?/,]+\\s+){4}[-0-9A-Za-z*?/,]+)\\s*$')`,message="must be five cron fields, such as 0 8 * * 1-5, or a name such as @daily"
	Start string `json:"start"`

	// Duration is the elapsed time for which the window stays open, such as "90m" or "2d", from a minute to 366 days.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,6}([.][0-9]{1,3})?[smhdw])+$') && (self.matches('[dw]') ? self.matches('[1-9]') : duration(self) >= duration('1m') && duration(self) <= duration('8784h'))`,message="must be a time such as 90m, 8h or 2d, from 1m to 366d"
	Duration string `json:"duration"`

	// TimeZone is the zone of Start, such as "Europe/Berlin". The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// MinReplicas are ready when the window opens. Where windows overlap, the highest holds.
	// +kubebuilder:validation:Minimum=0
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// MaxReplicas is the most that run while the window is open, and 0 scales the workload
	// to zero. Where windows overlap, the lowest holds, unless one has a higher minimum.
	// +kubebuilder:validation:Minimum=0
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// WindowPhase says whether a schedule's window is in force.
type WindowPhase string

// The phases of a window.
const (
	// WindowWaiting means that the window has no effect yet.
	WindowWaiting WindowPhase = "Waiting"
	// WindowPreparing means that its minimum already holds, so that the pods are ready when it opens.
	WindowPreparing WindowPhase = "Preparing"
	// WindowOpen means that both of its bounds hold.
	WindowOpen WindowPhase = "Open"
)

// BoundsStatus gives the bounds on the replicas that the spec calls for now, before quotas and disruption budgets.
type BoundsStatus struct {
	MinReplicas int32 `json:"minReplicas"`
	MaxReplicas int32 `json:"maxReplicas"`
	// Message says what sets them, and which window is next.
	Message string `json:"message,omitempty"`
	// Windows has the open or next window of each schedule.
	Windows []WindowStatus `json:"windows,omitempty"`
}

// WindowStatus is the open or next window of one schedule.
type WindowStatus struct {
	// Name is the schedule's name in the spec.
	Name string `json:"name"`
	// Phase is Waiting, Preparing or Open.
	Phase WindowPhase `json:"phase"`
	// Opens is absent while the window is open.
	Opens *metav1.Time `json:"opens,omitempty"`
	// Closes is when the window ends. If the schedule's windows run into each other for more than a day, it may end later.
	Closes *metav1.Time `json:"closes,omitempty"`
}

// SleepPhase says how far a scaling to zero has come.
type SleepPhase string

// The phases of a sleep.
const (
	// SleepStarting means that the replicas are about to be set to zero, or may just have been.
	SleepStarting SleepPhase = "Starting"
	// SleepAsleep means that they have been.
	SleepAsleep SleepPhase = "Asleep"
	// SleepInterrupted means that someone has scaled the workload up. It runs until no schedule asks for zero.
	SleepInterrupted SleepPhase = "Interrupted"
)

// SleepStatus records that the controller, and not a person, scaled the workload to zero.
// It is stored before the replicas are written. A zero without it is never undone.
type SleepStatus struct {
	// Phase is Starting, Asleep or Interrupted.
	Phase SleepPhase `json:"phase"`
	// Since is when the sleep began.
	Since metav1.Time `json:"since"`
	// Schedule names the schedule that asks for zero. It is empty if spec.idleAfter does.
	Schedule string `json:"schedule,omitempty"`
	// TargetRef is the workload, which is woken if the intent comes to name another.
	TargetRef TargetRef `json:"targetRef"`
	// TargetUID tells the workload from a later one of its name.
	TargetUID types.UID `json:"targetUID,omitempty"`
	// TargetGeneration is the workload's last generation before the zero, if it has one.
	TargetGeneration int64 `json:"targetGeneration,omitempty"`
	// Replicas is how many it wakes with, if its bounds then allow.
	Replicas int32 `json:"replicas"`
	// PodStartSeconds is how long its pods took to become ready, since none is left to show it.
	PodStartSeconds int32 `json:"podStartSeconds,omitempty"`
}
