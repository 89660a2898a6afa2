package faults

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/pool"
)

// The invariants. A violation's text starts with one.
const (
	sparesPools  = "protected pools are spared"
	drainsFirst  = "a healthy node is drained before it goes"
	keepsLimits  = "limits are kept"
	keepsBudgets = "disruption budgets are kept"
	buysOnce     = "no request buys twice"
	holdsUnknown = "nothing shrinks on unknown KPIs"
	converges    = "everything converges"
	leaksNothing = "nothing leaks"
	noCrash      = "nothing crashes"
)

const orderTagStart = "trimtab.dev/order/"

// checkLinodeCall checks a call that is about to take effect against the fake's real state.
func (s *simulation) checkLinodeCall(call fake.LKECall) {
	switch call.Op {
	case fake.LKECreatePool:
		s.checkPurchase(call)
	case fake.LKEDeletePool:
		pools := s.Cloud.Pools()
		if i := slices.IndexFunc(pools, func(p pool.Pool) bool { return p.ID == call.PoolID }); i >= 0 {
			s.checkDeletion(pools[i], pools)
		}
	case fake.LKEUpdatePool, fake.LKERecyclePool, fake.LKEDeleteNode, fake.LKERecycleNode:
		s.violate(sparesPools, "%s was called on pool %d", call.Op, call.PoolID)
	default:
	}
}

func (s *simulation) manages(p pool.Pool) bool {
	return p.Count == 1 && !p.Autoscaled && !slices.Contains(s.config.Cloud.ExcludedPools, p.ID)
}

func (s *simulation) groupSize(pools []pool.Pool, nodeType string) (size int) {
	for _, p := range pools {
		if s.manages(p) && p.Type == nodeType {
			size++
		}
	}
	return size
}

func (s *simulation) checkDeletion(target pool.Pool, pools []pool.Pool) {
	s.note("deletes", "pool", target.ID)
	s.actions++
	if !s.manages(target) {
		s.violate(sparesPools, "pool %d was deleted with %d nodes; excluded pools are %v; under LKE's autoscaler: %v",
			target.ID, target.Count, s.config.Cloud.ExcludedPools, target.Autoscaled)
	}
	if len(pools) == 1 {
		s.violate(sparesPools, "pool %d was deleted although it was the last", target.ID)
	}
	for _, machine := range s.Cloud.Machines() {
		if machine.PoolID != target.ID || machine.Stage != fake.MachineUsable || !s.isHealthy(machine.Name) {
			continue
		}
		for _, pod := range s.Cluster.Pods() {
			if pod.Spec.NodeName == machine.Name && !isDaemon(pod) {
				s.violate(drainsFirst, "pool %d was deleted while %s ran on it", target.ID, pod.Name)
			}
		}
		floor := s.config.Cloud.Groups[target.Type].Limits.Min
		if !s.faults.unseenChange && s.groupSize(pools, target.Type) <= floor {
			s.violate(keepsLimits, "deleting the healthy pool %d took %s below its minimum of %d", target.ID, target.Type, floor)
		}
	}
}

func (s *simulation) checkPurchase(call fake.LKECall) {
	if s.faults.soldOut[call.Type] || (s.faults.accountLimit > 0 && len(s.Cloud.Machines()) >= s.faults.accountLimit) {
		s.note("order refused", "type", call.Type)
		return
	}
	s.note("buys", "type", call.Type)
	s.actions++
	i := slices.IndexFunc(call.Tags, func(tag string) bool { return strings.HasPrefix(tag, orderTagStart) })
	if i < 0 || slices.ContainsFunc(s.Cloud.Pools(), func(p pool.Pool) bool { return slices.Contains(p.Tags, call.Tags[i]) }) {
		s.violate(buysOnce, "an order has the tags %v, of which none is its own", call.Tags)
		return
	}
	if !s.faults.unseenChange {
		s.checkRoomToBuy(call.Type)
		s.checkNeedToBuy(call.Type)
	}
}

func (s *simulation) checkRoomToBuy(nodeType string) {
	pools, options := s.Cloud.Pools(), s.config.Autoscaler
	if limit := s.config.Cloud.Groups[nodeType].Limits.Max; s.groupSize(pools, nodeType) >= limit {
		s.violate(keepsLimits, "a %s was bought beyond its group's maximum of %d", nodeType, limit)
	}
	if limit := options.MaxNodesTotal; limit > 0 && len(s.Cloud.Machines()) >= limit {
		s.violate(keepsLimits, "a %s was bought beyond the limit of %d nodes", nodeType, limit)
	}
	cost := typeNamed(nodeType).HourlyCost
	for _, each := range world.NodeTypes() {
		cost += each.HourlyCost * float64(s.groupSize(pools, each.Name))
	}
	if limit := options.MaxHourlyCost; limit > 0 && cost > limit+1e-9 {
		s.violate(keepsLimits, "a %s took the cost to $%.3f an hour, beyond the limit of $%.3f", nodeType, cost, limit)
	}
}

// checkNeedToBuy catches a second purchase for the same pods under a new tag. It applies where
// pending pods are the only reason to buy: with no intents and no consolidation, and
// only while Trimtab can see which pods are pending.
func (s *simulation) checkNeedToBuy(nodeType string) {
	if s.hadIntents || s.process.resumeWatches != nil || !s.config.Autoscaler.ScaleDown.DisableConsolidation {
		return
	}
	pools, room, healthy := s.Cloud.Pools(), 0, 0
	for _, machine := range s.Cloud.Machines() {
		if !slices.ContainsFunc(pools, func(p pool.Pool) bool { return p.ID == machine.PoolID && s.manages(p) }) {
			continue
		}
		usable := machine.Stage == fake.MachineUsable
		booting := !usable && s.Clock.Since(machine.Created) < world.NodeBoot
		if booting {
			room += typeNamed(machine.Type).Fits(podCPU)
		}
		if machine.Type == nodeType && (booting || usable && s.isHealthy(machine.Name)) {
			healthy++
		}
	}
	// A broken node of a group at its minimum is replaced whether or not pods wait.
	if healthy < s.config.Cloud.Groups[nodeType].Limits.Min {
		return
	}
	if pending := len(s.pendingPods()); pending <= room {
		s.violate(buysOnce, "a %s was bought for %d pending pods, although booting nodes have room for %d", nodeType, pending, room)
	}
}

func typeNamed(name string) world.NodeType {
	types := world.NodeTypes()
	return types[slices.IndexFunc(types, func(t world.NodeType) bool { return t.Name == name })]
}

func (s *simulation) isHealthy(nodeName string) bool {
	return slices.ContainsFunc(s.Cluster.Nodes(), func(node *corev1.Node) bool {
		return node.Name == nodeName && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
	})
}

func (s *simulation) pendingPods() (names []string) {
	for _, pod := range s.Cluster.Pods() {
		if pod.Spec.NodeName == "" && !isDaemon(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func isDaemon(pod *corev1.Pod) bool {
	return len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Kind == "DaemonSet"
}
