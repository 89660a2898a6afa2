package actuator_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// market is a Capacity with a fixed quote.
type market struct {
	quote    nodegroup.Quote
	err      error
	reserved []nodegroup.Reservation
}

func (m *market) Quote(context.Context, nodegroup.Demand) (nodegroup.Quote, error) {
	return m.quote, m.err
}

func (m *market) Reserve(_ context.Context, reservation nodegroup.Reservation) error {
	m.reserved = append(m.reserved, reservation)
	return nil
}

func (m *market) Cancel(context.Context, string) error {
	m.reserved = nil
	return nil
}

var (
	quoteTime  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	smallOffer = nodegroup.GroupOffer{Group: "small", Room: nodegroup.Room{MilliCPU: 1600, Pods: 50}, HourlyCost: 0.036, Available: 50}
	largeOffer = nodegroup.GroupOffer{Group: "large", Room: nodegroup.Room{MilliCPU: 3600, Pods: 50}, HourlyCost: 0.072, Available: 50}
)

// owned is a node whose ID is the minutes left of its paid hour.
func owned(group nodegroup.GroupOffer, minutesLeft int) nodegroup.NodeOffer {
	return nodegroup.NodeOffer{
		Name: fmt.Sprint(minutesLeft), Instance: nodegroup.InstanceID(fmt.Sprint(minutesLeft)), Group: group.Group, Room: group.Room, HourlyCost: group.HourlyCost,
		Usable: true, PaidUntil: quoteTime.Add(time.Duration(minutesLeft) * time.Minute),
	}
}

func marketOf(nodes ...nodegroup.NodeOffer) *market {
	groups := []nodegroup.GroupOffer{smallOffer, largeOffer}
	return &market{quote: nodegroup.Quote{Nodes: nodes, Groups: groups, TemplateMilliCPU: 1000, Lead: 3 * time.Minute}}
}

// servingPods fill the market's nodes in order.
func (m *market) servingPods(replicas int32, cpu intent.MilliCPU) intent.Snapshot {
	snapshot := intent.Snapshot{
		Subject: intent.Subject{
			Priority: 0.5, Container: "app", Template: &fake.Deployment("web", 1, "1", "1Gi").Spec.Template,
			Limits: intent.Limits{MinReplicas: 2, MaxReplicas: 100, MinCPU: 500, MaxCPU: 2000},
		},
		Load: kpi.Known(100),
		Observation: intent.Observation{
			Time: quoteTime, Settings: intent.Settings{Replicas: replicas, CPU: cpu}, Ready: replicas, Resizable: true, MayShrink: true,
		},
	}
	for _, node := range m.quote.Nodes {
		for range min(node.Room.Fits(int64(cpu)), int(replicas)-len(snapshot.Pods)) {
			pod := intent.PodState{Node: node.Name, Ready: true}
			snapshot.Pods = append(snapshot.Pods, intent.Named[intent.PodState]{Name: fmt.Sprint(len(snapshot.Pods)), Value: pod})
		}
	}
	return snapshot
}

func pricesOf(t *testing.T, m *market, snapshot intent.Snapshot) actuator.PriceList {
	prices, err := actuator.NewNodes(m).(actuator.Pricer).Prices(t.Context(), snapshot.State())
	require.NoError(t, err)
	return prices
}

func (m *market) pricesFor(t *testing.T, replicas int32, cpu intent.MilliCPU) actuator.PriceList {
	return pricesOf(t, m, m.servingPods(replicas, cpu))
}

func TestNodesKeepBuyAndRelease(t *testing.T) {
	for name, c := range map[string]struct {
		nodes                  []nodegroup.NodeOffer
		running, pending, need int32
		notes                  []string
		release                []nodegroup.InstanceID
		replicas               int32
	}{
		"no pod is started just because room is paid for": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 40)}, running: 3, need: 3,
			notes: []string{"room reserved for 3 pods"}, replicas: 3,
		},
		"pods that run stay while their room is paid for, up to twice the need": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 40)}, running: 6, need: 2,
			notes: []string{"room reserved for 2 pods"}, replicas: 4,
		},
		"one more pod gets a small node": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30)}, running: 3, need: 4,
			notes: []string{"+1 small"}, replicas: 4,
		},
		"only the node whose hour ends next is released": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 4), owned(largeOffer, 2)}, running: 9, need: 6,
			notes: []string{"-1 large"}, release: []nodegroup.InstanceID{"2"}, replicas: 9,
		},
		"a node is swapped for a cheaper one as its hour ends": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 4)}, running: 6, need: 4,
			notes: []string{"+1 small", "-1 large"}, release: []nodegroup.InstanceID{"4"}, replicas: 6,
		},
		"but not if the replacement would come too late": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 1)}, running: 6, need: 4,
			notes: []string{"room reserved for 4 pods"}, replicas: 6,
		},
		"nor if its time is already up, which it always is where paid hours are ignored": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), owned(largeOffer, 0)}, running: 6, need: 4,
			notes: []string{"room reserved for 4 pods"}, replicas: 6,
		},
		"a node on its way is not released": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30), {Room: smallOffer.Room, HourlyCost: 0.036}}, running: 3, need: 3,
			notes: []string{"room reserved for 3 pods"}, replicas: 3,
		},
		"pods that a released node left pending are dropped": {
			nodes: []nodegroup.NodeOffer{owned(largeOffer, 30)}, running: 3, pending: 3, need: 2,
			notes: []string{"room reserved for 2 pods"}, replicas: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := marketOf(c.nodes...)
			snapshot := m.servingPods(c.running, 1200)
			snapshot.Observation.Settings.Replicas += c.pending
			provision := pricesOf(t, m, snapshot).Provide(intent.Settings{Replicas: c.need, CPU: 1200})
			assert.Equal(t, c.notes, provision.Notes)
			assert.Equal(t, intent.Settings{Replicas: c.replicas, CPU: 1200}, provision.Settings)
			require.Len(t, provision.Actions, 1)
			assert.Equal(t, &nodegroup.Claim{Pods: int(c.need), MilliCPU: 1200, Release: c.release, Handover: time.Minute}, provision.Actions[0].Claim)
		})
	}
}

