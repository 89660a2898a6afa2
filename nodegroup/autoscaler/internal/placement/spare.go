package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// evictable reports whether spare pods may be evicted now to make room for others.
func evictable(view *cluster.View, spare PodSet) bool {
	class := spare.Cohort.Class
	b := view.BudgetOf(class)
	// A budget that the workload's own terminating pods have used up will soon allow more.
	return spare.Reserved() && view.Unevictable(class) == "" && (b == nil || b.Allowed > 0 || hasTerminatingPods(view, spare.Reservation))
}

func hasTerminatingPods(view *cluster.View, r *Reservation) bool {
	for class := range view.Pods.Select(r.Selector) {
		if class.Leaving {
			return true
		}
	}
	return false
}

// SpareEvictions picks the spare pods that are in the room which the layout gives to unschedulable pods.
func SpareEvictions(l *Layout, disruptions cluster.Disruptions) (pods []*corev1.Pod) {
	for _, n := range l.Nodes {
		if n.State == cluster.Usable && len(n.Spare) > 0 && slices.ContainsFunc(n.Placed, PodSet.unschedulable) {
			pods = append(pods, spareEvictionsOn(l, n, disruptions)...)
		}
	}
	return pods
}

func spareEvictionsOn(l *Layout, n *Node, disruptions cluster.Disruptions) (evictions []*corev1.Pod) {
	defer l.Snapshot.Undo(l.Snapshot.Mark())
	// Nothing is evicted for reserved pods that do not exist yet.
	for _, pods := range n.Placed {
		if pods.Cohort == nil {
			l.Snapshot.Remove(n.Room, pods.Shape, pods.Count)
		}
	}
	var movable []PodSet
	for _, spare := range n.Spare {
		// A workload gains nothing by evicting one of its pods for another.
		forOthers := slices.ContainsFunc(n.Placed, func(pods PodSet) bool {
			return pods.unschedulable() && l.ReservationOf(pods.Cohort.Class) != spare.Reservation
		})
		if forOthers && evictable(l.View, spare) {
			movable = append(movable, spare)
		} else {
			l.Snapshot.Place(n.Room, spare.Shape, spare.Count)
		}
	}
	slices.SortStableFunc(movable, func(a, b PodSet) int { return cmp.Compare(b.Reservation.Priority, a.Reservation.Priority) })
	for _, spare := range movable {
		staying := min(spare.Count, l.Snapshot.Room(n.Room, spare.Shape))
		l.Snapshot.Place(n.Room, spare.Shape, staying)
		for _, pod := range leastUseful(spare.Cohort, spare.Count-staying) {
			if disruptions.Take(l.View.BudgetOf(spare.Cohort.Class), pod) {
				evictions = append(evictions, pod)
			}
		}
	}
	return evictions
}

// leastUseful picks unready pods first, then the newest.
func leastUseful(cohort *census.Cohort, count int) []*corev1.Pod {
	if count == 0 {
		return nil
	}
	pods := slices.Clone(cohort.Pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		switch ready := census.IsReady(a); {
		case ready == census.IsReady(b):
			return b.CreationTimestamp.Compare(a.CreationTimestamp.Time)
		case ready:
			return 1
		}
		return -1
	})
	return pods[:count]
}
