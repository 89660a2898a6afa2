package bounds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// IsAsleep reports whether a record claims the workload's zero for the controller.
func IsAsleep(record *v1alpha1.SleepStatus) bool { return record != nil && !isInterrupted(record) }

func isInterrupted(record *v1alpha1.SleepStatus) bool {
	return record != nil && record.Phase == v1alpha1.SleepInterrupted
}

// Recognize returns a record as it stands now that its workload has been seen with so many replicas, or nil if it no longer holds.
func Recognize(record *v1alpha1.SleepStatus, workload metav1.Object, replicas int32) *v1alpha1.SleepStatus {
	if record == nil || record.TargetUID != workload.GetUID() {
		return nil
	}
	next := *record
	switch {
	case replicas == 0 && isInterrupted(record):
		return nil // Whoever scaled it up has also scaled it down, so this zero is theirs.
	case replicas == 0:
		next.Phase = v1alpha1.SleepAsleep
	case record.Phase == v1alpha1.SleepStarting:
		return nil // The replicas were never written.
	case workload.GetGeneration() > record.TargetGeneration:
		// A cache that has yet to show our write has the older generation.
		next.Phase = v1alpha1.SleepInterrupted
	}
	return &next
}

// Carry returns the record to keep under this decision.
func (d *Decision) Carry(record *v1alpha1.SleepStatus) *v1alpha1.SleepStatus {
	switch {
	case isInterrupted(record) && d.ZeroSchedule == "":
		return nil
	case IsAsleep(record) && d.Zero != "":
		next := *record
		next.Schedule = d.ZeroSchedule
		return &next
	}
	return record
}

// WakeReplicas is how many replicas a workload that sleeps now will wake with. A service
// returns to the size at which it was serving. A worker was idle, and its queue will show what it needs.
func (d *Decision) WakeReplicas(present int32) int32 {
	if d.ZeroSchedule == "" {
		return d.Limits.MinReplicas
	}
	return present
}
