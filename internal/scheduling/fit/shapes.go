package fit

import (
	"maps"
	"sync"
	"weak"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Shapes interns pods. It is safe for concurrent use, and forgets a shape once
// nothing else refers to it. Shapes share memory with their pods, which must not
// be modified afterwards.
type Shapes struct {
	mu       sync.Mutex
	key      fingerprint
	declared table[podNeeds] // by requests as the pod states them, which saves adding them up
	needs    table[podNeeds] // by the sum of the requests
	shapes   table[Shape]
	lastID   uint64
}

// NewShapes returns an empty set of shapes.
func NewShapes() *Shapes { return &Shapes{} }

// Of returns a pod's shape. It allocates nothing if an equal pod has been seen.
func (s *Shapes) Of(pod *corev1.Pod) *Shape {
	s.mu.Lock()
	defer s.mu.Unlock()
	needs := s.needsOf(pod)
	s.key.reset()
	s.key.identity(pod)
	length := len(s.key.bytes)
	s.key.number(int64(needs.id))
	if shape := s.shapes.get(s.key.bytes); shape != nil {
		return shape
	}
	key := string(s.key.bytes)
	return s.shapes.put(key, &Shape{
		needs:       needs,
		namespace:   pod.Namespace,
		labels:      pod.Labels,
		terminating: pod.DeletionTimestamp != nil,
		claims:      appendClaims(nil, pod),
		topology:    newTopologyRules(pod),
		identity:    key[:length],
	})
}

// OfTemplate returns the shape of the pods that a template will give.
func (s *Shapes) OfTemplate(namespace string, template *corev1.PodTemplateSpec) *Shape {
	return s.Of(podFromTemplate(namespace, template))
}

// OfDaemonSet returns the shape of the pod that a DaemonSet will put on a new node.
// Admission may add to a template, so it asks for no less than observed, the shape
// of one of the DaemonSet's pods, if that is not nil.
func (s *Shapes) OfDaemonSet(daemonSet *appsv1.DaemonSet, observed *Shape) *Shape {
	pod := podFromTemplate(daemonSet.Namespace, &daemonSet.Spec.Template)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, daemonTolerations(pod.Spec.HostNetwork)...)
	shape := s.Of(pod)
	if observed == nil {
		return shape
	}
	return s.WithRequests(shape, shape.Requests().Max(observed.Requests()))
}

// WithMilliCPU returns the shape with another CPU request for the whole pod.
func (s *Shapes) WithMilliCPU(shape *Shape, milliCPU int64) *Shape {
	requests := shape.Requests()
	requests.MilliCPU = min(max(milliCPU, 0), largest)
	return s.WithRequests(shape, requests)
}

// WithRequests returns the shape with other requests for the whole pod.
func (s *Shapes) WithRequests(shape *Shape, requests Resources) *Shape {
	if requests == shape.Requests() {
		return shape
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := *shape.needs
	changed.requests = requests
	needs := s.intern(changed)
	s.key.reset()
	s.key.bytes = append(s.key.bytes, shape.identity...)
	s.key.number(int64(needs.id))
	if known := s.shapes.get(s.key.bytes); known != nil {
		return known
	}
	resized := *shape
	resized.needs = needs
	return s.shapes.put(string(s.key.bytes), &resized)
}

func (s *Shapes) needsOf(pod *corev1.Pod) *podNeeds {
	s.key.reset()
	s.key.placement(&pod.Spec)
	length := len(s.key.bytes)
	s.key.declaredRequests(pod)
	if needs := s.declared.get(s.key.bytes); needs != nil {
		return needs
	}
	key := string(s.key.bytes)
	return s.declared.put(key, s.intern(newNeeds(pod, key[:length])))
}

func (s *Shapes) intern(needs podNeeds) *podNeeds {
	s.key.reset()
	s.key.needs(&needs)
	if known := s.needs.get(s.key.bytes); known != nil {
		return known
	}
	s.lastID++
	needs.id = s.lastID
	return s.needs.put(string(s.key.bytes), new(needs))
}

// table maps fingerprints to values without keeping them alive.
type table[T any] struct {
	entries map[string]weak.Pointer[T]
	sweepAt int
}

func (t *table[T]) get(key []byte) *T { return t.entries[string(key)].Value() }

func (t *table[T]) put(key string, v *T) *T {
	if t.entries == nil {
		t.entries = map[string]weak.Pointer[T]{}
	}
	if len(t.entries) >= t.sweepAt {
		maps.DeleteFunc(t.entries, func(_ string, p weak.Pointer[T]) bool { return p.Value() == nil })
		t.sweepAt = 2*len(t.entries) + 64
	}
	t.entries[key] = weak.Make(v)
	return v
}
