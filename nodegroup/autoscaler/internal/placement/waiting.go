package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// refusalWait is how long the scheduler may refuse pods that fit by our rules before it is believed.
	refusalWait = 10 * time.Minute
	// refusalTime is how long such pods then neither get nor keep a node.
	refusalTime = 6 * time.Hour
)

// waitingPods lists and places the pods that have no node.
type waitingPods struct {
	layout        *Layout
	history       *History
	unschedulable int
	notices       []verdict.Notice
}

// list returns the ordinary pods that have no node, most important first. Reserved ones go to their reservation.
func (w *waitingPods) list() (unplaced []*Unplaced) {
	l := w.layout
	for _, cohort := range l.View.Pods.Waiting() {
		pods := podsOf(cohort, len(cohort.Pods), nil)
		switch r, n := l.ReservationOf(cohort.Class), l.Named(cohort.Node); {
		case r != nil:
			r.waiting = append(r.waiting, cohort)
		case l.View.Expendable(cohort.Class):
		case cohort.Stage == census.Nominated && n != nil && n.Open():
			l.place(n, pods)
		default:
			if cohort.Stage != census.Untried {
				w.unschedulable += pods.Count
			}
			if !w.refused(cohort) {
				unplaced = w.appendByAge(unplaced, cohort)
			}
		}
	}
	for _, r := range l.Reservations {
		w.notices = append(w.notices, r.capNotices(l.View)...)
		lacking := r.Wanted - r.Grant.Pods
		for _, cohort := range r.waiting {
			if cohort.Stage == census.Unschedulable {
				w.unschedulable += min(len(cohort.Pods), max(lacking, 0))
			}
			lacking -= len(cohort.Pods)
		}
		if cohort := r.surge(l.View.Now); cohort != nil && lacking < 0 {
			unplaced = append(unplaced, &Unplaced{PodSet: podsOf(cohort, 1, nil)})
		}
	}
	slices.SortStableFunc(unplaced, func(a, b *Unplaced) int {
		return cmp.Or(cmp.Compare(b.Cohort.Class.Priority, a.Cohort.Class.Priority), LargerFirst(a.Shape, b.Shape))
	})
	return unplaced
}

// place gives waiting pods the room that is free, or that spare pods can be evicted from.
func (w *waitingPods) place(unplaced []*Unplaced, rooms []*fit.Node) {
	l := w.layout
	w.eachFixedSpare(l.Snapshot.Place)
	for _, u := range unplaced {
		// A rollout's pod cannot count on its own workload's room: an evicted pod's replacement would race it there.
		own := l.ReservationOf(u.Cohort.Class)
		w.eachEvictableSpare(own, l.Snapshot.Place)
		l.Schedule(u, rooms)
		w.eachEvictableSpare(own, l.Snapshot.Remove)
		w.noteRefusal(u)
	}
	w.eachFixedSpare(l.Snapshot.Remove)
}

// eachFixedSpare visits the spare pods that will not be evicted for a waiting pod. Expendable
// pods are among them: had the scheduler been able to preempt them, it would have.
func (w *waitingPods) eachFixedSpare(visit func(*fit.Node, *fit.Shape, int)) {
	for _, n := range w.layout.Nodes {
		for _, spare := range n.Spare {
			if !evictable(w.layout.View, spare) {
				visit(n.Room, spare.Shape, spare.Count)
			}
		}
	}
}

// eachEvictableSpare visits the other spare pods of one reservation, which may be nil.
func (w *waitingPods) eachEvictableSpare(r *Reservation, visit func(*fit.Node, *fit.Shape, int)) {
	if r == nil {
		return
	}
	for _, pods := range r.running {
		if spare := podsOf(pods.cohort, pods.left, r); spare.Count > 0 && evictable(w.layout.View, spare) {
			visit(pods.node.Room, spare.Shape, spare.Count)
		}
	}
}

// refusal is how long some pods of a class have fitted by our rules and not by the scheduler's.
type refusal struct {
	lastScan uint64
	since    time.Time
	count    int
	first    types.UID
}

// concerns reports whether the same pods are still waiting. It is false for nil.
func (r *refusal) concerns(cohort *census.Cohort) bool {
	return r != nil && r.count == len(cohort.Pods) && r.first == cohort.Pods[0].UID
}

// noteRefusal counts the time for which unschedulable pods have had room on a node that is usable now.
func (w *waitingPods) noteRefusal(u *Unplaced) {
	class := u.Cohort.Class
	freeNow := func(n *Node) bool { return n.State == cluster.Usable && len(n.Spare) == 0 }
	if !u.unschedulable() || !slices.ContainsFunc(w.layout.ExpectedOn(class), freeNow) {
		return
	}
	record := w.history.refusals[class]
	if !record.concerns(u.Cohort) {
		record = &refusal{since: w.layout.View.Now, count: len(u.Cohort.Pods), first: u.Cohort.Pods[0].UID}
		w.history.refusals[class] = record
	}
	record.lastScan = w.history.scans
}

// refused reports whether the scheduler seems to have a rule against the pods that we do not know.
// Such pods would otherwise keep the nodes that were bought for them for ever.
func (w *waitingPods) refused(cohort *census.Cohort) bool {
	record := w.history.refusals[cohort.Class]
	if cohort.Stage != census.Unschedulable || !record.concerns(cohort) {
		return false
	}
	waited := w.layout.View.Now.Sub(record.since)
	if waited > refusalTime {
		delete(w.history.refusals, cohort.Class)
	}
	if waited < refusalWait || waited > refusalTime {
		return false
	}
	record.lastScan = w.history.scans
	w.notices = append(w.notices, verdict.Notice{Pods: cohort.Pods,
		Message: "a node has had room for it for " + refusalWait.String() + " and the scheduler still refuses it, so another node would not help"})
	return true
}
