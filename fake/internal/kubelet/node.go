package kubelet

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake/internal/apiserver"
)

// Annotation marks a node that has no real kubelet. Its value says where the node came from.
const (
	Annotation  = "trimtab.dev/fake-node"
	HandMade    = "hand-made"
	fromMachine = "machine"
)

// Machine is one that has come far enough to register.
type Machine struct {
	// Node is the node as the machine and its cloud would have it. It is never modified.
	Node         *corev1.Node
	VolumeLimits map[string]int
}

// Register gives each machine its node, and deletes the nodes of machines that are gone.
// It applies only what has changed in a machine, so that others' labels and taints stay.
func (k *Kubelet) Register(machines []Machine) {
	k.now = metav1.NewTime(k.clock.Now())
	nodes := k.api.Nodes()
	unclaimed := make(map[string]*corev1.Node, len(nodes))
	for _, node := range nodes {
		unclaimed[node.Name] = node
	}
	applied := make(map[string]*corev1.Node, len(machines))
	for _, machine := range machines {
		name := machine.Node.Name
		applied[name] = k.applied[name]
		if k.register(machine, unclaimed[name]) {
			applied[name] = machine.Node
		}
		delete(unclaimed, name)
	}
	k.applied = applied
	for _, node := range nodes {
		if unclaimed[node.Name] != nil && node.Annotations[Annotation] == fromMachine {
			k.api.DeleteNode(node)
		}
	}
}

// register reports whether the node now matches its machine.
func (k *Kubelet) register(machine Machine, node *corev1.Node) bool {
	want, had := machine.Node, k.applied[machine.Node.Name]
	switch {
	case node == nil:
	case had == want:
		return true
	case node.Spec.ProviderID != "" && node.Spec.ProviderID != want.Spec.ProviderID:
		k.api.DeleteNode(node) // the machine was replaced under the same name
	default:
		next := k.advance(node, cmp.Or(had, node), want)
		return equality.Semantic.DeepEqual(next, node) || k.api.UpdateNode(next)
	}
	node = WithReadiness(want.DeepCopy(), apiserver.NodeIsReady(want), k.now)
	node.CreationTimestamp = metav1.Time{}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, Annotation, fromMachine)
	return k.api.CreateNode(node, csiNode(machine))
}

// advance returns node with the differences between had and want.
func (k *Kubelet) advance(node, had, want *corev1.Node) *corev1.Node {
	next := node.DeepCopy()
	next.Spec.ProviderID = want.Spec.ProviderID
	for key := range had.Labels {
		if _, kept := want.Labels[key]; !kept {
			delete(next.Labels, key)
		}
	}
	for key, value := range want.Labels {
		if old, ok := had.Labels[key]; !ok || old != value {
			metav1.SetMetaDataLabel(&next.ObjectMeta, key, value)
		}
	}
	next.Spec.Taints = slices.DeleteFunc(next.Spec.Taints, func(t corev1.Taint) bool { return hasTaint(had, t) && !hasTaint(want, t) })
	for _, taint := range want.Spec.Taints {
		if !hasTaint(had, taint) && !hasTaint(next, taint) {
			next.Spec.Taints = append(next.Spec.Taints, taint)
		}
	}
	if ready := apiserver.NodeIsReady(want); ready != apiserver.NodeIsReady(had) {
		return WithReadiness(next, ready, k.now)
	}
	return next
}

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) && t.Value == taint.Value })
}

// WithReadiness returns a shallow copy of node with its Ready condition, and the taint that goes with it.
func WithReadiness(node *corev1.Node, ready bool, now metav1.Time) *corev1.Node {
	next := *node
	next.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), isNotReadyTaint)
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now}
	if !ready {
		condition.Status, condition.Reason = corev1.ConditionFalse, "KubeletNotReady"
		next.Spec.Taints = append(next.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	others := slices.DeleteFunc(slices.Clone(node.Status.Conditions), func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	next.Status.Conditions = append(others, condition)
	return &next
}

func isNotReadyTaint(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }

func csiNode(machine Machine) *storagev1.CSINode {
	name := machine.Node.Name
	csi := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, driver := range slices.Sorted(maps.Keys(machine.VolumeLimits)) {
		csi.Spec.Drivers = append(csi.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(machine.VolumeLimits[driver]))},
		})
	}
	return csi
}
