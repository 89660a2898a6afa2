package controller

import (
	"cmp"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/schedule"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/availability"
)

// monitors turn changes in the cluster into work. They never block, and never wait for a pass.
type monitors struct {
	caches *cluster.Caches
	queue  *schedule.Queue
	health *availability.Tracker
	clock  clock.PassiveClock
}

func (m monitors) handlers() cluster.Handlers {
	return cluster.Handlers{
		Intent: m.intentChanged, Profile: m.profileChanged, Pod: m.podChanged,
		Horizontal: m.horizontalChanged, ReplicaSet: m.replicaSetChanged, Workload: m.passForWorkload,
	}
}

func (m monitors) intentChanged(before, after *v1alpha1.Intent) {
	// Our own reports must not start another pass.
	if before != nil && after != nil && spec.Same(before, after) && maps.Equal(before.Labels, after.Labels) {
		return
	}
	for _, object := range []*v1alpha1.Intent{before, after} {
		if object == nil {
			continue
		}
		if m.caches.Serves(object) {
			m.queue.PassNow(names.Of(object))
			m.queue.SweepSoon(m.clock.Now())
		}
		// The workload may have a new owner.
		m.passForWorkload(spec.Target(object))
	}
}

func (m monitors) profileChanged(before, after *v1alpha1.KPIProfile) {
	if before != nil && after != nil && spec.Same(before, after) {
		return
	}
	name := names.Of(cmp.Or(after, before))
	m.queue.Now(schedule.Task{Name: name, Profile: true})
	for _, user := range m.caches.ServedUsing(name) {
		m.queue.PassNow(user)
	}
	m.queue.SweepSoon(m.clock.Now())
}

func (m monitors) podChanged(before, after *corev1.Pod) {
	if after == nil {
		m.health.Forget(before)
		return
	}
	if metav1.GetControllerOfNoCopy(after) == nil {
		return
	}
	now := m.clock.Now()
	failed := m.health.Observe(after, now)
	if !failed && !needsUpkeep(before, after) {
		return
	}
	for _, owner := range m.caches.WorkloadsOf(after) {
		for _, name := range m.caches.ServedFor(owner) {
			if failed {
				m.queue.PassForError(name, now)
				m.queue.SweepSoon(now)
			} else {
				m.queue.Now(schedule.Task{Name: name})
			}
		}
	}
}

// needsUpkeep is true for a new pod, and at each stage from which it may newly be resized.
func needsUpkeep(before, after *corev1.Pod) bool {
	return workload.IsLive(after) && (before == nil || before.UID != after.UID ||
		before.Spec.NodeName != after.Spec.NodeName || before.Status.Phase != after.Status.Phase)
}

func (m monitors) horizontalChanged(before, after *autoscalingv2.HorizontalPodAutoscaler) {
	if before != nil && after != nil && cluster.ScaledBy(before) == cluster.ScaledBy(after) {
		return
	}
	for _, object := range []*autoscalingv2.HorizontalPodAutoscaler{before, after} {
		if object != nil {
			m.passForWorkload(cluster.ScaledBy(object))
		}
	}
}

// replicaSetChanged brings a pass when pods begin to be refused, before nodes are bought for them.
func (m monitors) replicaSetChanged(before, after *appsv1.ReplicaSet) {
	if before == nil || after == nil || workload.CreateFailure(before) != "" || workload.CreateFailure(after) == "" {
		return
	}
	m.passForWorkload(intent.Workload{Kind: intent.ReplicaSet, Namespace: after.Namespace, Name: after.Name})
	for _, owner := range m.caches.WorkloadsOf(after) {
		m.passForWorkload(owner)
	}
}

// passForWorkload queues a pass at once for each served intent that targets the workload.
func (m monitors) passForWorkload(target intent.Workload) {
	for _, name := range m.caches.ServedFor(target) {
		m.queue.PassNow(name)
	}
}
