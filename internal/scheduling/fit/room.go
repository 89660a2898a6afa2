package fit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Reason says why a pod does not fit a node, in words for an operator. It is empty if the pod fits.
type Reason string

// Fits reports whether the scheduler would let one more pod of the shape onto the node.
func (s *Snapshot) Fits(node *Node, shape *Shape) bool { return s.Room(node, shape) > 0 }

// Room is how many more pods of the shape the scheduler would let onto the node, one after another.
func (s *Snapshot) Room(node *Node, shape *Shape) int { return s.room(node, shape, false) }

// RoomIgnoringCPU is what Room would be if the pods asked for no CPU.
func (s *Snapshot) RoomIgnoringCPU(node *Node, shape *Shape) int { return s.room(node, shape, true) }

// room tries the cheapest rules first, as most nodes are simply full.
func (s *Snapshot) room(node *Node, shape *Shape, ignoreCPU bool) int {
	needs := shape.needs
	room := node.resourceRoom(needs, ignoreCPU)
	if room == 0 || node.removed || needs.dynamic ||
		node.cordonedFor(needs) || node.untolerated(needs) != nil || !node.selectedBy(needs) {
		return 0
	}
	room = min(room, node.portRoom(needs))
	state := s.state(shape)
	if room > 0 && state.links != nil {
		limit, _ := s.topologyRoom(node, state)
		room = min(room, limit)
	}
	if room > 0 && state.volumes != nil {
		limit, _ := s.volumeRoom(node, state.volumes)
		room = min(room, limit)
	}
	return room
}

func (n *Node) resourceRoom(needs *podNeeds, ignoreCPU bool) int {
	free, want := n.Free(), needs.requests
	if ignoreCPU {
		want.MilliCPU = 0
	}
	if free.Pods < 1 || want.MilliCPU > max(free.MilliCPU, 0) || want.Memory > max(free.Memory, 0) {
		return 0
	}
	room := min(times(free.Pods, 1), times(free.MilliCPU, want.MilliCPU), times(free.Memory, want.Memory), times(free.Storage, want.Storage))
	for _, a := range needs.extended {
		room = min(room, times(n.FreeExtended(a.Name), a.Value))
	}
	return room
}

func (n *Node) portRoom(needs *podNeeds) int {
	switch {
	case len(needs.ports) == 0:
		return unbounded
	case n.takenPort(needs) != 0:
		return 0
	}
	return 1
}

func (n *Node) takenPort(needs *podNeeds) int32 {
	for _, wanted := range needs.ports {
		for held := range n.ports {
			if wanted.clashes(held) {
				return wanted.port
			}
		}
	}
	return 0
}

// Why gives the first rule that keeps one more pod of the shape off the node.
func (s *Snapshot) Why(node *Node, shape *Shape) Reason {
	needs := shape.needs
	switch taint, port := node.untolerated(needs), node.takenPort(needs); {
	case node.removed:
		return "the node is gone"
	case needs.dynamic:
		return "the pod has dynamic resource claims, which cannot be simulated"
	case node.cordonedFor(needs):
		return "the node is cordoned"
	case taint != nil:
		return Reason("the pod does not tolerate the taint " + taint.ToString())
	case !node.selectedBy(needs):
		return "the node does not match the pod's node selector or affinity"
	case port != 0:
		return Reason(fmt.Sprintf("host port %d is taken", port))
	case node.resourceRoom(needs, false) == 0:
		return node.shortfall(needs)
	}
	state := s.state(shape)
	if state.volumes != nil {
		if room, why := s.volumeRoom(node, state.volumes); room == 0 {
			return why
		}
	}
	if state.links != nil {
		if room, why := s.topologyRoom(node, state); room == 0 {
			return why
		}
	}
	return ""
}

func (n *Node) shortfall(needs *podNeeds) Reason {
	free, want := n.Free(), needs.requests
	switch {
	case times(free.MilliCPU, want.MilliCPU) == 0:
		return insufficient(corev1.ResourceCPU, want.MilliCPU, free.MilliCPU, n.requested.MilliCPU)
	case times(free.Memory, want.Memory) == 0:
		return insufficient(corev1.ResourceMemory, want.Memory, free.Memory, n.requested.Memory)
	case times(free.Storage, want.Storage) == 0:
		return insufficient(corev1.ResourceEphemeralStorage, want.Storage, free.Storage, n.requested.Storage)
	}
	for _, a := range needs.extended {
		if left := n.FreeExtended(a.Name); left < a.Value {
			return insufficient(a.Name, a.Value, left, n.extended[a.Name])
		}
	}
	return Reason(fmt.Sprintf("the node is at its limit of %d pods", n.allocatable.Pods))
}

func insufficient(name corev1.ResourceName, want, free, taken int64) Reason {
	show := func(amount int64) string {
		switch name {
		case corev1.ResourceCPU:
			return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
		case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
			return fmt.Sprintf("%dMi", amount>>20)
		}
		return resource.NewQuantity(amount, resource.BinarySI).String()
	}
	why := fmt.Sprintf("insufficient %s: the pod needs %s and %s is free", name, show(want), show(max(free, 0)))
	if taken > 0 {
		why += fmt.Sprintf(" beside the %s that DaemonSets and other pods take", show(taken))
	}
	return Reason(why)
}

// Placement is a number of pods put on a node.
type Placement struct {
	Node  *Node
	Count int
}

// Schedule places up to count pods where they fit, filling the nodes in the order
// given. It returns where they went, with each node once, and how many are left.
func (s *Snapshot) Schedule(shape *Shape, count int, nodes []*Node) (placed []Placement, left int) {
	// Under a spread rule, a pod on one node can open room on a node already passed.
	var positions map[*Node]int
	spreads := shape.Spreads()
	if spreads {
		positions = map[*Node]int{}
	}
	for {
		before := count
		for _, node := range nodes {
			if count <= 0 {
				return placed, 0
			}
			n := min(s.Room(node, shape), count)
			if n == 0 {
				continue
			}
			s.Place(node, shape, n)
			count -= n
			if i, again := positions[node]; again {
				placed[i].Count += n
				continue
			}
			if spreads {
				positions[node] = len(placed)
			}
			placed = append(placed, Placement{node, n})
		}
		if !spreads || count == before {
			return placed, count
		}
	}
}
