package scaledown

import (
	"fmt"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// maxReplaced bounds the nodes that one consolidation disturbs.
	maxReplaced = 20
	// A node can be replaced if its drain is due within paidSpan of a replacement's arrival.
	// The order waits until the first of them is due within paidSlack of it.
	paidSpan  = 12 * time.Minute
	paidSlack = 5 * time.Minute
	// searchAgain is when a search that found nothing is repeated although nothing seems to have changed.
	searchAgain = 10 * time.Minute
	// steeringTurn is the time allowed for filling one node.
	steeringTurn = time.Minute
	// A consolidation that fails holds back the next for between firstRetry and longestRetry.
	firstRetry   = time.Hour
	longestRetry = 24 * time.Hour
)

// consolidation replaces nodes by cheaper ones or, near the node limit, by fewer.
// It buys the new nodes first, and drains the old ones when those are usable.
type consolidation struct{}

// consolidationState is the consolidation under way, and what is remembered of the last.
type consolidationState struct {
	// Replacing is empty unless one is under way.
	cluster.Replacing
	DrainAt  time.Time `json:"drainAt,omitzero"`
	Draining bool      `json:"draining,omitempty"`
	// Before is the cluster as the last one found it. With the same pods, another may
	// begin only from a lower cost or fewer nodes, so that they cannot go on for ever.
	Before summary `json:"before,omitzero"`
	// Backoff follows a failure.
	Backoff backoff.Backoff `json:"rest,omitzero"`
}

// summary adds up the pods and the nodes, except those that are left to a planner.
type summary struct {
	Pods       int     `json:"pods"`
	MilliCPU   int64   `json:"milliCPU"`
	Memory     int64   `json:"memory"`
	HourlyCost float64 `json:"hourlyCost"`
	Nodes      int     `json:"nodes,omitempty"`
}

// cheaperThan breaks a tie by the number of nodes.
func (s summary) cheaperThan(other summary) bool {
	return s.HourlyCost < other.HourlyCost-costSlack || s.HourlyCost <= other.HourlyCost+costSlack && s.Nodes < other.Nodes
}

// oldNode is a node that a consolidation could replace.
type oldNode struct {
	*node
	due time.Time
	// urgent is true if a replacement must be ordered now to be in time for it.
	urgent bool
	// price is its hourly cost, less what its monthly cap waives.
	price, waste float64
}

func (c consolidation) apply(p *pass) {
	p.history.peaks.observe(p.view.Now, p.Layout.Reservations)
	switch state := &p.history.Consolidation; {
	case p.view.CloudUnreachable || p.view.OrderInDoubt:
	case len(state.Old) > 0 && state.Draining:
		// Old nodes wait for their turn, but not for another window: unneededNodes then removes what is too much.
		waits := c.drainNext(p) && p.view.InWindow(p.view.Now)
		if !waits && !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Replaced && n.draining() }) {
			c.end(p, !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Replaced && !n.deleting() }))
		}
	case len(state.Old) > 0:
		c.awaitReplacements(p)
	case p.view.Consolidate && c.clusterIsQuiet(p) && !state.Backoff.Active(p.view.Now):
		c.search(p)
	}
}

// end leaves any nodes that are now too many to unneededNodes.
func (consolidation) end(p *pass, succeeded bool) {
	old := p.history.Consolidation
	var next consolidationState
	if old.Draining {
		next.Before = old.Before
	}
	if !succeeded {
		next.Backoff = old.Backoff.Extended(p.view.Now, firstRetry, longestRetry, "")
	}
	p.history.Consolidation, p.history.Unsaved = next, true
}

func (c consolidation) awaitReplacements(p *pass) {
	var arrived, coming int
	for _, n := range p.nodes {
		if n.Replacement && n.State == cluster.Usable {
			arrived++
		} else if n.Replacement && n.State == cluster.Upcoming {
			coming++
		}
	}
	switch state := &p.history.Consolidation; {
	case !p.view.Consolidate || p.view.Frozen.Code != "" || arrived+coming == 0 || p.view.WindowOpens().Sub(p.view.Now) > p.Lead+paidSpan:
		c.end(p, false)
	case coming > 0 || p.view.Now.Before(state.DrainAt):
	case outgrown(p, c.undrained(p)):
		c.end(p, false)
	default:
		if waits := c.drainNext(p); !waits || slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Replaced && n.draining() }) {
			state.Draining, p.history.Unsaved = true, true
		}
	}
}

// undrained lists the old nodes whose drain could begin.
func (c consolidation) undrained(p *pass) []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return !n.Replaced || !c.replaceable(p, n) })
}

// drainNext begins the drains of as many old nodes as the operator's limits allow, and reports whether others wait for those limits.
func (c consolidation) drainNext(p *pass) (waits bool) {
	old := c.undrained(p)
	if outgrown(p, old) {
		return false
	}
	for _, n := range old {
		p.addBacklog(n)
	}
	for _, n := range old {
		if reason := p.awaitsTurn(marks.CauseReplaced); reason.Code != "" {
			n.verdict, waits = reason, true
		} else if p.aboveMinimum(n.Group) > 0 {
			p.beginDrain(n, marks.CauseReplaced)
		}
	}
	return waits
}

// inWindow reports whether a node's drain could begin once it is due and replacements have arrived, and end inside the disruption window.
func (consolidation) inWindow(p *pass, n oldNode, arrival time.Time) bool {
	if len(p.view.Windows) == 0 {
		return true
	}
	begin := arrival.Add(max(n.due.Sub(arrival), 0))
	return p.view.InWindow(begin) && p.view.InWindow(begin.Add(paidhour.UsualDrain(p.Layout, n.Node, nil)))
}

