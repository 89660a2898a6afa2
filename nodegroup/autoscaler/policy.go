package autoscaler

import (
	"context"
	"fmt"
	"runtime/debug"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// Policy adds the user's own rules to the autoscaler's. Any of its functions may be nil.
//
// They are called in every scan, one at a time, for each working node or each group, so they must be
// quick and do no I/O. They choose among what is safe: no policy makes the autoscaler remove a node that
// it would keep, or pass a limit. A node stays if a function panics over it.
type Policy struct {
	// VetoRemoval returns why a node must stay, or "". It is asked before any drain, and does not stop one that has begun.
	VetoRemoval func(Candidate) string
	// RankRemoval orders the nodes where not all of them can go: the lowest rank goes first.
	RankRemoval func(Candidate) int
	// RankGroup orders the groups to buy from. Those of the lowest rank are used first, whatever
	// they cost, and the others only for the pods that they cannot take. Price decides within a rank.
	RankGroup func(nodegroup.NodeGroup) int
}

// Candidate is a managed node that has joined the cluster and is not being drained.
// Its objects come from caches that drop bulky fields: never modify them.
type Candidate struct {
	Node *corev1.Node
	// Group is the ID of its node group.
	Group string
	// Pods include those of DaemonSets.
	Pods []*corev1.Pod
}

// advisor returns nil if the policy says nothing of removals.
func (p Policy) advisor(ctx context.Context) func(*cluster.Node) cluster.Advice {
	if p.VetoRemoval == nil && p.RankRemoval == nil {
		return nil
	}
	return func(n *cluster.Node) (advice cluster.Advice) {
		candidate := Candidate{Node: n.Object, Group: n.GroupID()}
		for _, cohort := range n.Cohorts {
			candidate.Pods = append(candidate.Pods, cohort.Pods...)
		}
		defer onPanic(ctx, func(err error) { advice.Veto = err.Error() })
		if p.VetoRemoval != nil {
			advice.Veto = p.VetoRemoval(candidate)
		}
		if p.RankRemoval != nil {
			advice.Rank = p.RankRemoval(candidate)
		}
		return advice
	}
}

// rank is 0 for a group over which the policy panics, as pods must still get nodes.
func (p Policy) rank(ctx context.Context, group nodegroup.NodeGroup) int {
	if p.RankGroup == nil {
		return 0
	}
	defer onPanic(ctx, func(error) {})
	return p.RankGroup(group)
}

// onPanic must be deferred.
func onPanic(ctx context.Context, handle func(error)) {
	if cause := recover(); cause != nil {
		err := fmt.Errorf("it panicked: %v", cause)
		klog.FromContext(ctx).Error(err, "The policy failed", "stack", string(debug.Stack()))
		handle(err)
	}
}
