package scale

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/internal/pack"
)

// costSlack absorbs rounding in sums of prices.
const costSlack = 1e-9

// buy orders the cheapest nodes for the demands, and those that groups need for their minimum.
func (s *scan) buy(demands []*demand) {
	s.unmet = len(demands) > 0
	if s.frozen.Code != "" {
		for _, d := range demands {
			d.why = "no node is bought while " + s.frozen.String()
		}
		return
	}
	if s.paused {
		return
	}
	if len(demands) > 0 {
		demands = s.holdFutile(demands)
	}
	s.raiseToMinimum(demands)
	s.buyFrom(demands, false)
	if slices.ContainsFunc(s.groups, func(g *group) bool { return s.memory.distrusts(s.Now, g.ID) }) {
		s.buyFrom(demands, true)
	}
	s.unmet = len(s.out.Purchases) > 0
	for _, d := range demands {
		s.noteLoop(d)
	}
}

func (s *scan) buyFrom(demands []*demand, lastResort bool) {
	batches := batchesOf(demands)
	if len(batches) == 0 {
		return
	}
	index := byShape(demands)
	result := pack.Cheapest(s.snapshot, batches, s.options(lastResort), s.limits())
	for _, bought := range result.Nodes {
		n := s.plan(s.groups[bought.Option], bought.Node, "for waiting pods")
		n.boughtFor = bought.Pods
		for _, batch := range bought.Pods {
			s.assign(n, batch, index[batch.Shape])
		}
	}
	limits := ""
	for _, left := range result.Left {
		why := "no node type can host it: " + left.Reason
		if len(s.groups) == 0 {
			why = "there is no node group to buy from"
		} else if !left.Unhostable {
			if limits == "" {
				limits = s.describeLimits()
			}
			why = limits
		}
		for _, d := range index[left.Shape] {
			d.why = why
		}
	}
}

func batchesOf(demands []*demand) (batches []fit.Batch) {
	for _, d := range demands {
		if d.count > 0 {
			batches = append(batches, fit.Batch{Shape: d.shape, Count: d.count})
		}
	}
	return batches
}

// assign shares out pods that the packing put on a new node among the demands of their shape.
func (s *scan) assign(n *node, batch fit.Batch, demands []*demand) {
	for _, d := range demands {
		if count := min(d.count, batch.Count); count > 0 {
			s.satisfy(d, n, count)
			d.bought, d.boughtFrom = d.bought+count, n.group.ID
			batch.Count -= count
			if d.holder != nil {
				s.purchase(n.group).Why = "for the reservation of " + d.holder.Owner
			}
		}
	}
}

// options are the groups, in the scan's order.
func (s *scan) options(lastResort bool) []pack.Option {
	options := make([]pack.Option, len(s.groups))
	for i, g := range s.groups {
		options[i] = pack.Option{Group: g.ID, Template: g.Template}
		if !s.memory.backoff(s.Now, g.ID).active(s.Now) && (lastResort || !s.memory.distrusts(s.Now, g.ID)) {
			options[i].Max = max(g.Limits.Max-g.size, 0)
		}
	}
	return options
}

// limits is what may still be bought of all groups together.
func (s *scan) limits() pack.Limits {
	limits := pack.Unlimited
	if s.MaxNodes > 0 {
		limits.Nodes = max(s.MaxNodes-s.size, 0)
	}
	if s.MaxHourlyCost > 0 {
		limits.HourlyCost = max(s.MaxHourlyCost-s.hourlyCost, 0)
	}
	return limits
}

// available is how many nodes the group, node and cost limits allow a group to add.
func (s *scan) available(g *group) int {
	limits := s.limits()
	count := min(g.Limits.Max-g.size, limits.Nodes)
	if price := g.Template.HourlyCost; price > 0 && float64(count)*price > limits.HourlyCost+costSlack {
		count = int((limits.HourlyCost + costSlack) / price)
	}
	return max(count, 0)
}

func (s *scan) describeLimits() string {
	if b := s.memory.Account; b.active(s.Now) {
		return "no node can be bought before " + b.Until.Format(time.RFC3339) + ": " + b.Reason
	}
	if s.limits().Nodes == 0 {
		return fmt.Sprintf("the cluster is at its limit of %d nodes", s.MaxNodes)
	}
	var limits []string
	for _, g := range s.groups {
		switch b := s.memory.backoff(s.Now, g.ID); {
		case b.active(s.Now):
			limits = append(limits, g.ID+" is backed off until "+b.Until.Format(time.RFC3339)+" ("+b.Reason+")")
		case g.size >= g.Limits.Max:
			limits = append(limits, fmt.Sprintf("%s is at its maximum size of %d", g.ID, g.Limits.Max))
		case s.available(g) == 0:
			limits = append(limits, fmt.Sprintf("%s would pass the limit of $%g an hour", g.ID, s.MaxHourlyCost))
		}
	}
	return "no type that could host it can be bought: " + strings.Join(limits, "; ")
}

// plan adds a node that the snapshot already has to this scan's purchases.
func (s *scan) plan(g *group, room *fit.Node, why string) *node {
	n := &node{name: room.Name(), index: len(s.nodes), group: g, state: planned, room: room}
	n.instance.Created = s.Now
	s.nodes, g.nodes, s.byRoom[room] = append(s.nodes, n), append(g.nodes, n), n
	g.size++
	s.size++
	s.hourlyCost += g.Template.HourlyCost
	s.lastAdded = s.Now
	purchase := s.purchase(g)
	if purchase.Count == 0 {
		purchase.Why = why
	}
	purchase.Count++
	purchase.nodes = append(purchase.nodes, n)
	return n
}

func (s *scan) purchase(g *group) *Purchase {
	i := slices.IndexFunc(s.out.Purchases, func(p Purchase) bool { return p.Group == g.ID })
	if i < 0 {
		i = len(s.out.Purchases)
		s.out.Purchases = append(s.out.Purchases, Purchase{Group: g.ID})
	}
	return &s.out.Purchases[i]
}

// raiseToMinimum always replaces a dead machine that held a group at its minimum. As that
// is tried only once in a provisioning time, the back-off for its death does not delay it.
func (s *scan) raiseToMinimum(demands []*demand) {
	for _, g := range s.groups {
		dead := 0
		for _, n := range g.nodes {
			if (n.state == failed || n.state == lost) && (n.object != nil || s.abandoned(n) == "") {
				dead++
			}
		}
		lacking := g.Limits.Min - g.size + dead
		owed := s.memory.owed(g.ID, min(dead, lacking), lacking)
		if !s.EnforceMinSize {
			lacking = owed
		}
		if b := s.memory.backoff(s.Now, g.ID); b.active(s.Now) && (owed == 0 || !b.BootFailure) {
			continue
		}
		for range min(lacking, s.available(g)) {
			room := s.snapshot.AddTemplate("minimum-"+strconv.Itoa(s.snapshot.Added()), g.Template)
			s.plan(g, room, "to keep the group's minimum size").refill = owed > 0
			owed--
			for _, d := range demands {
				s.schedule(d, []*fit.Node{room})
			}
		}
	}
}
