package scaledown

import (
	"cmp"
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

const (
	// A swap must save this share of what the old nodes cost, and this many dollars an hour.
	worthwhileShare  = 0.1
	worthwhileSaving = 0.005
	// costSlack absorbs rounding in sums of prices.
	costSlack = 1e-9
)

// swap is a way to replace some nodes by cheaper ones.
type swap struct {
	old    []oldNode
	bought []Replacement
	// moves are the pods that go to nodes which are there already.
	moves  []move
	saving float64
}

// mostWasteful returns the nodes to try, from the most waste down. A node's waste is its price less what its pods would
// cost on the type that suits them best: pods that fill a quarter of a $0.04 type waste $0.06 on a $0.07 node.
func mostWasteful(p *pass, nodes []oldNode) []oldNode {
	snapshot, groups := p.Layout.Snapshot, p.view.Groups
	mark := snapshot.Mark()
	sizes := make([]fit.Resources, len(groups))
	for i, g := range groups {
		sizes[i] = snapshot.AddTemplate("empty-node", g.Template).Free()
		snapshot.Undo(mark)
	}
	for i := range nodes {
		var used fit.Resources
		for _, pods := range nodes[i].Placed {
			used = used.Plus(pods.Shape.Requests(), pods.Count)
		}
		worth := math.Inf(1)
		for j, size := range sizes {
			worth = min(worth, groups[j].Template.HourlyCost*used.ShareOf(size))
		}
		nodes[i].waste = nodes[i].Group.Template.HourlyCost - worth
	}
	slices.SortStableFunc(nodes, func(a, b oldNode) int { return cmp.Compare(b.waste, a.waste) })
	taken := make([]int, len(groups))
	nodes = slices.DeleteFunc(nodes, func(n oldNode) bool {
		taken[n.Group.Index]++
		return taken[n.Group.Index] > p.aboveMinimum(n.Group)
	})
	return nodes[:min(len(nodes), maxReplaced)]
}

// bestSwap tries to replace the first node, the first two, and so on in growing steps.
// It prefers more nodes only if that saves more, and returns nil if nothing pays.
func bestSwap(p *pass, nodes []oldNode) (best *swap) {
	for count := 1; count <= len(nodes); count = min(count+1+count/4, max(len(nodes), count+1)) {
		old := nodes[:count]
		if !slices.ContainsFunc(old, func(n oldNode) bool { return n.urgent }) {
			continue
		}
		for _, useOthers := range []bool{false, true} {
			if found := trySwap(p, old, useOthers); found != nil && (best == nil || found.saving > best.saving+costSlack) {
				best = found
			}
		}
	}
	return best
}

// trySwap packs the nodes' pods afresh, first into the room on the other nodes if useOthers. It returns nil
// if that saves too little, or buys nothing: a plain removal is for the utilization threshold to allow.
func trySwap(p *pass, old []oldNode, useOthers bool) *swap {
	snapshot := p.Layout.Snapshot
	defer snapshot.Undo(snapshot.Mark())
	found := &swap{old: old}
	var pods []*placement.Unplaced
	var oldCost float64
	for _, n := range old {
		oldCost += n.Group.Template.HourlyCost
		p.simulateDrain(n.node, n.Placed)
		for _, set := range n.Placed {
			pods = append(pods, &placement.Unplaced{PodSet: set})
		}
	}
	slices.SortStableFunc(pods, func(a, b *placement.Unplaced) int { return placement.LargerFirst(a.Shape, b.Shape) })
	if useOthers {
		rooms := p.Layout.Rooms(nil, func(n *placement.Node) bool {
			return usableAndKept(n) && len(n.Spare) == 0 && !slices.ContainsFunc(old, func(o oldNode) bool { return o.Node == n })
		})
		for _, u := range pods {
			found.moves, u.Count = p.schedule(found.moves, u.PodSet, rooms)
		}
	}
	batches := placement.Batches(pods)
	if len(batches) == 0 {
		return nil
	}
	result := pack.Cheapest(snapshot, batches, p.Options, p.Limits)
	if found.saving = oldCost - result.HourlyCost; len(result.Left) > 0 || found.saving < max(worthwhileShare*oldCost, worthwhileSaving)-costSlack {
		return nil
	}
	index := placement.ByShape(pods)
	for _, bought := range result.Nodes {
		found.bought = append(found.bought, Replacement{Group: p.view.Groups[bought.Option], Incoming: routesTo(bought, index)})
	}
	return found
}

// routesTo says which old nodes the pods of a new one come from, and takes those pods out of the index.
func routesTo(bought pack.Node, index map[*fit.Shape][]*placement.Unplaced) (routes []cluster.Route) {
	for _, batch := range bought.Pods {
		for _, u := range index[batch.Shape] {
			if count := min(u.Count, batch.Count); count > 0 {
				routes = append(routes, cluster.Route{From: u.Cohort.Node, Batch: fit.Batch{Shape: u.Shape, Count: count}})
				u.Count, batch.Count = u.Count-count, batch.Count-count
			}
		}
	}
	return routes
}
