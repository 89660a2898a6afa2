package scale

import (
	"cmp"
	"iter"
	"slices"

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
	// pods is the claim's Pods, or fewer if its namespace is at its cap. share is nil if there is no cap.
	pods  int
	share *share
	// protected is how many running pods its minimum keeps from a higher priority. It is at most the last
	// scan's grant, or pods that the scheduler put in a higher priority's room would keep that room.
	protected int
	grant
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

// byPriority yields the runs of equal priority in a sorted list.
func byPriority(holders []*holder) iter.Seq[[]*holder] {
	return func(yield func([]*holder) bool) {
		for start, end := 0, 1; end <= len(holders); end++ {
			if end < len(holders) && holders[end].Priority == holders[start].Priority {
				continue
			}
			if !yield(holders[start:end]) {
				return
			}
			start = end
		}
	}
}

// grant is how many of a reservation's pods have room in the picture.
type grant struct {
	granted int
	// seated is how many of those run there already.
	seated int
}

func (g *grant) add(t tenant, count int) {
	if g.granted += count; t.running() {
		g.seated += count
	}
}

// yieldable is how many of a tenant's pods the holder gives up to a demand of the given priority, if it has that grant.
func (h *holder) yieldable(g grant, t tenant, priority float64) int {
	switch {
	case priority == h.Priority:
		return min(t.count, g.granted-min(h.MinPods, h.pods))
	case t.running():
		return min(t.count, g.seated-h.protected)
	}
	return t.count
}

// yieldsAny reports whether a higher priority could take any of the holder's room.
func (h *holder) yieldsAny() bool { return h.granted > min(h.seated, h.protected) }

// rememberGrants keeps what the next scan may protect. Grants are not final while nothing can be displaced.
func (s *scan) rememberGrants() {
	if s.frozen.Code != "" || s.paused {
		return
	}
	clear(s.memory.granted)
	for _, h := range s.holders {
		put(&s.memory.granted, h.Owner, h.granted)
	}
}

// noteHolders gives each class of pods to the first reservation that selects it.
func (s *scan) noteHolders() {
	holders := make([]holder, len(s.Reservations))
	s.holders = make([]*holder, len(holders))
	for i, reservation := range s.Reservations {
		h := &holders[i]
		h.Reservation, s.holders[i] = reservation, h
		h.pods, h.protected = h.Pods, h.MinPods
		if granted, known := s.memory.granted[h.Owner]; known {
			h.protected = min(h.protected, granted)
		}
		var newest *census.Class
		for class := range s.Pods.Select(h.Selector) {
			if notes := &s.notes[class.Slot]; notes.holder == nil && !class.Daemon {
				notes.holder, newest = h, newer(newest, class)
			}
		}
		h.shape = s.atLeast(s.admitted(h.Workload, newest), h.MilliCPU)
		for _, id := range h.Release {
			if n := s.byInstance[id]; n != nil {
				n.releasedBy, h.released = append(n.releasedBy, h), append(h.released, n)
			}
		}
	}
	s.capNamespaces()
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
	count := min(r.left, h.pods-h.granted)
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
				if t := &n.tenants[i]; t.holder == h && t.running() && t.shape.Requests().MilliCPU > h.milliCPU() {
					s.snapshot.Remove(n.room, t.shape, t.count)
					t.shape = s.Shapes.WithMilliCPU(t.shape, h.milliCPU())
					s.snapshot.Place(n.room, t.shape, t.count)
				}
			}
		}
	}
}

// reservedDemands lists what the reservations still lack, by priority. Among equals, everyone's minimum comes first.
func (s *scan) reservedDemands() (demands []*demand) {
	var rest []*demand
	for equals := range byPriority(s.holders) {
		for _, h := range equals {
			counted := h.granted
			add := func(shape *fit.Shape, count int, cohort *census.Cohort) {
				count = min(count, h.pods-counted)
				minimum := max(min(count, h.MinPods-counted), 0)
				if minimum > 0 {
					demands = append(demands, &demand{tenant: tenant{shape, minimum, cohort, h}, minimum: true})
				}
				if count > minimum {
					rest = append(rest, &demand{tenant: tenant{shape, count - minimum, cohort, h}})
				}
				counted += count
			}
			for _, cohort := range h.waiting {
				add(s.atLeast(cohort.Class.Shape, h.milliCPU()), len(cohort.Pods), cohort)
			}
			add(h.shape, h.pods, nil)
		}
		demands, rest = append(demands, rest...), rest[:0]
	}
	return demands
}

// surge returns the pod that a rollout is waiting for, if the holder has one. It is above the
// reservation, but with all room taken and no pod allowed to be unavailable, the rollout would never end.
func (h *holder) surge() *census.Cohort {
	if h.overCap() {
		return nil // Each pod that it was given would be followed by another.
	}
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
		if h.yieldsAny() {
			victims = append(victims, h)
		}
	}
	// Seats that are of no use to one demand are tried again for the next, so the work needs a bound.
	tries := 200_000
	for _, d := range demands {
		for i := 0; d.holder != nil && d.count > 0 && i < len(victims) && tries > 0; i++ {
			victim := victims[i]
			if victim.Priority > d.holder.Priority || victim.Priority == d.holder.Priority && !d.minimum {
				break
			}
			for j := len(victim.nodes) - 1; j >= 0 && victim != d.holder && victim.yieldsAny() && d.count > 0; j-- {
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
		lifted := victim.yieldable(victim.grant, t, d.holder.Priority)
		if t.holder != victim || lifted <= 0 {
			continue
		}
		s.snapshot.Remove(n.room, t.shape, lifted)
		back := lifted
		if taken := min(s.snapshot.Room(n.room, d.shape), d.count); taken > 0 {
			s.snapshot.Place(n.room, d.shape, taken)
			s.satisfy(d, n, taken)
			back = min(lifted, s.snapshot.Room(n.room, t.shape))
		}
		s.snapshot.Place(n.room, t.shape, back)
		n.tenants[i].count -= lifted - back
		victim.add(t, back-lifted)
		if lifted > back && t.running() {
			n.lodgers = append(n.lodgers, lodger{t.cohort, lifted - back, victim})
		}
	}
	n.tenants = slices.DeleteFunc(n.tenants, func(t tenant) bool { return t.count == 0 })
}
