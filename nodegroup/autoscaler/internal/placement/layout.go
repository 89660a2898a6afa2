// Package placement decides which pods and reservations have which room. It gives room in this order:
//
//  1. DaemonSets and running ordinary pods stay where they are.
//  2. Each reservation is placed on its running pods. Its other pods are spare, and are left out.
//  3. Pods of draining nodes, then waiting pods, take the room that is free.
//  4. What is left of each reservation follows, by priority.
//
// Scale-up buys nodes for the rest. If it cannot, higher priorities displace lower ones.
package placement

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// Layout says who is to have which room. Scale-up extends it with the nodes that it buys.
// Other phases may try changes in its Snapshot, and undo them.
type Layout struct {
	View     *cluster.View
	Snapshot *fit.Snapshot
	// Nodes are those of the view, at the same indexes, and then the planned ones.
	Nodes []*Node
	// Reservations are sorted from the highest priority down.
	Reservations []*Reservation

	byRoom  map[*fit.Node]*Node
	classes []classInfo // by Class.Slot
	// anySized is true if some class has a successor.
	anySized bool
}

// classInfo is what placement finds out about a class of pods.
type classInfo struct {
	reservation *Reservation
	// expectedOn are the nodes where its ordinary pods have room but do not run yet.
	expectedOn []*Node
	// successor is what a pod asks for that replaces one of the class, if its owner has said. Otherwise it is zero.
	successor fit.Resources
}

// Node is a node and the pods that the layout has on it.
type Node struct {
	*cluster.Node
	// Room is the node in the Snapshot, or nil if the scheduler will never see it.
	Room *fit.Node
	// Placed are the pods that have room here, DaemonSets aside.
	Placed []PodSet
	// Spare pods run here but have no claim on the room, and are not in the Snapshot.
	// They are above their reservation or, if they have none, expendable.
	Spare      []PodSet
	ReleasedBy []*Reservation
	// Unplaceable is a pod of a draining node that no longer fits anywhere else, or nil.
	Unplaceable *corev1.Pod
	// ScarceRoom is true if pods evicted from draining nodes could take room here that a reservation cannot do without.
	ScarceRoom bool
}

// PodSet is a number of equal pods.
type PodSet struct {
	Shape *fit.Shape
	Count int
	// Cohort is nil for reserved pods that do not exist yet.
	Cohort *census.Cohort
	// Reservation is nil for ordinary pods.
	Reservation *Reservation
}

func podsOf(cohort *census.Cohort, count int, r *Reservation) PodSet {
	return PodSet{cohort.Class.Shape, count, cohort, r}
}

// Bound reports whether the pods have a node.
func (p PodSet) Bound() bool { return p.Cohort != nil && p.Cohort.Stage == census.Bound }

// Reserved reports whether the pods are those of a reservation.
func (p PodSet) Reserved() bool { return p.Reservation != nil }

// Pinned reports whether the pods are those of a reservation that consolidation leaves alone.
func (p PodSet) Pinned() bool { return p.Reserved() && !p.Reservation.Movable() }

// unschedulable reports whether the scheduler has looked for room for the pods and found none.
func (p PodSet) unschedulable() bool {
	return p.Cohort != nil && p.Cohort.Stage == census.Unschedulable
}

// Open reports whether pods can count on the node, now or when it arrives.
func (n *Node) Open() bool {
	return n.Room != nil && (n.State == cluster.Usable && !n.Object.Spec.Unschedulable || n.State == cluster.Upcoming || n.State == cluster.Planned)
}

// Released reports whether any owner has given the node back.
func (n *Node) Released() bool { return len(n.ReleasedBy) > 0 }

// Has reports whether any of the node's placed or spare pods pass a test.
func (n *Node) Has(test func(PodSet) bool) bool {
	return slices.ContainsFunc(n.Placed, test) || slices.ContainsFunc(n.Spare, test)
}

// Reserved reports whether a reservation has pods or room on the node, or has released it.
func (n *Node) Reserved() bool { return n.Released() || n.Has(PodSet.Reserved) }

// Named returns the node of that name, or nil.
func (l *Layout) Named(name string) *Node {
	if n := l.View.Named(name); n != nil {
		return l.Nodes[n.Index]
	}
	return nil
}

// OfRoom returns the node behind one of the Snapshot's.
func (l *Layout) OfRoom(room *fit.Node) *Node { return l.byRoom[room] }

// InGroup yields a group's nodes, with the planned ones last.
func (l *Layout) InGroup(g *cluster.Group) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range g.Nodes {
			if !yield(l.Nodes[n.Index]) {
				return
			}
		}
		for _, n := range l.Nodes[len(l.View.Nodes):] {
			if n.Group == g && !yield(n) {
				return
			}
		}
	}
}

// Rooms appends the open nodes that pass a test, in the layout's order.
func (l *Layout) Rooms(into []*fit.Node, pass func(*Node) bool) []*fit.Node {
	for _, n := range l.Nodes {
		if n.Open() && pass(n) {
			into = append(into, n.Room)
		}
	}
	return into
}

// ReservationOf returns the reservation that covers a class, or nil.
func (l *Layout) ReservationOf(class *census.Class) *Reservation {
	return l.classes[class.Slot].reservation
}

// ExpectedOn returns the nodes where a class's ordinary pods have room but do not run yet.
func (l *Layout) ExpectedOn(class *census.Class) []*Node { return l.classes[class.Slot].expectedOn }

// AddPlanned adds a node that is about to be ordered, and that the Snapshot already has.
func (l *Layout) AddPlanned(g *cluster.Group, room *fit.Node) *Node {
	n := &Node{Room: room, Node: &cluster.Node{Name: room.Name(), Index: len(l.Nodes), Group: g, State: cluster.Planned}}
	n.Instance.Created = l.View.Now
	l.Nodes, l.byRoom[room] = append(l.Nodes, n), n
	return n
}

// place gives pods room on a node, whether or not they fit.
func (l *Layout) place(n *Node, pods PodSet) {
	l.Snapshot.Place(n.Room, pods.Shape, pods.Count)
	l.record(n, pods)
}

// reshape changes what some of a node's placed pods count as, whether or not they then fit.
func (l *Layout) reshape(n *Node, pods *PodSet, shape *fit.Shape) {
	l.Snapshot.Remove(n.Room, pods.Shape, pods.Count)
	pods.Shape = shape
	l.Snapshot.Place(n.Room, pods.Shape, pods.Count)
}

// record notes pods that the Snapshot already has on a node.
func (l *Layout) record(n *Node, pods PodSet) {
	n.Placed = append(n.Placed, pods)
	switch {
	case pods.Reserved():
		pods.Reservation.Grant.Add(pods, pods.Count)
		pods.Reservation.noteNode(n)
	case pods.Cohort.Node != n.Name:
		info := &l.classes[pods.Cohort.Class.Slot]
		info.expectedOn = append(info.expectedOn, n)
	}
}

// LargerFirst orders pods by size. It counts a core as two gigabytes, as most Linode plans do.
func LargerFirst(a, b *fit.Shape) int {
	size := func(r fit.Resources) int64 { return max(r.MilliCPU, r.Memory>>21) }
	return cmp.Compare(size(b.Requests()), size(a.Requests()))
}
