package scaledown

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// unneededNodes drains the nodes whose pods fit on the others: those that are unready, released
// or under the utilization threshold. It tries them all together, as they compete for the same room.
type unneededNodes struct{}

// dueSoon is how far ahead nodes compete for the spare room. A due node is kept for another hour if one
// with fewer pods can go this soon: that costs a few minutes of a node, and saves restarting its pods.
const dueSoon = 20 * time.Minute

// candidate is a node that only its pods' need for room could keep.
type candidate struct {
	*node
	cause       marks.Cause
	utilization float64
	// window is zero unless the node has pods that their owner replaces, and so waits for nothing but its paid hour.
	window paidhour.Window
	// restarts is how many pods would have to start elsewhere, for a node that is due soon. Otherwise it is -1.
	restarts int
	// discount is the share of its price that its monthly cap waives.
	discount float64
}

func (u unneededNodes) apply(p *pass) {
	var expected int64
	if len(p.Layout.Reservations) > 0 {
		expected = p.history.recurring.observe(p.view.Now, ordinaryCPU(p))
	}
	if candidates := u.candidates(p); len(candidates) > 0 {
		removable, moves := tryRemoving(p, candidates, expected)
		p.plan.Unneeded = len(removable)
		u.drainDue(p, removable)
		for m := range moves {
			if from := p.named(m.Cohort.Node); from != nil && from.draining() && from.drain().Started.Equal(p.drainStart()) {
				m.remember()
			}
		}
	}
	for _, n := range p.nodes {
		if n.Machine != nil {
			u.keepTimers(p, n)
		}
	}
}

// keepTimers stops the timers of a node that has turned out to be needed.
func (unneededNodes) keepTimers(p *pass, n *node) {
	switch n.verdict.Code {
	case verdict.UnneededTime, verdict.UnreadyTime, verdict.DelayAfterAdd, verdict.PaidHour, verdict.Queued, verdict.Draining:
	case verdict.OutsideWindow, verdict.DisruptionLimit, verdict.TightFit:
	case verdict.BudgetExhausted, verdict.LastReplica, verdict.CloudUnreachable, verdict.NotTried: // These come and go, and do not make a node needed.
	case verdict.JobRunning:
		n.Machine.Jobs.Start(p.view.Now)
	case verdict.NotDue:
		n.Machine.Unneeded.Stop()
	default:
		n.Machine.Unneeded.Stop()
		n.Machine.Jobs.Stop()
	}
}

// candidates lists the nodes to try, in order, and gives every other working node its reason to stay.
func (u unneededNodes) candidates(p *pass) (candidates []candidate) {
	for _, n := range p.nodes {
		if n.Group == nil || !n.Staying() {
			continue
		}
		c := candidate{node: n, cause: marks.CauseUnneeded, utilization: utilization(n, p.view.Now), restarts: -1, discount: paidhour.Discount(p.view, n.Node.Node)}
		switch {
		case n.State == cluster.Unready:
			c.cause = marks.CauseUnready
			n.Machine.Unready.Start(p.view.Now)
		case n.Released():
			c.cause = marks.CauseReleased
		case n.Has(placement.PodSet.HandsOver):
			if c.window = paidhour.NextWindow(p.Layout, n.Node, earlyStart); !c.window.Closes.IsZero() {
				c.restarts = runningPods(n)
			}
		case c.utilization == 0 && p.view.KeepPaidHour && len(p.Layout.Reservations) > 0 && paidhour.Due(p.Layout, n.Node, earlyStart).Sub(p.view.Now) <= dueSoon:
			c.restarts = 0
		}
		if n.verdict = u.reasonToStay(p, c); n.verdict.Code == "" {
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(min(a.rank(), 2), min(b.rank(), 2)), // The policy cannot put a node before an unready or a released one.
			cmp.Compare(a.Advice.Rank, b.Advice.Rank),
			cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(a.discount, b.discount),
			cmp.Compare(a.restarts, b.restarts),
			a.window.Closes.Compare(b.window.Closes),
			a.unneededSince(p.view.Now).Compare(b.unneededSince(p.view.Now)),
			cmp.Compare(a.utilization, b.utilization),
			cmp.Compare(b.Group.Template.HourlyCost, a.Group.Template.HourlyCost),
			cmp.Compare(b.Index, a.Index))
	})
	return candidates
}

// unneededSince puts a new candidate after those that have waited, so that it does not restart their timers.
func (c candidate) unneededSince(now time.Time) time.Time {
	if c.Machine.Unneeded.Running() {
		return c.Machine.Unneeded.Since()
	}
	return now
}

func (c candidate) rank() int {
	switch {
	case c.cause == marks.CauseUnready:
		return 0
	case c.cause == marks.CauseReleased:
		return 1
	case c.restarts >= 0:
		return 2
	case c.Machine.Unneeded.Running():
		return 3 // Putting these before new candidates keeps the choice the same from scan to scan.
	}
	return 4
}

