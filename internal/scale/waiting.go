package scale

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
)

const (
	// doubtTime is how long the scheduler may refuse pods that fit by our rules before it is believed.
	doubtTime = 10 * time.Minute
	// refusalTime is how long such pods then neither get nor keep a node.
	refusalTime = 6 * time.Hour
)

// demand is pods that have no room yet. Its count falls as they are given some.
type demand struct {
	tenant
	// minimum is true for the part of a reservation up to its MinPods.
	minimum bool
	// why is why nothing is bought for what is left.
	why string
	// bought is how many of its pods this scan buys for, and boughtFrom one of the groups.
	bought     int
	boughtFrom string
}

// grow finds room for every pod that lacks it, on the nodes there are or on new ones.
func (s *scan) grow() {
	evacuees, waiting := s.evacuees(), s.waitingDemands()
	reserved := s.reservedDemands()
	all := slices.Concat(waiting, reserved)
	s.placeAsBought(all)
	if len(evacuees)+len(waiting) > 0 {
		s.placeOrdinary(evacuees, waiting)
	}
	s.shrinkSeats()
	s.placeReplacements(reserved)
	s.placeReserved(reserved)
	s.keepUnreplaced(reserved)

	wanted := slices.DeleteFunc(all, func(d *demand) bool {
		return d.count == 0 || d.holder == nil && d.cohort.Stage == census.Untried
	})
	s.buy(wanted)
	if s.frozen.Code == "" && !s.paused && len(wanted) > 0 {
		s.displace(wanted)
	}
	s.rememberGrants()
	s.notify(wanted)
}

// evacuees lists the ordinary pods that are still on draining nodes.
func (s *scan) evacuees() (demands []*demand) {
	for _, n := range s.nodes {
		if n.state != draining {
			continue
		}
		for _, cohort := range n.cohorts {
			if class := cohort.Class; !class.Daemon && !class.Leaving && !s.expendable(class) && s.notes[class.Slot].holder == nil {
				demands = append(demands, &demand{tenant: tenant{shape: class.Shape, count: len(cohort.Pods), cohort: cohort}})
			}
		}
	}
	slices.SortStableFunc(demands, func(a, b *demand) int { return largerFirst(a.shape, b.shape) })
	return demands
}

// waitingDemands lists the ordinary pods that have no node, most important first.
func (s *scan) waitingDemands() (demands []*demand) {
	for _, cohort := range s.Pods.Waiting() {
		class := cohort.Class
		t := tenant{shape: class.Shape, count: len(cohort.Pods), cohort: cohort}
		switch h, n := s.notes[class.Slot].holder, s.byName[cohort.Node]; {
		case h != nil:
			h.waiting = append(h.waiting, cohort)
		case s.expendable(class):
		case cohort.Stage == census.Nominated && n != nil && n.open():
			s.admit(n, t)
		default:
			if cohort.Stage != census.Untried {
				s.out.Unschedulable += t.count
			}
			if !s.refused(cohort) {
				demands = append(demands, &demand{tenant: t})
			}
		}
	}
	for _, h := range s.holders {
		s.notifyCapped(h)
		lacking := h.pods - h.granted
		for _, cohort := range h.waiting {
			if cohort.Stage == census.Unschedulable {
				s.out.Unschedulable += min(len(cohort.Pods), max(lacking, 0))
			}
			lacking -= len(cohort.Pods)
		}
		if cohort := h.surge(); cohort != nil && lacking < 0 {
			demands = append(demands, &demand{tenant: tenant{shape: cohort.Class.Shape, count: 1, cohort: cohort}})
		}
	}
	slices.SortStableFunc(demands, func(a, b *demand) int {
		return cmp.Or(cmp.Compare(b.cohort.Class.Priority, a.cohort.Class.Priority), largerFirst(a.shape, b.shape))
	})
	return demands
}

// largerFirst orders pods by size, with a core worth two gigabytes, as on most plans.
func largerFirst(a, b *fit.Shape) int {
	size := func(r fit.Resources) int64 { return max(r.MilliCPU, r.Memory>>21) }
	return cmp.Compare(size(b.Requests()), size(a.Requests()))
}

// satisfy records that the snapshot has some of a demand's pods on a node.
func (s *scan) satisfy(d *demand, n *node, count int) {
	t := d.tenant
	t.count = count
	d.count -= count
	s.enrol(n, t)
}

// schedule places as much of a demand as fits.
func (s *scan) schedule(d *demand, rooms []*fit.Node) {
	if d.count == 0 {
		return
	}
	placements, _ := s.snapshot.Schedule(d.shape, d.count, rooms)
	for _, p := range placements {
		s.satisfy(d, s.byRoom[p.Node], p.Count)
	}
}

func byShape(demands []*demand) map[*fit.Shape][]*demand {
	index := make(map[*fit.Shape][]*demand, len(demands))
	for _, d := range demands {
		index[d.shape] = append(index[d.shape], d)
	}
	return index
}

// placeAsBought puts pods on the upcoming nodes that were bought for them.
func (s *scan) placeAsBought(demands []*demand) {
	if len(demands) == 0 || s.out.Health.Booting == 0 {
		return
	}
	index := byShape(demands)
	for _, n := range s.nodes {
		if n.state != upcoming {
			continue
		}
		for _, batch := range n.record.boughtFor {
			s.placeUpTo(n, batch.Count, index[batch.Shape])
		}
	}
}

// placeUpTo gives the demands room for so many pods in all on one node, as far as they fit.
func (s *scan) placeUpTo(n *node, most int, demands []*demand) {
	for _, d := range demands {
		if d.count == 0 || most == 0 || d.holder != nil && !d.holder.keeps(n) {
			continue
		}
		if count := min(d.count, most, s.snapshot.Room(n.room, d.shape)); count > 0 {
			s.snapshot.Place(n.room, d.shape, count)
			s.satisfy(d, n, count)
			most -= count
		}
	}
}

