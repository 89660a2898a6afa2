package placement

import (
	"maps"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// Result is what placement decides.
type Result struct {
	Layout *Layout
	// Unplaced are the pods that need a new node, the most important first.
	Unplaced []*Unplaced
	// Unschedulable is how many pods the scheduler has found no node for, spare and expendable ones aside.
	Unschedulable int
	// NeedsSteering is true if the scheduler might not find room for the pods of the draining nodes by itself, or might give them reserved room.
	NeedsSteering bool
	Notices       []verdict.Notice
}

// History is what one scan's placement passes on to the next. None of it outlives the process.
type History struct {
	scans    uint64
	refusals map[*census.Class]*refusal
	// granted is how many pods each owner had room for.
	granted map[string]int
}

// NewHistory returns an empty history.
func NewHistory() *History {
	return &History{refusals: map[*census.Class]*refusal{}, granted: map[string]int{}}
}

// RememberGrants records each reservation's grant, once scale-up has had its say. Grants
// are not final in a scan that may not buy, as nothing is displaced in it.
func (h *History) RememberGrants(l *Layout) {
	if !l.View.MayBuy() {
		return
	}
	clear(h.granted)
	for _, r := range l.Reservations {
		h.granted[r.Owner] = r.Grant.Pods
	}
}

// Forget drops what the last scan did not use.
func (h *History) Forget() {
	maps.DeleteFunc(h.refusals, func(_ *census.Class, r *refusal) bool { return r.lastScan != h.scans })
}

// Place gives room on the nodes that exist or are on their way. The specs are sorted from the highest priority down.
func Place(view *cluster.View, specs []*ReservationSpec, history *History) Result {
	history.scans++
	l := newLayout(view)
	l.addReservations(l.noteSizes(specs), history)
	l.capNamespaces()
	l.placeRunning()
	release := l.holdOutgrown()

	w := &waitingPods{layout: l, history: history}
	evacuees, ordinary := l.evacuees(), w.list()
	reserved := unplacedReserved(l.Reservations)
	all := slices.Concat(ordinary, reserved)
	l.placeAsBought(all)
	needsSteering, evacueeSizes := false, sizesOf(evacuees)
	if len(evacuees)+len(ordinary) > 0 {
		rooms := l.roomsForOrdinary()
		needsSteering = l.placeEvacuees(evacuees, ordinary, rooms)
		w.place(ordinary, rooms)
	}
	l.applyShrinks()
	l.placeReplacements(reserved)
	l.placeReserved(reserved)
	l.keepUnreplaced(reserved)
	needsSteering = l.markScarceRoom(evacueeSizes) || needsSteering
	release()

	// Nothing is bought for an ordinary pod until the scheduler has tried it.
	unplaced := slices.DeleteFunc(all, func(u *Unplaced) bool {
		return u.Count == 0 || !u.Reserved() && u.Cohort.Stage == census.Untried
	})
	return Result{Layout: l, Unplaced: unplaced, Unschedulable: w.unschedulable, NeedsSteering: needsSteering, Notices: w.notices}
}

func newLayout(view *cluster.View) *Layout {
	l := &Layout{
		View:     view,
		Snapshot: fit.NewSnapshot(view.Scheduling),
		Nodes:    make([]*Node, len(view.Nodes)),
		byRoom:   make(map[*fit.Node]*Node, len(view.Nodes)),
		classes:  make([]classInfo, view.Pods.Slots()),
	}
	nodes := make([]Node, len(view.Nodes))
	for i, n := range view.Nodes {
		nodes[i].Node, l.Nodes[i] = n, &nodes[i]
	}
	return l
}

// placeAsBought puts pods on the upcoming nodes that were bought for them.
func (l *Layout) placeAsBought(unplaced []*Unplaced) {
	if len(unplaced) == 0 || l.View.Health.Booting == 0 {
		return
	}
	index := ByShape(unplaced)
	for _, n := range l.Nodes {
		if n.State != cluster.Upcoming {
			continue
		}
		for _, batch := range n.Machine.BoughtFor {
			l.placeUpTo(n, batch.Count, index[batch.Shape])
		}
	}
}

// roomsForOrdinary puts first the room that no pod has to give up, and last the nodes that are about to go.
func (l *Layout) roomsForOrdinary() (rooms []*fit.Node) {
	rank := func(n *Node) int {
		switch {
		case n.Released() || n.Replaced || n.Machine != nil && n.Machine.Unneeded.Running():
			return 3
		case len(n.Spare) > 0:
			return 2
		case n.State == cluster.Upcoming:
			return 1
		}
		return 0
	}
	for r := range 4 {
		rooms = l.Rooms(rooms, func(n *Node) bool { return rank(n) == r })
	}
	return rooms
}

// placeReserved fills usable nodes before upcoming ones, and leaves out those that the owner has released.
func (l *Layout) placeReserved(unplaced []*Unplaced) {
	if len(unplaced) == 0 {
		return
	}
	available := func(n *Node) bool { return n.Room.Free().Pods > 0 }
	all := l.Rooms(nil, func(n *Node) bool { return n.State == cluster.Usable && !n.Replaced && available(n) })
	all = l.Rooms(all, func(n *Node) bool { return n.State == cluster.Usable && n.Replaced && available(n) })
	all = l.Rooms(all, func(n *Node) bool { return n.State == cluster.Upcoming && available(n) })
	settled := slices.DeleteFunc(slices.Clone(all), func(room *fit.Node) bool { return l.byRoom[room].Consolidating() })
	for _, u := range unplaced {
		rooms := settled
		if u.Reservation.Movable() {
			rooms = all
		}
		if u.Count > 0 {
			l.Schedule(u, u.Reservation.unreleased(rooms))
		}
	}
}

// unreleased leaves out the nodes that the owner has released.
func (r *Reservation) unreleased(rooms []*fit.Node) []*fit.Node {
	if len(r.Released) == 0 {
		return rooms
	}
	rooms = slices.Clone(rooms)
	for _, n := range r.Released {
		rooms = Without(rooms, n.Room)
	}
	return rooms
}

// Without takes a node out of a list, in place.
func Without(rooms []*fit.Node, room *fit.Node) []*fit.Node {
	if i := slices.Index(rooms, room); i >= 0 {
		return slices.Delete(rooms, i, i+1)
	}
	return rooms
}
