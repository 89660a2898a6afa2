package scaleup

import (
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// limitInView is the share of the node limit from which a purchase leaves room for later pods.
const limitInView = 0.1

// preferLarger replaces a packing's small nodes by larger ones of the same value. For pods that arrive a few at a time
// the smallest node is always the cheapest, so the limit would fill with nodes that hold little.
//
// The room that is left over may cost the share of the bill that the cluster has used of its limit, and never a whole node.
// So a cluster of 8 nodes of $0.036, with a limit of 50, may pay $0.046 more, and buys one of $0.072 next.
func (b *buyer) preferLarger(cheapest pack.Result, options []pack.Option, unplaced []*placement.Unplaced) pack.Result {
	if b.view.MaxNodes == 0 || len(cheapest.Nodes) == 0 || len(cheapest.Left) > 0 {
		return cheapest
	}
	used := float64(b.plan.size+len(cheapest.Nodes)-1) / float64(b.view.MaxNodes)
	if used < limitInView || !b.shortOfRoom(unplaced) {
		return cheapest
	}
	priceOf := func(n pack.Node) float64 { return options[n.Option].Template.HourlyCost }
	lowest := priceOf(cheapest.Nodes[0])
	for _, n := range cheapest.Nodes {
		lowest = min(lowest, priceOf(n))
	}
	snapshot, allowance := b.layout.Snapshot, used*(b.plan.hourlyCost+cheapest.HourlyCost-lowest)
	small := pack.Small(pack.Rooms(snapshot, options), options, lowest+allowance)

	mark, kept, rest, limits := snapshot.Mark(), pack.Result{}, pack.Without(options, small), b.limits()
	var pods []fit.Batch
	for _, n := range cheapest.Nodes {
		if small[n.Option] {
			snapshot.RemoveNode(n.Node)
			pods = append(pods, n.Pods...)
			continue
		}
		kept.Nodes, kept.HourlyCost = append(kept.Nodes, n), kept.HourlyCost+priceOf(n)
		rest[n.Option].Max--
	}
	if len(pods) == 0 {
		return cheapest
	}
	limits.Nodes, limits.HourlyCost = limits.Nodes-len(kept.Nodes), limits.HourlyCost-kept.HourlyCost
	larger := pack.Cheapest(snapshot, pods, rest, limits)
	b.steps += larger.Steps
	extra := kept.HourlyCost + larger.HourlyCost - cheapest.HourlyCost
	if len(larger.Left) > 0 || extra > allowance+costSlack || !slices.ContainsFunc(larger.Nodes, func(n pack.Node) bool { return priceOf(n) > extra+costSlack }) {
		snapshot.Undo(mark)
		return cheapest
	}
	return pack.Result{Nodes: append(kept.Nodes, larger.Nodes...), HourlyCost: kept.HourlyCost + larger.HourlyCost}
}

// shortOfRoom reports whether the pods are ordinary ones, and no node that is open to them is half empty. If one is,
// they wait because of their size or their rules, as pods do that need a node each, and more spare room would go unused too.
func (b *buyer) shortOfRoom(unplaced []*placement.Unplaced) bool {
	if slices.ContainsFunc(unplaced, (*placement.Unplaced).Reserved) {
		return false // Their planner has priced the nodes.
	}
	return !slices.ContainsFunc(b.layout.Nodes, func(n *placement.Node) bool {
		return n.Open() && n.Room.Requested().ShareOf(n.Room.Allocatable()) < 0.5 &&
			slices.ContainsFunc(unplaced, func(u *placement.Unplaced) bool { return n.Room.Runs(u.Shape) && fitsBySize(u.Shape, n.Room) })
	})
}

func fitsBySize(shape *fit.Shape, n *fit.Node) bool { return shape.Requests().ShareOf(n.Free()) <= 1 }
