package rightsizing

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/podresize"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

// errorWait is how long a kubelet may keep failing to apply a size before that counts as a refusal.
const errorWait = 5 * time.Minute

// podRecord is what became of the patches of one pod.
type podRecord struct {
	// patched is the version of the pod that was last patched. A cache that still holds it is behind.
	patched  string
	failures map[corev1.ResourceName]*podFailure
}

// podFailure says that a pod could not get the chosen sizes of a resource.
type podFailure struct {
	chosen []podsize.Size
	at     time.Time
	cause  error
	// deferred is true if its node only lacks room for now. That says nothing against the size.
	deferred bool
}

func chosenSizes(status *v1alpha1.SizingStatus, name corev1.ResourceName) (sizes []podsize.Size) {
	for i := range status.Containers {
		sizes = append(sizes, podsize.Stored(status.Containers[i].Chosen, name))
	}
	return sizes
}

// failure returns the pod's recent failure to get what is chosen now, or nil.
func (r *podRecord) failure(status *v1alpha1.SizingStatus, name corev1.ResourceName, now time.Time) *podFailure {
	if r == nil {
		return nil
	}
	if failure := r.failures[name]; failure != nil && now.Sub(failure.at) < retryAfter && slices.Equal(failure.chosen, chosenSizes(status, name)) {
		return failure
	}
	return nil
}

func (s *Sizer) record(pod *corev1.Pod) *podRecord {
	if s.pods == nil {
		s.pods = map[types.UID]*podRecord{}
	}
	if s.pods[pod.UID] == nil {
		s.pods[pod.UID] = &podRecord{failures: map[corev1.ResourceName]*podFailure{}}
	}
	return s.pods[pod.UID]
}

// Patches returns the next patch of each pod that needs one. A kubelet admits all of a pod's sizes
// or none, so a pod gets one resource at a time. Nothing that is in force falls unless mayCut.
func (s *Sizer) Patches(status *v1alpha1.SizingStatus, pods []*corev1.Pod, mayCut bool, now time.Time) (patches []Patch) {
	earlier := s.pods
	s.pods = nil
	for _, pod := range pods {
		if record := earlier[pod.UID]; record != nil {
			if *s.record(pod) = *record; record.patched == pod.ResourceVersion {
				continue
			}
		}
		if patch := (podSizing{s, status, pod, mayCut, now}).next(); patch != nil {
			patches = append(patches, *patch)
		}
	}
	return patches
}

// podSizing is the search for one pod's next patch.
type podSizing struct {
	*Sizer
	status *v1alpha1.SizingStatus
	pod    *corev1.Pod
	mayCut bool
	now    time.Time
}

func (p podSizing) next() *Patch {
	var waiting *Patch
	var underway corev1.ResourceName
	for _, name := range podsize.Names() {
		patch := p.patch(name)
		if isUnderway(p.pod, name) {
			if underway = name; patch != nil {
				return patch
			}
		} else if waiting == nil {
			waiting = patch
		}
	}
	if underway == "" {
		return waiting
	}
	pending, progress := podresize.Condition(p.pod, corev1.PodResizePending), podresize.Condition(p.pod, corev1.PodResizeInProgress)
	failure := &podFailure{chosen: chosenSizes(p.status, underway), at: p.now}
	switch {
	case pending != nil && pending.Reason == corev1.PodReasonInfeasible:
		failure.cause = fmt.Errorf("it is infeasible for pod %s: %s", p.pod.Name, pending.Message)
	case progress != nil && progress.Reason == corev1.PodReasonError && p.now.Sub(progress.LastTransitionTime.Time) >= errorWait:
		failure.cause = fmt.Errorf("the kubelet cannot apply it to pod %s: %s", p.pod.Name, progress.Message)
	case pending != nil && (waiting != nil || p.awaitsLimit(underway)):
		// The kubelet would retry by itself, but meanwhile it holds back a change that needs no room.
		failure.deferred = true
	case pending == nil && progress == nil && p.pod.Status.ObservedGeneration >= p.pod.Generation:
		// The kubelet is done, and has only rounded the size.
		return waiting
	default:
		return nil
	}
	if p.pods[p.pod.UID].failure(p.status, underway, p.now) == nil {
		p.record(p.pod).failures[underway] = failure
	}
	return p.patch(underway)
}

// patch returns nil if the pod's spec has what it should of a resource.
func (p podSizing) patch(name corev1.ResourceName) *Patch {
	var sizes []v1alpha1.ContainerSizing
	failure := p.pods[p.pod.UID].failure(p.status, name, p.now)
	for container := range podsize.Containers(&p.pod.Spec) {
		entry := podsize.Find(p.status.Containers, container.Name)
		if entry == nil || podsize.Stored(entry.Chosen, name).Request == 0 || whyNotInPlace(p.pod, container, name) != "" {
			continue
		}
		size := p.target(container, name, podsize.Stored(entry.Chosen, name), failure)
		if most := unraised(entry, name); failure == nil && size.Request > most.Request && foundNoNode(p.pod, p.now) {
			size = p.withLimit(p.status, slot{container.Name, name}, most, size.Limit)
		}
		if own := podsize.Of(container.Resources, name); size.Request != own.Request || size.Limit != 0 && size.Limit != own.Limit {
			sizes = append(sizes, v1alpha1.ContainerSizing{Name: container.Name})
			podsize.Store(&sizes[len(sizes)-1].Chosen, name, size)
		}
	}
	if len(sizes) == 0 {
		return nil
	}
	patch := &Patch{p.pod, name, podsize.Apply(&p.pod.Spec, sizes, name)}
	if patch.holds(&p.pod.Spec) {
		return nil
	}
	return patch
}

