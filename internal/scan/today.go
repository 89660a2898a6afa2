package scan

import (
	"cmp"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// mainPoolNodes is what the largest pool with no taint keeps, unless it has had fewer.
	mainPoolNodes = 3
	// dedicatedPoolNodes is the same for a tainted pool, whose pods may have nowhere else to go when a node fails.
	dedicatedPoolNodes = 2
	// shrunk is the share of its cost below which a cluster is no longer the one of its history.
	shrunk = 0.9
	// mostPoolNodes is LKE's limit on the standard tier.
	mostPoolNodes = 100
)

// today returns the machines as they ran. For each pool it returns limits, and the fewest nodes that it has had.
func (s *scan) today() (all []prices.Life, limits []nodegroup.Limits, fewest []int) {
	pools := s.cluster.Pools
	byPool := map[*inventory.Pool][]prices.Life{}
	if s.history == nil {
		for _, p := range pools {
			byPool[p] = slices.Repeat([]prices.Life{{Price: p.Price, To: s.steps}}, len(p.Nodes))
		}
	} else {
		s.addPastNodes(byPool)
	}
	all = byPool[nil]
	open := slices.DeleteFunc(slices.Clone(pools), (*inventory.Pool).IsDedicated)
	if len(open) == 0 {
		open = pools
	}
	largest := slices.MaxFunc(open, func(a, b *inventory.Pool) int { return cmp.Compare(len(a.Nodes), len(b.Nodes)) })
	for _, p := range pools {
		all = append(all, byPool[p]...)
		counts := prices.BillOf(byPool[p], s.steps, past.Step).Nodes
		most := max(int(slices.Max(counts)), len(p.Nodes))
		limit := nodegroup.Limits{Min: 1, Max: max(min(2*most, mostPoolNodes), most)}
		least := min(max(int(slices.Min(counts)), 1), len(p.Nodes))
		if p == largest {
			limit.Min = min(least, mainPoolNodes)
		} else if p.IsDedicated() {
			limit.Min = min(least, dedicatedPoolNodes)
		}
		limits, fewest = append(limits, limit), append(fewest, least)
	}
	return all, limits, fewest
}

// noteShrinking adds a gap if the last day cost much less at its peak than an earlier one did at any time.
// No daily pattern does that, so the user has made a saving already.
func (s *scan) noteShrinking(today prices.Bill) {
	lastDay := max(s.steps-past.Day, 0)
	now := slices.Max(today.Hourly[lastDay:])
	for day := range slices.Chunk(today.Hourly[:lastDay], past.Day) {
		if before := slices.Min(day); now < shrunk*before {
			s.Gaps.Add(gap.ClusterShrank, "The nodes cost at most $%.2f an hour in the last day, and at least $%.2f in an earlier one. "+
				"Today's bill counts those that have gone, so a part of the saving may have been made already.", now, before)
			return
		}
	}
}

// addPastNodes puts those whose pool has gone under nil. The history has no types, so they get the cheapest of their size.
func (s *scan) addPastNodes(byPool map[*inventory.Pool][]prices.Life) {
	var unpriced []string
	for _, node := range s.history.Nodes {
		if node.To <= s.first || slices.Contains(s.cluster.Unpriced, node.Name) {
			continue
		}
		life, p := prices.Life{From: node.From - s.first, To: node.To - s.first}, s.cluster.PoolOf(node.Name)
		if p != nil {
			life.Price = p.Price
		} else if plan, found := s.Prices.Cheapest(node.Cores, node.Memory); found && !s.cluster.LeavesOut(node.Name) {
			life.Price = plan.PriceIn(s.cluster.Region)
		} else {
			unpriced = append(unpriced, node.Name)
			continue
		}
		byPool[p] = append(byPool[p], life)
	}
	if len(unpriced) > 0 {
		s.Gaps.Add(gap.UnpricedNode, "Nodes in the history such as %s (%d in all) are of another cluster or of no known type, and are left out of today's bill.", unpriced[0], len(unpriced))
	}
}
