package scaledown

import (
	"iter"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// trial simulates the removal of nodes, one after another, in the layout's snapshot.
type trial struct {
	pass     *pass
	layout   *placement.Layout
	snapshot *fit.Snapshot
	// added are the pods that the trial has put on each node, by its index.
	added [][]placement.PodSet
	// short are the reservations whose pods would not all fit on the nodes that are usable now.
	short map[*placement.Reservation]bool
	// targets are the nodes that pods may move to. The reserved pods of a released node may also move to released ones.
	targets, released []*fit.Node
	// smallest is the least CPU and the least memory that any of the candidates' pods requests.
	smallest fit.Resources

	// These are buffers for vacate.
	leaving []placement.PodSet
	moves   []move
}

// tryRemoving tries the candidates in turn, each with the earlier ones gone, while further pods of so much CPU are expected.
// It returns those that can go and
// where existing pods would then be, and gives the others their reason to stay. The snapshot is left as it was.
func tryRemoving(p *pass, candidates []candidate, expected int64) (removable []candidate, moves iter.Seq[move]) {
	t := &trial{pass: p, layout: p.Layout, snapshot: p.Layout.Snapshot, added: make([][]placement.PodSet, len(p.nodes)), short: map[*placement.Reservation]bool{}}
	defer t.snapshot.Undo(t.snapshot.Mark())
	defer p.history.stuck.endScan()
	t.placeOutstanding()
	t.chooseTargets(candidates)
	left, machines := slices.Clone(p.minimums), p.machinesLeft()
	slack := freeCPU(p) - expected
	for _, c := range candidates {
		room := c.Room.Allocatable().MilliCPU - c.Room.Requested().MilliCPU
		for _, pods := range c.Placed {
			room += int64(pods.Count) * pods.Shape.Requests().MilliCPU
		}
		switch {
		case c.restarts > 0 && expected > 0 && room > slack:
			c.verdict = verdict.Reason{Code: verdict.ExpectedBack}
		case left.keeps(c.node):
			c.verdict = verdict.Reason{Code: verdict.MinimumSize}
		case machines == 1:
			c.verdict = verdict.Reason{Code: verdict.LastNode}
		default:
			if c.verdict = p.history.stuck.vacate(t, c); c.verdict.Code == "" {
				removable = append(removable, c)
				left.add(c.node, -1)
				machines--
				slack -= room
			}
		}
	}
	return removable, t.allMoves()
}

func (t *trial) allMoves() iter.Seq[move] {
	return func(yield func(move) bool) {
		for i, added := range t.added {
			for _, pods := range added {
				if pods.Cohort != nil && !yield(move{t.pass.nodes[i], pods}) {
					return
				}
			}
		}
	}
}

func usableAndKept(n *placement.Node) bool     { return n.State == cluster.Usable && !n.Released() }
func usableAndReleased(n *placement.Node) bool { return n.State == cluster.Usable && n.Released() }

// placeOutstanding finds room on the usable nodes, released or not, for the reserved pods that have none there,
// as when their node is still on its way. A node can then go only if those pods fit without it.
func (t *trial) placeOutstanding() {
	var rooms []*fit.Node
	for _, r := range t.layout.Reservations {
		count := outstanding(r)
		if count == 0 {
			continue
		}
		if rooms == nil {
			rooms = t.layout.Rooms(t.layout.Rooms(nil, usableAndKept), usableAndReleased)
		}
		t.moves, count = t.pass.schedule(t.moves[:0], placement.PodSet{Shape: r.Shape, Count: count, Reservation: r}, rooms)
		t.short[r] = count > 0
		t.keepMoves()
	}
}

// outstanding counts a reservation's pods that have no room on a usable node.
func outstanding(r *placement.Reservation) int {
	count := r.Wanted - r.Grant.Pods
	for i, n := range r.Nodes {
		if n.State == cluster.Usable || slices.Contains(r.Nodes[:i], n) {
			continue
		}
		for _, pods := range n.Placed {
			if pods.Reservation == r {
				count += pods.Count
			}
		}
	}
	return count
}

// chooseTargets puts first the nodes that are least likely to go next.
func (t *trial) chooseTargets(candidates []candidate) {
	isCandidate := make([]bool, len(t.added))
	t.smallest = fit.Resources{MilliCPU: math.MaxInt64, Memory: math.MaxInt64}
	for _, c := range candidates {
		isCandidate[c.Index] = true
		for _, sets := range [][]placement.PodSet{c.Placed, t.added[c.Index]} {
			for _, pods := range sets {
				requests := pods.Shape.Requests()
				t.smallest.MilliCPU, t.smallest.Memory = min(t.smallest.MilliCPU, requests.MilliCPU), min(t.smallest.Memory, requests.Memory)
			}
		}
	}
	t.targets = t.layout.Rooms(nil, func(n *placement.Node) bool {
		return usableAndKept(n) && !isCandidate[n.Index] && !n.Consolidating()
	})
	for _, c := range slices.Backward(candidates) {
		if c.cause == marks.CauseUnneeded && c.Open() {
			t.targets = append(t.targets, c.Room)
		}
	}
	t.released = t.layout.Rooms(nil, usableAndReleased)
}

// vacate moves a node's pods elsewhere, or says which of them has nowhere to go and changes nothing.
func (t *trial) vacate(c candidate) verdict.Reason {
	if r := t.shortReservation(c.node); r != nil && c.cause != marks.CauseUnready {
		return neededBy(r)
	}
	t.leaving, t.moves = append(append(t.leaving[:0], c.Placed...), t.added[c.Index]...), t.moves[:0]
	mark, lacked := t.snapshot.Mark(), t.pass.bufferLacks(len(t.leaving) > 0)
	t.pass.simulateDrain(c.node, t.leaving)
	slices.SortStableFunc(t.leaving, func(a, b placement.PodSet) int { return placement.LargerFirst(a.Shape, b.Shape) })
	for _, pods := range t.leaving {
		pods.Count = t.relocate(pods, t.targets, c.Room)
		if pods.Reserved() && c.cause == marks.CauseReleased {
			pods.Count = t.relocate(pods, t.released, c.Room)
		}
		if pods.Count == 0 {
			continue
		}
		t.snapshot.Undo(mark)
		if pods.Reserved() {
			return neededBy(pods.Reservation)
		}
		return verdict.OfPod(verdict.NoPlaceToMove, pods.Cohort.Pods[0])
	}
	if c.cause != marks.CauseUnready && t.pass.bufferLacks(len(t.leaving) > 0) > lacked {
		t.snapshot.Undo(mark)
		return verdict.Reason{Code: verdict.Buffer}
	}
	t.keepMoves()
	t.added[c.Index] = nil
	t.targets, t.released = placement.Without(t.targets, c.Room), placement.Without(t.released, c.Room)
	if len(t.moves) > 0 {
		t.targets = slices.DeleteFunc(t.targets, t.full)
	}
	return verdict.Reason{}
}

// full reports whether none of the candidates' pods could fit on a node. Each of them would otherwise try all the nodes that the trial has filled.
func (t *trial) full(n *fit.Node) bool {
	free := n.Free()
	return free.Pods < 1 || t.smallest.MilliCPU > max(free.MilliCPU, 0) || t.smallest.Memory > max(free.Memory, 0)
}

func (t *trial) keepMoves() {
	for _, m := range t.moves {
		t.added[m.to.Index] = append(t.added[m.to.Index], m.PodSet)
	}
}

// relocate places pods on any of the nodes but their own, and returns how many are left.
func (t *trial) relocate(pods placement.PodSet, rooms []*fit.Node, own *fit.Node) int {
	parts := [2][]*fit.Node{rooms}
	if i := slices.Index(rooms, own); i >= 0 && t.snapshot.Fits(own, pods.Shape) {
		parts = [2][]*fit.Node{rooms[:i], rooms[i+1:]} // The pods tolerate the drain's taint.
	}
	for _, part := range parts {
		t.moves, pods.Count = t.pass.schedule(t.moves, pods, part)
	}
	return pods.Count
}

// shortReservation returns a reservation that lacks room and has spare pods on the node or has released it, or nil.
func (t *trial) shortReservation(n *node) *placement.Reservation {
	for _, spare := range n.Spare {
		if t.short[spare.Reservation] {
			return spare.Reservation
		}
	}
	if i := slices.IndexFunc(n.ReleasedBy, func(r *placement.Reservation) bool { return t.short[r] }); i >= 0 && len(n.Placed)+len(n.Spare) > 0 {
		return n.ReleasedBy[i]
	}
	return nil
}