// target is as much of the chosen size as this pod may have now.
func (p podSizing) target(container *corev1.Container, name corev1.ResourceName, size podsize.Size, failure *podFailure) podsize.Size {
	own, has := podsize.Of(container.Resources, name), inForce(p.pod, container, name)
	// A pod that began at its original size may need that CPU to start.
	starting := name == corev1.ResourceCPU && p.pod.Spec.NodeName != "" && !workload.IsReady(p.pod)
	mayCut := p.mayCut && !starting
	if !mayCut {
		size.Request = max(size.Request, min(own.Request, has.Request))
	}
	if kept := min(own.Limit, has.Limit); size.Limit > 0 && size.Limit < kept && (!mayCut || !p.spec.LowerLimits) {
		// The chosen request may be too small for this pod's limit, and its refusal would count against the size.
		if size.Limit = kept; p.breaks(p.status, slot{container.Name, name}, size) != nil {
			size.Request = has.Request
		}
	}
	switch {
	case failure == nil:
		return size
	case failure.deferred && podsize.QoS(&p.pod.Spec) != corev1.PodQOSGuaranteed:
		return podsize.Size{Request: min(size.Request, has.Request), Limit: size.Limit}
	}
	return has
}

// awaitsLimit reports whether a higher limit could be had at once if the request were left as it is.
func (p podSizing) awaitsLimit(name corev1.ResourceName) bool {
	for container := range podsize.Containers(&p.pod.Spec) {
		if podsize.Of(container.Resources, name).Limit > inForce(p.pod, container, name).Limit {
			return podsize.QoS(&p.pod.Spec) != corev1.PodQOSGuaranteed
		}
	}
	return false
}

func isUnderway(pod *corev1.Pod, name corev1.ResourceName) bool {
	for container := range podsize.Containers(&pod.Spec) {
		if podsize.Of(container.Resources, name) != inForce(pod, container, name) {
			return true
		}
	}
	return false
}

func statusOf(pod *corev1.Pod, container string) *corev1.ContainerStatus {
	for _, statuses := range [...][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range statuses {
			if statuses[i].Name == container {
				return &statuses[i]
			}
		}
	}
	return nil
}

// inForce is the size that the kubelet reports, or else the spec's.
func inForce(pod *corev1.Pod, container *corev1.Container, name corev1.ResourceName) podsize.Size {
	own, status := podsize.Of(container.Resources, name), statusOf(pod, container.Name)
	if status == nil || status.Resources == nil {
		return own
	}
	has := podsize.Of(*status.Resources, name)
	// A CPU limit may be reported rounded up to 10m.
	if name == corev1.ResourceCPU && has.Limit > own.Limit && has.Limit < own.Limit+10 {
		has.Limit = own.Limit
	}
	return has
}

// whyNotInPlace says why a container's resource is not resized in a running pod, or returns "". New pods can still be given the size.
func whyNotInPlace(pod *corev1.Pod, container *corev1.Container, name corev1.ResourceName) string {
	status := statusOf(pod, container.Name)
	// A container that waits for a node, or to start again after a kill, loses nothing by a restart.
	down := pod.Spec.NodeName == "" || status != nil && status.State.Running == nil && (status.State.Terminated != nil || status.LastTerminationState.Terminated != nil)
	// One that has started again before it got the size is due for a restart anyway, and must be able to give the size up.
	pending := podsize.Of(container.Resources, name) != inForce(pod, container, name)
	switch {
	case !down && !pending && slices.Contains(container.ResizePolicy, corev1.ContainerResizePolicy{ResourceName: name, RestartPolicy: corev1.RestartContainer}):
		return "its resizePolicy would restart every pod at once"
	case pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows:
		return "pods on Windows cannot be resized"
	case status != nil && status.State.Running != nil && status.Resources == nil:
		return "node " + pod.Spec.NodeName + " does not resize pods in place"
	}
	return ""
}

// Answered takes the API server's answer to a patch. It returns an error if the pod did not take it.
func (s *Sizer) Answered(status *v1alpha1.SizingStatus, patch *Patch, stored *corev1.Pod, err error, now time.Time) error {
	record := s.record(patch.Pod)
	switch {
	case err == nil && patch.holds(&stored.Spec):
		record.patched = patch.Pod.ResourceVersion
		return nil
	case err == nil:
		err = errors.New("admission gave pod " + patch.Pod.Name + " another size instead")
	case podresize.IsGone(err, patch.Pod):
		return nil
	case !podresize.IsRefusal(err):
		return fmt.Errorf("pod %s: %w", patch.Pod.Name, err)
	}
	record.failures[patch.Resource] = &podFailure{chosen: chosenSizes(status, patch.Resource), at: now, cause: err}
	return err
}
