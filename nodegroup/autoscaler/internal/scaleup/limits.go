package scaleup

import (
	"fmt"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
)

// groupSize counts a group's machines and its planned nodes.
func (p *Plan) groupSize(g *cluster.Group) int { return len(g.Instances) + len(p.planned[g.Index]) }

// Limits is what may still be bought of all groups together.
func (p *Plan) Limits() pack.Limits {
	view, limits := p.layout.View, pack.Unlimited
	if view.MaxNodes > 0 {
		limits.Nodes = max(view.MaxNodes-p.size, 0)
	}
	if view.MaxHourlyCost > 0 {
		limits.HourlyCost = max(view.MaxHourlyCost-p.hourlyCost, 0)
	}
	return limits
}

// Options is what may still be bought of each group, in the view's order. It allows nothing
// of a group that is backed off, or of one that is a last resort unless that is asked for.
func (p *Plan) Options(history *History, lastResort bool) []pack.Option {
	view := p.layout.View
	options := make([]pack.Option, len(view.Groups))
	for i, g := range view.Groups {
		options[i] = pack.Option{Group: g.ID, Template: g.Template}
		if !history.Backoff(view.Now, g.ID).Active(view.Now) && (lastResort || !history.lastResort(view.Now, g.ID)) {
			options[i].Max = max(g.Limits.Max-p.groupSize(g), 0)
		}
	}
	return options
}

// available is how many nodes the group, node and cost limits allow a group to add.
func (p *Plan) available(g *cluster.Group) int {
	limits := p.Limits()
	count := min(g.Limits.Max-p.groupSize(g), limits.Nodes)
	if price := g.Template.HourlyCost; price > 0 && float64(count)*price > limits.HourlyCost+costSlack {
		count = int((limits.HourlyCost + costSlack) / price)
	}
	return max(count, 0)
}

// Supply lists the groups that could still be bought from.
func (p *Plan) Supply(history *History) []cluster.Supply {
	view := p.layout.View
	if view.Frozen.Code != "" {
		return nil
	}
	supply := make([]cluster.Supply, 0, len(view.Groups))
	for _, g := range view.Groups {
		if available := p.available(g); available > 0 && !history.Backoff(view.Now, g.ID).Active(view.Now) {
			supply = append(supply, cluster.Supply{Group: g, Available: available, LastResort: history.lastResort(view.Now, g.ID)})
		}
	}
	return supply
}

// describeLimits tells a waiting pod which limits and back-offs are in the way.
func (p *Plan) describeLimits(history *History) string {
	view := p.layout.View
	if b := history.Account; b.Active(view.Now) {
		return "no node can be bought before " + b.Until.Format(time.RFC3339) + ": " + b.Reason
	}
	if p.Limits().Nodes == 0 {
		return fmt.Sprintf("the cluster is at its limit of %d nodes", view.MaxNodes)
	}
	var limits []string
	for _, g := range view.Groups {
		switch b := history.Backoff(view.Now, g.ID); {
		case b.Active(view.Now):
			limits = append(limits, g.ID+" is backed off until "+b.Until.Format(time.RFC3339)+" ("+b.Reason+")")
		case p.groupSize(g) >= g.Limits.Max:
			limits = append(limits, fmt.Sprintf("%s is at its maximum size of %d", g.ID, g.Limits.Max))
		case p.available(g) == 0:
			limits = append(limits, fmt.Sprintf("%s would pass the limit of $%g an hour", g.ID, view.MaxHourlyCost))
		}
	}
	return "no type that could host it can be bought: " + strings.Join(limits, "; ")
}
