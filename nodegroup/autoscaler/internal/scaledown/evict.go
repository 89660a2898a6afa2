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

// evictor picks the pods that drains evict in one scan.
type evictor struct {
	layout      *placement.Layout
	view        *cluster.View
	history     *History
	disruptions cluster.Disruptions
	steered     steeredPods

	// draining is how many pods under each budget are on the draining nodes seen so far.
	draining map[*cluster.Budget]int
	// lostSystemPod are the controllers that lose a guarded pod in this scan.
	lostSystemPod map[types.UID]bool
	// serving is how many ready pods each controller has, less those that this scan evicts.
	serving map[types.UID]int
}

func newEvictor(p *pass, steered steeredPods) *evictor {
	return &evictor{
		layout: p.Layout, view: p.view, history: p.history, disruptions: p.Disruptions, steered: steered,
		draining: map[*cluster.Budget]int{}, lostSystemPod: map[types.UID]bool{}, serving: map[types.UID]int{},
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
				if ordinary {
					e.history.noteEviction(e.view, class)
				}
			}
		}
	}
	return pods
}

// take reports whether a pod may be evicted, and counts it against each limit that it passes.
func (e *evictor) take(n *node, class *census.Class, pod *corev1.Pod) bool {
	return !goesWithNode(e.view, n, class, pod) && !e.awaitsHandover(n, class, pod) &&
		e.takeSystemPod(class, pod) && e.leavesOneServing(n, class, pod) && e.disruptions.Take(e.view.BudgetOf(class), pod)
}

// awaitsHandover reports whether the pod's owner still has time to replace it.
func (e *evictor) awaitsHandover(n *node, class *census.Class, pod *corev1.Pod) bool {
	wait := e.layout.Handover(n.Node, class)
	return wait > 0 && census.IsReady(pod) && e.view.Now.Before(n.drain().Started.Add(wait))
}

// takeSystemPod lets a controller's guarded system pods go one at a time.
func (e *evictor) takeSystemPod(class *census.Class, pod *corev1.Pod) bool {
	if !e.view.Guarded(class) {
		return true
	}
	if e.lostSystemPod[class.Controller] || !e.view.HasOtherReplica(class, pod) {
		return false
	}
	e.lostSystemPod[class.Controller] = true
	return true
}

// leavesOneServing keeps a consolidation, which may drain every node of a workload, from taking all of its replicas at once.
func (e *evictor) leavesOneServing(n *node, class *census.Class, pod *corev1.Pod) bool {
	controller := class.Controller
	if n.drain().Cause != marks.CauseReplaced || controller == "" || !census.IsReady(pod) {
		return true
	}
	serving, counted := e.serving[controller]
	if !counted {
		serving = e.view.ReadyReplicas(controller)
	}
	if serving == 1 {
		if replicas, _ := e.view.Replicas(controller); max(replicas, e.history.evicted[controller].replicas) > 1 {
			return false
		}
	}
	e.serving[controller] = serving - 1
	return true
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
