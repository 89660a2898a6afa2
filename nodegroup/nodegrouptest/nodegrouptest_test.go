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
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock, Enterprise: enterprise, PageSize: 25})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2"})
	provider, err := cloud.Provider(lke.Config{Groups: map[string]lke.GroupConfig{group: {
		Limits: nodegroup.Limits{Min: 1, Max: 4},
		Labels: map[string]string{"team": "a"},
		Taints: []corev1.Taint{{Key: "team", Value: "a", Effect: corev1.TaintEffectNoSchedule}},
	}}})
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
		SellOut:      func() { cloud.SetSoldOut(group, true) },
		LimitAccount: func() { cloud.SetAccountLimit(len(cloud.Machines()) + 1) },
		Disconnect:   func() { cloud.Fail(fake.LKEAnyCall, -1, fake.LKELostRequest()) },
		FreezeLists:  func() { cloud.FreezeLists(24 * time.Hour) },
	}
}

func TestLKE(t *testing.T) { Run(t, func(t *testing.T) Harness { return lkeHarness(t, false) }) }

func TestLKEEnterprise(t *testing.T) {
	Run(t, func(t *testing.T) Harness { return lkeHarness(t, true) })
}

type flaw string

const (
	none            flaw = "none"
	unsorted        flaw = "unsorted groups"
	buysExtra       flaw = "buys an extra machine"
	lowMaximum      flaw = "does not keep the maximum that it states"
	overpromises    flaw = "template is larger than the node"
	claimsStrangers flaw = "identifies any node"
	removesOldest   flaw = "removes another instance than the one named"
	stopsAtFailure  flaw = "stops removing at the first failure"
	ignoresContext  flaw = "ignores cancellation"
	untypedErrors   flaw = "untyped errors"
	dropsPartial    flaw = "forgets a partial success"
	hidesOutage     flaw = "reports an outage as an empty cluster"
	trustsLists     flaw = "believes a stale list"
)

// flawedProvider is a sound provider with one flaw added.
type flawedProvider struct {
	nodegroup.Provider
	flaw   flaw
	frozen []nodegroup.Instance
}

func (p *flawedProvider) Refresh(ctx context.Context) (nodegroup.Inventory, error) {
	inventory, err := p.Provider.Refresh(ctx)
	if p.flaw == hidesOutage {
		err = nil
	}
	inventory.Groups = slices.Clone(inventory.Groups)
	for i, group := range inventory.Groups {
		inventory.Groups[i] = flawedGroup{group, p}
	}
	if p.flaw == unsorted {
		slices.Reverse(inventory.Groups)
	}
	return inventory, err
}

func (p *flawedProvider) Identify(node *corev1.Node) (nodegroup.InstanceID, bool) {
	id, ok := p.Provider.Identify(node)
	return id, ok || p.flaw == claimsStrangers
}

type flawedGroup struct {
	nodegroup.NodeGroup
	p *flawedProvider
}

func (g flawedGroup) Limits() nodegroup.Limits {
	limits := g.NodeGroup.Limits()
	if g.p.flaw == lowMaximum {
		limits.Max--
	}
	return limits
}

func (g flawedGroup) Template() nodegroup.Template {
	template := g.NodeGroup.Template()
	if g.p.flaw == overpromises {
		template.Allocatable = template.Allocatable.DeepCopy()
		template.Allocatable[corev1.ResourceMemory] = resource.MustParse("8Gi")
	}
	return template
}

func (g flawedGroup) Instances() []nodegroup.Instance {
	if g.p.frozen != nil {
		return g.p.frozen
	}
	return g.NodeGroup.Instances()
}

func (g flawedGroup) Grow(ctx context.Context, n int) ([]nodegroup.Instance, error) {
	switch g.p.flaw {
	case buysExtra:
		_, _ = g.NodeGroup.Grow(ctx, 1)
	case ignoresContext:
		ctx = context.WithoutCancel(ctx)
	}
	made, err := g.NodeGroup.Grow(ctx, n)
	switch {
	case err != nil && g.p.flaw == untypedErrors:
		err = errors.New(err.Error())
	case err != nil && g.p.flaw == dropsPartial:
		made = nil
	}
	return made, err
}

func (g flawedGroup) Remove(ctx context.Context, ids ...nodegroup.InstanceID) error {
	switch g.p.flaw {
	case removesOldest:
		ids = []nodegroup.InstanceID{g.Instances()[0].ID}
	case stopsAtFailure:
		ids = ids[:1]
	}
	return g.NodeGroup.Remove(ctx, ids...)
}

// verdict stands in for testing.T.
type verdict struct{ failed bool }

func (v *verdict) Errorf(string, ...any) { v.failed = true }
func (v *verdict) FailNow()              { runtime.Goexit() }
func (v *verdict) Skip(...any)           { runtime.Goexit() }

func failingChecks(t *testing.T, f flaw) (failed []string) {
	for _, check := range checks {
		harness := lkeHarness(t, false)
		provider := &flawedProvider{Provider: harness.Provider, flaw: f}
		harness.Provider = provider
		if f == trustsLists {
			harness.FreezeLists = func() {
				inventory, err := provider.Refresh(t.Context())
				require.NoError(t, err)
				provider.frozen = inventory.Groups[1].Instances()
			}
		}
		var v verdict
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
	caughtBy := map[flaw][]string{
		unsorted:        {"InventoryIsWellFormed"},
		buysExtra:       {"GrowAddsInstances"},
		lowMaximum:      {"GrowKeepsTheMaximum", "ConcurrentGrowsKeepTheMaximum"},
		overpromises:    {"NodesMatchTheirInstanceAndTemplate"},
		claimsStrangers: {"NodesMatchTheirInstanceAndTemplate"},
		removesOldest:   {"RemoveDeletesExactlyThose"},
		stopsAtFailure:  {"RemoveLeavesOtherGroupsAlone"},
		ignoresContext:  {"CancelledCallsChangeNothing"},
		untypedErrors:   {"SoldOutIsTyped"},
		dropsPartial:    {"PartialSuccessIsKept"},
		hidesOutage:     {"AnOutageIsAnError"},
		trustsLists:     {"StaleListsUndoNothing"},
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
