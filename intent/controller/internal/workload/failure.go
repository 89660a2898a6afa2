package workload

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// FailedCreate is the reason with which workload controllers report a pod that they cannot create.
const FailedCreate = "FailedCreate"

// CreateFailure says why a Deployment or a ReplicaSet cannot create pods, or returns "".
func CreateFailure(sets ...*appsv1.ReplicaSet) (failure string) {
	for _, set := range sets {
		if ptr.Deref(set.Spec.Replicas, 1) == 0 {
			continue
		}
		i := slices.IndexFunc(set.Status.Conditions, func(each appsv1.ReplicaSetCondition) bool {
			return each.Type == appsv1.ReplicaSetReplicaFailure && each.Status == corev1.ConditionTrue && each.Reason == FailedCreate
		})
		if i < 0 {
			// While only a new release is refused, more replicas still bring more pods of the old one.
			return ""
		}
		// The sets come in no order, and the answer must not depend on it.
		failure = max(failure, cmp.Or(withoutPodName(set.Status.Conditions[i].Message), FailedCreate))
	}
	return failure
}

var podNamePrefix = regexp.MustCompile(`^.*?pods "[^"]*" is forbidden: `)

// withoutPodName keeps a message the same from one try to the next, in which the pod has another name.
func withoutPodName(message string) string { return podNamePrefix.ReplaceAllString(message, "") }

// Stall follows a StatefulSet, or an operator, that does not create its next pod. It has no condition that would say so.
type Stall struct {
	pods             int
	since, explained time.Time
	// Failure is why the pod is not created, or "" if the StatefulSet has not stalled.
	Failure string
}

// Observe reports whether Explain should be called: a pod has been due for longer than the
// StatefulSet's controller could need, and its Events have not been read lately.
func (s *Stall) Observe(w Workload, replicas, ready int32, now time.Time, settle time.Duration) (explain bool) {
	var spec appsv1.StatefulSetSpec
	if set, ok := w.Source.(*appsv1.StatefulSet); ok {
		spec, replicas = set.Spec, min(replicas, ptr.Deref(set.Spec.Replicas, 1))
	}
	live := len(w.Pods)
	waitsForAPod := w.Terminating > 0 || int(ready) != live && spec.PodManagementPolicy != appsv1.ParallelPodManagement
	switch {
	case live >= int(replicas) || waitsForAPod:
		*s = Stall{}
	case s.since.IsZero() || s.pods != live:
		*s = Stall{pods: live, since: now}
	default:
		return now.Sub(s.since) >= settle/4+time.Duration(spec.MinReadySeconds)*time.Second && now.Sub(s.explained) >= 5*settle
	}
	return false
}

// Explain sets Failure from the latest of the StatefulSet's FailedCreate Events, if it has any.
func (s *Stall) Explain(w Workload, events []corev1.Event, now time.Time) {
	var latest corev1.Event
	if len(events) > 0 {
		latest = slices.MaxFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	}
	s.explained, s.Failure = now, cmp.Or(withoutPodName(latest.Message), s.Failure)
	// An operator may only be slow, but a StatefulSet's controller never is.
	if s.Failure == "" && w.Source != nil {
		s.Failure = "see the Events of StatefulSet " + w.Source.GetName()
	}
}
