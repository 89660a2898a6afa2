package scaledown

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// The scheduler spreads pods, and so may fail to find a tight packing that a drain counts on.
// Such a drain is steered: it fills one node at a time, evicting only the pods that are meant
// for that node, while the nodes that come later carry a taint that merely discourages. So do
// those with scarce reserved room, which to the scheduler look like the best place for a pod.

// bindingWait bounds the wait for evicted pods' replacements to be bound, after their grace period.
const bindingWait = 30 * time.Second

// steeredPods is how many of each cohort a steered drain may evict now. It is nil if no drain is steered.
type steeredPods map[*census.Cohort]int

// steer picks the node to fill next and the pods to evict for it, and keeps the scheduler off the later nodes and scarce reserved room.
func steer(p *pass) (steered steeredPods) {
	steering := p.NeedsSteering && p.view.Frozen.Code == ""
	overflow := overflowNode(p)
	tainted := slices.ContainsFunc(p.nodes, func(n *node) bool {
		return n != overflow && !n.draining() && !n.Replaced && !n.deleting() && n.Object != nil && marks.HasTaint(n.Object, marks.SteeringTaint)
	})
	if (steering || tainted) && awaitsBinding(p) {
		// The pods for the last node must be bound before the next node loses its taint.
		p.plan.scanAgain(time.Second)
		return steeredPods{}
	}
	tolerant := slices.ContainsFunc(p.nodes, evictsTolerantPods)
	for _, n := range p.nodes {
		if n.Object == nil || n.deleting() {
			continue
		}
		target := steering && slices.ContainsFunc(n.Placed, func(pods placement.PodSet) bool { return movesTo(p, n, pods) })
		next := target && steered == nil
		avoid := steering && (target || n.ScarceRoom) && !next || !steering && n == overflow || goesSoon(p, n, tolerant)
		if next {
			steered = podsFor(p, n)
			p.plan.scanAgain(time.Second)
		}
		if avoid != marks.HasTaint(n.Object, marks.SteeringTaint) || n.Group != nil && marks.HasTaint(n.Object, marks.CandidateTaint) {
			p.plan.Steering = append(p.plan.Steering, marks.Steer{Node: n.Object, Avoid: avoid})
		}
	}
	return steered
}

// goesSoon reports whether evicted pods could land on a node that they would then have to leave too.
func goesSoon(p *pass, n *node, tolerant bool) bool {
	if n.draining() {
		return tolerant || marks.HasTaint(n.Object, marks.SteeringTaint)
	}
	return n.Replaced && p.history.Consolidation.Draining
}

// evictsTolerantPods reports whether a node is being drained of pods that tolerate the drain's taint. Unless the
// scheduler is discouraged, it sends their replacements to a draining node, as those are the emptiest.
func evictsTolerantPods(n *node) bool {
	return n.draining() && slices.ContainsFunc(n.Cohorts, func(c *census.Cohort) bool {
		return !c.Class.Daemon && marks.ToleratesDrain(c.Pods[0])
	})
}

func podsFor(p *pass, target *node) steeredPods {
	steered := steeredPods{}
	for _, pods := range target.Placed {
		if movesTo(p, target, pods) {
			steered[pods.Cohort] += pods.Count
		}
	}
	return steered
}

// movesTo reports whether pods that are placed on a node are yet to be evicted from a draining one.
func movesTo(p *pass, n *node, pods placement.PodSet) bool {
	if pods.Reserved() || !pods.Bound() || pods.Cohort.Node == n.Name {
		return false
	}
	from := p.named(pods.Cohort.Node)
	return slices.ContainsFunc(pods.Cohort.Pods, func(pod *corev1.Pod) bool { return !goesWithNode(p.view, from, pods.Cohort.Class, pod) })
}

// awaitsBinding reports whether a pod that was evicted lately has not been replaced by a bound one yet.
func awaitsBinding(p *pass) bool {
	for controller, evicted := range p.history.evicted {
		if p.view.Now.Sub(evicted.at) >= evicted.grace+bindingWait {
			continue
		}
		if _, bound := p.view.Controlled(controller); bound < evicted.bound {
			return true
		}
	}
	return false
}
