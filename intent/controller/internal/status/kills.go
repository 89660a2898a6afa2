package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	// killAlarm is how long a kill shows in the Met condition. It spans several of the kubelet's longest waits before a restart.
	killAlarm = 15 * time.Minute
	// killsKept is how long the record of kills outlasts the last of them.
	killsKept = 24 * time.Hour
	maxKills  = 10
)

// nextKills adds the kills that are new. Pods go on showing old ones, and lose them when they are replaced.
func nextKills(previous *v1alpha1.MemoryKillsStatus, result *Result) *v1alpha1.MemoryKillsStatus {
	if !result.Measured || previous == nil && len(result.Kills) == 0 {
		return previous
	}
	next := v1alpha1.MemoryKillsStatus{Workload: result.Spec.Workload.String()}
	if previous != nil && previous.Workload == next.Workload {
		next.Count, next.Latest = previous.Count, slices.SortedFunc(slices.Values(previous.Latest), compareKills)
	}
	for _, each := range result.Kills {
		kill := v1alpha1.MemoryKill{Time: metav1.NewTime(each.Time), Pod: each.Pod, Container: each.Container}
		if each.Limit > 0 {
			kill.Limit = resource.NewQuantity(each.Limit, resource.BinarySI)
		}
		// One that is older than all in a full list has been counted, and has dropped out.
		at, known := slices.BinarySearchFunc(next.Latest, kill, compareKills)
		if known || at == 0 && len(next.Latest) >= maxKills || result.Time.Sub(each.Time) >= killsKept {
			continue
		}
		next.Latest = slices.Insert(next.Latest, at, kill)
		next.Count, next.Latest = next.Count+1, next.Latest[max(len(next.Latest)-maxKills, 0):]
	}
	if last := lastKill(&next); last == nil || result.Time.Sub(last.Time.Time) >= killsKept {
		return nil
	}
	return &next
}

func compareKills(a, b v1alpha1.MemoryKill) int {
	return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
}

func lastKill(kills *v1alpha1.MemoryKillsStatus) *v1alpha1.MemoryKill {
	if kills == nil || len(kills.Latest) == 0 {
		return nil
	}
	return &kills.Latest[len(kills.Latest)-1]
}

// KillCount returns how many kills a status has recorded.
func KillCount(kills *v1alpha1.MemoryKillsStatus) int32 {
	if lastKill(kills) == nil {
		return 0
	}
	return kills.Count
}

// DescribeKill puts the last kill in words. There must be one.
func DescribeKill(kills *v1alpha1.MemoryKillsStatus) string {
	last, cause := lastKill(kills), "with no limit, as its node ran out"
	at := last.Time.UTC().Format("15:04 MST")
	if last.Container == "" {
		return fmt.Sprintf("pod %s was evicted at %s, as its node ran short of memory", last.Pod, at)
	}
	if last.Limit != nil {
		cause = "with a limit of " + last.Limit.String()
	}
	return fmt.Sprintf("container %s of pod %s was killed for memory at %s, %s", last.Container, last.Pod, at, cause)
}

// withKills keeps the Met condition from saying that all is well while containers are being killed.
func withKills(met metav1.Condition, kills *v1alpha1.MemoryKillsStatus, now time.Time) metav1.Condition {
	last := lastKill(kills)
	switch {
	case last == nil || now.Sub(last.Time.Time) >= killAlarm:
	case met.Status == metav1.ConditionTrue:
		met.Status, met.Reason, met.Message = metav1.ConditionFalse, v1alpha1.ReasonOutOfMemory, DescribeKill(kills)
	default:
		met.Message += "; " + DescribeKill(kills)
	}
	return met
}
