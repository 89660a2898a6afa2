// Package nodegrouptest checks that a nodegroup.Provider keeps the promises that the
// node autoscaler relies on. Call Run from a test of your own provider.
package nodegrouptest

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// Harness is a provider on a cloud of its own, usually a fake one.
type Harness struct {
	Provider nodegroup.Provider
	// Group is the ID of a group that has room for 3 to 20 more instances. It must be empty, unless it
	// is of a kind that cannot be. The cluster must also have another group, with an instance.
	Group string
	// Boot lets every machine finish booting, and returns all the cluster's Nodes as
	// the cloud itself has them.
	Boot func() []*corev1.Node

	// Each of the following injects a fault that lasts until the check ends.
	// If one is nil, the check that needs it is skipped.

	// SellOut makes the cloud refuse machines of the group's type.
	SellOut func()
	// LimitAccount makes the cloud refuse all but one more machine.
	LimitAccount func()
	// Disconnect makes every call to the cloud fail.
	Disconnect func()
	// FreezeLists makes the cloud's lists go on showing the present state.
	FreezeLists func()
}

// Run runs every check as a subtest, each on a new Harness.
func Run(t *testing.T, newHarness func(t *testing.T) Harness) {
	t.Helper()
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) { check.run(start(t.Context(), t, newHarness(t))) })
	}
}

// reporter is the part of testing.T that checks use, so that they can be shown to fail.
type reporter interface {
	require.TestingT
	Skip(args ...any)
}

// checker holds the state of one check.
type checker struct {
	*require.Assertions
	Harness
	t     reporter
	ctx   context.Context
	group nodegroup.NodeGroup
	// initialNodes is how many Nodes the cluster began with.
	initialNodes int
	// initial are the instances that the group began with, which the checks leave alone.
	initial []nodegroup.InstanceID
}

func start(ctx context.Context, t reporter, h Harness) *checker {
	r := &checker{Assertions: require.New(t), Harness: h, t: t, ctx: ctx}
	r.initialNodes = len(h.Boot())
	r.refresh()
	r.initial = ids(r.group.Instances())
	r.GreaterOrEqual(r.room(), 3, "the harness's group must have room for 3")
	return r
}

// room is how many instances the group may have beyond its initial ones.
func (r *checker) room() int { return r.group.Limits().Max - len(r.initial) }

// added returns the group's instances but for its initial ones.
func (r *checker) added() []nodegroup.Instance {
	return slices.DeleteFunc(slices.Clone(r.group.Instances()), func(i nodegroup.Instance) bool { return slices.Contains(r.initial, i.ID) })
}

func (r *checker) refresh() nodegroup.Inventory {
	inventory, err := r.Provider.Refresh(r.ctx)
	r.NoError(err)
	r.group = nil
	for _, group := range inventory.Groups {
		if group.ID() == r.Group {
			r.group = group
		}
	}
	r.NotNil(r.group, "Refresh must return the group %q", r.Group)
	return inventory
}

func (r *checker) grow(n int) []nodegroup.InstanceID {
	made, err := r.group.Grow(r.ctx, n)
	r.NoError(err)
	r.Len(made, n, "Grow must return what it made")
	return ids(made)
}

// requireInstances checks that the group has just these further instances, at once and after a Refresh, and that the cloud has as many.
func (r *checker) requireInstances(want ...nodegroup.InstanceID) {
	all := slices.Concat(r.initial, want)
	r.ElementsMatch(all, ids(r.group.Instances()), "Instances must reflect Grow and Remove at once")
	r.Len(r.Boot(), r.initialNodes+len(want), "the cloud must hold just the machines that the groups report")
	r.refresh()
	r.ElementsMatch(all, ids(r.group.Instances()), "instances must keep their IDs across a Refresh")
}

func (r *checker) injectFault(fault func(), name string) {
	if fault == nil {
		r.t.Skip("the harness has no " + name)
	}
	fault()
}

func ids(instances []nodegroup.Instance) []nodegroup.InstanceID {
	var all []nodegroup.InstanceID
	for _, instance := range instances {
		all = append(all, instance.ID)
	}
	return all
}
