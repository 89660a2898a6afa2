package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// Snapshot is a set of nodes and the pods on them. It is not safe for concurrent
// use, even for reads.
type Snapshot struct {
	cluster  Cluster
	nodes    []*Node
	states   map[*Shape]*shapeState
	known    []*shapeState // in order of arrival
	last     *shapeState   // saves a look-up for a run of calls about one shape
	topology topologyIndex
	// exclusive counts the users of each volume that only one pod may use.
	exclusive map[string]int
	journal   []change
	recording bool
}

// shapeState is a shape in one snapshot.
type shapeState struct {
	shape   *Shape
	hosts   []*Node        // the nodes that have an entry for it
	volumes *podVolumes    // nil if it has none
	links   *shapeTopology // nil while no rule about other pods touches it
}

// NewSnapshot returns a snapshot with no nodes.
func NewSnapshot(cluster Cluster) *Snapshot {
	return &Snapshot{cluster: cluster, states: map[*Shape]*shapeState{}}
}

// AddNode adds a node with no pods. It never modifies the object.
func (s *Snapshot) AddNode(object *corev1.Node) *Node {
	node := &Node{object: object, index: len(s.nodes), allocatable: ResourcesOf(object.Status.Allocatable)}
	for _, taint := range object.Spec.Taints {
		if keepsPodsOff(taint) {
			node.taints = append(node.taints, taint)
		}
	}
	s.nodes = append(s.nodes, node)
	s.topology.countNode(node, 1)
	s.record(change{kind: addedNode, node: node})
	return node
}

// AddTemplate adds a new node of a group, with the DaemonSet pods that it will get.
// The name is also its host name, so it must differ from every other node's.
func (s *Snapshot) AddTemplate(name string, template nodegroup.Template) *Node {
	nodeLabels := make(map[string]string, len(template.Labels)+1)
	maps.Copy(nodeLabels, template.Labels)
	nodeLabels[corev1.LabelHostname] = name
	node := s.AddNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodeLabels},
		Spec:       corev1.NodeSpec{Taints: template.Taints},
		Status:     corev1.NodeStatus{Allocatable: template.Allocatable},
	})
	if node.volumeLimits = template.VolumeLimits; node.volumeLimits == nil {
		node.volumeLimits = map[string]int{}
	}
	for _, daemon := range s.cluster.DaemonSets {
		// A daemon that is too large for the node stays pending, and takes nothing.
		if node.Runs(daemon) && node.resourceRoom(daemon.needs, false) > 0 && node.portRoom(daemon.needs) > 0 {
			s.Place(node, daemon, 1)
		}
	}
	return node
}

// Runs reports whether a DaemonSet of this shape wants a pod on the node.
func (n *Node) Runs(daemon *Shape) bool {
	return n.selectedBy(daemon.needs) && n.untolerated(daemon.needs) == nil
}

// Added is how many nodes have been added and not undone. It helps to make up unique names.
func (s *Snapshot) Added() int { return len(s.nodes) }

// RemoveNode takes a node and its pods out. Nothing fits on it afterwards.
func (s *Snapshot) RemoveNode(node *Node) {
	if node.removed {
		return
	}
	for shape, count := range node.Pods() {
		s.Remove(node, shape, count)
	}
	s.topology.countNode(node, -1)
	node.removed = true
	s.record(change{kind: removedNode, node: node})
}

// Taint adds a taint to a node. A node being drained is tainted, not removed,
// because it still counts as a domain for topology spread.
func (s *Snapshot) Taint(node *Node, taint corev1.Taint) {
	if keepsPodsOff(taint) && !node.removed {
		s.setTaints(node, append(node.taints, taint))
		s.record(change{kind: tainted, node: node})
	}
}

func (s *Snapshot) setTaints(node *Node, taints []corev1.Taint) {
	s.topology.retaint(node, -1)
	node.taints = taints
	s.topology.retaint(node, 1)
}

// Place puts pods on a node, whether or not they fit.
func (s *Snapshot) Place(node *Node, shape *Shape, count int) {
	if count <= 0 || node.removed {
		return
	}
	i := node.shapeIndex(shape)
	if i < 0 {
		i = len(node.shapes)
		state := s.state(shape)
		node.shapes = append(node.shapes, shapeCount{state: state})
		state.hosts = append(state.hosts, node)
		s.record(change{kind: addedShape, node: node})
	}
	s.adjust(node, i, count)
	s.record(change{kind: adjusted, node: node, index: int32(i), count: count})
}

// Remove takes up to count pods of the shape off a node.
func (s *Snapshot) Remove(node *Node, shape *Shape, count int) {
	if i := node.shapeIndex(shape); i >= 0 && count > 0 {
		count = min(count, node.shapes[i].count)
		s.adjust(node, i, -count)
		s.record(change{kind: adjusted, node: node, index: int32(i), count: -count})
	}
}

func (s *Snapshot) adjust(node *Node, index, count int) {
	r := &node.shapes[index]
	r.count += count
	node.take(r.state.shape.needs, count)
	if r.state.volumes != nil {
		s.attach(node, r.state.volumes, count)
	}
	if r.state.links != nil {
		r.state.links.count(node, count)
	}
}

func (s *Snapshot) state(shape *Shape) *shapeState {
	if s.last != nil && s.last.shape == shape {
		return s.last
	}
	state := s.states[shape]
	if state == nil {
		state = &shapeState{shape: shape, volumes: s.cluster.resolveVolumes(shape)}
		s.linkShape(state)
		s.states[shape] = state
	}
	s.last = state
	return state
}

// Mark is a point to which a snapshot can return.
type Mark int

type changeKind uint8

const (
	addedNode changeKind = iota
	removedNode
	tainted
	addedShape
	adjusted
)

type change struct {
	node  *Node
	count int
	index int32
	kind  changeKind
}

// Mark returns the present point. Marks nest, and one that is not needed can be dropped.
func (s *Snapshot) Mark() Mark {
	s.recording = true
	return Mark(len(s.journal))
}

func (s *Snapshot) record(c change) {
	if s.recording {
		s.journal = append(s.journal, c)
	}
}

// Undo takes back every change since the mark, which stays valid. Later marks, and nodes added since, do not.
func (s *Snapshot) Undo(mark Mark) {
	for _, c := range slices.Backward(s.journal[mark:]) {
		switch node := c.node; c.kind {
		case addedNode:
			s.topology.countNode(node, -1)
			s.topology.forget(node)
			s.nodes = s.nodes[:node.index]
			node.removed = true
		case removedNode:
			node.removed = false
			s.topology.countNode(node, 1)
		case tainted:
			s.setTaints(node, node.taints[:len(node.taints)-1])
		case addedShape:
			state := node.shapes[len(node.shapes)-1].state
			state.hosts = state.hosts[:len(state.hosts)-1]
			node.shapes = node.shapes[:len(node.shapes)-1]
		case adjusted:
			s.adjust(node, int(c.index), -c.count)
		}
	}
	s.journal = s.journal[:mark]
}