// placeOrdinary prefers room that no pod has to give up, and takes a node that is to go last.
func (s *scan) placeOrdinary(evacuees, waiting []*demand) {
	rank := func(n *node) int {
		switch {
		case len(n.releasedBy) > 0 || n.replaced || n.record != nil && !n.record.unneededSince.IsZero():
			return 3
		case len(n.lodgers) > 0:
			return 2
		case n.state == upcoming:
			return 1
		}
		return 0
	}
	var rooms []*fit.Node
	for r := range 4 {
		rooms = s.rooms(rooms, func(n *node) bool { return rank(n) == r })
	}
	s.placeEvacuees(evacuees, slices.DeleteFunc(slices.Clone(rooms), func(room *fit.Node) bool { return s.byRoom[room].state != usable }))
	s.eachFixedLodger(s.snapshot.Place)
	for _, d := range waiting {
		// A rollout's pod cannot count on its own workload's room: an evicted pod's replacement would race it there.
		own := s.notes[d.cohort.Class.Slot].holder
		s.eachOwnLodger(own, s.snapshot.Place)
		s.schedule(d, rooms)
		s.eachOwnLodger(own, s.snapshot.Remove)
		s.weighRefusal(d)
	}
	s.eachFixedLodger(s.snapshot.Remove)
}

// eachFixedLodger visits the lodgers that will not be evicted for a waiting pod. Expendable
// ones are among them: had the scheduler been able to preempt them, it would have.
func (s *scan) eachFixedLodger(visit func(*fit.Node, *fit.Shape, int)) {
	for _, n := range s.nodes {
		for _, l := range n.lodgers {
			if !s.yields(l) {
				visit(n.room, l.cohort.Class.Shape, l.count)
			}
		}
	}
}

// eachOwnLodger visits a holder's other lodgers. A nil holder has none.
func (s *scan) eachOwnLodger(h *holder, visit func(*fit.Node, *fit.Shape, int)) {
	if h == nil {
		return
	}
	for _, r := range h.running {
		if r.left > 0 && s.yields(lodger{r.cohort, r.left, h}) {
			visit(r.node.room, r.cohort.Class.Shape, r.left)
		}
	}
}

func (s *scan) placeReserved(demands []*demand) {
	if len(demands) == 0 {
		return
	}
	spacious := func(n *node) bool { return n.room.Free().Pods > 0 && !n.replaced && !n.replacement }
	all := s.rooms(nil, func(n *node) bool { return n.state == usable && spacious(n) })
	all = s.rooms(all, func(n *node) bool { return n.state == upcoming && spacious(n) })
	var kept []*fit.Node
	for _, d := range demands {
		rooms := all
		if d.count > 0 && len(d.holder.released) > 0 {
			kept = append(kept[:0], all...)
			for _, n := range d.holder.released {
				if i := slices.Index(kept, n.room); i >= 0 {
					kept = slices.Delete(kept, i, i+1)
				}
			}
			rooms = kept
		}
		s.schedule(d, rooms)
	}
}

// doubt is how long a class of pods has fitted by our rules and not by the scheduler's.
type doubt struct {
	lastScan uint64
	since    time.Time
	count    int
	first    types.UID
}

// about reports whether the same pods are still waiting. A nil doubt is about none.
func (d *doubt) about(cohort *census.Cohort) bool {
	return d != nil && d.count == len(cohort.Pods) && d.first == cohort.Pods[0].UID
}

// weighRefusal counts the time for which pods have had room on a node that is usable now.
func (s *scan) weighRefusal(d *demand) {
	class := d.cohort.Class
	if !d.pending() || !slices.ContainsFunc(s.notes[class.Slot].expectedOn, func(n *node) bool { return n.state == usable && len(n.lodgers) == 0 }) {
		return
	}
	record := s.memory.doubts[class]
	if !record.about(d.cohort) {
		record = &doubt{since: s.Now, count: len(d.cohort.Pods), first: d.cohort.Pods[0].UID}
		s.memory.doubts[class] = record
	}
	record.lastScan = s.memory.scans
}

// refused reports whether the scheduler has a rule against the pods that we do not know.
// They would otherwise keep the nodes that were bought for them for ever.
func (s *scan) refused(cohort *census.Cohort) bool {
	record := s.memory.doubts[cohort.Class]
	if cohort.Stage != census.Unschedulable || !record.about(cohort) {
		return false
	}
	waited := s.Now.Sub(record.since)
	if waited > refusalTime {
		delete(s.memory.doubts, cohort.Class)
	}
	if waited < doubtTime || waited > refusalTime {
		return false
	}
	record.lastScan = s.memory.scans
	s.out.Notices = append(s.out.Notices, Notice{Pods: cohort.Pods,
		Message: "a node has had room for it for " + doubtTime.String() + " and the scheduler still refuses it, so another node would not help"})
	return true
}

func (s *scan) notify(demands []*demand) {
	for _, d := range demands {
		if d.cohort == nil || d.cohort.Stage == census.Untried {
			continue
		}
		pods := d.cohort.Pods
		if d.boughtFrom != "" {
			s.out.Notices = append(s.out.Notices, Notice{Pods: pods[:d.bought], Group: d.boughtFrom, Message: "a node has been ordered for it"})
		}
		if d.count > 0 && d.why != "" {
			s.out.Notices = append(s.out.Notices, Notice{Pods: pods[len(pods)-d.count:], Message: d.why})
		}
	}
}
