package scale

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/fit"
)

// trial is a picture in which nodes are being tried for removal.
type trial struct {
	*scan
	start fit.Mark
	// guests are the pods that have been moved to each node, by its index.
	guests [][]tenant
	// hosts are the nodes that pods may move to, and lastResorts those and the released ones.
	hosts, lastResorts []*fit.Node
	moving             []tenant
	moved              []relocation
}

type relocation struct {
	to *node
	tenant
}

func (s *scan) newTrial() *trial {
	return &trial{scan: s, start: s.snapshot.Mark(), guests: make([][]tenant, len(s.nodes))}
}

func (t *trial) end() { t.snapshot.Undo(t.start) }

// keepRoutes remembers where the pods go of the nodes whose drains have just begun.
func (t *trial) keepRoutes() {
	for i, guests := range t.guests {
		for _, guest := range guests {
			if guest.cohort == nil {
				continue
			}
			if from := t.byName[guest.cohort.Node]; from != nil && from.state == draining && from.drain.Started.Equal(t.drainStart()) {
				t.route(t.nodes[i], guest)
			}
		}
	}
}

// seatStandIns finds the reserved pods that have no seat on a usable node yet a place on one that is
// there now, released or not. A node can then go only if they fit without it.
func (t *trial) seatStandIns() {
	var rooms []*fit.Node
	for _, h := range t.holders {
		lacking := h.pods - h.granted
		for i, n := range h.nodes {
			if n.state == usable || slices.Contains(h.nodes[:i], n) {
				continue
			}
			for _, seat := range n.tenants {
				if seat.holder == h {
					lacking += seat.count
				}
			}
		}
		if lacking == 0 {
			continue
		}
		if rooms == nil {
			rooms = t.rooms(nil, func(n *node) bool { return n.state == usable && len(n.releasedBy) == 0 })
			rooms = t.rooms(rooms, func(n *node) bool { return n.state == usable && len(n.releasedBy) > 0 })
		}
		placements, left := t.snapshot.Schedule(h.shape, lacking, rooms)
		h.short = left > 0
		for _, p := range placements {
			i := t.byRoom[p.Node].index
			t.guests[i] = append(t.guests[i], tenant{shape: h.shape, count: p.Count, holder: h})
		}
	}
}

// removable tries the candidates in turn, each with the earlier ones gone.
func (t *trial) removable(candidates []candidate) (removable []candidate) {
	isCandidate := make([]bool, len(t.nodes))
	for _, c := range candidates {
		isCandidate[c.index] = true
	}
	// Pods move to the nodes that are least likely to go next.
	t.hosts = t.rooms(nil, func(n *node) bool {
		return n.state == usable && !isCandidate[n.index] && len(n.releasedBy) == 0 && !n.replaced && !n.replacement
	})
	for _, c := range slices.Backward(candidates) {
		if c.cause == CauseUnneeded && c.open() {
			t.hosts = append(t.hosts, c.room)
		}
	}
	t.lastResorts = t.rooms(nil, func(n *node) bool { return n.state == usable && len(n.releasedBy) > 0 })

	going, left := map[*group]int{}, t.machinesLeft()
	spareCounted := false
	for _, c := range candidates {
		if c.cause == CauseUnneeded && !spareCounted {
			t.countSparePods()
			spareCounted = true
		}
		switch {
		case c.group.staying-going[c.group] <= c.group.Limits.Min:
			c.reason = Reason{Code: MinimumSize}
		case left == 1:
			c.reason = Reason{Code: LastNode}
		default:
			if c.reason = t.vacate(c); c.reason.Code == "" {
				removable = append(removable, c)
				going[c.group]++
				left--
			}
		}
	}
	return removable
}

// vacate moves a node's tenants elsewhere, or says which of them has nowhere to go and changes nothing.
func (t *trial) vacate(c candidate) Reason {
	if h := shortHolder(c.node); h != nil && c.cause != CauseUnready {
		return Reason{Code: Reserved, Subject: h.Owner}
	}
	mark := t.snapshot.Mark()
	// The node stays in the picture, as the scheduler sees it during the drain.
	t.snapshot.Taint(c.room, corev1.Taint{Key: DrainTaint, Effect: corev1.TaintEffectNoSchedule})
	t.moving, t.moved = append(append(t.moving[:0], c.tenants...), t.guests[c.index]...), t.moved[:0]
	for _, m := range t.moving {
		t.snapshot.Remove(c.room, m.shape, m.count)
	}
	slices.SortStableFunc(t.moving, func(a, b tenant) int { return largerFirst(a.shape, b.shape) })
	for _, m := range t.moving {
		m.count = t.relocate(m, t.hosts, c.room)
		if m.holder != nil && c.cause == CauseReleased {
			m.count = t.relocate(m, t.lastResorts, c.room)
		}
		if m.count == 0 {
			continue
		}
		t.snapshot.Undo(mark)
		if m.holder != nil {
			return Reason{Code: Reserved, Subject: m.holder.Owner}
		}
		return Reason{Code: NoPlaceToMove, Subject: podName(m.cohort.Pods[0])}
	}
	for _, r := range t.moved {
		t.guests[r.to.index] = append(t.guests[r.to.index], r.tenant)
	}
	t.guests[c.index] = nil
	t.hosts, t.lastResorts = without(t.hosts, c.room), without(t.lastResorts, c.room)
	return Reason{}
}

// relocate places pods on any of the rooms but one, and returns how many are left.
func (t *trial) relocate(m tenant, rooms []*fit.Node, except *fit.Node) int {
	parts := [2][]*fit.Node{rooms}
	if i := slices.Index(rooms, except); i >= 0 && t.snapshot.Fits(except, m.shape) {
		parts = [2][]*fit.Node{rooms[:i], rooms[i+1:]} // The pods tolerate the taint.
	}
	for _, part := range parts {
		var placements []fit.Placement
		placements, m.count = t.snapshot.Schedule(m.shape, m.count, part)
		for _, p := range placements {
			t.moved = append(t.moved, relocation{t.byRoom[p.Node], tenant{m.shape, p.Count, m.cohort, m.holder}})
		}
	}
	return m.count
}

// shortHolder returns a reservation that lacks room and has pods on the node or has released it.
func shortHolder(n *node) *holder {
	for _, l := range n.lodgers {
		if l.holder != nil && l.holder.short {
			return l.holder
		}
	}
	if i := slices.IndexFunc(n.releasedBy, func(h *holder) bool { return h.short }); i >= 0 && len(n.tenants)+len(n.lodgers) > 0 {
		return n.releasedBy[i]
	}
	return nil
}

func without(rooms []*fit.Node, room *fit.Node) []*fit.Node {
	if i := slices.Index(rooms, room); i >= 0 {
		return slices.Delete(rooms, i, i+1)
	}
	return rooms
}
