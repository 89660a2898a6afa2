// Package rightsizing decides what spec.sizing does: which sizes are chosen and when, and which
// patches bring the pods to them. It does no I/O.
//
// A pass calls Track, Choose, Patches with Answered for each, and GiveUp, in that order. None of
// them modifies a status: each returns a new one.
package rightsizing

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/controller/internal/admission"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// Sizer remembers what the status does not, of one workload. The zero value is ready.
type Sizer struct {
	spec spec.Sizing
	// original is a new pod as it would be admitted without sizing.
	original    *corev1.PodSpec
	limitRanges []*corev1.LimitRange
	// released is when a container was last seen to get another image, or zero.
	released time.Time

	refusals map[slot]refusal
	pods     map[types.UID]*podRecord
	planned  planned
}

// slot is one resource of one container.
type slot struct {
	container string
	resource  corev1.ResourceName
}

// Track returns the status with an entry for each of the workload's containers. It drops a chosen size
// if a release asks for something else, since whoever changed the template may know what the history does not.
func (s *Sizer) Track(stored *v1alpha1.SizingStatus, sizing spec.Sizing, w workload.Workload, limitRanges []*corev1.LimitRange, now time.Time) *v1alpha1.SizingStatus {
	var earlier []v1alpha1.ContainerSizing
	if stored != nil && stored.Workload == w.String() {
		earlier = stored.Containers
	}
	before := s.original
	s.spec, s.limitRanges, s.original = sizing, limitRanges, declared(w, limitRanges)
	var newest *corev1.PodSpec
	var resized bool
	if len(w.Pods) > 0 {
		pod := workload.Newest(w.Pods)
		newest, resized = admission.WithoutWebhook(pod), admission.Resized(pod)
		s.original.InitContainers = withInjected(s.original.InitContainers, newest.InitContainers)
		s.original.Containers = withInjected(s.original.Containers, newest.Containers)
	}
	status := &v1alpha1.SizingStatus{Workload: w.String()}
	for container := range podsize.Containers(s.original) {
		if was := containerIn(before, container.Name); was != nil && was.Image != container.Image {
			s.released = now
		}
		entry := v1alpha1.ContainerSizing{Name: container.Name}
		if found := podsize.Find(earlier, container.Name); found != nil {
			entry = *found
		}
		resources := v1alpha1.Resources{Requests: container.Resources.Requests, Limits: container.Resources.Limits}
		for _, name := range podsize.Names() {
			original := podsize.Of(container.Resources, name)
			if original == (podsize.Size{}) || w.Source == nil {
				original = unstated(&entry, name, newest, resized)
			}
			s.follow(&entry, name, original, now)
			podsize.Store(&resources, name, original)
		}
		container.Resources.Requests, container.Resources.Limits = resources.Requests, resources.Limits
		status.Containers = append(status.Containers, entry)
	}
	for _, entry := range earlier {
		// With no pod there is no telling which containers would be injected.
		if newest == nil && podsize.Find(status.Containers, entry.Name) == nil {
			status.Containers = append(status.Containers, entry)
		}
	}
	status.Message = podsize.Unsizable(s.original)
	return status
}

func declared(w workload.Workload, limitRanges []*corev1.LimitRange) *corev1.PodSpec {
	pod := w.Template.Spec
	pod.InitContainers, pod.Containers = slices.Clone(pod.InitContainers), slices.Clone(pod.Containers)
	podpolicy.ApplyDefaults(&pod, limitRanges)
	return &pod
}

// withInjected appends the containers that only the pod has, without their resources, which may be sized ones.
func withInjected(own, inPod []corev1.Container) []corev1.Container {
	for _, container := range inPod {
		if !slices.ContainsFunc(own, func(each corev1.Container) bool { return each.Name == container.Name }) {
			container.Resources = corev1.ResourceRequirements{}
			own = append(own, container)
		}
	}
	return own
}

// unstated returns the original of a resource that no template states. The newest pod shows it, unless it may have been given the chosen size in place.
func unstated(entry *v1alpha1.ContainerSizing, name corev1.ResourceName, newest *corev1.PodSpec, resized bool) podsize.Size {
	if container := containerIn(newest, entry.Name); container != nil && (!resized || podsize.Stored(entry.Chosen, name).Request == 0) {
		return podsize.Of(container.Resources, name)
	}
	return podsize.Stored(entry.Original, name)
}

func (s *Sizer) follow(entry *v1alpha1.ContainerSizing, name corev1.ResourceName, original podsize.Size, now time.Time) {
	earlier, progress := podsize.Stored(entry.Original, name), progressOf(entry, name)
	podsize.Store(&entry.Original, name, original)
	var kept podsize.Size
	switch chosen := podsize.Stored(entry.Chosen, name); {
	case !s.spec.Sizes(name):
		*progress = v1alpha1.SizingProgress{}
		podsize.Store(&entry.Recommended, name, podsize.Size{})
	case earlier != original && (earlier != podsize.Size{} || chosen.Request > 0):
		*progress = v1alpha1.SizingProgress{HeldUntil: stamp(now.Add(s.spec.MinHistory)), KillsUntil: stamp(now)}
		delete(s.refusals, slot{entry.Name, name})
		if name == corev1.ResourceMemory && original.Limit == earlier.Limit && chosen.Limit > original.Limit {
			// The release has not touched the limit at which the container was killed.
			kept = podsize.Size{Request: original.Request, Limit: chosen.Limit}
		}
	default:
		return
	}
	podsize.Store(&entry.Chosen, name, kept)
}

// Edited forgets the refusals. An edit of the intent is the user's way to say that their cause has been dealt with.
func (s *Sizer) Edited() { s.refusals, s.pods = nil, nil }

// Current returns the size that a container's pods should have: the chosen one, or else the original.
func Current(entry *v1alpha1.ContainerSizing, name corev1.ResourceName) podsize.Size {
	chosen, original := podsize.Stored(entry.Chosen, name), podsize.Stored(entry.Original, name)
	return podsize.Size{Request: cmp.Or(chosen.Request, original.Request), Limit: cmp.Or(chosen.Limit, original.Limit)}
}

// store leaves out a limit that has never been changed, so that a pod of another release keeps its own.
func store(resources *v1alpha1.Resources, entry *v1alpha1.ContainerSizing, name corev1.ResourceName, size podsize.Size) {
	if size.Limit == podsize.Stored(entry.Original, name).Limit && podsize.Stored(entry.Chosen, name).Limit == 0 {
		size.Limit = 0
	}
	podsize.Store(resources, name, size)
}

// clone copies as much as podsize.Store and this package go on to change.
func clone(status *v1alpha1.SizingStatus) *v1alpha1.SizingStatus {
	copied := *status
	copied.Containers = slices.Clone(status.Containers)
	return &copied
}

func progressOf(entry *v1alpha1.ContainerSizing, name corev1.ResourceName) *v1alpha1.SizingProgress {
	if name == corev1.ResourceCPU {
		return &entry.CPU
	}
	return &entry.Memory
}

func containerIn(pod *corev1.PodSpec, name string) *corev1.Container {
	if pod != nil {
		for container := range podsize.Containers(pod) {
			if container.Name == name {
				return container
			}
		}
	}
	return nil
}

// stamp rounds as the status will.
func stamp(t time.Time) *metav1.Time { return new(metav1.NewTime(t).Rfc3339Copy()) }

func timeOf(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}
