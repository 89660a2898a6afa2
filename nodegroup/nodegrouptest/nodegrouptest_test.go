package nodegrouptest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func lkeHarness(t *testing.T, enterprise bool) Harness {
	const group = "g6-standard-4"
	return harnessOn(t, enterprise, group, lke.Config{Groups: map[string]lke.GroupConfig{group: {
		Limits: nodegroup.Limits{Min: 1, Max: 4}, Labels: teamPool.Labels, Taints: teamPool.Taints,
	}}})
}

var teamPool = pool.Spec{
	Type: "g6-standard-4", Count: 2,
	Labels: map[string]string{"team": "a"},
	Taints: []corev1.Taint{{Key: "team", Value: "a", Effect: corev1.TaintEffectNoSchedule}},
}

func harnessOn(t *testing.T, enterprise bool, group string, config lke.Config, pools ...pool.Spec) Harness {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock, Enterprise: enterprise, PageSize: 25})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	for _, spec := range pools {
		cloud.AddPool(spec)
	}
	provider, err := cloud.Provider(config)
	require.NoError(t, err)
	return Harness{
		Provider: provider,
		Group:    group,
		Boot: func() (nodes []*corev1.Node) {
			clock.Step(10 * time.Minute)
			for _, machine := range cloud.Machines() {
				nodes = append(nodes, machine.Node())
			}
			return nodes
		},
		SellOut:      func() { cloud.SetSoldOut(teamPool.Type, true) },
		LimitAccount: func() { cloud.SetAccountLimit(len(cloud.Machines()) + 1) },
		Disconnect:   func() { cloud.Fail(fake.LKEAnyCall, -1, fake.LKELostRequest()) },
		FreezeLists:  func() { cloud.FreezeLists(24 * time.Hour) },
	}
}

func TestLKE(t *testing.T) { Run(t, func(t *testing.T) Harness { return lkeHarness(t, false) }) }

func TestLKEEnterprise(t *testing.T) {
	Run(t, func(t *testing.T) Harness { return lkeHarness(t, true) })
}

func TestLKEAdoptedPool(t *testing.T) {
	config := lke.Config{AdoptedPools: []int{102}, Pools: map[int]lke.PoolConfig{102: {Limits: nodegroup.Limits{Min: 1, Max: 6}}}}
	for tier, enterprise := range map[string]bool{"standard": false, "enterprise": true} {
		t.Run(tier, func(t *testing.T) {
			Run(t, func(t *testing.T) Harness { return harnessOn(t, enterprise, "pool-102", config, teamPool) })
		})
	}
}

func TestLKENamedGroup(t *testing.T) {
	config := lke.Config{Groups: map[string]lke.GroupConfig{"team": {Type: teamPool.Type, Limits: nodegroup.Limits{Max: 4}, Taints: teamPool.Taints}}}
	Run(t, func(t *testing.T) Harness { return harnessOn(t, false, "team", config, pool.Spec{Type: teamPool.Type}) })
}

type defect string

const (
	none                 defect = "none"
	unsorted             defect = "unsorted groups"
	buysExtra            defect = "buys an extra machine"
	lowMaximum           defect = "does not keep the maximum that it states"
	overpromises         defect = "template is larger than the node"
	claimsUnmanagedNodes defect = "identifies any node"
	removesOldest        defect = "removes another instance than the one named"
	stopsAtFailure       defect = "stops removing at the first failure"
	ignoresContext       defect = "ignores cancellation"
	untypedErrors        defect = "untyped errors"
	dropsPartial         defect = "forgets a partial success"
	hidesOutage          defect = "reports an outage as an empty cluster"
	trustsLists          defect = "believes a stale list"
	trustsMemory         defect = "restores damaged data"
	lowClusterLimit      defect = "states a limit that the cluster has passed"
	ownSharedLimits      defect = "shares a minimum below its own"
)

// brokenProvider is a correct provider with one defect added.
type brokenProvider struct {
	nodegroup.Provider
	defect defect
	frozen []nodegroup.Instance
}

func (p *brokenProvider) Unwrap() nodegroup.Provider {
	if p.defect == trustsMemory {
		return trustingMemory{p.Provider}
	}
	return p.Provider
}

func (p *brokenProvider) MaxNodes() int {
	if p.defect == lowClusterLimit {
		return -1
	}
	return 0
}

type trustingMemory struct{ nodegroup.Provider }

func (trustingMemory) Save() ([]byte, error) { return nil, nil }
func (trustingMemory) Restore([]byte) error  { return nil }

func (p *brokenProvider) Refresh(ctx context.Context) (nodegroup.Inventory, error) {
	inventory, err := p.Provider.Refresh(ctx)
	if p.defect == hidesOutage {
		err = nil
	}
	inventory.Groups = slices.Clone(inventory.Groups)
	for i, group := range inventory.Groups {
		inventory.Groups[i] = brokenGroup{group, p}
	}
	if p.defect == unsorted {
		slices.Reverse(inventory.Groups)
	}
	return inventory, err
}