func TestNodesUseCPUThatIsFree(t *testing.T) {
	provision := marketOf(owned(largeOffer, 30)).pricesFor(t, 3, 1000).Provide(intent.Settings{Replicas: 3, CPU: 1000})
	assert.Equal(t, intent.Settings{Replicas: 3, CPU: 1200}, provision.Settings)
}

func TestNodesGetRoomBeforePodsGrow(t *testing.T) {
	larger := intent.Settings{Replicas: 4, CPU: 1800}
	before := marketOf(owned(largeOffer, 30)).pricesFor(t, 3, 1200).Provide(larger)
	assert.Equal(t, intent.Settings{Replicas: 3, CPU: 1200}, before.Settings)
	assert.Equal(t, []string{"+1 large"}, before.Notes)

	arrived := marketOf(owned(largeOffer, 30), owned(largeOffer, 40))
	assert.Equal(t, intent.Settings{Replicas: 5, CPU: 1200}, arrived.pricesFor(t, 3, 1200).Provide(larger).Settings, "four, and a successor")
	filled := arrived.pricesFor(t, 5, 1200).Provide(larger)
	assert.Equal(t, intent.Settings{Replicas: 4, CPU: 1200}, filled.Settings)
	assert.Equal(t, "2", filled.Remove, "one from each node, which a ReplicaSet would not choose")

	thinned := arrived.servingPods(4, 1200)
	thinned.Pods[2].Value.Node = "40"
	assert.Equal(t, larger, pricesOf(t, arrived, thinned).Provide(larger).Settings)
}

func TestNodesKeepNoPodThatIsInTheWay(t *testing.T) {
	for name, change := range map[string]func(*nodegroup.NodeOffer){
		"another owner has reserved the room":      func(n *nodegroup.NodeOffer) { n.Room.MilliCPU = 1200 },
		"another owner's pods are in it":           func(n *nodegroup.NodeOffer) { n.Lent = nodegroup.Room{MilliCPU: 2400, Pods: 2} },
		"the hour ends of a node that is not ours": func(n *nodegroup.NodeOffer) { n.HourlyCost, n.PaidUntil = 0, quoteTime.Add(time.Minute) },
	} {
		m := marketOf(owned(largeOffer, 30), owned(largeOffer, 40), owned(largeOffer, 50))
		snapshot := m.servingPods(6, 1200)
		m.quote.Nodes[2].Room.MilliCPU = 1200 // Other workloads have the rest.
		change(&m.quote.Nodes[1])
		provision := pricesOf(t, m, snapshot).Provide(intent.Settings{Replicas: 4, CPU: 1200})
		assert.Equal(t, int32(4), provision.Settings.Replicas, name)
		assert.Subset(t, []string{"3", "4", "5"}, provision.Leaving[:2], name)
	}
}

func TestNodesTakeLeftOverCPUOnSharedNodesOnlyOnceNobodyHasUsedIt(t *testing.T) {
	m := marketOf(owned(largeOffer, 30))
	m.quote.Nodes[0].Room.MilliCPU = 2600
	nodes, snapshot := actuator.NewNodes(m).(actuator.Pricer), m.servingPods(2, 1000)
	resources := &snapshot.Subject.Template.Spec.Containers[0].Resources
	resources.Limits = resources.Requests
	sizeAfter := func(d time.Duration) intent.MilliCPU {
		snapshot.Observation.Time = snapshot.Observation.Time.Add(d)
		prices, err := nodes.Prices(t.Context(), snapshot.State())
		require.NoError(t, err)
		return prices.Provide(intent.Settings{Replicas: 2, CPU: 1000}).Settings.CPU
	}
	assert.EqualValues(t, 1000, sizeAfter(0))
	assert.EqualValues(t, 1200, sizeAfter(time.Hour))
	resources.Limits = nil
	assert.EqualValues(t, 1000, sizeAfter(time.Hour), "pods with no limit can use it as they are")
}

