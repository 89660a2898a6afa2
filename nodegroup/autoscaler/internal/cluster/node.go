package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// State is where a machine is in its life cycle.
type State uint8

// The states.
const (
	Usable   State = iota
	Upcoming       // ordered, and still within its time to become usable
	Planned        // to be ordered by this scan
	Unready
	Failed // never became usable
	Lost   // has no node, and may have had one
	Draining
	Deleting
	Foreign // not ours to count on or to touch
)

// Node is a machine, a Kubernetes node, or both.
type Node struct {
	Name string
	// Index is its place in View.Nodes.
	Index    int
	Object   *corev1.Node // nil until it registers
	Group    *Group       // nil if it is not managed
	Instance nodegroup.Instance
	Machine  *Machine // nil if it is not managed
	Cohorts  []*census.Cohort

	State State
	// Ready means that its kubelet and network are up, and Working that it has no start-up taint either.
	Ready, Working bool
	// Replaced and Replacement are the two sides of the consolidation under way.
	Replaced, Replacement bool
	// Drain is the record on a draining node.
	Drain marks.Drain
	// Reason is what its state alone says of it. It is zero for a managed node that is usable or unready.
	Reason verdict.Reason
	// MayBeAlive is why a failed or lost machine that has no node is not yet taken for dead, or empty.
	MayBeAlive string
	Advice     Advice
}

// Staying reports a node that has arrived and is not leaving. One that is on its way may never come.
func (n *Node) Staying() bool { return n.State == Usable || n.State == Unready }

// Consolidating reports a node on either side of the consolidation under way.
func (n *Node) Consolidating() bool { return n.Replaced || n.Replacement }

// Absent reports a machine that should have a usable node by now, and has never had one or has lost it.
func (n *Node) Absent() bool { return n.State == Failed || n.State == Lost }

// Dead reports a machine that is to be replaced if its group would be below its minimum without it.
func (n *Node) Dead() bool {
	return n.Absent() && n.MayBeAlive == "" || n.State == Draining && n.Drain.Cause == marks.CauseUnready && !n.Working
}

// TakesPods reports whether a managed node would take the pods that a new one of its group would, but for its drain.
func (n *Node) TakesPods() bool {
	return n.Working && !n.Object.Spec.Unschedulable && !slices.ContainsFunc(n.Object.Spec.Taints, n.isExtra)
}

// isExtra reports whether a taint keeps pods off the node, and is neither its drain's nor its group's.
func (n *Node) isExtra(taint corev1.Taint) bool {
	return taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != marks.DrainTaint &&
		!slices.ContainsFunc(n.Group.Template.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// GroupID is empty for an unmanaged node.
func (n *Node) GroupID() string {
	if n.Group == nil {
		return ""
	}
	return n.Group.ID
}

// created is when the machine was made. A provider that does not know may report a later time than the node's own.
func (n *Node) created() time.Time {
	if n.Object != nil && !n.Object.CreationTimestamp.IsZero() && n.Object.CreationTimestamp.Time.Before(n.Instance.Created) && n.Instance.ProviderID != "" {
		return n.Object.CreationTimestamp.Time
	}
	return n.Instance.Created
}

// IsReady reports whether a node's kubelet and network are up.
func IsReady(node *corev1.Node) bool {
	ready := false
	for i := range node.Status.Conditions {
		switch c := &node.Status.Conditions[i]; {
		case c.Type == corev1.NodeReady:
			ready = c.Status == corev1.ConditionTrue
		case c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue:
			return false
		}
	}
	return ready
}

// isStartupTaint reports whether a taint is one that a node loses on its way to being usable.
func (in *Input) isStartupTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready":
		return true
	}
	return slices.Contains(in.CloudStartupTaints, taint.Key) || slices.Contains(in.StartupTaints, taint.Key) ||
		strings.HasPrefix(taint.Key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "ignore-taint.cluster-autoscaler.kubernetes.io/")
}

// isStatusTaint reports whether a taint closes a working node for a time, and so says nothing of its group's next node.
func (in *Input) isStatusTaint(taint corev1.Taint) bool {
	return slices.Contains(in.StatusTaints, taint.Key) || strings.HasPrefix(taint.Key, "status-taint.cluster-autoscaler.kubernetes.io/")
}
