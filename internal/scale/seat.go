package scale

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
)

const (
	// soonGone is the longest wait for a terminating pod's room. A new node would take about as long.
	soonGone = 2 * time.Minute
	// overdue is how long past its grace period a terminating pod is taken to be stuck.
	overdue = time.Minute
)

// tenant is a number of equal pods that the picture gives room on a node.
type tenant struct {
	shape *fit.Shape
	count int
	// cohort is nil for reserved pods that do not exist yet.
	cohort *census.Cohort
	// holder is nil for ordinary pods.
	holder *holder
}

// pending reports whether the scheduler has looked for room for the pods in vain.
func (t tenant) pending() bool { return t.cohort != nil && t.cohort.Stage == census.Unschedulable }

// running reports whether the pods have a node.
func (t tenant) running() bool { return t.cohort != nil && t.cohort.Stage == census.Bound }

// lodger is a number of spare or expendable pods of one cohort.
type lodger struct {
	cohort *census.Cohort
	count  int
	// holder is nil for expendable pods.
	holder *holder
}

// seat builds the picture of the pods that are running.
func (s *scan) seat() {
	s.correctTemplates()
	s.snapshot = fit.NewSnapshot(s.Cluster)
	s.byRoom = make(map[*fit.Node]*node, len(s.nodes))
	for _, n := range s.nodes {
		switch {
		case n.state == upcoming:
			n.room = s.snapshot.AddTemplate(n.name, n.group.Template)
		case n.object != nil && n.state != deleting:
			n.room = s.snapshot.AddNode(n.object)
		default:
			continue
		}
		s.byRoom[n.room] = n
		if n.object != nil {
			n.cohorts = s.Pods.On(n.name)
			s.seatResidents(n)
		}
	}
	s.seatHolders()
}

func (s *scan) seatResidents(n *node) {
	n.tenants = make([]tenant, 0, len(n.cohorts))
	for _, cohort := range n.cohorts {
		class, count := cohort.Class, len(cohort.Pods)
		switch h := s.notes[class.Slot].holder; {
		case class.Daemon:
			if n.state != upcoming && !class.Leaving {
				s.snapshot.Place(n.room, class.Shape, count)
			}
		case class.Leaving:
			s.snapshot.Place(n.room, class.Shape, s.lingering(cohort, h != nil))
		case n.state == draining:
			if s.handover(n, class) > 0 && !slices.Contains(n.releasedBy, h) {
				h.draining = append(h.draining, seating{n, cohort, count})
			}
		case h != nil:
			h.running = append(h.running, seating{n, cohort, count})
		case s.expendable(class):
			n.lodgers = append(n.lodgers, lodger{cohort: cohort, count: count})
		default:
			s.admit(n, tenant{shape: class.Shape, count: count, cohort: cohort})
		}
	}
	if n.state == usable {
		s.expectDaemons(n)
	}
}

// expectDaemons holds room for the DaemonSet pods that a node is yet to get.
func (s *scan) expectDaemons(n *node) {
	for i, daemon := range s.Cluster.DaemonSets {
		present := slices.ContainsFunc(n.cohorts, func(c *census.Cohort) bool {
			return c.Class.Controller == s.DaemonSets[i] && !c.Class.Leaving
		})
		if !present && n.room.Runs(daemon) && s.snapshot.Fits(n.room, daemon) {
			s.snapshot.Place(n.room, daemon, 1)
		}
	}
}

// lingering counts the terminating pods whose room is not worth waiting for. That of
// a reserved workload's always is, or each spare pod that gave way would buy a node.
func (s *scan) lingering(cohort *census.Cohort, reserved bool) int {
	count := 0
	for _, pod := range cohort.Pods {
		if s.stuck(pod) || !reserved && pod.DeletionTimestamp.Sub(s.Now) > soonGone {
			count++
		}
	}
	return count
}

func (s *scan) stuck(terminating *corev1.Pod) bool {
	return s.Now.Sub(terminating.DeletionTimestamp.Time) > overdue
}

func (s *scan) expendable(class *census.Class) bool { return class.Priority < s.ExpendableCutoff }

// admit gives pods room on a node, whether or not they fit.
func (s *scan) admit(n *node, t tenant) {
	s.snapshot.Place(n.room, t.shape, t.count)
	s.enrol(n, t)
}

// enrol records pods that the snapshot already has on a node.
func (s *scan) enrol(n *node, t tenant) {
	n.tenants = append(n.tenants, t)
	switch {
	case t.holder != nil:
		t.holder.add(t, t.count)
		t.holder.visit(n)
	case t.cohort.Node != n.name:
		notes := &s.notes[t.cohort.Class.Slot]
		notes.expectedOn = append(notes.expectedOn, n)
	}
}

// rooms lists the open nodes that pass a test, in the scan's order.
func (s *scan) rooms(into []*fit.Node, pass func(*node) bool) []*fit.Node {
	for _, n := range s.nodes {
		if n.open() && pass(n) {
			into = append(into, n.room)
		}
	}
	return into
}
