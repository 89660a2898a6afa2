package scale

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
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
	firstRest   = time.Hour
	lastRest    = 24 * time.Hour
)

// consolidation is the replacement of some nodes by cheaper ones, and what is remembered of the last.
type consolidation struct {
	// Old is empty unless one is under way.
	Old      []nodegroup.InstanceID `json:"old,omitempty"`
	New      []nodegroup.InstanceID `json:"new,omitempty"`
	DrainAt  time.Time              `json:"drainAt,omitzero"`
	Draining bool                   `json:"draining,omitempty"`
	// Before is the cluster as the last one found it. With the same pods, another may
	// begin only from a lower cost, so that there is an end to them.
	Before situation `json:"before,omitzero"`
	// Rest follows a failure.
	Rest Backoff `json:"rest,omitzero"`
}

// situation sums up the ordinary pods, and the bill for the nodes that no reservation has a say in.
type situation struct {
	Pods       int     `json:"pods"`
	MilliCPU   int64   `json:"milliCPU"`
	Memory     int64   `json:"memory"`
	HourlyCost float64 `json:"hourlyCost"`
}

// search is the last look for a consolidation that found none.
type search struct {
	situation
	candidates, anchors int
	at                  time.Time
}

// noteConsolidation marks the nodes of the consolidation under way.
func (s *scan) noteConsolidation() {
	for _, id := range s.memory.Consolidation.Old {
		if n := s.byInstance[id]; n != nil {
			n.replaced = true
		}
	}
	for _, id := range s.memory.Consolidation.New {
		if n := s.byInstance[id]; n != nil {
			n.replacement = true
		}
	}
}

func (s *scan) consolidate() {
	switch c := &s.memory.Consolidation; {
	case s.CloudUnreachable || s.paused:
	case len(c.Old) > 0 && c.Draining:
		if !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.replaced && n.state == draining }) {
			s.endConsolidation(!slices.ContainsFunc(s.nodes, func(n *node) bool { return n.replaced && n.state != deleting }))
		}
	case len(c.Old) > 0:
		s.awaitReplacements()
	case s.Consolidate && s.settled() && !c.Rest.active(s.Now):
		s.seekConsolidation()
	}
}

// endConsolidation leaves any nodes that are now too many to the usual scale-down.
func (s *scan) endConsolidation(succeeded bool) {
	old := s.memory.Consolidation
	var next consolidation
	if old.Draining {
		next.Before = old.Before
	}
	if !succeeded {
		next.Rest = old.Rest.extended(s.Now, firstRest, lastRest, "")
	}
	s.memory.Consolidation, s.memory.Unsaved = next, true
}

func (s *scan) awaitReplacements() {
	c := &s.memory.Consolidation
	var arrived, coming int
	for _, n := range s.nodes {
		if n.replacement && n.state == usable {
			arrived++
		} else if n.replacement && n.state == upcoming {
			coming++
		}
	}
	switch {
	case !s.Consolidate || s.frozen.Code != "" || arrived+coming == 0:
		s.endConsolidation(false)
	case coming == 0 && !s.Now.Before(c.DrainAt):
		c.Draining, s.memory.Unsaved = true, true
		old := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return !n.replaced || !s.replaceable(n) })
		for _, n := range old {
			s.addBacklog(n)
		}
		for _, n := range old {
			if n.group.staying > n.group.Limits.Min {
				s.beginDrain(n, CauseReplaced)
			}
		}
	}
}

// settled reports whether the simpler work of a scan is all done.
func (s *scan) settled() bool {
	return s.frozen.Code == "" && !s.paused && !s.unmet && !s.out.Busy() && s.out.Unneeded == 0 && s.out.Health.Booting == 0 &&
		!s.Now.Before(s.lastAdded.Add(s.DelayAfterAdd))
}

// reserved reports whether a node is for a reserved workload's planner to keep or give up.
func (n *node) reserved() bool {
	return len(n.releasedBy) > 0 || slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.holder != nil }) ||
		slices.ContainsFunc(n.lodgers, func(l lodger) bool { return l.holder != nil })
}

func (s *scan) replaceable(n *node) bool {
	return n.group != nil && n.state == usable && !n.reserved() &&
		!slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.cohort.Stage != census.Bound }) &&
		s.held(n).Code == "" && s.blocked(n).Code == ""
}

// victim is a node that a consolidation could replace.
type victim struct {
	*node
	due time.Time
	// anchor is true if a replacement must be ordered now to be in time for it.
	anchor bool
	waste  float64
}

