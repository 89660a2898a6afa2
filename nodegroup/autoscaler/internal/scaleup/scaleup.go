// Package scaleup decides which nodes to buy: the cheapest mix for the pods that have
// no room, and those that groups need for their minimum, within the limits and back-offs.
package scaleup

import (
	"iter"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// Decide plans the purchases for the unplaced pods, and adds the new nodes to the layout.
// Reserved pods that no node can be bought for then displace those of lower priorities.
func Decide(layout *placement.Layout, unplaced []*placement.Unplaced, history *History) *Plan {
	view := layout.View
	for _, boot := range view.Boots {
		if boot.Joined {
			history.bootSucceeded(view.Now, boot.Group)
		} else {
			history.bootFailed(view.Now, boot.Group, view.ProvisionTime)
		}
	}
	plan := &Plan{layout: layout, planned: make([][]plannedNode, len(view.Groups)), size: view.Size, hourlyCost: view.HourlyCost}
	b := &buyer{view: view, layout: layout, plan: plan, history: history, answers: make(map[*placement.Unplaced]answer, len(unplaced))}
	switch {
	case view.Frozen.Code != "":
		b.refuse(unplaced, "no node is bought while "+view.Frozen.String())
	case view.MayBuy():
		b.buy(b.withoutFutile(unplaced))
		if len(unplaced) > 0 {
			layout.Displace(unplaced)
			plan.PodsWaitForLimit = b.waitsForClusterLimit(unplaced)
		}
	}
	b.keepBuffer()
	b.report(unplaced)
	return plan
}

// buyer is the work of one call to Decide.
type buyer struct {
	view    *cluster.View
	layout  *placement.Layout
	plan    *Plan
	history *History
	answers map[*placement.Unplaced]answer
	// steps is the effort of its packings.
	steps int
}

// answer is what became of some unplaced pods.
type answer struct {
	// bought is how many of them get a new node, and group is that of one such node.
	bought int
	group  string
	// refusal is why nothing is bought for the others.
	refusal string
}

func (b *buyer) refuse(unplaced []*placement.Unplaced, why string) {
	for _, u := range unplaced {
		a := b.answers[u]
		a.refusal = why
		b.answers[u] = a
	}
}

func (b *buyer) buy(unplaced []*placement.Unplaced) {
	for _, g := range b.view.Groups {
		b.raiseToMinimum(g, unplaced)
	}
	// An owner that releases a node has chosen what is to replace it.
	chosen := func(u *placement.Unplaced) bool { return !u.HandsOver() || len(u.Reservation.Release) > 0 }
	byValue := len(unplaced) > 0 && !slices.ContainsFunc(unplaced, chosen) && b.layout.SharedByPlanners()
	for lastResort, barred := range b.tiers() {
		if byValue && !lastResort {
			b.buyCheapest(unplaced, pack.Without(b.goodValue(unplaced), barred))
		}
		b.buyCheapest(unplaced, pack.Without(b.plan.Options(b.history, lastResort), barred))
	}
}

// tiers opens the groups to a purchase step by step: in the policy's order, and then again with
// those of last resort. It yields whether those are open, and the groups that the policy still bars.
func (b *buyer) tiers() iter.Seq2[bool, []bool] {
	return func(yield func(bool, []bool) bool) {
		for _, lastResort := range []bool{false, true} {
			if lastResort && !slices.ContainsFunc(b.view.Groups, func(g *cluster.Group) bool { return b.history.lastResort(b.view.Now, g.ID) }) {
				return
			}
			for _, rank := range b.view.Ranks {
				if !yield(lastResort, b.view.RankedAfter(rank)) {
					return
				}
			}
		}
	}
}

// waitsForClusterLimit reports whether pods got no node although a group that could host them may still grow.
func (b *buyer) waitsForClusterLimit(unplaced []*placement.Unplaced) bool {
	for i, option := range b.plan.Options(b.history, true) {
		g := b.view.Groups[i]
		if option.Max > 0 && b.plan.available(g) == 0 && slices.ContainsFunc(unplaced, func(u *placement.Unplaced) bool {
			return u.Count > 0 && !b.history.futile[u.Shape].Active(b.view.Now) && templateFits(b.layout.Snapshot, g, u.Shape)
		}) {
			return true
		}
	}
	return false
}

// raiseToMinimum always replaces a dead machine that held a group at its minimum. That
// can happen only once in a provisioning time, so the back-off for its death does not delay it.
func (b *buyer) raiseToMinimum(g *cluster.Group, unplaced []*placement.Unplaced) {
	// The groups that share its minimum may hold enough between them.
	together := 0
	for _, other := range b.view.Groups {
		if other.Floor.Index == g.Floor.Index {
			together += b.plan.groupSize(other) - deadMachines(other)
		}
	}
	dead := deadMachines(g)
	lacking := min(g.Limits.Min-b.plan.groupSize(g)+dead, g.Floor.Nodes-together)
	refills := b.history.refillDue(g.ID, min(dead, lacking), lacking)
	if !b.view.EnforceMinSize {
		lacking = refills
	}
	if wait := b.history.Backoff(b.view.Now, g.ID); wait.Active(b.view.Now) && (refills == 0 || !wait.BootFailure) {
		return
	}
	for i := range min(lacking, b.plan.available(g)) {
		room := b.plan.addEmpty("minimum-", g)
		b.plan.add(g, room, "to keep the group's minimum size", plannedNode{refill: i < refills})
		for _, u := range unplaced {
			b.layout.Schedule(u, []*fit.Node{room})
		}
	}
}

func deadMachines(g *cluster.Group) (count int) {
	for _, n := range g.Nodes {
		if n.Dead() {
			count++
		}
	}
	return count
}

func (b *buyer) buyCheapest(unplaced []*placement.Unplaced, options []pack.Option) {
	batches := placement.Batches(unplaced)
	if len(batches) == 0 {
		return
	}
	index := placement.ByShape(unplaced)
	result := pack.Cheapest(b.layout.Snapshot, batches, options, b.limits())
	b.steps += result.Steps
	result = b.preferLarger(result, options, unplaced)
	for _, bought := range result.Nodes {
		n := b.plan.add(b.view.Groups[bought.Option], bought.Node, "for waiting pods", plannedNode{boughtFor: bought.Pods})
		for _, batch := range bought.Pods {
			b.assign(n, batch.Count, index[batch.Shape])
		}
	}
	limits := ""
	for _, left := range result.Left {
		why := "no node type can host it: " + left.Reason
		if len(b.view.Groups) == 0 {
			why = "there is no node group to buy from"
		} else if !left.Unhostable {
			if limits == "" {
				limits = b.plan.describeLimits(b.history)
			}
			why = limits
		}
		b.refuse(index[left.Shape], why)
	}
}

func (b *buyer) limits() pack.Limits {
	limits := b.plan.Limits()
	limits.StepsSpent = b.steps
	return limits
}

// assign shares out the places that the packing has on a new node among the pods of their shape.
func (b *buyer) assign(n *placement.Node, places int, unplaced []*placement.Unplaced) {
	for _, u := range unplaced {
		count := min(u.Count, places)
		if count == 0 {
			continue
		}
		b.layout.Assign(u, n, count)
		places -= count
		a := b.answers[u]
		a.bought, a.group = a.bought+count, n.Group.ID
		b.answers[u] = a
		if u.Reserved() {
			b.plan.purchase(n.Group).Why = "for the reservation of " + u.Reservation.Owner
		}
	}
}

// report fills in what the plan says of the pods.
func (b *buyer) report(unplaced []*placement.Unplaced) {
	plan := b.plan
	for _, u := range unplaced {
		if u.Cohort == nil || u.Cohort.Stage == census.Untried {
			continue
		}
		a, pods := b.answers[u], u.Cohort.Pods
		if a.bought > 0 {
			plan.Notices = append(plan.Notices, verdict.Notice{Pods: pods[:a.bought], Group: a.group, Message: "a node has been ordered for it"})
			if !u.Reserved() {
				plan.BoughtFor = append(plan.BoughtFor, u.Cohort.Class)
			}
		}
		if u.Count > 0 && a.refusal != "" {
			plan.Notices = append(plan.Notices, verdict.Notice{Pods: pods[len(pods)-u.Count:], Message: a.refusal})
		}
	}
}
