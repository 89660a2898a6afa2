package faults

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

// The invariants. A violation's text starts with one.
const (
	sparesPools      = "protected pools are spared"
	neverEmptied     = "an adopted pool is never emptied"
	neverLowered     = "no count is sent below the one read"
	keepsRoles       = "no role is lost"
	drainsFirst      = "a healthy node is drained before it goes"
	keepsLimits      = "limits are kept"
	keepsBudgets     = "disruption budgets are kept"
	buysOnce         = "no request buys twice"
	holdsUnknown     = "nothing shrinks on unknown KPIs"
	keepsZeros       = "a person's zero stays"
	sleepsAsAsked    = "a workload sleeps as its intent asks"
	wakes            = "a sleeping workload wakes"
	keepsSchedules   = "schedules are kept"
	fallsBack        = "the fallback holds"
	sizesAsAsked     = "pods are sized as their intent asks"
	converges        = "everything converges"
	leaksNothing     = "nothing leaks"
	frozenIsHarmless = "a frozen leader changes nothing"
	pauseHolds       = "a pause changes nothing"
	noCrash          = "nothing crashes"
)

const orderTagStart = "trimtab.dev/order/"

// checkLinodeCall checks a call that is about to take effect against the fake's real state.
func (s *simulation) checkLinodeCall(call fake.LKECall) {
	target, exists := poolWithID(s.Cloud.Pools(), call.PoolID)
	switch {
	case call.Op == fake.LKECreatePool:
		s.checkOrder(call)
	case !exists || !changesPools(call):
	case call.Op == fake.LKEDeleteNode && !slices.ContainsFunc(target.Nodes, func(n pool.Node) bool { return n.ID == call.NodeID }):
		// A deletion that is repeated after a lost reply names a node that is gone.
	case call.Op == fake.LKEDeletePool:
		s.checkPoolDeletion(target)
	case call.Op == fake.LKEUpdatePool && s.adopts(target):
		s.checkGrowth(target, call.Count)
	case call.Op == fake.LKEDeleteNode && s.adopts(target):
		s.checkNodeDeletion(target, call.NodeID)
	default:
		s.violate(sparesPools, "%s was called on pool %d", call.Op, call.PoolID)
	}
}

func (s *simulation) checkPoolDeletion(target pool.Pool) {
	s.note("deletes", "pool", target.ID)
	s.actions++
	pools := s.Cloud.Pools()
	switch {
	case s.adopts(target):
		s.violate(neverEmptied, "pool %d was deleted", target.ID)
	case !s.manages(target):
		s.violate(sparesPools, "pool %d was deleted with %d nodes; excluded pools are %v; under LKE's autoscaler: %v",
			target.ID, target.Count, s.config.Cloud.ExcludedPools, target.Autoscaled)
	case len(pools) == 1:
		s.violate(sparesPools, "pool %d was deleted although it was the last", target.ID)
	}
	for _, machine := range s.Cloud.Machines() {
		if machine.PoolID == target.ID {
			s.checkMachineDeletion(machine, s.groupSize(pools, target.Type), s.config.Cloud.Groups[target.Type].Limits.Min)
		}
	}
}

func (s *simulation) checkNodeDeletion(target pool.Pool, nodeID string) {
	for _, machine := range s.Cloud.Machines() {
		if !strings.HasSuffix(machine.Name, "-"+nodeID) {
			continue
		}
		s.note("deletes a node of an adopted pool", "node", nodeID)
		s.actions++
		if target.Count <= 1 {
			s.violate(neverEmptied, "the last node of pool %d was deleted", target.ID)
		}
		s.checkMachineDeletion(machine, target.Count, s.poolLimits(target.ID).Min)
	}
}

func (s *simulation) checkMachineDeletion(machine fake.Machine, groupSize, floor int) {
	if machine.Stage != fake.MachineUsable || !s.isHealthy(machine.Name) {
		return
	}
	for _, pod := range s.Cluster.Pods() {
		if pod.Spec.NodeName == machine.Name && !isDaemon(pod) {
			s.violate(drainsFirst, "node %s was deleted while %s ran on it", machine.Name, pod.Name)
		}
	}
	if !s.faults.unseenChange && groupSize <= floor {
		s.violate(keepsLimits, "deleting the healthy node %s took its group below its minimum of %d", machine.Name, floor)
	}
}

// purchase is machines of one group that are about to be made.
type purchase struct {
	nodeType string
	count    int
	// size and limits are the group's, and member says whether a pool belongs to it.
	size   int
	limits nodegroup.Limits
	member func(pool.Pool) bool
}