// reasonToStay is why a node is not even tried, or zero.
func (unneededNodes) reasonToStay(p *pass, c candidate) verdict.Reason {
	if reason := p.held(c.node); reason.Code != "" {
		return reason
	}
	if c.Replaced {
		return verdict.Reason{Code: verdict.Consolidating, Subject: "to be replaced"}
	}
	if c.Replacement {
		return verdict.Reason{Code: verdict.Consolidating, Subject: "a replacement"}
	}
	if c.cause == marks.CauseUnneeded && c.utilization >= p.view.Threshold && c.utilization > 0 {
		if i := slices.IndexFunc(c.Placed, func(pods placement.PodSet) bool { return pods.Reserved() && !pods.HandsOver() }); i >= 0 {
			return neededBy(c.Placed[i].Reservation)
		}
		return verdict.Reason{Code: verdict.Utilized}
	}
	if reason := p.blocked(c.node); reason.Code != "" {
		return reason
	}
	if p.minimums.keeps(c.node) {
		return verdict.Reason{Code: verdict.MinimumSize}
	}
	if until := paidhour.FreeUntil(p.view, c.Node.Node); !until.IsZero() && c.cause == marks.CauseUnneeded && c.TakesPods() && !limitReached(p) {
		return verdict.Reason{Code: verdict.MonthlyCap, Until: until}
	}
	// These nodes stay out of the trial until they are due. They would use up room that a due node needs.
	if c.cause == marks.CauseReleased {
		if due := paidhour.Due(p.Layout, c.Node, 0); due.After(p.view.Now) {
			return verdict.Reason{Code: verdict.PaidHour, Subject: string(marks.CauseReleased), Until: due}
		}
	}
	if c.window.Opens.Sub(p.view.Now) > dueSoon {
		return verdict.Reason{Code: verdict.NotDue, Until: c.window.Opens}
	}
	return verdict.Reason{}
}

// limitReached reports whether the node or cost limit rules out some type. A node that is kept only because it is free would then be in the way.
func limitReached(p *pass) bool {
	return p.Limits.Nodes == 0 || slices.ContainsFunc(p.view.Groups, func(g *cluster.Group) bool { return g.Template.HourlyCost > p.Limits.HourlyCost+costSlack })
}

func runningPods(n *node) (count int) {
	for _, pods := range n.Placed {
		if pods.Bound() {
			count += pods.Count
		}
	}
	return count
}

func neededBy(r *placement.Reservation) verdict.Reason {
	return verdict.Reason{Code: verdict.Reserved, Subject: r.Owner}
}

// utilization is the larger of a node's shares of CPU and memory in use, or 0 if no pod but a daemon counts.
// Stuck pods, and those that their owner replaces itself, never count. Other spare pods count only where their owner has the
// node to itself, since it is then quoted the node's price and can choose to release it.
func utilization(n *node, now time.Time) float64 {
	used, size := n.Room.Requested(), n.Room.Allocatable()
	occupied := false
	for _, pods := range n.Placed {
		if pods.HandsOver() {
			used = used.Plus(pods.Shape.Requests(), -pods.Count)
		} else {
			occupied = true
		}
	}
	for _, spare := range n.Spare {
		another := func(pods placement.PodSet) bool { return pods.Reservation != spare.Reservation }
		if spare.Reserved() && !spare.HandsOver() && !slices.ContainsFunc(n.Placed, another) {
			used, occupied = used.Plus(spare.Shape.Requests(), spare.Count), true
		}
	}
	if !occupied {
		return 0
	}
	for _, cohort := range n.Cohorts {
		if !cohort.Class.Leaving || cohort.Class.Daemon {
			continue
		}
		for _, pod := range cohort.Pods {
			if census.IsStuck(pod, now) {
				used = used.Plus(cohort.Class.Shape.Requests(), -1)
			}
		}
	}
	return max(used.ShareOf(size), 1e-9)
}

// drainDue begins the drains of the removable nodes whose time has come.
func (u unneededNodes) drainDue(p *pass, removable []candidate) {
	for _, c := range removable {
		p.addBacklog(c.node)
	}
	for _, c := range removable {
		if c.verdict = cmp.Or(u.reasonToWait(p, c, len(removable)), p.awaitsTurn(c.cause)); c.verdict.Code != "" {
			continue
		}
		if p.drains >= p.maxDrains(c.cause) || p.evictor.budgetTaken(c.node) {
			c.verdict = verdict.Reason{Code: verdict.Queued}
			continue
		}
		if c.verdict = p.tooTight(c.node, c.cause); c.verdict.Code == "" {
			p.beginDrain(c.node, c.cause)
		}
	}
}

// reasonToWait is what one of so many removable nodes is still waiting for, or zero.
func (unneededNodes) reasonToWait(p *pass, c candidate, removable int) verdict.Reason {
	now := p.view.Now
	switch {
	case c.window.Opens.After(now):
		return verdict.Reason{Code: verdict.NotDue, Until: c.window.Opens}
	case c.cause == marks.CauseReleased || !c.window.Closes.IsZero():
		return verdict.Reason{}
	case c.cause == marks.CauseUnready:
		if until := c.Machine.Unready.Since().Add(p.view.UnreadyTime); now.Before(until) {
			return verdict.Reason{Code: verdict.UnreadyTime, Until: until}
		}
		return verdict.Reason{}
	}
	if until := c.Machine.Unneeded.Start(now).Add(p.view.UnneededTime); now.Before(until) {
		return verdict.Reason{Code: verdict.UnneededTime, Until: until}
	}
	if until := p.delayAfterAddEnds(); now.Before(until) {
		return verdict.Reason{Code: verdict.DelayAfterAdd, Until: until}
	}
	if p.PodsWaitForLimit {
		return verdict.Reason{} // Its place is worth more than the rest of its hour.
	}
	// It starts earlier by as long as it may have to queue for its budgets, or for the cap on drains.
	alone, shared := paidhour.UsualDrain(p.Layout, c.Node, nil), paidhour.UsualDrain(p.Layout, c.Node, p.backlog)
	queueing := max(shared-alone, time.Duration((removable-1)/p.maxDrains(c.cause))*alone)
	if due := paidhour.Due(p.Layout, c.Node, earlyStart+queueing); due.After(now) {
		return verdict.Reason{Code: verdict.PaidHour, Subject: string(marks.CauseUnneeded), Until: due}
	}
	return verdict.Reason{}
}
