package kube

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// maxInternedLists bounds the table, which is emptied when it is full.
const maxInternedLists = 4096

// resourceLists keeps one copy of each list of requests or limits. A cluster has few
// that differ, and a copy takes over 600 bytes however little it holds.
type resourceLists struct {
	mu    sync.Mutex
	known map[string]corev1.ResourceList
}

func (r *resourceLists) intern(list *corev1.ResourceList) {
	if len(*list) == 0 {
		return
	}
	names := make([]corev1.ResourceName, 0, 8)
	for name := range *list {
		names = append(names, name)
	}
	slices.Sort(names)
	key := make([]byte, 0, 128)
	for _, name := range names {
		quantity := (*list)[name]
		key = append(append(key, name...), '=')
		key = append(append(key, quantity.String()...), ',')
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.known[string(key)]; ok {
		*list = known
		return
	}
	if r.known == nil || len(r.known) >= maxInternedLists {
		r.known = map[string]corev1.ResourceList{}
	}
	r.known[string(key)] = *list
}

func (r *resourceLists) internSpec(spec *corev1.PodSpec) {
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r.intern(&containers[i].Resources.Requests)
			r.intern(&containers[i].Resources.Limits)
		}
	}
}

func (r *resourceLists) internStatus(status *corev1.PodStatus) {
	for _, statuses := range [...][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			own := &statuses[i]
			r.intern(&own.AllocatedResources)
			if own.Resources != nil {
				// If the pod has been transformed before, it shares this struct with other pods, so copy it first.
				own.Resources = new(*own.Resources)
				r.intern(&own.Resources.Requests)
				r.intern(&own.Resources.Limits)
			}
		}
	}
}
