package scale

import (
	"cmp"
	"slices"
	"time"
)

// candidate is a node that nothing but its pods' need for room keeps.
type candidate struct {
	*node
	cause       Cause
	utilization float64
	// opens and closes are the drain's window, for a node that goes as its paid hour ends with no other wait.
	opens, closes time.Time
}

// shrink finds the nodes that the cluster can do without, all together, and drains
// those whose time has come. It leaves the picture as it found it, for the quotes.
func (s *scan) shrink() {
	if candidates := s.candidates(); len(candidates) > 0 {
		trial := s.newTrial()
		trial.seatStandIns()
		removable := trial.removable(candidates)
		trial.end()
		s.out.Unneeded = len(removable)
		s.drainDueNodes(removable)
		trial.keepRoutes()
	}
	for _, n := range s.nodes {
		switch n.reason.Code {
		case UnneededTime, UnreadyTime, DelayAfterAdd, PaidHour, Queued, Draining:
		case BudgetExhausted, CloudUnreachable: // These come and go, and do not make a node needed.
		default:
			if n.record != nil {
				n.record.unneededSince = time.Time{}
			}
		}
	}
}

// candidates gives every other working node its reason to stay.
func (s *scan) candidates() (candidates []candidate) {
	for _, n := range s.nodes {
		if n.group == nil || !n.staying() {
			continue
		}
		c := candidate{node: n, cause: CauseUnneeded, utilization: utilization(n)}
		if n.state == unready {
			c.cause = CauseUnready
			since(&n.record.unreadySince, s.Now)
		} else if len(n.releasedBy) > 0 {
			c.cause = CauseReleased
		} else if n.hasHandoverPods() {
			c.opens, c.closes = s.drainWindow(n, earlyStart)
		}
		if n.reason = s.keeps(c); n.reason.Code == "" {
			candidates = append(candidates, c)
		}
	}
	// Nodes that are already counting down go first, so that the choice holds from scan to scan.
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.rank(), b.rank()),
			a.closes.Compare(b.closes),
			a.record.unneededSince.Compare(b.record.unneededSince),
			cmp.Compare(a.utilization, b.utilization),
			cmp.Compare(b.group.Template.HourlyCost, a.group.Template.HourlyCost),
			cmp.Compare(b.index, a.index))
	})
	return candidates
}

func (c candidate) rank() int {
	switch {
	case c.cause == CauseUnready:
		return 0
	case c.cause == CauseReleased:
		return 1
	case !c.closes.IsZero():
		return 2
	case !c.record.unneededSince.IsZero():
		return 3
	}
	return 4
}

// held is why the autoscaler leaves a node alone whatever runs on it, or zero.
func (s *scan) held(n *node) Reason {
	switch {
	case !s.ScaleDown:
		return Reason{Code: ScaleDownDisabled}
	case s.frozen.Code != "":
		return s.frozen
	case s.UnreadReservation != "":
		return Reason{Code: NewerVersion, Subject: "the reservation in " + s.UnreadReservation}
	case IsKept(n.object):
		return Reason{Code: Annotated}
	case s.Now.Before(n.record.resting.Until):
		return n.record.resting
	}
	return Reason{}
}

func (s *scan) keeps(c candidate) Reason {
	if reason := s.held(c.node); reason.Code != "" {
		return reason
	}
	if c.replaced {
		return Reason{Code: Consolidating, Subject: "to be replaced"}
	}
	if c.replacement {
		return Reason{Code: Consolidating, Subject: "a replacement"}
	}
	if c.cause == CauseUnneeded && c.utilization >= s.Threshold && c.utilization > 0 {
		if i := slices.IndexFunc(c.tenants, func(t tenant) bool { return t.holder != nil && !t.holder.handsOver() }); i >= 0 {
			return Reason{Code: Reserved, Subject: c.tenants[i].holder.Owner}
		}
		return Reason{Code: Utilized}
	}
	if reason := s.blocked(c.node); reason.Code != "" {
		return reason
	}
	if c.group.staying <= c.group.Limits.Min {
		return Reason{Code: MinimumSize}
	}
	if c.cause == CauseReleased {
		if due := s.drainDue(c.node, 0); due.After(s.Now) {
			return Reason{Code: PaidHour, Subject: string(CauseReleased), Until: due}
		}
	}
	// A node that is not due stays out of the trial, where it would use up room that a due one needs.
	if c.opens.After(s.Now) {
		return Reason{Code: NotDue, Until: c.opens}
	}
	return Reason{}
}