func (p *brokenProvider) Identify(node *corev1.Node) (nodegroup.InstanceID, bool) {
	id, ok := p.Provider.Identify(node)
	return id, ok || p.defect == claimsUnmanagedNodes
}

type brokenGroup struct {
	nodegroup.NodeGroup
	p *brokenProvider
}

func (g brokenGroup) Limits() nodegroup.Limits {
	limits := g.NodeGroup.Limits()
	if g.p.defect == lowMaximum {
		limits.Max--
	}
	return limits
}

func (g brokenGroup) SharedLimits() (string, nodegroup.Limits) {
	if g.p.defect == ownSharedLimits {
		return g.ID(), nodegroup.Limits{Min: -1}
	}
	return g.ID(), g.Limits()
}

func (g brokenGroup) Template() nodegroup.Template {
	template := g.NodeGroup.Template()
	if g.p.defect == overpromises {
		template.Allocatable = template.Allocatable.DeepCopy()
		template.Allocatable[corev1.ResourceMemory] = resource.MustParse("8Gi")
	}
	return template
}

func (g brokenGroup) Instances() []nodegroup.Instance {
	if g.p.frozen != nil {
		return g.p.frozen
	}
	return g.NodeGroup.Instances()
}

func (g brokenGroup) Grow(ctx context.Context, n int) ([]nodegroup.Instance, error) {
	switch g.p.defect {
	case buysExtra:
		_, _ = g.NodeGroup.Grow(ctx, 1)
	case ignoresContext:
		ctx = context.WithoutCancel(ctx)
	}
	made, err := g.NodeGroup.Grow(ctx, n)
	switch {
	case err != nil && g.p.defect == untypedErrors:
		err = errors.New(err.Error())
	case err != nil && g.p.defect == dropsPartial:
		made = nil
	}
	return made, err
}

func (g brokenGroup) Remove(ctx context.Context, ids ...nodegroup.InstanceID) error {
	switch g.p.defect {
	case removesOldest:
		ids = []nodegroup.InstanceID{g.Instances()[0].ID}
	case stopsAtFailure:
		ids = ids[:1]
	}
	return g.NodeGroup.Remove(ctx, ids...)
}

// fakeT stands in for testing.T.
type fakeT struct{ failed bool }

func (v *fakeT) Errorf(string, ...any) { v.failed = true }
func (v *fakeT) FailNow()              { runtime.Goexit() }
func (v *fakeT) Skip(...any)           { runtime.Goexit() }

func failingChecks(t *testing.T, f defect) (failed []string) {
	for _, check := range checks {
		harness := lkeHarness(t, false)
		provider := &brokenProvider{Provider: harness.Provider, defect: f}
		harness.Provider = provider
		if f == trustsLists {
			harness.FreezeLists = func() {
				inventory, err := provider.Refresh(t.Context())
				require.NoError(t, err)
				provider.frozen = inventory.Groups[1].Instances()
			}
		}
		var v fakeT
		done := make(chan struct{})
		go func() {
			defer close(done)
			check.run(start(t.Context(), &v, harness))
		}()
		if <-done; v.failed {
			failed = append(failed, check.name)
		}
	}
	return failed
}

func TestEveryCheckCatchesABrokenProvider(t *testing.T) {
	require.Empty(t, failingChecks(t, none))
	caughtBy := map[defect][]string{
		unsorted:             {"InventoryIsWellFormed"},
		buysExtra:            {"GrowAddsInstances"},
		lowMaximum:           {"GrowKeepsTheMaximum", "ConcurrentGrowsKeepTheMaximum"},
		overpromises:         {"NodesMatchTheirInstanceAndTemplate"},
		claimsUnmanagedNodes: {"NodesMatchTheirInstanceAndTemplate"},
		removesOldest:        {"RemoveDeletesExactlyThose"},
		stopsAtFailure:       {"RemoveLeavesOtherGroupsAlone"},
		ignoresContext:       {"CancelledCallsChangeNothing"},
		untypedErrors:        {"SoldOutIsTyped"},
		dropsPartial:         {"PartialSuccessIsKept"},
		hidesOutage:          {"AnOutageIsAnError"},
		trustsLists:          {"StaleListsUndoNothing"},
		trustsMemory:         {"MemoryRestoresWhatItSaves"},
		lowClusterLimit:      {"TheClusterLimitIsSound"},
		ownSharedLimits:      {"SharedLimitsCoverTheGroups"},
	}
	var proven []string
	for f, want := range caughtBy {
		require.Subset(t, failingChecks(t, f), want, f)
		proven = append(proven, want...)
	}
	for _, check := range checks {
		require.Contains(t, proven, check.name, "this check has not been seen to fail")
	}
}