// steeringTime is how long a replaced node's last pods may have to wait for their turn, as a steered drain fills one node at a time.
func steeringTime(p *pass, cause marks.Cause) (total time.Duration) {
	if cause != marks.CauseReplaced {
		return 0
	}
	for _, n := range p.nodes {
		if n.Replacement || n.Machine != nil && len(n.Machine.Incoming) > 0 {
			total += steeringTurn
		}
	}
	return max(total-steeringTurn, 0)
}

// clusterIsQuiet reports whether nothing is being bought, booted or removed.
func (consolidation) clusterIsQuiet(p *pass) bool {
	return p.view.MayBuy() && !p.Buying && p.plan.Again == 0 && p.plan.Unneeded == 0 && p.view.Health.Booting == 0 &&
		!p.view.Now.Before(p.delayAfterAddEnds())
}

// replaceable leaves out the nodes that pods are about to start on. Room that is merely reserved can move.
func (consolidation) replaceable(p *pass, n *node) bool {
	return n.Group != nil && n.State == cluster.Usable && !leftToPlanner(n) &&
		!slices.ContainsFunc(n.Placed, func(pods placement.PodSet) bool { return pods.Cohort != nil && !pods.Bound() }) &&
		p.held(n).Code == "" && p.blocked(n).Code == ""
}

// oldNodes lists the nodes that a replacement ordered now would be in time for.
func (c consolidation) oldNodes(p *pass) (nodes []oldNode, urgent int) {
	arrival := p.view.Now.Add(p.Lead)
	for _, n := range p.nodes {
		if n.Machine == nil || p.view.Now.Sub(n.Machine.Joined.Since()) < p.view.UnneededTime || !c.replaceable(p, n) || n.Has(lacksSuccessors) {
			continue
		}
		old := oldNode{node: n, due: paidhour.Due(p.Layout, n.Node, 0), urgent: true}
		if old.price = n.Group.Template.HourlyCost * (1 - paidhour.Discount(p.view, n.Node.Node)); old.price == 0 || !c.inWindow(p, old, arrival) {
			continue
		}
		slack := old.due.Sub(arrival)
		if paidhour.NextWindow(p.Layout, n.Node, 0).Closes.IsZero() {
			if slack > 0 {
				continue // The replacement would arrive before the disruption window opens.
			}
		} else if old.urgent = slack <= paidSlack; slack < time.Minute || slack > paidSpan {
			continue
		}
		if nodes = append(nodes, old); old.urgent {
			urgent++
		}
	}
	return nodes, urgent
}

func summarize(nodes []*node) (sum summary) {
	for _, n := range nodes {
		if n.Group != nil && !leftToPlanner(n) {
			sum.HourlyCost += n.Group.Template.HourlyCost
			sum.Nodes++
		}
		for _, pods := range n.Placed {
			if requests := pods.Shape.Requests(); !pods.Pinned() {
				sum.Pods += pods.Count
				sum.MilliCPU += int64(pods.Count) * requests.MilliCPU
				sum.Memory += int64(pods.Count) * requests.Memory
			}
		}
	}
	return sum
}

// search begins a consolidation if one pays. Packing is costly, so it is not repeated while nothing changes.
func (c consolidation) search(p *pass) {
	nodes, urgent := c.oldNodes(p)
	if urgent == 0 {
		return
	}
	now, before := summarize(p.nodes), p.history.Consolidation.Before
	samePods := now.Pods == before.Pods && now.MilliCPU == before.MilliCPU && now.Memory == before.Memory
	if samePods && !now.cheaperThan(before) {
		return
	}
	s, this := &p.history.search, circumstances{now, len(nodes), urgent}
	waited := p.view.Now.Sub(s.began)
	resume := len(s.attempts) > 0 && waited < searchAgain
	if !resume && (waited < min(time.Minute, p.view.UnneededTime) || this == s.circumstances && waited < searchAgain) {
		return
	}
	m := newMarket(p)
	if !resume {
		*s = search{circumstances: this, began: p.view.Now, attempts: planAttempts(p, m, nodes)}
	}
	if best := s.advance(p, m, nodes); best != nil {
		c.begin(p, best, now)
	}
}

func (consolidation) begin(p *pass, best *swap, before summary) {
	state := &p.history.Consolidation
	state.Before, state.DrainAt, p.history.Unsaved = before, best.old[0].due, true
	for _, old := range best.old {
		old.verdict = verdict.Reason{Code: verdict.Consolidating, Subject: "to be replaced"}
		p.plan.Replaced = append(p.plan.Replaced, old.Node)
		if state.Old = append(state.Old, old.Instance.ID); old.due.Before(state.DrainAt) {
			state.DrainAt = old.due
		}
	}
	state.DrainAt = state.DrainAt.Add(-earlyStart).UTC()
	for _, bought := range best.bought {
		bought.Why = fmt.Sprintf("to replace %d dearer nodes, and save $%.3f an hour", len(best.old), best.saving)
		if best.freed > 0 {
			bought.Why = fmt.Sprintf("to replace %d smaller nodes, and leave room under the limit of %d nodes", len(best.old), p.view.MaxNodes)
		}
		p.plan.Replacements = append(p.plan.Replacements, bought)
	}
	for _, m := range best.moves {
		m.remember()
	}
}
