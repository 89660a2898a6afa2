package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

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
		if !admission.Resized(pod) || (size != 0 && own != size) {
			return 0
		}
		size = own
	}
	return size
}

func cpuStatus(w workload, container string, size intent.MilliCPU) *v1alpha1.CPUStatus {
	return &v1alpha1.CPUStatus{Workload: w.String(), Container: container, Request: *resource.NewMilliQuantity(int64(size), resource.DecimalSI)}
}

// withAdmitted returns a copy of the status that notes an admitted request, or none if it is 0.
func withAdmitted(status v1alpha1.CPUStatus, admitted intent.MilliCPU) *v1alpha1.CPUStatus {
	if status.Admitted = nil; admitted > 0 {
		status.Admitted = resource.NewMilliQuantity(int64(admitted), resource.DecimalSI)
	}
	return &status
}

// learnFromResize bounds the size after a refusal, and plans again at once so that replicas are added instead.
func (c *Controller) learnFromResize(ctx context.Context, t *tracked, from, to intent.MilliCPU, err error) {
	switch resizes := &t.target.resizes; {
	case err == nil:
		resizes.Succeeded()
	case ctx.Err() == nil && (errors.Is(err, actuator.ErrNotAdmitted) || resizes.Failed()):
		c.refuseSize(t, from, to, refusedResize(to, err))
	}
}

func (c *Controller) refuseSize(t *tracked, from, to intent.MilliCPU, cause admission.Cause) {
	t.target.resizes.Refused(from, to, cause, c.options.Clock.Now())
	c.schedule.passForError(t.name, c.options.Clock.Now())
}

func refusedResize(size intent.MilliCPU, err error) admission.Cause {
	return admission.Cause{Reason: v1alpha1.ReasonResizeRefused, Name: fmt.Sprintf("a failed resize to %v (%v)", size, err)}
}

// handleStuckResize follows pods that cannot get the chosen size. Plans may go no
// further for a while, so they add replicas instead. If at least half the ready pods
// are too small the size is given up; fewer are no reason to shrink all the others.
func (c *Controller) handleStuckResize(ctx context.Context, t *tracked, e *evaluation, err error) {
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
			fmt.Sprintf("cpu %v→%v: %d of %d ready pods cannot get more: %v", chosen, fallback, stuck, observation.Ready, err))
		c.schedule.now(task{name: t.name})
	}
	// Pods start at the admitted size, so a smaller one that they are refused is a floor.
	beyond := e.settings.CPU + 1
	if stuck == 0 && chosen < t.target.admitted.Request() && errors.Is(err, actuator.ErrNotAdmitted) {
		beyond = chosen - 1
	}
	t.target.resizes.Refused(e.settings.CPU, beyond, refusedResize(chosen, err), e.now)
}
