package scaledown

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// mostUnavailable lets one pod in so many go ahead of its successor, as a rolling update does by default.
const mostUnavailable = 4

// evictor picks the pods that drains evict in one scan.
type evictor struct {
	layout      *placement.Layout
	view        *cluster.View
	history     *History
	disruptions cluster.Disruptions
	steered     steeredPods

	// draining is how many pods under each budget are on the draining nodes seen so far.
	draining map[*cluster.Budget]int
	// lostSystemPod are the controllers that lose a guarded pod in this scan, and so lose no other.
	lostSystemPod map[types.UID]bool
	// stopped is how many serving pods each workload loses in this scan.
	stopped map[census.Workload]int
}

func newEvictor(p *pass, steered steeredPods) *evictor {
	return &evictor{
		layout: p.Layout, view: p.view, history: p.history, disruptions: p.Disruptions, steered: steered,
		draining: map[*cluster.Budget]int{}, lostSystemPod: map[types.UID]bool{}, stopped: map[census.Workload]int{},
	}
}

// next picks the pods of a draining node that may go now. The others follow in later scans.
func (e *evictor) next(n *node) (pods []*corev1.Pod) {
	cohorts := slices.DeleteFunc(slices.Clone(n.Cohorts), func(c *census.Cohort) bool { return !cluster.MustLeave(c.Class) })
	slices.SortStableFunc(cohorts, func(a, b *census.Cohort) int { return placement.LargerFirst(a.Class.Shape, b.Class.Shape) })
	for _, cohort := range cohorts {
		class := cohort.Class
		if b := e.view.BudgetOf(class); b != nil {
			e.draining[b] += len(cohort.Pods)
		}
		ordinary := e.layout.ReservationOf(class) == nil && !e.view.Expendable(class)
		allowed := len(cohort.Pods)
		switch {
		case ordinary && n.newDrain != nil:
			allowed = 0 // The layout has no room for them until the next scan.
		case ordinary && e.steered != nil:
			allowed = e.steered[cohort]
		}
		for _, pod := range cohort.Pods {
			if allowed > 0 && e.take(n, class, pod) {
				pods = append(pods, pod)
				allowed--
				n.Machine.Undisturbed = false
				if ordinary {
					e.history.noteEviction(e.view, class)
				}
			}
		}
	}
	return pods
}

// take reports whether a pod may be evicted, and if so counts it against each limit.
func (e *evictor) take(n *node, class *census.Class, pod *corev1.Pod) bool {
	if goesWithNode(e.view, n, class, pod) || e.awaitsHandover(n, class, pod) || jobTimeLeft(e.view, n, class, pod) > 0 ||
		e.lostSystemPod[class.Controller] || !e.view.SystemPodStays(n.Node.Node, class, pod).IsZero() {
		return false
	}
	serves := n.Serves(pod) && e.view.KeepsServing(class) && !e.view.WasEvicted(pod)
	if serves && (e.isLastServing(class) || e.isShortOfPods(n, class)) || !e.disruptions.Take(e.view.BudgetOf(class), pod) {
		return false
	}
	if serves {
		e.stopped[class.Workload()]++
		e.history.noteReplicas(class.Workload(), e.view.ReplicasOf(class).Active)
	}
	if e.view.Guarded(class) {
		e.lostSystemPod[class.Controller] = true
	}
	return true
}

// awaitsHandover reports whether the pod's owner still has time to replace it.
func (e *evictor) awaitsHandover(n *node, class *census.Class, pod *corev1.Pod) bool {
	wait := e.layout.Handover(n.Node, class)
	return wait > 0 && census.IsReady(pod) && e.view.Now.Before(n.drain().Started.Add(wait))
}

// isShortOfPods reports whether a workload that was to move with no loss of capacity already lacks all that it may.
// Its successors are late if the handover has passed, and a consolidation may be draining every one of its nodes.
func (e *evictor) isShortOfPods(n *node, class *census.Class) bool {
	r := e.layout.ReservationOf(class)
	if e.layout.Handover(n.Node, class) == 0 || !r.MaySurge && n.drain().Cause != marks.CauseReplaced {
		return false
	}
	replicas, workload := e.view.ReplicasOf(class), class.Workload()
	needed := min(r.Wanted, max(replicas.Active, e.history.replicas[workload]))
	return replicas.Serving-e.stopped[workload] <= needed-max(needed/mostUnavailable, 1)
}

// isLastServing reports whether only one of a workload's several replicas still serves. An evicted
// replica counts among them although its replacement may not exist yet, as with a StatefulSet or a full quota.
func (e *evictor) isLastServing(class *census.Class) bool {
	replicas, workload := e.view.ReplicasOf(class), class.Workload()
	return replicas.Serving-e.stopped[workload] == 1 && max(replicas.Active+replicas.Terminating, e.history.replicas[workload]) > 1
}

// budgetTaken reports whether the drains under way already use all that a budget of the node's pods allows.
func (e *evictor) budgetTaken(n *node) bool {
	for _, cohort := range n.Cohorts {
		class := cohort.Class
		if !cluster.MustLeave(class) || e.layout.Handover(n.Node, class) > 0 {
			continue // Pods that their owner replaces take nothing from a budget.
		}
		if b := e.view.BudgetOf(class); b != nil && e.draining[b] >= max(b.Allowed, 1) {
			return true
		}
	}
	return false
}
