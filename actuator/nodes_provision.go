package actuator

import (
	"fmt"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// spareFactor bounds the replicas, as a multiple of the needed ones, that fill paid-for room.
	spareFactor = 3
	// worthResizing is the least growth for which pods are resized to use CPU that is free.
	worthResizing = 1.05
	// staleClaim is the share of a claim to which the need must fall before the claim
	// is lowered for its own sake. Every change is a write, and the need moves on most passes.
	staleClaim = 0.75
)

func (p *nodePrices) Provide(needed intent.Settings) Provision {
	needed.CPU = p.withFreeCPU(needed.CPU)
	podCPU, held := p.podCPU(needed.CPU), p.quote.Held
	chosen := chooseFleet(p.quote, int(needed.Replicas), podCPU, p.state.Observation().Time)

	claim := nodegroup.Claim{Pods: int(needed.Replicas), MilliCPU: int64(needed.CPU) + p.otherCPU, Release: chosen.release}
	sameNodes := claim.MilliCPU == held.MilliCPU && slices.Equal(claim.Release, held.Release)
	closeEnough := claim.Pods <= held.Pods && float64(claim.Pods) >= staleClaim*float64(held.Pods) &&
		held.Pods <= p.room(podCPU, func(node *nodegroup.NodeOffer) bool { return !slices.Contains(held.Release, node.Instance) })

	provision := Provision{Settings: p.running(needed, chosen.short), HourlyCost: chosen.hourlyCost, Short: chosen.short}
	if !sameNodes || (claim.Pods != held.Pods && !closeEnough) {
		provision.Actions = []Action{{Actuator: NodesName, Settings: p.state.Settings(), Claim: &claim}}
		provision.Notes, provision.HourlyChange = chosen.notes(), chosen.hourlyChange
		if len(provision.Notes) == 0 {
			provision.Notes = []string{fmt.Sprintf("room reserved for %d pods", claim.Pods)}
		}
	}
	return provision
}

// withFreeCPU raises cpu as far as it goes without any node, present or to be bought, holding fewer pods.
func (p *nodePrices) withFreeCPU(cpu intent.MilliCPU) intent.MilliCPU {
	podCPU := p.podCPU(cpu)
	best, found := p.bestValue(podCPU)
	if !found || !p.state.Observation().Resizable {
		return cpu
	}
	largest := best.MilliCPU / int64(best.Fits(podCPU))
	for i := range p.quote.Nodes {
		room := unlent(&p.quote.Nodes[i])
		if pods := room.Fits(podCPU); pods > 0 {
			largest = min(largest, room.MilliCPU/int64(pods))
		}
	}
	size := min(intent.MilliCPU(largest-p.otherCPU), p.state.Subject().Limits.MaxCPU)
	if float64(size) < worthResizing*float64(cpu) {
		return cpu
	}
	return size
}

// running is what should run now, given the room that has arrived.
func (p *nodePrices) running(needed intent.Settings, short int) intent.Settings {
	now, limits := p.state.Settings(), p.state.Subject().Limits
	most := min(spareFactor*needed.Replicas, limits.MaxReplicas)
	run := needed
	run.Replicas -= int32(short)

	// Larger pods can only be resized in place once their neighbours have gone, so
	// the old size fills the new nodes first, and then the surplus goes in one step.
	roomNow, roomThen := p.usableRoom(now.CPU), p.usableRoom(needed.CPU)
	crowded := roomThen < roomNow
	if crowded && (roomThen < run.Replicas || p.state.Observation().Ready < min(roomNow, most)) {
		run.CPU, crowded = now.CPU, false
		run.Replicas = min(run.Replicas, now.Replicas)
	}

	room := p.usableRoom(run.CPU)
	spare := min(room, most)
	// Spare pods that run already stay, unless they are far too many. Those on a
	// draining node count too: the ReplicaSet would not choose them to go.
	if now.Replicas > spare && now.Replicas <= 2*most && !crowded {
		spare = max(spare, min(now.Replicas, scheduledPods(p.state)))
	}
	run.Replicas = min(max(run.Replicas, spare, limits.MinReplicas), limits.MaxReplicas)
	return run
}

// usableRoom is how many pods of the size can run now without displacing any.
func (p *nodePrices) usableRoom(cpu intent.MilliCPU) int32 {
	podCPU, pods := p.podCPU(cpu), 0
	for i := range p.quote.Nodes {
		if node := &p.quote.Nodes[i]; node.Usable {
			pods += unlent(node).Fits(podCPU)
		}
	}
	return int32(pods)
}

func (p *nodePrices) room(podCPU int64, counts func(*nodegroup.NodeOffer) bool) int {
	pods := 0
	for i := range p.quote.Nodes {
		if node := &p.quote.Nodes[i]; counts(node) {
			pods += node.Room.Fits(podCPU)
		}
	}
	return pods
}

func unlent(node *nodegroup.NodeOffer) nodegroup.Room {
	return nodegroup.Room{MilliCPU: node.Room.MilliCPU - node.Lent.MilliCPU, Pods: node.Room.Pods - node.Lent.Pods}
}
