package scale

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
)

// holder is a reservation in one scan.
type holder struct {
	*Reservation
	// shape is what each reserved pod counts as.
	shape   *fit.Shape
	running []seating
	waiting []*census.Cohort
	// draining are the pods that the owner is to replace, on nodes that it has not released.
	draining []seating
	// granted is how many of its pods have room in the picture.
	granted int
	// nodes are those where it has tenants or lodgers. One may be listed twice.
	nodes    []*node
	released []*node
	// short is true if its pods would not all fit on the nodes that are usable now.
	short bool
}

// seating is the running pods of a cohort that have not been given a seat.
type seating struct {
	node   *node
	cohort *census.Cohort
	left   int
}

func (h *holder) visit(n *node) {
	if len(h.nodes) == 0 || h.nodes[len(h.nodes)-1] != n {
		h.nodes = append(h.nodes, n)
	}
}

// keeps reports whether a node's room counts towards the holder's pods.
func (h *holder) keeps(n *node) bool { return n.open() && !slices.Contains(n.releasedBy, h) }

// surplus is the part of its grant that a higher priority may take.
func (h *holder) surplus() int { return h.granted - min(h.MinPods, h.Pods) }

// noteHolders gives each class of pods to the first reservation that selects it.
func (s *scan) noteHolders() {
	holders := make([]holder, len(s.Reservations))
	s.holders = make([]*holder, len(holders))
	for i, reservation := range s.Reservations {
		h := &holders[i]
		h.Reservation, s.holders[i] = reservation, h
		var newest *census.Class
		for class := range s.Pods.Select(h.Selector) {
			if notes := &s.notes[class.Slot]; notes.holder == nil && !class.Daemon {
				notes.holder, newest = h, class
			}
		}
		h.shape = s.atLeast(s.admitted(h.Workload, newest), h.MilliCPU)
		for _, id := range h.Release {
			if n := s.byInstance[id]; n != nil {
				n.releasedBy, h.released = append(n.releasedBy, h), append(h.released, n)
			}
		}
	}
}

// admitted is the shape that a workload's next pod will have, with any containers
// that admission has added to the pods of its newest class.
func (s *scan) admitted(w Workload, newest *census.Class) *fit.Shape {
	if newest == nil || newest.Leaving || newest.Volumes {
		return w.Template
	}
	spec := &newest.Cohorts[0].Pods[0].Spec
	if len(spec.Containers)+len(spec.InitContainers) <= len(w.Containers) {
		return w.Template
	}
	inTemplate := func(c corev1.Container) bool { return slices.Contains(w.Containers, c.Name) }
	added := corev1.Pod{Spec: corev1.PodSpec{
		Containers: slices.DeleteFunc(slices.Clone(spec.Containers), inTemplate),
		InitContainers: slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool {
			return inTemplate(c) || c.RestartPolicy == nil
		}),
	}}
	requests := resourcehelper.PodRequests(&added, resourcehelper.PodResourcesOptions{})
	return s.Shapes.WithMilliCPU(newest.Shape, w.Template.Requests().MilliCPU+requests.Cpu().MilliValue())
}

func (s *scan) atLeast(shape *fit.Shape, milliCPU int64) *fit.Shape {
	return s.Shapes.WithMilliCPU(shape, max(shape.Requests().MilliCPU, milliCPU))
}

func (h *holder) milliCPU() int64 { return h.shape.Requests().MilliCPU }

// seatHolders seats each reservation on its running pods, first where other pods keep the node anyway.
// Pods that need no more room than they have go first, so that one workload's growth unseats no other.
func (s *scan) seatHolders() {
	for _, h := range s.holders {
		slices.SortStableFunc(h.running, func(a, b seating) int {
			return cmp.Compare(min(len(b.node.tenants), 1), min(len(a.node.tenants), 1))
		})
	}
	for _, growing := range []bool{false, true} {
		for _, h := range s.holders {
			for i := range h.running {
				if r := &h.running[i]; h.keeps(r.node) && growing == (r.cohort.Class.Shape.Requests().MilliCPU < h.milliCPU()) {
					s.seatRunning(h, r, growing)
				}
			}
		}
	}
	for _, h := range s.holders {
		for _, r := range h.running {
			if r.left > 0 {
				r.node.lodgers = append(r.node.lodgers, lodger{r.cohort, r.left, h})
				h.visit(r.node)
			}
		}
	}
}

func (s *scan) seatRunning(h *holder, r *seating, growing bool) {
	count := min(r.left, h.Pods-h.granted)
	if growing {
		count = min(count, int(r.node.room.Free().MilliCPU/h.milliCPU()))
	}
	if count > 0 {
		s.admit(r.node, tenant{s.atLeast(r.cohort.Class.Shape, h.milliCPU()), count, r.cohort, h})
		r.left -= count
	}
}

