package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// verticalAnnotation is what a VerticalPodAutoscaler leaves on a pod whose resources it has changed.
const verticalAnnotation = "vpaUpdates"

// census sums up a workload's live pods.
type census struct {
	ready int32
	// readyCPU is what the planned container really has in the ready pods together.
	readyCPU intent.MilliCPU
	// lastReady is when the last of them became ready.
	lastReady  time.Time
	rollingOut bool
	// podStart is the median time from scheduled to ready, among pods that never restarted.
	podStart time.Duration
	// fixedSize is set if a pod shows that its node cannot resize in place.
	fixedSize   error
	verticalPod string
	// unsizedPod names a ready pod whose container has no CPU request.
	unsizedPod string
	// unschedulable is the scheduler's reason for a pod that fits no node.
	unschedulable string
}

func takeCensus(pods []*corev1.Pod, container string) census {
	var seen census
	starts := make([]time.Duration, 0, len(pods))
	for _, pod := range pods {
		seen.rollingOut = seen.rollingOut || !sameRevision(pod, pods[0])
		if _, changed := pod.Annotations[verticalAnnotation]; changed {
			seen.verticalPod = pod.Name
		}
		ready := trueCondition(pod, corev1.PodReady)
		if ready == nil {
			seen.unschedulable = cmp.Or(seen.unschedulable, whyUnschedulable(pod))
			continue
		}
		size := actuator.PodCPU(pod, container)
		if size == 0 {
			seen.unsizedPod = pod.Name
		}
		seen.ready++
		seen.readyCPU += size
		seen.lastReady = latest(seen.lastReady, ready.LastTransitionTime.Time)
		if seen.fixedSize == nil && !reportsResources(pod, container) {
			seen.fixedSize = fmt.Errorf("node %s does not resize pods in place", pod.Spec.NodeName)
		}
		if took, ok := startTime(pod, ready); ok {
			starts = append(starts, took)
		}
	}
	if len(starts) > 0 {
		slices.Sort(starts)
		seen.podStart = starts[(len(starts)-1)/2]
	}
	return seen
}

func whyUnschedulable(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" {
			// The scheduler's account of preemption is long, and adds nothing.
			reason, _, _ := strings.Cut(condition.Message, " preemption:")
			return cmp.Or(strings.TrimSuffix(reason, "."), "no node has room")
		}
	}
	return ""
}

// sameRevision goes by the ReplicaSet for a Deployment's pods, and by a label for a StatefulSet's.
func sameRevision(a, b *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(a)
	if owner.Kind == string(intent.StatefulSet) {
		return a.Labels[appsv1.StatefulSetRevisionLabel] == b.Labels[appsv1.StatefulSetRevisionLabel]
	}
	return owner.UID == metav1.GetControllerOfNoCopy(b).UID
}

// reportsResources applies the API server's own test of whether a kubelet can resize.
func reportsResources(pod *corev1.Pod, container string) bool {
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Name == container && status.State.Running != nil {
			return status.Resources != nil
		}
	}
	return true
}

func startTime(pod *corev1.Pod, ready *corev1.PodCondition) (time.Duration, bool) {
	scheduled := trueCondition(pod, corev1.PodScheduled)
	if scheduled == nil || scheduled.LastTransitionTime.IsZero() {
		return 0, false
	}
	for i := range pod.Status.ContainerStatuses {
		if pod.Status.ContainerStatuses[i].RestartCount > 0 {
			return 0, false
		}
	}
	took := ready.LastTransitionTime.Sub(scheduled.LastTransitionTime.Time)
	// Anything much longer is a pod that lost its readiness and got it back.
	return took, took >= 0 && took <= 30*time.Minute
}

// settling remembers since when all that shapes the KPIs has stood still.
type settling struct {
	shape   shape
	changed time.Time
	// lastReady is the latest readiness that has been accounted for.
	lastReady time.Time
	begun     bool
}

type shape struct {
	ready    int32
	readyCPU intent.MilliCPU
	// settings count only the replicas that are ready. Pending ones do not show in
	// the KPIs, but a cut below the ready ones is about to.
	settings   intent.Settings
	revision   string
	rollingOut bool
}

// since returns when the workload last changed. A controller that has only just
// met it goes by the evidence: the pods' readiness, and the last action in status.
func (s *settling) since(observation intent.Observation, seen census, lastActed time.Time) time.Time {
	now := observation.Time
	present := shape{seen.ready, seen.readyCPU, observation.Settings, observation.Revision, seen.rollingOut}
	present.settings.Replicas = min(present.settings.Replicas, seen.ready)
	switch {
	case !s.begun:
		s.changed = latest(seen.lastReady, lastActed)
		// Another machine's clock may run ahead of ours.
		if s.changed.After(now) || s.changed.IsZero() {
			s.changed = now
		}
	case present != s.shape, seen.lastReady.After(s.lastReady):
		// The second is a pod that was replaced, or that recovered, between two passes.
		s.changed = now
	}
	s.shape, s.lastReady, s.begun = present, latest(s.lastReady, seen.lastReady), true
	return s.changed
}

// revision names a pod template by its content, so that the name survives a restart.
type revision struct {
	uid        types.UID
	generation int64
	name       string
}

func (r *revision) of(w workload) string {
	if r.name == "" || r.uid != w.meta.UID || r.generation != w.meta.Generation {
		// Generated marshalling is deterministic, and cannot fail.
		encoded, _ := w.template.Marshal()
		*r = revision{w.meta.UID, w.meta.Generation, digest(encoded)}
	}
	return r.name
}
