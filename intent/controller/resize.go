package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// ceilingTime is how long plans stay below a size for which a node had no room.
const ceilingTime = 15 * time.Minute

// ceiling keeps a planner from asking again and again for a size that pods cannot get.
type ceiling struct {
	size  intent.MilliCPU
	until time.Time
}

func (c ceiling) apply(limits intent.Limits, now time.Time) intent.Limits {
	if now.Before(c.until) {
		limits.MaxCPU = max(min(limits.MaxCPU, c.size), limits.MinCPU)
	}
	return limits
}

// ownsSize reports whether the pods' size is ours to keep up, because one was chosen or a
// failed resize must be undone. Otherwise a release's request would reach the pods that it has yet to replace.
func (t *tracked) ownsSize(state intent.State) bool {
	return t.status.current.CPU != nil || t.target.resized == state.Observation().Revision
}

// inheritedSize returns the size to which all the ready pods have been resized, as by an intent since deleted, or 0.
func inheritedSize(pods []*corev1.Pod, container string) (size intent.MilliCPU) {
	for _, pod := range pods {
		if trueCondition(pod, corev1.PodReady) == nil {
			continue
		}
		own := actuator.PodCPU(pod, container)
		// A pod of its first generation has the size of its template, which may be an older one.
		if pod.Generation <= 1 || (size != 0 && own != size) {
			return 0
		}
		size = own
	}
	return size
}

func cpuStatus(w workload, container string, size intent.MilliCPU) *v1alpha1.CPUStatus {
	return &v1alpha1.CPUStatus{Workload: w.String(), Container: container, Request: *resource.NewMilliQuantity(int64(size), resource.DecimalSI)}
}

// handleStuckResize follows an infeasible or long deferred resize. Plans may go no
// higher for a while, so they add replicas instead. If at least half the ready pods
// are stuck the size is given up; fewer are no reason to shrink all the others.
func (c *Controller) handleStuckResize(ctx context.Context, t *tracked, e *evaluation) {
	subject, chosen := e.snapshot.Subject, e.settings.CPU
	smallest, stuck := chosen, int32(0)
	for _, pod := range e.snapshot.Pods {
		if size := actuator.PodCPU(pod.Value.Pod, subject.Container); pod.Value.Ready && size > 0 && size < chosen {
			smallest, stuck = min(smallest, size), stuck+1
		}
	}
	fallback := max(smallest, subject.Limits.MinCPU)
	if observation := e.snapshot.Observation; fallback < chosen && 2*stuck >= observation.Ready && observation.MayShrink {
		// A failed write is made good by the report that follows.
		_ = c.recordCPU(ctx, t, e, fallback)
		e.settings.CPU, t.target.left.Observation.Settings.CPU = fallback, fallback
		c.tell(ctx, t, corev1.EventTypeWarning, eventResizeUndone,
			fmt.Sprintf("cpu %v→%v: the nodes of %d of %d ready pods have no room for more", chosen, fallback, stuck, observation.Ready))
		c.schedule.now(task{name: t.name})
	}
	t.target.ceiling = ceiling{size: e.settings.CPU, until: e.now.Add(ceilingTime)}
}
