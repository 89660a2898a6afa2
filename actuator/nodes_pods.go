package actuator

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// placedPods are a workload's scheduled pods.
type placedPods struct {
	// names are in the order in which the pods should go, so that whole nodes empty as their paid hours end.
	names []string
	// moving counts those that must go once their successors are ready: their node is not on offer, or their
	// neighbours need their room to grow in, which crowded reports. readyElsewhere counts the ready ones among the rest.
	moving, readyElsewhere int32
	crowded                bool
	// free counts those in room that is paid for and that nobody else has asked for. They come last.
	free int32
}

// leavingTurn orders a workload's pods for leaving.
type leavingTurn int

const (
	// movingTurn is for pods that must go, once their successors are ready.
	movingTurn leavingTurn = iota
	// inTheWayTurn is for pods whose room others want, or whose node could go without them.
	inTheWayTurn
	// paidTurn is for pods in room that is paid for until a node's hour ends, and unpaidTurn for those in room that stays anyway.
	paidTurn
	unpaidTurn
)

func placePods(state intent.State, quote nodegroup.Quote, size intent.MilliCPU, podCPU int64) (placed placedPods) {
	type leavingPod struct {
		name string
		turn leavingTurn
		node *nodegroup.NodeOffer
		due  time.Time
	}
	var pods []leavingPod
	offers, counts, shared := offersByName(quote), make(map[string]int, len(quote.Nodes)), sharesNodes(quote)
	// No drain will empty the nodes of pods that have local storage, for one. Only choosing the pods can.
	pinned := !shared
	for _, pod := range state.Pods() {
		pinned = pinned && (offers[pod.Node] == nil || offers[pod.Node].HourlyCost == 0)
	}
	for name, pod := range state.Pods() {
		if pod.Node == "" {
			continue
		}
		counts[pod.Node]++
		each := leavingPod{name: name, node: cmp.Or(offers[pod.Node], offers[""])}
		switch fits := each.node != nil && counts[pod.Node] <= unlent(each.node).Fits(podCPU); {
		case each.node == nil:
			each.node = &nodegroup.NodeOffer{}
		case !fits && undersized(state, pod, size):
			placed.crowded = true
		case pinned:
			each.turn = inTheWayTurn
		case !fits, shared && each.node.HourlyCost == 0 && ending(quote, each.node, state.Observation().Time):
			each.turn, each.due = inTheWayTurn, each.node.PaidUntil
		case shared || each.node.HourlyCost > 0:
			each.turn, each.due = paidTurn, each.node.PaidUntil
		default:
			each.turn = unpaidTurn
		}
		if each.turn == movingTurn {
			placed.moving++
		} else if pod.Ready {
			placed.readyElsewhere++
		}
		if pods = append(pods, each); each.turn >= paidTurn {
			placed.free++
		}
	}
	slices.SortFunc(pods, func(a, b leavingPod) int {
		if order := cmp.Or(cmp.Compare(a.turn, b.turn), a.due.Compare(b.due)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(counts[a.node.Name], counts[b.node.Name]), cmp.Compare(a.node.Name, b.node.Name), cmp.Compare(a.name, b.name))
	})
	for _, pod := range pods {
		placed.names = append(placed.names, pod.name)
	}
	return placed
}

// undersized reports whether a pod has yet to grow to the size. Those of a rollout are left to it.
func undersized(state intent.State, pod intent.PodState, size intent.MilliCPU) bool {
	if size > state.Settings().CPU {
		return true
	}
	seen := state.Observation()
	return seen.Resizable && !seen.RollingOut && pod.Pod != nil &&
		(PodCPU(pod.Pod, state.Subject().Container) < size || lacksMemory(pod.Pod, state.Subject().Sized))
}

// offersByName has an entry for "" if a usable node has no name, as any pod might be on it.
func offersByName(quote nodegroup.Quote) map[string]*nodegroup.NodeOffer {
	offers := make(map[string]*nodegroup.NodeOffer, len(quote.Nodes))
	for i := range quote.Nodes {
		if node := &quote.Nodes[i]; node.Usable || node.Name != "" {
			offers[node.Name] = node
		}
	}
	return offers
}
