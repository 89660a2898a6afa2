package placement

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// evacuees lists the ordinary pods that are still on draining nodes, largest first.
func (l *Layout) evacuees() (unplaced []*Unplaced) {
	for _, n := range l.Nodes {
		if n.State != cluster.Draining {
			continue
		}
		for _, cohort := range n.Cohorts {
			if class := cohort.Class; cluster.MustLeave(class) && !l.View.Expendable(class) && l.ReservationOf(class) == nil {
				pods := podsOf(cohort, len(cohort.Pods), nil)
				pods.Shape = l.successorOf(pods)
				unplaced = append(unplaced, &Unplaced{PodSet: pods})
			}
		}
	}
	slices.SortStableFunc(unplaced, func(a, b *Unplaced) int { return LargerFirst(a.Shape, b.Shape) })
	return unplaced
}

// placeEvacuees gives the pods of draining nodes room, first where scale-down meant them to go.
// So it does for the replacements of evicted pods, which are among the waiting ones until the scheduler has tried them.
// It reports whether the scheduler needs steering to find that room.
func (l *Layout) placeEvacuees(evacuees, waiting []*Unplaced, rooms []*fit.Node) (needsSteering bool) {
	rooms = slices.DeleteFunc(slices.Clone(rooms), func(room *fit.Node) bool { return l.byRoom[room].State != cluster.Usable })
	needsSteering = !fitInAnyOrder(l.Snapshot, evacuees, rooms)
	type origin struct {
		node  string
		shape *fit.Shape
	}
	index := make(map[origin][]*Unplaced, len(evacuees))
	for _, u := range evacuees {
		key := origin{u.Cohort.Node, u.Shape}
		index[key] = append(index[key], u)
	}
	untried := ByShape(slices.DeleteFunc(slices.Clone(waiting), func(u *Unplaced) bool { return u.Cohort.Stage != census.Untried }))
	// Steering fills nodes in the layout's order, so the pods that have not left yet belong to the later nodes.
	for _, n := range slices.Backward(l.Nodes) {
		if n.Machine == nil || !n.Open() {
			continue
		}
		for _, route := range n.Machine.Incoming {
			left := l.placeUpTo(n, route.Count, index[origin{route.From, route.Shape}])
			if from := l.Named(route.From); from != nil && from.State == cluster.Draining {
				l.placeUpTo(n, left, untried[route.Shape])
			}
		}
	}
	for _, u := range evacuees {
		if l.Schedule(u, rooms); u.Count > 0 {
			l.Named(u.Cohort.Node).Unplaceable = u.Cohort.Pods[0]
		}
	}
	return needsSteering
}

// HandsOver reports whether the pods' owner replaces them itself when their node is drained.
func (p PodSet) HandsOver() bool { return p.Reserved() && p.Reservation.Handover > 0 }

// Handover is how long a node's drain leaves a class's ready pods for their owner to replace.
func (l *Layout) Handover(n *Node, class *census.Class) time.Duration {
	if r := l.ReservationOf(class); r != nil && !class.Leaving && n.Working {
		return r.Handover
	}
	return 0
}

// placeReplacements gives reservations the room that scale-down found for their pods on draining nodes.
func (l *Layout) placeReplacements(reserved []*Unplaced) {
	byOwner := map[string][]*Unplaced{}
	for _, u := range reserved {
		if r := u.Reservation; len(r.draining) > 0 {
			byOwner[r.Owner] = append(byOwner[r.Owner], u)
		}
	}
	if len(byOwner) == 0 {
		return
	}
	for _, n := range l.Nodes {
		if n.Machine == nil || !n.Open() {
			continue
		}
		for _, route := range n.Machine.Incoming {
			l.placeUpTo(n, route.Count, byOwner[route.Owner])
		}
	}
}

// keepUnreplaced leaves reserved pods on their draining node if their replacements have lost their room, which ends the drain.
// Keeping the node is quicker than buying another, and disturbs nothing. Nor is anything bought for further pods that it will hold.
func (l *Layout) keepUnreplaced(reserved []*Unplaced) {
	free := map[*Node]fit.Resources{}
	for _, u := range reserved {
		for i := range u.Reservation.draining {
			pods := &u.Reservation.draining[i]
			if kept := min(u.Count, pods.left); kept > 0 {
				pods.node.Unplaceable = pods.cohort.Pods[0]
				u.Count, pods.left = u.Count-kept, pods.left-kept
				free[pods.node] = l.freeOnceUndone(pods.node)
			}
		}
	}
	for _, u := range reserved {
		for _, pods := range u.Reservation.draining {
			room, undone := free[pods.node]
			for size := u.Shape.Requests(); undone && u.Count > 0 && size.MilliCPU <= room.MilliCPU && size.Memory <= room.Memory; u.Count-- {
				room = room.Plus(size, -1)
				free[pods.node] = room
			}
		}
	}
}

// freeOnceUndone is the room that a draining node has beside the pods that are still on it.
func (l *Layout) freeOnceUndone(n *Node) fit.Resources {
	free := n.Room.Free()
	for _, cohort := range n.Cohorts {
		if class := cohort.Class; !class.Daemon && !class.Leaving {
			shape := class.Shape
			if r := l.ReservationOf(class); r != nil {
				shape = r.shapeOf(cohort)
			}
			free = free.Plus(shape.Requests(), -len(cohort.Pods))
		}
	}
	return free
}
