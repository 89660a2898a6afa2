package placement

import (
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// The layout packs pods, while the scheduler spreads them and knows nothing
// of reservations. This file finds out whether a drain depends on the difference.

// podSizes counts pods by what they request.
type podSizes map[fit.Resources]int

func sizesOf(pods []*Unplaced) podSizes {
	sizes := podSizes{}
	for _, u := range pods {
		sizes[u.Shape.Requests()] += u.Count
	}
	return sizes
}

// outnumberedIn reports whether the nodes have as many places for a shape as the pods could use up, wherever
// each lands. A pod of 2.5 cores, for example, takes at most three places from pods of one core.
func (s podSizes) outnumberedIn(snapshot *fit.Snapshot, shape *fit.Shape, rooms []*fit.Node) bool {
	places, own := 0, shape.Requests()
	for size, count := range s {
		places += count * int(max(divideUp(size.MilliCPU, own.MilliCPU), divideUp(size.Memory, own.Memory), 1))
	}
	for i := 0; i < len(rooms) && places > 0; i++ {
		places -= snapshot.Room(rooms[i], shape)
	}
	return places <= 0
}

// divideUp rounds up, and is 0 for a unit of 0.
func divideUp(amount, unit int64) int64 {
	if unit <= 0 {
		return 0
	}
	return (amount + unit - 1) / unit
}

// fitInAnyOrder reports whether the pods are sure to fit wherever the scheduler puts each, and in whatever order.
func fitInAnyOrder(snapshot *fit.Snapshot, pods []*Unplaced, rooms []*fit.Node) bool {
	sizes, checked := sizesOf(pods), map[*fit.Shape]bool{}
	for _, u := range pods {
		if !checked[u.Shape] && !sizes.outnumberedIn(snapshot, u.Shape, rooms) {
			return false
		}
		checked[u.Shape] = true
	}
	return true
}

// markScarceRoom marks the nodes that hold room for reserved pods which do not run yet, and which
// might find no other room if the evacuees landed there. It reports whether there are any.
func (l *Layout) markScarceRoom(evacuees podSizes) (found bool) {
	if len(evacuees) == 0 {
		return false
	}
	usable := l.Rooms(nil, func(n *Node) bool { return n.State == cluster.Usable })
	scarce := map[*Reservation]bool{}
	for _, room := range usable {
		n := l.byRoom[room]
		for _, pods := range n.Placed {
			r := pods.Reservation
			if r == nil || pods.Bound() {
				continue
			}
			if _, known := scarce[r]; !known {
				scarce[r] = !evacuees.outnumberedIn(l.Snapshot, r.Shape, r.unreleased(usable))
			}
			if scarce[r] {
				n.ScarceRoom, found = true, true
			}
		}
	}
	return found
}

// SureToDrain reports whether the pods of the nodes, and all others that have room but do
// not run in it yet, fit on the remaining nodes wherever the scheduler puts each.
func (l *Layout) SureToDrain(leaving []*Node) bool {
	defer l.Snapshot.Undo(l.Snapshot.Mark())
	var moving []*Unplaced
	var rooms []*fit.Node
	for _, n := range l.Nodes {
		if n.State != cluster.Usable {
			continue
		}
		leaves := slices.Contains(leaving, n)
		if !leaves && n.Open() && !n.Released() {
			rooms = append(rooms, n.Room)
		}
		for _, pods := range n.Placed {
			if leaves || !pods.Bound() || pods.Cohort.Node != n.Name {
				l.Snapshot.Remove(n.Room, pods.Shape, pods.Count)
				moving = append(moving, &Unplaced{PodSet: pods})
			}
		}
	}
	return fitInAnyOrder(l.Snapshot, moving, rooms)
}