// shrinkSeats counts running pods at the size that they are being resized down to. Waiting
// pods have been placed by then, as the scheduler would give them no room that is not yet free.
func (s *scan) shrinkSeats() {
	for _, h := range s.holders {
		if h.MilliCPU == 0 {
			continue
		}
		for _, n := range h.nodes {
			for i := range n.tenants {
				if t := &n.tenants[i]; t.holder == h && t.cohort != nil && t.cohort.Stage == census.Bound && t.shape.Requests().MilliCPU > h.milliCPU() {
					s.snapshot.Remove(n.room, t.shape, t.count)
					t.shape = s.Shapes.WithMilliCPU(t.shape, h.milliCPU())
					s.snapshot.Place(n.room, t.shape, t.count)
				}
			}
		}
	}
}

// reservedDemands lists what the reservations still lack: everyone's minimum, then the rest by priority.
func (s *scan) reservedDemands() []*demand {
	var minimums, rest []*demand
	for _, h := range s.holders {
		counted := h.granted
		add := func(shape *fit.Shape, count int, cohort *census.Cohort) {
			count = min(count, h.Pods-counted)
			guaranteed := max(min(count, h.MinPods-counted), 0)
			if guaranteed > 0 {
				minimums = append(minimums, &demand{tenant: tenant{shape, guaranteed, cohort, h}, guaranteed: true})
			}
			if count > guaranteed {
				rest = append(rest, &demand{tenant: tenant{shape, count - guaranteed, cohort, h}})
			}
			counted += count
		}
		for _, cohort := range h.waiting {
			add(s.atLeast(cohort.Class.Shape, h.milliCPU()), len(cohort.Pods), cohort)
		}
		add(h.shape, h.Pods, nil)
	}
	return append(minimums, rest...)
}

// surge returns the pod that a rollout is waiting for, if the holder has one. It is above the
// reservation, but with all room taken and no pod allowed to be unavailable, the rollout would never end.
func (h *holder) surge() *census.Cohort {
	for _, waiting := range h.waiting {
		if waiting.Stage != census.Unschedulable {
			continue
		}
		began, olderRuns := waiting.Pods[0].CreationTimestamp.Time, false
		for _, r := range h.running {
			if created := r.cohort.Pods[0].CreationTimestamp.Time; r.cohort.Class.Controller == waiting.Class.Controller && created.Before(began) {
				began = created
			}
		}
		for _, r := range h.running {
			olderRuns = olderRuns || r.cohort.Class.Controller != waiting.Class.Controller && r.cohort.Pods[0].CreationTimestamp.Time.Before(began)
		}
		if olderRuns {
			return waiting
		}
	}
	return nil
}

// displace gives the reservations that no node could be bought for the seats of those that matter less.
func (s *scan) displace(demands []*demand) {
	var victims []*holder
	for _, h := range slices.Backward(s.holders) {
		if h.surplus() > 0 {
			victims = append(victims, h)
		}
	}
	// Seats that are of no use to one demand are tried again for the next, so the work needs a bound.
	tries := 200_000
	for _, d := range demands {
		for i := 0; d.holder != nil && d.count > 0 && i < len(victims) && tries > 0; i++ {
			victim := victims[i]
			if !d.guaranteed && victim.Priority >= d.holder.Priority {
				break
			}
			for j := len(victim.nodes) - 1; j >= 0 && victim != d.holder && victim.surplus() > 0 && d.count > 0; j-- {
				if n := victim.nodes[j]; d.holder.keeps(n) {
					s.displaceOn(n, victim, d)
				}
				tries--
			}
		}
	}
}

func (s *scan) displaceOn(n *node, victim *holder, d *demand) {
	for i := 0; i < len(n.tenants) && d.count > 0; i++ {
		t := n.tenants[i]
		if t.holder != victim {
			continue
		}
		lifted := min(t.count, victim.surplus())
		s.snapshot.Remove(n.room, t.shape, lifted)
		back := lifted
		if taken := min(s.snapshot.Room(n.room, d.shape), d.count); taken > 0 {
			s.snapshot.Place(n.room, d.shape, taken)
			s.satisfy(d, n, taken)
			back = min(lifted, s.snapshot.Room(n.room, t.shape))
		}
		s.snapshot.Place(n.room, t.shape, back)
		n.tenants[i].count -= lifted - back
		victim.granted -= lifted - back
		if lifted > back && t.cohort != nil && t.cohort.Stage == census.Bound {
			n.lodgers = append(n.lodgers, lodger{t.cohort, lifted - back, victim})
		}
	}
	n.tenants = slices.DeleteFunc(n.tenants, func(t tenant) bool { return t.count == 0 })
}
