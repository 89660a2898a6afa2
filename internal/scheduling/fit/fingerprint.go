package fit

import (
	"cmp"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// fingerprint writes the fields that the scheduler reads, so that equal bytes mean
// equal fields. Every list starts with its length. Its buffers are reused.
type fingerprint struct {
	bytes   []byte
	labels  []label
	amounts []Amount
	ports   []hostPort
	claims  []claim
}

type label struct{ key, value string }

// message is an API type, whose protobuf form is deterministic.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (f *fingerprint) reset()         { f.bytes = f.bytes[:0] }
func (f *fingerprint) number(n int64) { f.bytes = binary.AppendVarint(f.bytes, n) }
func (f *fingerprint) length(n int)   { f.number(int64(n)) }

func (f *fingerprint) text(s string) {
	f.length(len(s))
	f.bytes = append(f.bytes, s...)
}

// flag writes a boolean and returns it, so that the caller can write an optional part only if it is true.
func (f *fingerprint) flag(set bool) bool {
	if set {
		f.number(1)
	} else {
		f.number(0)
	}
	return set
}

func (f *fingerprint) message(m message) {
	size := m.Size()
	f.length(size)
	start := len(f.bytes)
	f.bytes = slices.Grow(f.bytes, size)[:start+size]
	_, _ = m.MarshalToSizedBuffer(f.bytes[start:]) // It fails only on a short buffer.
}

func (f *fingerprint) labelSet(set map[string]string) {
	f.length(len(set))
	if len(set) == 0 {
		return
	}
	f.labels = f.labels[:0]
	for key, value := range set {
		f.labels = append(f.labels, label{key, value})
	}
	slices.SortFunc(f.labels, func(a, b label) int { return cmp.Compare(a.key, b.key) })
	for _, l := range f.labels {
		f.text(l.key)
		f.text(l.value)
	}
}

func (f *fingerprint) resourceList(list corev1.ResourceList) {
	if !f.flag(list != nil) {
		return
	}
	f.amounts = f.amounts[:0]
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			f.amounts = append(f.amounts, Amount{name, milliValue(quantity)})
		} else {
			f.amounts = append(f.amounts, Amount{name, value(quantity)})
		}
	}
	slices.SortFunc(f.amounts, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	f.amountList(f.amounts)
}

func (f *fingerprint) amountList(amounts []Amount) {
	f.length(len(amounts))
	for _, a := range amounts {
		f.text(string(a.Name))
		f.number(a.Value)
	}
}

func (f *fingerprint) requirements(r *corev1.ResourceRequirements) {
	if f.flag(r != nil) {
		f.resourceList(r.Requests)
	}
}

func (f *fingerprint) declaredRequests(pod *corev1.Pod) {
	f.containers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	f.containers(pod.Spec.Containers, pod.Status.ContainerStatuses)
	f.resourceList(pod.Spec.Overhead)
	f.requirements(pod.Spec.Resources)
	f.requirements(pod.Status.Resources)
	f.resourceList(pod.Status.AllocatedResources)
	f.flag(resourcehelper.IsPodResizeInfeasible(pod))
}

func (f *fingerprint) containers(containers []corev1.Container, statuses []corev1.ContainerStatus) {
	f.length(len(containers))
	for i := range containers {
		container := &containers[i]
		f.flag(isSidecar(container))
		f.resourceList(container.Resources.Requests)
		if status := statusOf(container.Name, statuses); f.flag(status != nil) {
			f.requirements(status.Resources)
			f.resourceList(status.AllocatedResources)
		}
	}
}

func statusOf(container string, statuses []corev1.ContainerStatus) *corev1.ContainerStatus {
	for i := range statuses {
		if statuses[i].Name == container {
			return &statuses[i]
		}
	}
	return nil
}

func (f *fingerprint) placement(spec *corev1.PodSpec) {
	f.labelSet(spec.NodeSelector)
	if affinity := requiredNodeAffinity(spec); f.flag(affinity != nil) {
		f.message(affinity)
	}
	f.length(len(spec.Tolerations))
	for _, t := range spec.Tolerations {
		f.text(t.Key)
		f.text(string(t.Operator))
		f.text(t.Value)
		f.text(string(t.Effect))
	}
	f.ports = appendHostPorts(f.ports[:0], spec)
	f.length(len(f.ports))
	for _, p := range f.ports {
		f.text(p.address)
		f.text(string(p.protocol))
		f.number(int64(p.port))
	}
	f.flag(len(spec.ResourceClaims) > 0)
}

func (f *fingerprint) needs(needs *podNeeds) {
	f.text(needs.placement)
	f.number(needs.requests.MilliCPU)
	f.number(needs.requests.Memory)
	f.number(needs.requests.Storage)
	f.amountList(needs.extended)
}

func (f *fingerprint) identity(pod *corev1.Pod) {
	f.text(pod.Namespace)
	f.labelSet(pod.Labels)
	f.flag(pod.DeletionTimestamp != nil)
	f.claims = appendClaims(f.claims[:0], pod)
	f.length(len(f.claims))
	for _, c := range f.claims {
		f.text(c.name)
		if f.flag(c.template != nil) && f.flag(c.template.StorageClassName != nil) {
			f.text(*c.template.StorageClassName)
		}
	}
	affinity, antiAffinity := requiredPodTerms(&pod.Spec)
	for _, terms := range [...][]corev1.PodAffinityTerm{affinity, antiAffinity} {
		f.length(len(terms))
		for i := range terms {
			f.message(&terms[i])
		}
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		if c := &pod.Spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == corev1.DoNotSchedule {
			f.flag(true)
			f.message(c)
		}
	}
	f.flag(false)
}