// utilization is the larger of a node's shares of CPU and memory in use, or 0 if it has only DaemonSets.
// Spare pods count only where their owner is quoted the node's price, and so can choose to release it.
// Pods that their owner replaces itself never count.
func utilization(n *node) float64 {
	used, size := n.room.Requested(), n.room.Allocatable()
	occupied := false
	for _, t := range n.tenants {
		if !t.holder.handsOver() {
			occupied = true
			continue
		}
		requests := t.shape.Requests()
		used.MilliCPU -= int64(t.count) * requests.MilliCPU
		used.Memory -= int64(t.count) * requests.Memory
	}
	for _, l := range n.lodgers {
		if l.holder != nil && !l.holder.handsOver() && !slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.holder != l.holder }) {
			requests := l.cohort.Class.Shape.Requests()
			used.MilliCPU += int64(l.count) * requests.MilliCPU
			used.Memory += int64(l.count) * requests.Memory
			occupied = true
		}
	}
	if !occupied {
		return 0
	}
	return max(float64(used.MilliCPU)/float64(max(size.MilliCPU, 1)), float64(used.Memory)/float64(max(size.Memory, 1)), 1e-9)
}

func (s *scan) drainDueNodes(removable []candidate) {
	slots := s.atOnce()
	for _, n := range s.nodes {
		if n.state == draining {
			slots--
		}
	}
	for _, c := range removable {
		s.addBacklog(c.node)
	}
	for _, c := range removable {
		if c.reason = s.wait(c, len(removable)); c.reason.Code != "" {
			continue
		}
		if slots <= 0 || s.budgetSpent(c.node) {
			c.reason = Reason{Code: Queued}
			continue
		}
		slots--
		s.beginDrain(c.node, c.cause)
	}
}

func (s *scan) addBacklog(n *node) {
	for _, cohort := range n.cohorts {
		if b := s.notes[cohort.Class.Slot].budget; b != nil && mustLeave(cohort.Class) {
			b.backlog += len(cohort.Pods)
		}
	}
}

// wait is what a removable node is still waiting for, or zero.
func (s *scan) wait(c candidate, removable int) Reason {
	switch c.cause {
	case CauseReleased:
		return Reason{}
	case CauseUnready:
		if until := c.record.unreadySince.Add(s.UnreadyTime); s.Now.Before(until) {
			return Reason{Code: UnreadyTime, Until: until}
		}
		return Reason{}
	}
	if !c.closes.IsZero() {
		return Reason{}
	}
	if until := since(&c.record.unneededSince, s.Now).Add(s.UnneededTime); s.Now.Before(until) {
		return Reason{Code: UnneededTime, Until: until}
	}
	if until := s.lastAdded.Add(s.DelayAfterAdd); s.Now.Before(until) {
		return Reason{Code: DelayAfterAdd, Until: until}
	}
	if due := s.drainDue(c.node, earlyStart+s.queueTime(c.node, removable)); due.After(s.Now) {
		return Reason{Code: PaidHour, Subject: string(CauseUnneeded), Until: due}
	}
	return Reason{}
}

// budgetSpent reports whether other drains have first call on a budget that the node's needs.
func (s *scan) budgetSpent(n *node) bool {
	for _, cohort := range n.cohorts {
		if s.handover(n, cohort.Class) > 0 {
			continue // Its owner replaces these pods, which takes nothing from a budget.
		}
		if b := s.notes[cohort.Class.Slot].budget; b != nil && b.claimed > 0 && b.claimed >= b.Allowed && mustLeave(cohort.Class) {
			return true
		}
	}
	return false
}
