package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

func (o *observer) listMachines() {
	for i := range o.GroupInfos {
		o.Size += len(o.GroupInfos[i].Instances)
	}
	o.byInstance = make(map[nodegroup.InstanceID]*Node, o.Size)
	o.Nodes = make([]*Node, 0, max(o.Size, len(o.NodeInfos)))
	groups, machines := make([]Group, len(o.GroupInfos)), make([]Node, o.Size)
	o.Groups = make([]*Group, len(groups))
	for i := range groups {
		g := &groups[i]
		g.GroupInfo, g.Index, o.Groups[i] = o.GroupInfos[i], i, g
		g.Floor = Floor{Index: i, Nodes: g.Limits.Min}
		if g.SharedID != "" {
			g.Floor = Floor{Index: slices.IndexFunc(o.GroupInfos, func(other GroupInfo) bool { return other.SharedID == g.SharedID }), Nodes: g.SharedMin}
		}
		o.HourlyCost += float64(len(g.Instances)) * g.Template.HourlyCost
		first := len(o.Nodes)
		for _, instance := range g.Instances {
			n := &machines[len(o.Nodes)]
			n.Name, n.Group, n.Instance, n.Machine = string(instance.ID), g, instance, o.history.track(instance.ID)
			o.Nodes, o.byInstance[instance.ID] = append(o.Nodes, n), n
			if instance.Created.After(o.LastAdded) {
				o.LastAdded = instance.Created
			}
		}
		g.Nodes = slices.Clone(o.Nodes[first:])
	}
}

// matchNodes gives each machine its Kubernetes node, lists the nodes that have no machine, and sorts them all.
func (o *observer) matchNodes() {
	o.byName = make(map[string]*Node, len(o.NodeInfos))
	for _, info := range o.NodeInfos {
		if n := o.byInstance[info.Instance]; n != nil && !leftOver(info.Object, n.Instance) && (n.Object == nil || supersedes(info.Object, n)) {
			n.Object = info.Object
		}
	}
	for _, info := range o.NodeInfos {
		n := o.byInstance[info.Instance]
		if n == nil || n.Object != info.Object {
			n = o.addUnmanaged(info)
		}
		n.Name, n.Ready = info.Object.Name, IsReady(info.Object)
		n.Working = n.Ready && !slices.ContainsFunc(info.Object.Spec.Taints, o.isStartupTaint)
		o.byName[n.Name] = n
	}
	slices.SortStableFunc(o.Nodes, func(a, b *Node) int {
		return cmp.Or(a.Instance.Created.Compare(b.Instance.Created), strings.Compare(string(a.Instance.ID), string(b.Instance.ID)))
	})
	for i, n := range o.Nodes {
		n.Index = i
	}
}

func (o *observer) addUnmanaged(info NodeInfo) *Node {
	n := &Node{Object: info.Object, Reason: verdict.Reason{Code: verdict.Unmatched}}
	if i := slices.IndexFunc(o.Ignored, func(set nodegroup.Ignored) bool { return set.ID == info.Instance }); i >= 0 && info.Instance != "" {
		n.Instance.ID, n.Reason = info.Instance, verdict.Reason{Code: verdict.Unmanaged, Subject: o.Ignored[i].Reason}
	}
	o.Nodes, o.unmanaged = append(o.Nodes, n), append(o.unmanaged, n)
	return n
}

// leftOver reports whether a node belonged to a machine that the cloud has since recycled.
func leftOver(object *corev1.Node, instance nodegroup.Instance) bool {
	return object.Spec.ProviderID != "" && instance.ProviderID != "" && object.Spec.ProviderID != instance.ProviderID
}

// supersedes chooses between two nodes that name one instance: the one with its provider ID, or else the newer.
func supersedes(object *corev1.Node, n *Node) bool {
	if id := n.Instance.ProviderID; id != "" && (object.Spec.ProviderID == id) != (n.Object.Spec.ProviderID == id) {
		return object.Spec.ProviderID == id
	}
	return object.CreationTimestamp.After(n.Object.CreationTimestamp.Time)
}
