package nodegrouptest

import (
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
)

var checks = []struct {
	name string
	run  func(*checker)
}{
	{"InventoryIsWellFormed", inventoryIsWellFormed},
	{"GrowAddsInstances", growAddsInstances},
	{"GrowKeepsTheMaximum", growKeepsTheMaximum},
	{"ConcurrentGrowsKeepTheMaximum", concurrentGrowsKeepTheMaximum},
	{"NodesMatchTheirInstanceAndTemplate", nodesMatchTheirInstanceAndTemplate},
	{"RemoveDeletesExactlyThose", removeDeletesExactlyThose},
	{"RemoveLeavesOtherGroupsAlone", removeLeavesOtherGroupsAlone},
	{"CancelledCallsChangeNothing", cancelledCallsChangeNothing},
	{"SoldOutIsTyped", soldOutIsTyped},
	{"PartialSuccessIsKept", partialSuccessIsKept},
	{"AnOutageIsAnError", anOutageIsAnError},
	{"StaleListsUndoNothing", staleListsUndoNothing},
	{"MemoryRestoresWhatItSaves", memoryRestoresWhatItSaves},
	{"TheClusterLimitIsSound", theClusterLimitIsSound},
	{"SharedLimitsCoverTheGroups", sharedLimitsCoverTheGroups},
}

func inventoryIsWellFormed(r *checker) {
	var names []string
	for _, group := range r.refresh().Groups {
		names = append(names, group.ID())
		limits, template := group.Limits(), group.Template()
		r.True(0 <= limits.Min && limits.Min <= limits.Max, "%s has the limits %+v", group.ID(), limits)
		r.GreaterOrEqual(template.HourlyCost, 0.0)
		r.NotContains(template.Labels, corev1.LabelHostname)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
			allocatable := template.Allocatable[name]
			r.Positive(allocatable.Sign(), "%s has no allocatable %s", group.ID(), name)
			r.LessOrEqual(allocatable.Cmp(template.Capacity[name]), 0, "%s has more %s allocatable than in all", group.ID(), name)
		}
	}
	r.IsIncreasing(names, "groups must be sorted and distinct")
}

func growAddsInstances(r *checker) {
	first := r.grow(1)
	r.requireInstances(first...)
	all := append(first, r.grow(2)...)
	r.requireInstances(all...)
	r.Len(slices.Compact(slices.Sorted(slices.Values(all))), 3, "IDs must be distinct")
	r.True(slices.IsSortedFunc(r.group.Instances(), func(a, b nodegroup.Instance) int { return a.Created.Compare(b.Created) }), "instances must run from oldest to newest")
}

func growKeepsTheMaximum(r *checker) {
	most := r.room()
	made := r.grow(most - 1)
	more, err := r.group.Grow(r.ctx, 2)
	r.ErrorIs(err, nodegroup.ErrTooLarge)
	r.LessOrEqual(len(more), 1)
	r.requireInstances(append(made, ids(more)...)...)
}

func concurrentGrowsKeepTheMaximum(r *checker) {
	most := r.room()
	results := make([][]nodegroup.InstanceID, 2*most)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() {
			// Half must fail. What counts is what they made.
			made, _ := r.group.Grow(r.ctx, 1)
			results[i] = ids(made)
			_, _ = r.Provider.Refresh(r.ctx)
		})
	}
	callers.Wait()
	made := slices.Concat(results...)
	r.Len(made, most)
	r.requireInstances(made...)
}

// nodeOf returns the Node of one of the group's instances.
func (r *checker) nodeOf(instance nodegroup.Instance, nodes []*corev1.Node) *corev1.Node {
	r.NotEmpty(instance.ProviderID, "a booted instance must have a provider ID")
	at := slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Spec.ProviderID == instance.ProviderID })
	r.GreaterOrEqual(at, 0, "no Node has the provider ID %q", instance.ProviderID)
	return nodes[at]
}

