package scaledown

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// leastAtOnce is the lowest cap on the removals under way. The cap grows with the cluster.
	leastAtOnce = 10
	// earlyStart widens the paid-hour window of a node that nobody gains by keeping to its last minute.
	earlyStart = 3 * time.Minute
)

// pass is one call to Decide: the plan so far, and what every method needs to add to it.
type pass struct {
	Input
	view    *cluster.View
	history *History
	evictor *evictor
	plan    Plan

	nodes []*node // by Index
	// drains is how many are under way, with those that this pass has begun.
	drains   int
	minimums minimums
	backlog  paidhour.Backlog
	// local are the classes behind load balancers with local traffic. It is nil until it is needed.
	local map[*census.Class]bool
}

// node is a node of the layout, and what this pass has decided for it.
type node struct {
	*placement.Node
	verdict verdict.Reason
	// newDrain is nil unless this pass begins its drain.
	newDrain *marks.Drain
	// deleted is true if this pass deletes it with no drain.
	deleted bool
}

func newPass(in Input, history *History) *pass {
	view := in.Layout.View
	p := &pass{Input: in, view: view, history: history, minimums: make(minimums, len(view.Groups)), backlog: paidhour.Backlog{}}
	nodes := make([]node, len(in.Layout.Nodes))
	p.nodes = make([]*node, len(nodes))
	for i, n := range in.Layout.Nodes {
		nodes[i], p.nodes[i] = node{Node: n, verdict: n.Reason}, &nodes[i]
		if n.Group != nil && n.Staying() {
			p.minimums.add(p.nodes[i], 1)
		}
		if n.State == cluster.Draining {
			p.drains++
		}
	}
	return p
}

func (n *node) draining() bool { return n.State == cluster.Draining || n.newDrain != nil }
func (n *node) deleting() bool { return n.State == cluster.Deleting || n.deleted }

// drain is the node's drain, whether this pass or an earlier one began it.
func (n *node) drain() marks.Drain {
	if n.newDrain != nil {
		return *n.newDrain
	}
	return n.Drain
}

func (n *node) removal() Removal {
	return Removal{Group: n.GroupID(), Instance: n.Instance.ID, Node: n.Object, Drain: n.drain()}
}

// named returns the node of that name, or nil.
func (p *pass) named(name string) *node {
	if n := p.view.Named(name); n != nil {
		return p.nodes[n.Index]
	}
	return nil
}

// atOnce caps the removals under way, so that a wrong view does limited harm before the next scan.
func (p *pass) atOnce() int { return max(leastAtOnce, len(p.nodes)/10) }

// machinesLeft counts what the cloud will have once the removals under way are done.
func (p *pass) machinesLeft() int {
	count := len(p.view.Ignored)
	for _, n := range p.nodes {
		if n.Group != nil && !n.draining() && !n.deleting() && n.State != cluster.Planned {
			count++
		}
	}
	return count
}

// delayAfterAddEnds is when the newest node, or this scan's purchase, stops holding up removals.
func (p *pass) delayAfterAddEnds() time.Time {
	if p.Buying {
		return p.view.Now.Add(p.view.DelayAfterAdd)
	}
	return p.view.LastAdded.Add(p.view.DelayAfterAdd)
}

// held is why a working node is left alone whatever runs on it, or zero.
func (p *pass) held(n *node) verdict.Reason {
	switch {
	case !p.view.ScaleDown:
		return verdict.Reason{Code: verdict.ScaleDownDisabled}
	case p.view.Frozen.Code != "":
		return p.view.Frozen
	case p.UnreadReservation != "":
		return verdict.Reason{Code: verdict.NewerVersion, Subject: "the reservation in " + p.UnreadReservation}
	case n.Kept().Code != "":
		return n.Kept()
	case n.Machine.CoolingDown(p.view.Now):
		return n.Machine.Cooldown
	}
	return verdict.Reason{}
}

// blocked is why a node's pods do not let its drain begin now, or zero.
func (p *pass) blocked(n *node) verdict.Reason {
	if reason := p.view.Undrainable(n.Node.Node); reason.Code != "" {
		return reason
	}
	for _, cohort := range n.Cohorts {
		if !cluster.MustLeave(cohort.Class) {
			continue
		}
		surge := p.Layout.Handover(n.Node, cohort.Class) > 0 && p.Layout.ReservationOf(cohort.Class).MaySurge
		if reason := p.view.Blocked(n.Node.Node, cohort, surge); reason.Code != "" {
			return reason
		}
		if loop := p.history.Loops[cohort.Class.Controller]; loop.Active(p.view.Now) {
			return verdict.OfPod(verdict.WouldLoop, cohort.Pods[0]).Till(loop.Until)
		}
	}
	return p.awaitedJob(n)
}

// addBacklog counts a node's pods among those that will compete for their budgets.
func (p *pass) addBacklog(n *node) {
	for _, cohort := range n.Cohorts {
		if b := p.view.BudgetOf(cohort.Class); b != nil && cluster.MustLeave(cohort.Class) {
			p.backlog[b] += len(cohort.Pods)
		}
	}
}

// move is pods that a removal has found room for on another node.
type move struct {
	to *node
	placement.PodSet
}

// remember keeps a move with its target, so that later scans place the pods there. First fit might not find that room again.
func (m move) remember() {
	if m.to.Machine == nil || !m.Bound() || m.Reserved() && !m.HandsOver() {
		return
	}
	m.to.Machine.Incoming = append(m.to.Machine.Incoming, routeOf(m.PodSet, m.Count))
}

// routeOf is the route for so many of some bound pods.
func routeOf(pods placement.PodSet, count int) cluster.Route {
	route := cluster.Route{From: pods.Cohort.Node, Batch: fit.Batch{Shape: pods.Shape, Count: count}}
	if pods.Reserved() {
		route.Owner = pods.Reservation.Owner
	}
	return route
}

// schedule places as many of the pods as fit in the snapshot. It appends where they went to moves, and returns how many are left.
func (p *pass) schedule(moves []move, pods placement.PodSet, rooms []*fit.Node) (_ []move, left int) {
	placements, left := p.Layout.Snapshot.Schedule(pods.Shape, pods.Count, rooms)
	for _, placed := range placements {
		pods.Count = placed.Count
		moves = append(moves, move{p.nodes[p.Layout.OfRoom(placed.Node).Index], pods})
	}
	return moves, left
}

// simulateDrain taints a node in the snapshot and takes the pods off it. The node stays, as the scheduler sees it during a drain.
func (p *pass) simulateDrain(n *node, pods []placement.PodSet) {
	p.Layout.Snapshot.Taint(n.Room, corev1.Taint{Key: marks.DrainTaint, Effect: corev1.TaintEffectNoSchedule})
	for _, set := range pods {
		p.Layout.Snapshot.Remove(n.Room, set.Shape, set.Count)
	}
}
