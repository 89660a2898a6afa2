package intent

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/kpi"
)

// State is a read-only view of one workload: as measured, as desired, or as
// predicted. It is safe for concurrent use, and its sequences have a stable order.
type State interface {
	Subject() Subject
	// Objectives yields each objective by name.
	Objectives() iter.Seq2[string, Objective]
	// Pods yields each pod by name, leaving out those that are terminating or finished.
	Pods() iter.Seq2[string, PodState]
	// Data yields each telemetry query's result by name.
	Data() iter.Seq2[string, Telemetry]
	// Load is the request rate, measured or forecast. It is unknown without a throughput objective.
	Load() kpi.Value
	Settings() Settings
	// Observation is the same in a measured state and in all that are derived from it.
	Observation() Observation
}

// PodState is one pod of the workload.
type PodState struct {
	Phase corev1.PodPhase
	// Node is empty until the pod is scheduled.
	Node     string
	QoSClass corev1.PodQOSClass
	Ready    bool
	// Availability is the share of its life, since first ready, in which the pod worked.
	Availability float64
	// Pod is the cached object, for what the fields above leave out. Never modify it.
	Pod *corev1.Pod
}

// Telemetry is the result of one telemetry query, by host.
type Telemetry map[string]kpi.Value

// Observation gives the circumstances of a measurement, which decide how far it can be trusted.
type Observation struct {
	Time time.Time
	// Settings are the ones that were in force.
	Settings Settings
	// Ready is the number of pods that were serving.
	Ready int32
	// CPUUse is the cores that those pods used together, if telemetry supplies it.
	CPUUse kpi.Value
	// CPUUsage is nil unless an objective of type [kpi.CPU] has been measured. Never modify it.
	CPUUsage *CPUUsage
	// Revision changes when the pod template does.
	Revision string
	// RollingOut is true while pods of several revisions run.
	RollingOut bool
	// Settled is true when there is no rollout, and the number and size of the ready
	// pods and the custom settings have stood long enough to show in the KPIs.
	Settled bool
	// SettleTime is how long that takes.
	SettleTime time.Duration
	// PodStart is how long the pods took from scheduled to ready, or 0 if none has shown it.
	PodStart time.Duration
	// Idle is true when throughput is known to be zero, which explains a missing latency.
	Idle bool
	// MayShrink is false while an objective is unknown, and for a while after, and while one of type errors is missed.
	// The controller then refuses every action that takes capacity away.
	MayShrink bool
	// Resizable is true when the pods have a CPU request that can be resized in place.
	Resizable bool
	// Paused is true while the operator has paused Trimtab. The plan will not be performed and
	// no node will be bought, so a change that fails to arrive says nothing about the workload.
	Paused bool
}