func TestNodesNameTheCapThatLeavesPodsShort(t *testing.T) {
	m := marketOf(owned(largeOffer, 30))
	m.quote.Cap = &nodegroup.Cap{MilliCPU: 5000, Reason: "the namespace may reserve 5 cores"}
	provision := m.pricesFor(t, 3, 1200).Provide(intent.Settings{Replicas: 9, CPU: 1200})
	assert.Equal(t, int32(4), provision.Settings.Replicas)
	assert.Equal(t, 5, provision.Short)
	assert.Equal(t, m.quote.Cap.Reason, provision.ShortBecause)
}

func TestNodesReserveTheWishWhenRoomIsShort(t *testing.T) {
	full := marketOf(owned(largeOffer, 30))
	full.quote.Groups = nil
	provision := full.pricesFor(t, 3, 1200).Provide(intent.Settings{Replicas: 8, CPU: 1200})
	assert.Equal(t, 5, provision.Short)
	assert.Equal(t, int32(3), provision.Settings.Replicas)
	assert.Equal(t, 8, provision.Actions[0].Claim.Pods)
}

func TestNodesDoNotRewriteAClaimThatIsHeld(t *testing.T) {
	m := marketOf(owned(largeOffer, 30), owned(largeOffer, 40))
	m.quote.Held = nodegroup.Claim{Pods: 6, MilliCPU: 1200, Handover: time.Minute}
	assert.Empty(t, m.pricesFor(t, 6, 1200).Provide(intent.Settings{Replicas: 6, CPU: 1200}).Actions)
	assert.Len(t, m.pricesFor(t, 6, 1200).Provide(intent.Settings{Replicas: 5, CPU: 1200}).Actions, 1, "others may want the room")
}

func TestNodesRenewAndHoldEverythingWhileUnknown(t *testing.T) {
	m := marketOf(owned(largeOffer, 30), owned(largeOffer, 2))
	snapshot := m.servingPods(6, 1200)
	m.quote.Held = nodegroup.Claim{Pods: 3, MilliCPU: 1200, Release: []nodegroup.InstanceID{"2"}}
	maintainer := actuator.NewNodes(m).(actuator.Maintainer)

	require.NoError(t, maintainer.Maintain(t.Context(), snapshot.State()))
	snapshot.Observation.MayShrink = false
	require.NoError(t, maintainer.Maintain(t.Context(), snapshot.State()))
	m.err = nodegroup.ErrUnavailable
	require.NoError(t, maintainer.Maintain(t.Context(), snapshot.State()))

	require.Len(t, m.reserved, 2)
	assert.Equal(t, m.quote.Held, m.reserved[0].Claim)
	assert.Equal(t, nodegroup.Claim{Pods: 6, MilliCPU: 1200}, m.reserved[1].Claim)
	assert.Equal(t, 2, m.reserved[1].MinPods)
	assert.InDelta(t, 0.5, m.reserved[1].Priority, 0)
}

func TestNodesReleaseNothingWhileUnknown(t *testing.T) {
	for need := int32(2); need < 12; need++ {
		m := marketOf(owned(smallOffer, 1), owned(smallOffer, 4), owned(largeOffer, 2), owned(largeOffer, 30))
		snapshot := m.servingPods(8, 1200)
		m.quote.Held, snapshot.Observation.MayShrink = nodegroup.Claim{Pods: 5, MilliCPU: 1200}, false
		for _, action := range pricesOf(t, m, snapshot).Provide(intent.Settings{Replicas: need, CPU: 1200}).Actions {
			assert.Empty(t, action.Claim.Release)
			assert.GreaterOrEqual(t, action.Claim.Pods, 5)
		}
	}
}

func TestPodOnADrainingNodeGoesOnceItsSuccessorIsReady(t *testing.T) {
	m, need := marketOf(owned(largeOffer, 30)), intent.Settings{Replicas: 2, CPU: 1200}
	for _, c := range []struct {
		replicas       int32
		successorReady bool
		want           int32
	}{{2, true, 3}, {3, false, 3}, {3, true, 2}} {
		snapshot := m.servingPods(c.replicas, 1200)
		snapshot.Pods[c.replicas-1].Value.Ready, snapshot.Pods[0].Value.Node = c.successorReady, "draining"
		provision := pricesOf(t, m, snapshot).Provide(need)
		assert.Equal(t, c.want, provision.Settings.Replicas, "%+v", c)
		assert.Equal(t, "0", provision.Leaving[0])
		assert.Equal(t, 2, provision.Actions[0].Claim.Pods, "a successor needs no further room")
	}
}
