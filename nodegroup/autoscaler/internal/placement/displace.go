package placement

import (
	"slices"
)

// maxDisplaceTries bounds the work of Displace, which tries the same nodes again for each set of pods.
const maxDisplaceTries = 200_000

// Displaceable reports whether a higher priority could take any room from the reservation, if it had that grant.
func (r *Reservation) Displaceable(g Grant) bool { return g.Pods > min(g.running, r.protected) }

// GivesUp is how many of some placed pods the reservation would give up to the given priority, if it had that grant.
// It keeps its whole minimum against an equal priority, and only the running part against a higher one.
func (r *Reservation) GivesUp(g Grant, pods PodSet, priority float64) int {
	switch {
	case pods.Reservation != r:
		return 0
	case priority == r.Priority:
		return min(pods.Count, g.Pods-min(r.MinPods, r.Wanted))
	case pods.Bound():
		return min(pods.Count, g.running-r.protected)
	}
	return pods.Count
}

// Victims lists the reservations that could be displaced, from the lowest priority up.
func (l *Layout) Victims() (victims []*Reservation) {
	for _, r := range slices.Backward(l.Reservations) {
		if r.Displaceable(r.Grant) {
			victims = append(victims, r)
		}
	}
	return victims
}

// Displace gives reserved pods that no node could be bought for the room of reservations that matter less.
func (l *Layout) Displace(unplaced []*Unplaced) {
	victims, tries := l.Victims(), maxDisplaceTries
	for _, u := range unplaced {
		for i := 0; u.Reserved() && u.Count > 0 && i < len(victims) && tries > 0; i++ {
			victim, r := victims[i], u.Reservation
			if victim.Priority > r.Priority || victim.Priority == r.Priority && !u.minimum {
				break
			}
			for j := len(victim.Nodes) - 1; j >= 0 && victim != r && victim.Displaceable(victim.Grant) && u.Count > 0; j-- {
				if n := victim.Nodes[j]; r.mayUse(n) {
					l.displaceOn(n, victim, u)
				}
				tries--
			}
		}
	}
}

// displaceOn takes the victim's pods off a node, places the unplaced pods there, and puts back those that still fit.
func (l *Layout) displaceOn(n *Node, victim *Reservation, u *Unplaced) {
	for i := 0; i < len(n.Placed) && u.Count > 0; i++ {
		pods := n.Placed[i]
		removed := victim.GivesUp(victim.Grant, pods, u.Reservation.Priority)
		if removed <= 0 {
			continue
		}
		l.Snapshot.Remove(n.Room, pods.Shape, removed)
		back := removed
		if taken := min(l.Snapshot.Room(n.Room, u.Shape), u.Count); taken > 0 {
			l.Snapshot.Place(n.Room, u.Shape, taken)
			l.Assign(u, n, taken)
			back = min(removed, l.Snapshot.Room(n.Room, pods.Shape))
		}
		l.Snapshot.Place(n.Room, pods.Shape, back)
		displaced := removed - back
		n.Placed[i].Count -= displaced
		victim.Grant.Add(pods, -displaced)
		if displaced > 0 && pods.Bound() {
			n.Spare = append(n.Spare, podsOf(pods.Cohort, displaced, victim))
		}
	}
	n.Placed = slices.DeleteFunc(n.Placed, func(pods PodSet) bool { return pods.Count == 0 })
}