func (s *simulation) checkOrder(call fake.LKECall) {
	pools := s.Cloud.Pools()
	i := slices.IndexFunc(call.Tags, func(tag string) bool { return strings.HasPrefix(tag, orderTagStart) })
	if i < 0 || slices.ContainsFunc(pools, func(p pool.Pool) bool { return slices.Contains(p.Tags, call.Tags[i]) }) {
		s.violate(buysOnce, "an order has the tags %v, of which none is its own", call.Tags)
	}
	s.checkPurchase("buys", purchase{
		nodeType: call.Type, count: call.Count, size: s.groupSize(pools, call.Type), limits: s.config.Cloud.Groups[call.Type].Limits,
		member: func(p pool.Pool) bool { return s.inTypeGroup(p) && p.Type == call.Type },
	})
}

// checkGrowth compares with the true count. That is the one last read, as other tools change a pool only before a read.
func (s *simulation) checkGrowth(target pool.Pool, count int) {
	if count < target.Count {
		s.violate(neverLowered, "pool %d was set from %d nodes to %d", target.ID, target.Count, count)
	} else if count > target.Count {
		// A scan orders once from each group, unless the account's limit makes it try smaller steps.
		if now := s.Clock.Now(); s.grown[target.ID].Equal(now) && s.faults.accountLimit <= 0 {
			s.violate(buysOnce, "pool %d was grown twice in one scan", target.ID)
		} else if !s.faults.soldOut[target.Type] {
			s.grown[target.ID] = now
		}
		s.checkPurchase("grows an adopted pool", purchase{
			nodeType: target.Type, count: count - target.Count, size: target.Count, limits: s.poolLimits(target.ID),
			member: func(p pool.Pool) bool { return p.ID == target.ID },
		})
	}
}

func (s *simulation) checkPurchase(what string, bought purchase) {
	if s.faults.soldOut[bought.nodeType] || (s.faults.accountLimit > 0 && len(s.Cloud.Machines())+bought.count > s.faults.accountLimit) {
		s.note("order refused", "type", bought.nodeType)
		return
	}
	s.note(what, "type", bought.nodeType, "count", bought.count)
	s.actions++
	if !s.faults.unseenChange {
		s.checkRoomToBuy(bought)
		s.checkNeedToBuy(bought)
	}
}

func (s *simulation) checkRoomToBuy(bought purchase) {
	options := s.config.Autoscaler
	if bought.size+bought.count > bought.limits.Max {
		s.violate(keepsLimits, "a %s was bought beyond its group's maximum of %d", bought.nodeType, bought.limits.Max)
	}
	if limit := options.MaxNodesTotal; limit > 0 && len(s.Cloud.Machines())+bought.count > limit {
		s.violate(keepsLimits, "a %s was bought beyond the limit of %d nodes", bought.nodeType, limit)
	}
	cost := typeNamed(bought.nodeType).HourlyCost * float64(bought.count)
	for _, p := range s.Cloud.Pools() {
		if s.manages(p) {
			cost += typeNamed(p.Type).HourlyCost * float64(p.Count)
		}
	}
	if limit := options.MaxHourlyCost; limit > 0 && cost > limit+1e-9 {
		s.violate(keepsLimits, "a %s took the cost to $%.3f an hour, beyond the limit of $%.3f", bought.nodeType, cost, limit)
	}
}

// checkNeedToBuy catches a second purchase for the same pods, under a new tag or by a higher count. It applies
// where pending pods are the only reason to buy: with no intents, buffer or consolidation, and
// only while Trimtab can see which pods are pending.
func (s *simulation) checkNeedToBuy(bought purchase) {
	options := &s.config.Autoscaler
	if s.hadIntents || options.Buffer.MilliCPU > 0 || s.process.resumeWatches != nil || !options.ScaleDown.DisableConsolidation {
		return
	}
	// lacking is the pending pods that booting nodes have no room for, by whether they need dedicated nodes.
	pools, healthy, lacking := s.Cloud.Pools(), 0, map[bool]int{}
	for _, name := range s.pendingPods() {
		lacking[strings.HasPrefix(name, database)]++
	}
	for _, machine := range s.Cloud.Machines() {
		p, _ := poolWithID(pools, machine.PoolID)
		usable := machine.Stage == fake.MachineUsable
		booting := !usable && s.Clock.Since(machine.Created) < world.NodeBoot
		if booting && s.manages(p) {
			lacking[isDedicated(p)] -= typeNamed(machine.Type).Fits(podCPU)
		}
		if bought.member(p) && (booting || usable && s.isHealthy(machine.Name)) {
			healthy++
		}
	}
	// A broken node of a group at its minimum is replaced whether or not pods wait.
	if healthy < bought.limits.Min {
		return
	}
	// The call does not say which role it is for, so the last of its machines must be of use to either.
	if most := max(lacking[false], lacking[true]); most <= (bought.count-1)*typeNamed(bought.nodeType).Fits(podCPU) {
		s.violate(buysOnce, "%d of %s were bought, although booting nodes lack room for only %d pending pods", bought.count, bought.nodeType, most)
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
