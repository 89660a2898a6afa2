package placement

import (
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// Unplaced is pods that have no room yet. Its Count falls as they are given some.
type Unplaced struct {
	PodSet
	// minimum is true for the part of a reservation up to its MinPods.
	minimum bool
}

// ByShape indexes pods by their shape, keeping their order.
func ByShape(unplaced []*Unplaced) map[*fit.Shape][]*Unplaced {
	index := make(map[*fit.Shape][]*Unplaced, len(unplaced))
	for _, u := range unplaced {
		index[u.Shape] = append(index[u.Shape], u)
	}
	return index
}

// Batches lists the pods that still lack room, for packing.
func Batches(unplaced []*Unplaced) (batches []fit.Batch) {
	for _, u := range unplaced {
		if u.Count > 0 {
			batches = append(batches, fit.Batch{Shape: u.Shape, Count: u.Count})
		}
	}
	return batches
}

// Assign records that the Snapshot has some of the pods on a node.
func (l *Layout) Assign(u *Unplaced, n *Node, count int) {
	pods := u.PodSet
	pods.Count = count
	u.Count -= count
	l.record(n, pods)
}

// Schedule places as many of the pods as fit, filling the nodes in the order given.
func (l *Layout) Schedule(u *Unplaced, rooms []*fit.Node) {
	if u.Count == 0 {
		return
	}
	placements, _ := l.Snapshot.Schedule(u.Shape, u.Count, rooms)
	for _, p := range placements {
		l.Assign(u, l.byRoom[p.Node], p.Count)
	}
}

// placeUpTo places at most so many of the pods on one node, as far as they fit. It returns what is left of that number.
func (l *Layout) placeUpTo(n *Node, most int, unplaced []*Unplaced) int {
	for _, u := range unplaced {
		if u.Count == 0 || most == 0 || u.Reserved() && !u.Reservation.mayUse(n) {
			continue
		}
		if count := min(u.Count, most, l.Snapshot.Room(n.Room, u.Shape)); count > 0 {
			l.Snapshot.Place(n.Room, u.Shape, count)
			l.Assign(u, n, count)
			most -= count
		}
	}
	return most
}
