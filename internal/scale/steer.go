package scale

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
)

// The scheduler spreads pods, and so may fail to find a tight packing that a drain counts on.
// Such a drain is steered: it fills one node at a time, evicting only the pods that are meant
// for that node, while the nodes that come later carry a taint that merely discourages.

// landingWait bounds the wait for evicted pods' replacements to be bound, after their grace period.
const landingWait = 30 * time.Second

// route is pods that are meant to move to a node from the one named.
type route struct {
	from string
	// owner is empty unless the pods are reserved.
	owner string
	fit.Batch
}

// route remembers where a removal has found room for pods. First fit might not find it again.
func (s *scan) route(to *node, t tenant) {
	if to.record == nil || t.cohort.Stage != census.Bound || t.holder != nil && !t.holder.handsOver() {
		return
	}
	r := route{from: t.cohort.Node, Batch: fit.Batch{Shape: t.shape, Count: t.count}}
	if t.holder != nil {
		r.owner = t.holder.Owner
	}
	to.record.incoming = append(to.record.incoming, r)
}

// forgetRoutes drops those of nodes that are no longer being removed.
func (s *scan) forgetRoutes() {
	for _, n := range s.nodes {
		if n.record != nil && len(n.record.incoming) > 0 && !s.CloudUnreachable {
			n.record.incoming = slices.DeleteFunc(n.record.incoming, func(r route) bool {
				from := s.byName[r.from]
				return from == nil || from.state != draining && !from.replaced
			})
		}
	}
}

// placeEvacuees gives the pods of draining nodes room, and notes whether the scheduler needs steering to it.
func (s *scan) placeEvacuees(evacuees []*demand, rooms []*fit.Node) {
	if len(evacuees) == 0 {
		return
	}
	s.tight = !s.roomy(evacuees, rooms)
	type origin struct {
		node  string
		shape *fit.Shape
	}
	index := make(map[origin][]*demand, len(evacuees))
	for _, d := range evacuees {
		key := origin{d.cohort.Node, d.shape}
		index[key] = append(index[key], d)
	}
	// Nodes are filled in the scan's order, so the pods that are left belong to the later routes.
	for _, n := range slices.Backward(s.nodes) {
		if n.record == nil || !n.open() {
			continue
		}
		for _, r := range n.record.incoming {
			s.placeUpTo(n, r.Count, index[origin{r.from, r.Shape}])
		}
	}
	for _, d := range evacuees {
		if s.schedule(d, rooms); d.count > 0 {
			s.byName[d.cohort.Node].homeless = d.cohort.Pods[0]
		}
	}
}

// roomy reports whether the pods are sure to fit wherever the scheduler puts each, and in whatever order.
func (s *scan) roomy(pods []*demand, rooms []*fit.Node) bool {
	sizes := map[fit.Resources]int{}
	for _, d := range pods {
		sizes[d.shape.Requests()] += d.count
	}
	checked := map[*fit.Shape]bool{}
	for _, d := range pods {
		if checked[d.shape] {
			continue
		}
		checked[d.shape] = true
		// Each pod that goes before can spoil only so many of this one's places.
		places, own := 0, d.shape.Requests()
		for size, count := range sizes {
			places += count * int(max(covers(size.MilliCPU, own.MilliCPU), covers(size.Memory, own.Memory), 1))
		}
		for i := 0; i < len(rooms) && places > 0; i++ {
			places -= s.snapshot.Room(rooms[i], d.shape)
		}
		if places > 0 {
			return false
		}
	}
	return true
}

// covers is how many units an amount reaches into.
func covers(amount, unit int64) int64 {
	if unit <= 0 {
		return 0
	}
	return (amount + unit - 1) / unit
}

// arriving reports whether a tenant of the node is a pod that is yet to be evicted from a draining one.
func (s *scan) arriving(n *node, t tenant) bool {
	if t.holder != nil || t.cohort.Stage != census.Bound || t.cohort.Node == n.name {
		return false
	}
	from := s.byName[t.cohort.Node]
	return slices.ContainsFunc(t.cohort.Pods, func(pod *corev1.Pod) bool { return !s.returned(from, t.cohort.Class, pod) })
}

// steer picks the node to fill next and the pods to evict for it, and keeps the scheduler off the later ones.
func (s *scan) steer() {
	steering := s.tight && s.frozen.Code == ""
	steered := slices.ContainsFunc(s.nodes, func(n *node) bool { return n.object != nil && HasTaint(n.object, SteeringTaint) })
	if (steering || steered) && s.inFlight() {
		// The last node's pods must land before the next is opened.
		s.cleared = map[*census.Cohort]int{}
		s.out.hurry(time.Second)
		return
	}
	for _, n := range s.nodes {
		if n.object == nil || n.state == deleting {
			continue
		}
		target := steering && slices.ContainsFunc(n.tenants, func(t tenant) bool { return s.arriving(n, t) })
		avoid := target && s.cleared != nil
		if target && s.cleared == nil {
			s.cleared = map[*census.Cohort]int{}
			for _, t := range n.tenants {
				if s.arriving(n, t) {
					s.cleared[t.cohort] += t.count
				}
			}
			s.out.hurry(time.Second)
		}
		if avoid != HasTaint(n.object, SteeringTaint) || n.group != nil && HasTaint(n.object, candidateTaint) {
			s.out.Steering = append(s.out.Steering, Steer{n.object, avoid})
		}
	}
}

// inFlight reports whether a pod that was evicted lately has not been replaced by a bound one yet.
func (s *scan) inFlight() bool {
	for controller, moved := range s.memory.moved {
		if s.Now.Sub(moved.at) < moved.grace+landingWait && s.boundPods(controller) < moved.bound {
			return true
		}
	}
	return false
}

// clearedToLeave is how many of a cohort may be evicted in this scan, as far as steering goes. When a drain
// begins its ordinary pods have no room in the picture yet, so they wait for the next scan.
func (s *scan) clearedToLeave(cohort *census.Cohort, beginning bool) int {
	switch class := cohort.Class; {
	case s.notes[class.Slot].holder != nil || s.expendable(class):
	case beginning:
		return 0
	case s.cleared != nil:
		return s.cleared[cohort]
	}
	return len(cohort.Pods)
}
