// Package availability records the errors of pods, and works out how much of the time each has worked.
package availability

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Tracker holds a bounded history for each pod that it has observed. The zero
// Tracker is ready, and it is safe for concurrent use.
//
// Of a pod it reads the name, namespace, UID and deletion time, and from the status
// the phase, start time, Ready condition, and each container's restart count and states.
type Tracker struct {
	mu   sync.RWMutex
	pods map[types.NamespacedName]*history
}

func keyOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// Observe takes each version of a pod in order, and reports whether it shows a new
// error: lost readiness, a restart, a crash or an OOM kill, in any container. What
// a pod goes through while it is being deleted is no error.
func (t *Tracker) Observe(pod *corev1.Pod, now time.Time) (failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.pods[keyOf(pod)]; h != nil && h.uid == pod.UID {
		return h.observe(pod, now)
	}
	if t.pods == nil {
		t.pods = map[types.NamespacedName]*history{}
	}
	h := newHistory(pod, now)
	t.pods[keyOf(pod)] = h
	return pod.DeletionTimestamp == nil && h.crashing
}

// Forget drops the history of a deleted pod.
func (t *Tracker) Forget(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.pods[keyOf(pod)]; h != nil && h.uid == pod.UID {
		delete(t.pods, keyOf(pod))
	}
}

// Pod returns the share of its life since first ready, at most the last 24 hours,
// in which the pod worked. That equals MTBF / (MTBF + MTTR). An open outage counts,
// and a pod that has never been ready has 0. A pod that has not been observed is
// judged by its status alone.
func (t *Tracker) Pod(pod *corev1.Pod, now time.Time) float64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	h := t.pods[keyOf(pod)]
	if h == nil || h.uid != pod.UID || h.firstReady.IsZero() {
		h = newHistory(pod, now)
	}
	return h.availability(now)
}

// Workload returns the chance that at least one of the pods works, given each one's
// availability. It is 0 with no pods.
func Workload(pods []float64) float64 {
	allDown := 1.0
	for _, availability := range pods {
		allDown *= 1 - availability
	}
	return 1 - allDown
}
