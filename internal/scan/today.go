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
	// mainPoolNodes is what the largest pool keeps, unless it has had fewer.
	mainPoolNodes = 3
	// mostPoolNodes is LKE's limit on the standard tier.
	mostPoolNodes = 100
)

// today returns the machines as they ran, and limits for each pool.
func (s *scan) today() (all []prices.Life, limits []nodegroup.Limits) {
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
	largest := slices.MaxFunc(pools, func(a, b *inventory.Pool) int { return cmp.Compare(len(a.Nodes), len(b.Nodes)) })
	for _, p := range pools {
		all = append(all, byPool[p]...)
		counts := prices.BillOf(byPool[p], s.steps, past.Step).Nodes
		most := max(int(slices.Max(counts)), len(p.Nodes))
		limit := nodegroup.Limits{Min: 1, Max: max(min(2*most, mostPoolNodes), most)}
		if p == largest {
			limit.Min = min(max(int(slices.Min(counts)), 1), len(p.Nodes), mainPoolNodes)
		}
		limits = append(limits, limit)
	}
	return all, limits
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
		} else if plan, found := s.Prices.Cheapest(node.Cores, node.Memory); found && s.cluster.MayHaveHad(node.Name) {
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