func (s *scan) victims() (victims []victim, anchors int) {
	arrival := s.Now.Add(s.memory.lead())
	for _, n := range s.nodes {
		if n.record == nil || s.Now.Sub(n.record.joinedAt) < s.UnneededTime || !s.replaceable(n) {
			continue
		}
		v := victim{node: n, due: s.drainDue(n, 0), anchor: true}
		if s.KeepPaidHour {
			spare := v.due.Sub(arrival)
			if v.anchor = spare <= paidSlack; spare < time.Minute || spare > paidSpan {
				continue
			}
		}
		if victims = append(victims, v); v.anchor {
			anchors++
		}
	}
	return victims, anchors
}

func (s *scan) situation() situation {
	var now situation
	for _, n := range s.nodes {
		if n.group != nil && !n.reserved() {
			now.HourlyCost += n.group.Template.HourlyCost
		}
		for _, t := range n.tenants {
			if requests := t.shape.Requests(); t.holder == nil {
				now.Pods += t.count
				now.MilliCPU += int64(t.count) * requests.MilliCPU
				now.Memory += int64(t.count) * requests.Memory
			}
		}
	}
	return now
}

func (s *scan) seekConsolidation() {
	victims, anchors := s.victims()
	if anchors == 0 {
		return
	}
	now, before := s.situation(), s.memory.Consolidation.Before
	costBefore := before.HourlyCost
	if before.HourlyCost = now.HourlyCost; before == now && now.HourlyCost > costBefore-costSlack {
		return
	}
	last := s.memory.searched
	this := search{now, len(victims), anchors, last.at}
	if waited := s.Now.Sub(last.at); waited < min(time.Minute, s.UnneededTime) || this == last && waited < searchAgain {
		return
	}
	this.at = s.Now
	s.memory.searched = this
	if best := s.bestSwap(s.mostWasteful(victims)); best != nil {
		s.beginConsolidation(best, now)
	}
}

// mostWasteful ranks nodes by how much more they cost than the share of the best-suited type that their pods would fill.
func (s *scan) mostWasteful(victims []victim) []victim {
	mark := s.snapshot.Mark()
	sizes := make([]fit.Resources, len(s.groups))
	for i, g := range s.groups {
		sizes[i] = s.snapshot.AddTemplate("empty-node", g.Template).Free()
		s.snapshot.Undo(mark)
	}
	for i := range victims {
		v := &victims[i]
		var cpu, memory float64
		for _, t := range v.tenants {
			cpu += float64(int64(t.count) * t.shape.Requests().MilliCPU)
			memory += float64(int64(t.count) * t.shape.Requests().Memory)
		}
		worth := math.Inf(1)
		for j, size := range sizes {
			worth = min(worth, s.groups[j].Template.HourlyCost*max(cpu/float64(max(size.MilliCPU, 1)), memory/float64(max(size.Memory, 1))))
		}
		v.waste = v.group.Template.HourlyCost - worth
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Compare(b.waste, a.waste) })
	taken := map[*group]int{}
	victims = slices.DeleteFunc(victims, func(v victim) bool {
		taken[v.group]++
		return v.group.staying-taken[v.group] < v.group.Limits.Min
	})
	return victims[:min(len(victims), maxReplaced)]
}

func (s *scan) beginConsolidation(best *swap, now situation) {
	c := &s.memory.Consolidation
	c.Before, c.DrainAt, s.memory.Unsaved = now, best.old[0].due, true
	for _, v := range best.old {
		v.replaced, v.reason = true, Reason{Code: Consolidating, Subject: "to be replaced"}
		if c.Old = append(c.Old, v.instance.ID); v.due.Before(c.DrainAt) {
			c.DrainAt = v.due
		}
	}
	c.DrainAt = c.DrainAt.Add(-earlyStart).UTC()
	why := "to replace " + strconv.Itoa(len(best.old)) + " dearer nodes, and save $" + strconv.FormatFloat(best.saving, 'f', 3, 64) + " an hour"
	for _, bought := range best.bought {
		room := s.snapshot.AddTemplate("replacement-"+strconv.Itoa(s.snapshot.Added()), bought.group.Template)
		n := s.plan(bought.group, room, why)
		n.replacement, n.incoming = true, bought.incoming
	}
	for _, r := range best.kept {
		s.route(r.to, r.tenant)
	}
}