func nodesMatchTheirInstanceAndTemplate(r *checker) {
	template := r.group.Template()
	r.requireInstances(r.grow(2)...)
	nodes := r.Boot()
	for _, instance := range r.group.Instances() {
		r.Equal(nodegroup.Running, instance.State)
		r.NotZero(instance.Created)
		node := r.nodeOf(instance, nodes)
		id, ok := r.Provider.Identify(node)
		r.True(ok, "Identify must know %s", node.Name)
		r.Equal(instance.ID, id)

		r.Subset(node.Labels, template.Labels, "a Node must have its template's labels")
		r.ElementsMatch(template.Taints, node.Spec.Taints, "a Node must have its template's taints")
		for name, promised := range template.Allocatable {
			r.LessOrEqual(promised.Cmp(node.Status.Allocatable[name]), 0, "the template promises more %s than the Node has", name)
		}
	}
	for _, providerID := range []string{"", "elsewhere://1"} {
		unmanaged := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: providerID}}
		unmanaged.Name = "unmanaged"
		_, ok := r.Provider.Identify(unmanaged)
		r.False(ok, "Identify must not claim a Node of another cloud")
	}
}

func removeDeletesExactlyThose(r *checker) {
	r.requireInstances(r.grow(3)...)
	all := r.added()
	r.NoError(r.group.Remove(r.ctx, all[1].ID))
	r.requireInstances(all[0].ID, all[2].ID)
	r.nodeOf(all[0], r.Boot())
	r.nodeOf(all[2], r.Boot())

	r.NoError(r.group.Remove(r.ctx, all[1].ID), "one that is already gone counts as removed")
	r.NoError(r.group.Remove(r.ctx, all[0].ID, all[2].ID), "keeping the minimum is the caller's job")
	r.requireInstances()
}

func removeLeavesOtherGroupsAlone(r *checker) {
	var foreign []nodegroup.InstanceID
	for _, group := range r.refresh().Groups {
		if group.ID() != r.Group {
			foreign = append(foreign, ids(group.Instances())...)
		}
	}
	r.NotEmpty(foreign, "the harness must have another group, with an instance")
	made := r.grow(2)
	r.requireInstances(made...)
	r.ErrorIs(r.group.Remove(r.ctx, foreign[0], made[0]), nodegroup.ErrNotFound)
	r.requireInstances(made[1])
}

func cancelledCallsChangeNothing(r *checker) {
	made := r.grow(1)
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	_, err := r.group.Grow(ctx, 1)
	r.ErrorIs(err, context.Canceled)
	r.ErrorIs(r.group.Remove(ctx, made...), context.Canceled)
	r.requireInstances(made...)
}

func soldOutIsTyped(r *checker) {
	r.injectFault(r.SellOut, "SellOut")
	made, err := r.group.Grow(r.ctx, 2)
	r.ErrorIs(err, nodegroup.ErrSoldOut)
	r.Empty(made)
	r.requireInstances()
}

func partialSuccessIsKept(r *checker) {
	r.injectFault(r.LimitAccount, "LimitAccount")
	made, err := r.group.Grow(r.ctx, 3)
	r.ErrorIs(err, nodegroup.ErrOverQuota)
	r.NotEqual(nodegroup.ErrOverQuota.Error(), strings.TrimSpace(err.Error()), "the error must carry the cloud's own reason")
	r.LessOrEqual(len(made), 1)
	r.requireInstances(ids(made)...)
}

func anOutageIsAnError(r *checker) {
	made := r.grow(1)
	r.injectFault(r.Disconnect, "Disconnect")
	_, err := r.Provider.Refresh(r.ctx)
	r.Error(err, "Refresh must fail, and not report an empty or old cluster")
	r.Error(r.group.Remove(r.ctx, made...))
	r.Equal(made, ids(r.added()))
}

func staleListsUndoNothing(r *checker) {
	old := r.grow(2)
	r.requireInstances(old...)
	r.injectFault(r.FreezeLists, "FreezeLists")
	r.NoError(r.group.Remove(r.ctx, old[0]))
	r.requireInstances(append(r.grow(1), old[1])...)
}
