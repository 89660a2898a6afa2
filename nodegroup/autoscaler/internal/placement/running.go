package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// terminationWait is the longest wait for a terminating pod's room. A new node would take about as long.
const terminationWait = 2 * time.Minute

// placeRunning adds the nodes to the snapshot, with the pods that run on them.
func (l *Layout) placeRunning() {
	for _, n := range l.Nodes {
		switch {
		case n.State == cluster.Upcoming:
			n.Room = l.Snapshot.AddTemplate(n.Name, n.Group.Template)
		case n.Object != nil && n.State != cluster.Deleting:
			n.Room = l.Snapshot.AddNode(n.Object)
		default:
			continue
		}
		l.byRoom[n.Room] = n
		if n.Object != nil {
			l.placeRunningOn(n)
		}
	}
	l.placeRunningReserved()
}

// placeRunningOn only lists reserved pods, since which of them are spare depends on the other nodes.
func (l *Layout) placeRunningOn(n *Node) {
	n.Placed = make([]PodSet, 0, len(n.Cohorts))
	for _, cohort := range n.Cohorts {
		class, count := cohort.Class, len(cohort.Pods)
		switch r := l.ReservationOf(class); {
		case class.Daemon:
			if n.State != cluster.Upcoming && !class.Leaving {
				l.Snapshot.Place(n.Room, class.Shape, count)
			}
		case class.Leaving:
			l.Snapshot.Place(n.Room, class.Shape, slowToTerminate(cohort, r != nil, l.View.Now))
		case n.State == cluster.Draining:
			if l.Handover(n, class) > 0 && !slices.Contains(n.ReleasedBy, r) {
				r.draining = append(r.draining, runningPods{n, cohort, count})
			}
		case r != nil:
			r.running = append(r.running, runningPods{n, cohort, count})
		case l.View.Expendable(class):
			n.Spare = append(n.Spare, podsOf(cohort, count, nil))
		default:
			l.place(n, podsOf(cohort, count, nil))
		}
	}
	if n.State == cluster.Usable {
		l.expectDaemons(n)
	}
}

// expectDaemons holds room for the DaemonSet pods that a node is yet to get.
func (l *Layout) expectDaemons(n *Node) {
	for i, daemon := range l.View.Scheduling.DaemonSets {
		present := slices.ContainsFunc(n.Cohorts, func(c *census.Cohort) bool {
			return c.Class.Controller == l.View.DaemonSets[i] && !c.Class.Leaving
		})
		if !present && n.Room.Runs(daemon) && l.Snapshot.Fits(n.Room, daemon) {
			l.Snapshot.Place(n.Room, daemon, 1)
		}
	}
}

// slowToTerminate counts the terminating pods whose room is not worth waiting for. A reserved workload's
// pods are waited for unless they are stuck. Otherwise evicting a spare pod would lead to a purchase.
func slowToTerminate(cohort *census.Cohort, reserved bool, now time.Time) (count int) {
	for _, pod := range cohort.Pods {
		if census.IsStuck(pod, now) || !reserved && pod.DeletionTimestamp.Sub(now) > terminationWait {
			count++
		}
	}
	return count
}

// placeRunningReserved grants each reservation the room of its running pods, first on nodes that ordinary pods
// keep anyway. Pods that need no more than they have go first, so that one workload's growth displaces no other.
func (l *Layout) placeRunningReserved() {
	for _, r := range l.Reservations {
		slices.SortStableFunc(r.running, func(a, b runningPods) int {
			return cmp.Compare(min(len(b.node.Placed), 1), min(len(a.node.Placed), 1))
		})
	}
	for _, growing := range []bool{false, true} {
		for _, r := range l.Reservations {
			for i := range r.running {
				if pods := &r.running[i]; r.mayUse(pods.node) && growing == (r.shapeOf(pods.cohort) != pods.cohort.Class.Shape) {
					l.grantRunning(r, pods)
				}
			}
		}
	}
	for _, r := range l.Reservations {
		for _, pods := range r.running {
			if pods.left > 0 {
				pods.node.Spare = append(pods.node.Spare, podsOf(pods.cohort, pods.left, r))
				r.noteNode(pods.node)
			}
		}
	}
}

func (l *Layout) grantRunning(r *Reservation, pods *runningPods) {
	count := min(pods.left, r.Wanted-r.Grant.Pods)
	own, least, free := pods.cohort.Class.Shape.Requests(), r.least(), pods.node.Room.Free()
	if own.MilliCPU < least.MilliCPU {
		count = min(count, int(free.MilliCPU/least.MilliCPU))
	}
	if own.Memory < least.Memory {
		count = min(count, int(free.Memory/least.Memory))
	}
	if count > 0 {
		l.place(pods.node, PodSet{r.shapeOf(pods.cohort), count, pods.cohort, r})
		pods.left -= count
	}
}

// holdOutgrown keeps the room of the sized pods that are wanted, and are spare only because their node cannot give
// them their new size. They serve until they have been replaced, so no other pod may be given their room and evict them.
func (l *Layout) holdOutgrown() (release func()) {
	var held []runningPods
	for _, r := range l.Reservations {
		lacking := r.Wanted - r.Grant.Pods
		for _, pods := range r.running {
			if pods.left = min(pods.left, lacking); r.Sized && pods.left > 0 && r.mayUse(pods.node) {
				l.Snapshot.Place(pods.node.Room, pods.cohort.Class.Shape, pods.left)
				held, lacking = append(held, pods), lacking-pods.left
			}
		}
	}
	return func() {
		for _, pods := range held {
			l.Snapshot.Remove(pods.node.Room, pods.cohort.Class.Shape, pods.left)
		}
	}
}

// applyShrinks counts reserved pods at the size that they are being resized down to. It runs after
// ordinary waiting pods have been placed, as the scheduler would give them no room that is not yet free.
// Sized pods count as they are until they have shrunk, since a kubelet may hold a cut back for good.
func (l *Layout) applyShrinks() {
	for _, r := range l.Reservations {
		if r.MilliCPU == 0 || r.Sized {
			continue
		}
		for _, n := range r.Nodes {
			for i := range n.Placed {
				if pods := &n.Placed[i]; pods.Reservation == r && pods.Bound() && pods.Shape.Requests().MilliCPU > r.milliCPU() {
					l.reshape(n, pods, l.View.Shapes.WithMilliCPU(pods.Shape, r.milliCPU()))
				}
			}
		}
	}
}
