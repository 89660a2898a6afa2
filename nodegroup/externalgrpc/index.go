package externalgrpc

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
)

// pendingPrefix makes a provider ID for an instance with no machine yet, since the protocol has no other kind of ID.
const pendingPrefix = "trimtab-pending://"

func wireID(instance nodegroup.Instance) string {
	if instance.ProviderID != "" {
		return instance.ProviderID
	}
	return pendingPrefix + string(instance.ID)
}

// groupIndex finds the group of a node, which the cluster-autoscaler asks for every node in
// every loop. It is never modified.
type groupIndex struct {
	groups   []nodegroup.NodeGroup
	groupOf  map[nodegroup.InstanceID]nodegroup.NodeGroup
	byWireID map[string]nodegroup.InstanceID
}

func newGroupIndex(groups []nodegroup.NodeGroup) *groupIndex {
	index := &groupIndex{groups: groups, groupOf: map[nodegroup.InstanceID]nodegroup.NodeGroup{}, byWireID: map[string]nodegroup.InstanceID{}}
	for _, group := range groups {
		for _, instance := range group.Instances() {
			index.groupOf[instance.ID], index.byWireID[wireID(instance)] = group, instance.ID
		}
	}
	return index
}

func (index *groupIndex) group(id string) (nodegroup.NodeGroup, error) {
	at, found := slices.BinarySearchFunc(index.groups, id, func(group nodegroup.NodeGroup, id string) int { return strings.Compare(group.ID(), id) })
	if !found {
		return nil, status.Errorf(codes.NotFound, "no node group %q", id)
	}
	return index.groups[at], nil
}

// locate returns a nil group for a node that is not managed.
func (index *groupIndex) locate(provider nodegroup.Provider, node *protocol.Node) (nodegroup.NodeGroup, nodegroup.InstanceID) {
	id, ok := index.byWireID[node.GetProviderId()]
	if !ok {
		id, ok = provider.Identify(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.GetName(), Labels: node.GetLabels(), Annotations: node.GetAnnotations()},
			Spec:       corev1.NodeSpec{ProviderID: node.GetProviderId()},
		})
	}
	if !ok {
		return nil, ""
	}
	return index.groupOf[id], id
}
