package scale

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
)

// handsOver reports whether the owner replaces its own pods when their node is drained. It is false for nil.
func (h *holder) handsOver() bool { return h != nil && h.Handover > 0 }

// handover is how long a node's drain leaves a class's ready pods for their owner to replace.
func (s *scan) handover(n *node, class *census.Class) time.Duration {
	if h := s.notes[class.Slot].holder; h.handsOver() && !class.Leaving && s.works(n) {
		return h.Handover
	}
	return 0
}

func (s *scan) awaitsHandover(n *node, class *census.Class, pod *corev1.Pod) bool {
	wait := s.handover(n, class)
	return wait > 0 && census.IsReady(pod) && s.Now.Before(n.drain.Started.Add(wait))
}

// hasHandoverPods reports whether a node has pods or room of an owner that replaces its own pods.
func (n *node) hasHandoverPods() bool {
	return slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.holder.handsOver() }) ||
		slices.ContainsFunc(n.lodgers, func(l lodger) bool { return l.holder.handsOver() })
}

// placeReplacements gives reservations the room that the trial found for their pods on draining nodes.
// First fit might not find it again.
func (s *scan) placeReplacements(demands []*demand) {
	var byOwner map[string][]*demand
	for _, d := range demands {
		if len(d.holder.draining) > 0 {
			put(&byOwner, d.holder.Owner, append(byOwner[d.holder.Owner], d))
		}
	}
	if byOwner == nil {
		return
	}
	for _, n := range s.nodes {
		if n.record == nil || !n.open() {
			continue
		}
		for _, r := range n.record.incoming {
			s.placeUpTo(n, r.Count, byOwner[r.owner])
		}
	}
}

// keepUnreplaced ends the drains of nodes whose pods' replacements have lost their room.
// Keeping such a node is quicker than buying another, and disturbs nothing.
func (s *scan) keepUnreplaced(demands []*demand) {
	for _, d := range demands {
		for i := range d.holder.draining {
			r := &d.holder.draining[i]
			if kept := min(d.count, r.left); kept > 0 {
				r.node.homeless = r.cohort.Pods[0]
				d.count, r.left = d.count-kept, r.left-kept
			}
		}
	}
}

// countSparePods gives room to the spare pods of owners that replace their own. They
// count towards no node's utilization, so only their need for room keeps their node.
func (t *trial) countSparePods() {
	for _, n := range t.nodes {
		if n.state != usable || len(n.releasedBy) > 0 {
			continue
		}
		for _, l := range n.lodgers {
			if l.holder.handsOver() && !l.holder.overCap() {
				t.snapshot.Place(n.room, l.cohort.Class.Shape, l.count)
				t.guests[n.index] = append(t.guests[n.index], tenant{l.cohort.Class.Shape, l.count, l.cohort, l.holder})
			}
		}
	}
}
