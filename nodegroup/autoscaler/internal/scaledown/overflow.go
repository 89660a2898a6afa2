package scaledown

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

const (
	// leastNodesToPack leaves the scheduler at least two other nodes to spread a workload over.
	leastNodesToPack = 3
	// overflowLead is how much emptier another node must be, as a share of its CPU, to take over.
	overflowLead = 0.1
)

// overflowNode is the node that the scheduler should use last, or nil. Left alone, the scheduler spreads the free
// room over all nodes, in pieces too small for the larger pods. Keeping it on the emptiest node saves
// buying another, and leaves one that is cheap to drain. It applies only where several owners replace their own pods.
func overflowNode(p *pass) (overflow *node) {
	if !p.Layout.SharedByPlanners() || !p.view.ScaleDown || p.view.Paused {
		return nil
	}
	usable, least := 0, 0.0
	for _, n := range p.nodes {
		if n.Group == nil || n.State != cluster.Usable || !n.Open() || !servesPlanners(n) || awaitsSuccessors(n) {
			continue
		}
		used := float64(n.Room.Requested().MilliCPU) / float64(max(n.Room.Allocatable().MilliCPU, 1))
		if marks.HasTaint(n.Object, marks.SteeringTaint) {
			used -= overflowLead
		}
		if usable++; overflow == nil || used < least {
			overflow, least = n, used
		}
	}
	if usable < leastNodesToPack {
		return nil
	}
	return overflow
}

// awaitsSuccessors reports whether a consolidation has bought the node for reserved pods, which must not be steered off it.
func awaitsSuccessors(n *node) bool {
	return n.Replacement && slices.ContainsFunc(n.Machine.Incoming, func(r cluster.Route) bool { return r.Owner != "" })
}

// servesPlanners reports whether a node has pods that their owner replaces, or is empty and open to any pod.
func servesPlanners(n *node) bool {
	if len(n.Placed) > 0 {
		return n.Has(placement.PodSet.HandsOver)
	}
	return !slices.ContainsFunc(n.Group.Template.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}
