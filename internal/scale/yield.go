package scale

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
)

// yields reports whether lodgers are spare pods that may be evicted now.
func (s *scan) yields(l lodger) bool {
	class := l.cohort.Class
	b := s.notes[class.Slot].budget
	return l.holder != nil && s.pin(class) == "" && (b == nil || b.Allowed > 0 || s.givingWay(l.holder))
}

// givingWay reports whether a holder has pods on their way out, which explains an exhausted budget.
func (s *scan) givingWay(h *holder) bool {
	for class := range s.Pods.Select(h.Selector) {
		if class.Leaving {
			return true
		}
	}
	return false
}

// yield evicts the spare pods that are in the room which the picture gives to waiting pods.
func (s *scan) yield() {
	for _, n := range s.nodes {
		if n.state == usable && len(n.lodgers) > 0 && slices.ContainsFunc(n.tenants, tenant.pending) {
			s.yieldOn(n)
		}
	}
}

func (s *scan) yieldOn(n *node) {
	defer s.snapshot.Undo(s.snapshot.Mark())
	for _, t := range n.tenants {
		if t.cohort == nil {
			s.snapshot.Remove(n.room, t.shape, t.count)
		}
	}
	var movable []lodger
	for _, l := range n.lodgers {
		// A workload gains nothing by evicting one of its pods for another.
		forOthers := slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.pending() && s.notes[t.cohort.Class.Slot].holder != l.holder })
		if forOthers && s.yields(l) {
			movable = append(movable, l)
		} else {
			s.snapshot.Place(n.room, l.cohort.Class.Shape, l.count)
		}
	}
	slices.SortStableFunc(movable, func(a, b lodger) int { return cmp.Compare(b.holder.Priority, a.holder.Priority) })
	for _, l := range movable {
		class := l.cohort.Class
		staying := min(l.count, s.snapshot.Room(n.room, class.Shape))
		s.snapshot.Place(n.room, class.Shape, staying)
		for _, pod := range leastUseful(l.cohort, l.count-staying) {
			if s.spend(class, pod) {
				s.out.Yields = append(s.out.Yields, pod)
			}
		}
	}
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
