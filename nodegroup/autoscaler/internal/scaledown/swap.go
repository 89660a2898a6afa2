package scaledown

import (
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
	// In the steps of a packing, podSteps is the effort of lifting pods off their node, and triesPerStep that of trying them on others.
	podSteps     = 10
	triesPerStep = 4
)

// swap is a way to replace some nodes by cheaper ones.
type swap struct {
	old    []oldNode
	bought []Replacement
	// moves are the pods that go to nodes which are there already.
	moves []move
	gain
}

// gain is what a swap is worth.
type gain struct {
	saving float64
	// freed is by how many nodes a merge shrinks the cluster.
	freed int
}

func (g gain) atLeast(other gain) bool {
	return g.saving > other.saving+costSlack || g.saving >= other.saving-costSlack && g.freed >= other.freed
}

// trySwap packs the nodes' pods afresh, and returns the effort that it took beyond the steps already spent. The swap is nil
// if it gains too little or less than the best so far, or buys nothing: a plain removal is for the utilization threshold to allow.
func trySwap(p *pass, m market, how attempt, old []oldNode, best gain, spent int) (_ *swap, steps int) {
	if !slices.ContainsFunc(old, func(n oldNode) bool { return n.urgent }) || how.merge && m.small == nil {
		return nil, 0
	}
	snapshot := p.Layout.Snapshot
	defer snapshot.Undo(snapshot.Mark())
	found, lacked := &swap{old: old}, p.bufferLacks(true)
	var nodes []*node
	var oldCost float64
	rank := old[0].Group.Rank
	for _, n := range old {
		nodes, oldCost, rank = append(nodes, n.node), oldCost+n.price, min(rank, n.Group.Rank)
	}
	pods := liftPods(p, nodes)
	present := len(pods)
	pods = append(pods, p.history.peaks.expectedBack(pods)...)
	steps = podSteps * len(pods)
	if how.useOthers {
		rooms := p.Layout.Rooms(nil, func(n *placement.Node) bool {
			return usableAndKept(n) && len(n.Spare) == 0 && !slices.ContainsFunc(old, func(o oldNode) bool { return o.Node == n })
		})
		for _, u := range pods {
			found.moves, u.Count = p.schedule(found.moves, u.PodSet, rooms)
		}
		steps += len(pods) * len(rooms) / triesPerStep
	}
	batches := placement.Batches(pods[:present])
	if lost := p.bufferLacks(true) - lacked; lost > 0 {
		batches = append(batches, fit.Batch{Shape: p.Buffer.Shape, Count: lost})
	}
	if len(batches) == 0 {
		return nil, steps
	}
	batches = append(batches, placement.Batches(pods[present:])...)
	var requests fit.Resources
	for _, batch := range batches {
		requests = requests.Plus(batch.Shape.Requests(), batch.Count)
	}
	// A saving must not undo the policy's choice of group.
	options, limits, least := pack.Without(m.options, p.view.RankedAfter(rank)), p.Limits, max(worthwhileShare*oldCost, worthwhileSaving)
	if how.merge {
		options, least = pack.Without(options, m.small), 0
	}
	if oldCost-m.leastCost(requests) < max(least, best.saving)-costSlack {
		return nil, steps
	}
	limits.StepsSpent = spent + steps
	result := pack.Cheapest(snapshot, batches, options, limits)
	steps, found.saving = steps+result.Steps, oldCost-result.HourlyCost
	if how.merge {
		found.freed = len(old) - len(result.Nodes)
	}
	if len(result.Left) > 0 || found.saving < least-costSlack || how.merge && found.freed <= 0 || !found.atLeast(best) {
		return nil, steps
	}
	index := placement.ByShape(pods)
	for _, bought := range result.Nodes {
		found.bought = append(found.bought, Replacement{Group: p.view.Groups[bought.Option], Incoming: routesTo(bought, index)})
	}
	return found, steps
}

// liftPods simulates the nodes' drains, and returns their pods from the largest down.
func liftPods(p *pass, nodes []*node) (pods []*placement.Unplaced) {
	for _, n := range nodes {
		p.simulateDrain(n, n.Placed)
		for _, set := range n.Placed {
			pods = append(pods, &placement.Unplaced{PodSet: set})
		}
	}
	slices.SortStableFunc(pods, func(a, b *placement.Unplaced) int { return placement.LargerFirst(a.Shape, b.Shape) })
	return pods
}

// routesTo says which old nodes the pods of a new one come from, and takes those pods out of the index.
func routesTo(bought pack.Node, index map[*fit.Shape][]*placement.Unplaced) (routes []cluster.Route) {
	for _, batch := range bought.Pods {
		for _, u := range index[batch.Shape] {
			if count := min(u.Count, batch.Count); count > 0 {
				if u.Bound() {
					routes = append(routes, routeOf(u.PodSet, count))
				}
				u.Count, batch.Count = u.Count-count, batch.Count-count
			}
		}
	}
	return routes
}
