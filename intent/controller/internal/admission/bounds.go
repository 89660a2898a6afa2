package admission

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Cause names what sets a bound. Reason is one of the Limited condition's, and Name is a
// noun phrase such as "ResourceQuota compute (pods: 2)". The zero Cause is none.
type Cause struct{ Reason, Name string }

// Workload is a workload as it stands.
type Workload struct {
	// Limits are the ones that the intent and the operator ask for.
	Limits intent.Limits
	// Settings have the replicas of the workload's spec.
	Settings  intent.Settings
	Resizable bool
	// Pods are the live ones. Terminating counts those that still hold quota.
	Pods        []*corev1.Pod
	Terminating int32
	Quotas      []*corev1.ResourceQuota
	// CreateFailure is why the workload's controller cannot create the pods that it lacks, or "".
	CreateFailure string
}

// Bounds are a workload's limits once admission has narrowed them.
type Bounds struct {
	Limits intent.Limits
	// Settings leave out the replicas that cannot exist. The spec itself keeps them, so that a
	// passing refusal takes nothing away, and the next pod to be admitted shows that it is over.
	Settings intent.Settings
	// NoPods is true if not even one pod can exist. The settings and the limits then still allow one.
	NoPods bool
	// MaxReplicas, MinCPU and MaxCPU have the cause of each limit that admission has narrowed.
	MaxReplicas, MinCPU, MaxCPU Cause

	headroom headroom
}

// Narrow returns the limits within which the API server will admit the workload's pods.
func Narrow(workload Workload, template *Template, resizes Resizes, now time.Time) Bounds {
	b := Bounds{Limits: workload.Limits, Settings: workload.Settings, headroom: newHeadroom(template, workload)}
	b.narrowReplicas(workload, template.sizes.refusal)
	if !workload.Resizable {
		return b
	}
	sizes := template.sizes
	if sizes.refusal != (Cause{}) {
		// No pod could be added to make up for a smaller size, and a larger one would be refused too.
		sizes.floor, sizes.ceiling = sizeBound{b.Settings.CPU, sizes.refusal}, sizeBound{b.Settings.CPU, sizes.refusal}
	}
	b.narrowCPU(sizes.floor, sizes.ceiling)
	b.narrowCPU(sizeBound{}, b.headroom.ceiling(b.Settings.Replicas, b.Settings.CPU, b.Limits.MaxCPU))
	// Refusals come last, so that no other bound can force a plan to repeat one.
	floor, ceiling := resizes.down.bound(now), resizes.up.bound(now)
	floor.size, ceiling.size = min(floor.size, b.Settings.CPU), max(ceiling.size, b.Settings.CPU)
	b.narrowCPU(floor, ceiling)
	return b
}

func (b *Bounds) narrowReplicas(workload Workload, limitRange Cause) {
	live, wanted := int32(len(workload.Pods)), max(b.Limits.MaxReplicas, b.Settings.Replicas)
	most, cause := b.headroom.mostReplicas(b.Settings.CPU, wanted)
	// A full quota explains a failure, and also knows that terminating pods will free some of it.
	if isFull := cause != (Cause{}) && most <= b.headroom.existing; !isFull && live < wanted {
		var failure Cause
		if workload.CreateFailure != "" && live < b.Settings.Replicas {
			failure = Cause{v1alpha1.ReasonPodsRefused, "a refusal to create pods (" + workload.CreateFailure + ")"}
		}
		if refusal := cmp.Or(limitRange, failure); refusal != (Cause{}) {
			most, cause = live, refusal
		}
	}
	if cause == (Cause{}) {
		return
	}
	b.NoPods, b.MaxReplicas, most = most == 0, cause, max(most, 1)
	b.Settings.Replicas = min(b.Settings.Replicas, most)
	b.Limits.MinReplicas, b.Limits.MaxReplicas = min(b.Limits.MinReplicas, most), min(b.Limits.MaxReplicas, most)
}

func (b *Bounds) narrowCPU(floor, ceiling sizeBound) {
	limits := &b.Limits
	if floor.cause != (Cause{}) && floor.size > limits.MinCPU {
		limits.MinCPU, limits.MaxCPU, b.MinCPU = floor.size, max(limits.MaxCPU, floor.size), floor.cause
	}
	if ceiling.cause != (Cause{}) && ceiling.size < limits.MaxCPU {
		limits.MinCPU, limits.MaxCPU, b.MaxCPU = min(limits.MinCPU, ceiling.size), ceiling.size, ceiling.cause
	}
}

// Exceeds returns the quota that cannot hold both more and larger pods, if there is
// one. The limits cannot express that, since each is worked out with the other unchanged.
func (b *Bounds) Exceeds(replicas int32, size intent.MilliCPU) (cause Cause, exceeds bool) {
	if replicas > b.Settings.Replicas && size > b.Settings.CPU {
		if resource := b.headroom.exceeded(replicas, size); resource != nil {
			return resource.cause(), true
		}
	}
	return Cause{}, false
}
