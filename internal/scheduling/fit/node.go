package fit

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// Node is a node in one snapshot.
type Node struct {
	object      *corev1.Node
	index       int
	removed     bool
	taints      []corev1.Taint // only those that keep pods off
	allocatable Resources
	requested   Resources
	shapes      []shapeCount
	extended    map[corev1.ResourceName]int64 // requested
	ports       map[hostPort]int
	volumes     *nodeVolumes // nil until a pod with a volume is tried or placed
	// volumeLimits is not nil for a node made from a template, which has no CSINode.
	volumeLimits map[string]int
}

// shapeCount is the pods of one shape on a node. It stays when its count falls to 0.
type shapeCount struct {
	state *shapeState
	count int
}

// Name is the node's name.
func (n *Node) Name() string { return n.object.Name }

// Allocatable is what the node offers to pods.
func (n *Node) Allocatable() Resources { return n.allocatable }

// Requested is what its pods take.
func (n *Node) Requested() Resources { return n.requested }

// Free is what is left, which is negative on an overfull node.
func (n *Node) Free() Resources { return n.allocatable.Plus(n.requested, -1) }

// FreeExtended is what is left of an extended resource.
func (n *Node) FreeExtended(name corev1.ResourceName) int64 {
	return value(n.object.Status.Allocatable[name]) - n.extended[name]
}

// Pods yields the node's shapes and their counts, in the order of first placement.
func (n *Node) Pods() iter.Seq2[*Shape, int] {
	return func(yield func(*Shape, int) bool) {
		for _, r := range n.shapes {
			if r.count > 0 && !yield(r.state.shape, r.count) {
				return
			}
		}
	}
}

// Count is how many pods of the shape are on the node.
func (n *Node) Count(shape *Shape) int {
	if i := n.shapeIndex(shape); i >= 0 {
		return n.shapes[i].count
	}
	return 0
}

func (n *Node) shapeIndex(shape *Shape) int {
	for i, r := range slices.Backward(n.shapes) {
		if r.state.shape == shape {
			return i
		}
	}
	return -1
}

// take records what count pods use of the node. A negative count frees it.
func (n *Node) take(needs *podNeeds, count int) {
	n.requested = n.requested.Plus(needs.requests, count)
	for _, a := range needs.extended {
		bump(&n.extended, a.Name, a.Value*int64(count))
	}
	for _, p := range needs.ports {
		bump(&n.ports, p, count)
	}
}

// bump adds to a count in a map that is made on first use and holds no zeros.
func bump[K comparable, V int | int64](counts *map[K]V, key K, delta V) V {
	sum := (*counts)[key] + delta
	if sum == 0 {
		delete(*counts, key)
		return 0
	}
	if *counts == nil {
		*counts = map[K]V{}
	}
	(*counts)[key] = sum
	return sum
}

func (n *Node) selectedBy(needs *podNeeds) bool {
	if needs.nodeAffinity == nil {
		return true
	}
	match, _ := needs.nodeAffinity.Match(n.object) // As in the scheduler, a term that does not parse matches nothing.
	return match
}

// untolerated returns a taint that keeps the pod off, or nil.
func (n *Node) untolerated(needs *podNeeds) *corev1.Taint {
	for i := range n.taints {
		if !tolerates(needs, &n.taints[i]) {
			return &n.taints[i]
		}
	}
	return nil
}

func (n *Node) cordonedFor(needs *podNeeds) bool {
	return n.object.Spec.Unschedulable &&
		!tolerates(needs, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

func tolerates(needs *podNeeds, taint *corev1.Taint) bool {
	// The API server admits the operators Lt and Gt only where the scheduler obeys them.
	return schedulinghelper.TolerationsTolerateTaint(klog.Logger{}, needs.tolerations, taint, true)
}

func keepsPodsOff(taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectNoSchedule || taint.Effect == corev1.TaintEffectNoExecute
}
