// Package sizing decides which CPU request a workload's pods should have between plans. The pod
// template is never written, so a size that a plan chose lives in the intent's status. It does no I/O.
package sizing

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Container is the planned container of a workload.
type Container struct {
	Workload intent.Workload
	Name     string
	// InTemplate is its CPU request in the pod template, and Admitted the one that a new pod gets.
	InTemplate, Admitted intent.MilliCPU
	// Observed is true if Admitted was seen on a pod.
	Observed bool
}

// Status returns the record of a size that was chosen for the container.
func (c Container) Status(size intent.MilliCPU) *v1alpha1.CPUStatus {
	status := &v1alpha1.CPUStatus{Workload: c.Workload.String(), Container: c.Name, Request: *quantity(size)}
	if admitted := c.admittedIfDifferent(); admitted > 0 {
		status.Admitted = quantity(admitted)
	}
	return status
}

func (c Container) admittedIfDifferent() intent.MilliCPU {
	if c.Admitted == c.InTemplate {
		return 0
	}
	return c.Admitted
}

func quantity(size intent.MilliCPU) *resource.Quantity {
	return resource.NewMilliQuantity(int64(size), resource.DecimalSI)
}

// StoredAdmitted returns the admitted request that the status holds for a container, or 0.
func StoredAdmitted(stored *v1alpha1.CPUStatus, target intent.Workload, container string) intent.MilliCPU {
	if stored == nil || stored.Admitted == nil || stored.Container != container || stored.Workload != target.String() {
		return 0
	}
	return max(spec.MilliCPU(stored.Admitted, 0), 0)
}

// InForce returns the size that a plan chose, or else the one with which pods are admitted.
// It also returns what the status should hold from now on.
func InForce(c Container, stored *v1alpha1.CPUStatus, bounds intent.Limits) (intent.MilliCPU, *v1alpha1.CPUStatus) {
	switch {
	case stored == nil, stored.Workload != c.Workload.String(), stored.Container != c.Name, stored.Request.Sign() <= 0, c.Admitted == 0 && c.Observed:
		return c.Admitted, nil
	case c.Admitted == 0:
		// Admission may yet give the first pod a request.
		return 0, stored
	}
	chosen := spec.MilliCPU(&stored.Request, 0)
	if spec.MilliCPU(stored.Admitted, 0) != c.admittedIfDifferent() {
		stored = c.Status(chosen)
	}
	// The bounds may have changed since, and a stored size may have been edited or copied.
	return min(max(chosen, min(bounds.MinCPU, c.Admitted)), max(bounds.MaxCPU, c.Admitted)), stored
}

// Inherited returns the status with which a new intent starts if all the ready pods have been
// resized to one size, as by an intent that has since been deleted. Otherwise it returns nil.
func Inherited(c Container, pods []*corev1.Pod) *v1alpha1.CPUStatus {
	var size intent.MilliCPU
	for _, pod := range pods {
		if !workload.IsReady(pod) {
			continue
		}
		own := actuator.PodCPU(pod, c.Name)
		// A pod that was never given a size has that of its template, which may be an older one.
		started := admission.Request(admission.Container(admission.WithoutWebhook(pod), c.Name))
		if !admission.Resized(pod) && started == own || (size != 0 && own != size) {
			return nil
		}
		size = own
	}
	if size == 0 || size == c.InTemplate {
		return nil
	}
	return c.Status(size)
}

// IsStuck reports whether an error from an actuator's upkeep means that a pod cannot get the chosen size.
func IsStuck(err error) bool {
	return errors.Is(err, actuator.ErrInfeasible) || errors.Is(err, actuator.ErrDeferred) || errors.Is(err, actuator.ErrNotAdmitted)
}

// Fallback is what to do about pods that cannot get the chosen size.
type Fallback struct {
	// Size is the one to keep. It is the chosen one, unless that is given up.
	Size intent.MilliCPU
	// Refused is the first size beyond it that plans must not ask for.
	Refused intent.MilliCPU
	// TooSmall counts the ready pods that have less than the chosen size.
	TooSmall int32
}

// FallBack gives the chosen size up if at least half the ready pods are too small. Fewer
// are no reason to shrink all the others.
func FallBack(c Container, snapshot *intent.Snapshot, chosen intent.MilliCPU, stuck error) Fallback {
	fallback, smallest := Fallback{Size: chosen}, chosen
	for _, pod := range snapshot.Pods {
		if size := actuator.PodCPU(pod.Value.Pod, c.Name); pod.Value.Ready && size > 0 && size < chosen {
			smallest = min(smallest, size)
			fallback.TooSmall++
		}
	}
	if observation := snapshot.Observation; 2*fallback.TooSmall >= observation.Ready && observation.MayShrink {
		fallback.Size = min(chosen, max(smallest, snapshot.Subject.Limits.MinCPU))
	}
	fallback.Refused = fallback.Size + 1
	// Pods start at the admitted size. If the chosen one is smaller, it is the cut that they were refused.
	if fallback.TooSmall == 0 && chosen < c.Admitted && errors.Is(stuck, actuator.ErrNotAdmitted) {
		fallback.Refused = chosen - 1
	}
	return fallback
}
