package placement

import "github.com/trimtab-go/trimtab/internal/scheduling/fit"

// The buffer is never placed. It is whatever room is left once all else has been, so pods,
// reservations and quotes can take it without displacing anything.

// Lacking returns how many of a buffer's pods the snapshot has no room for, on the open nodes that pass a test.
func (l *Layout) Lacking(buffer fit.Batch, pass func(*Node) bool) int {
	lacking := buffer.Count
	for _, n := range l.Nodes {
		if lacking <= 0 {
			break
		}
		if n.Open() && pass(n) {
			lacking -= l.roomBesideSpare(n, buffer.Shape)
		}
	}
	return max(lacking, 0)
}

// roomBesideSpare counts the room of spare pods as free, unless they could not be evicted for a new pod.
func (l *Layout) roomBesideSpare(n *Node, shape *fit.Shape) int {
	if len(n.Spare) > 0 {
		defer l.Snapshot.Undo(l.Snapshot.Mark())
	}
	for _, spare := range n.Spare {
		if spare.Reserved() && l.View.Unevictable(spare.Cohort.Class) != "" {
			l.Snapshot.Place(n.Room, spare.Shape, spare.Count)
		}
	}
	return l.Snapshot.Room(n.Room, shape)
}
