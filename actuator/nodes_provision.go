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
	seen, held := p.state.Observation(), p.quote.Held
	needed.CPU = p.withFreeCPU(needed.CPU)
	podCPU := p.podCPU(needed.CPU)
	claim := nodegroup.Claim{Pods: int(needed.Replicas), MilliCPU: int64(needed.CPU) + p.otherCPU}
	if !seen.MayShrink {
		claim.Pods = max(claim.Pods, held.Pods)
	}
	chosen := chooseFleet(p.quote, claim.Pods, podCPU, seen)
	claim.Release = chosen.release

	provision := Provision{HourlyCost: chosen.hourlyCost, Short: chosen.short}
	provision.Settings, provision.Remove = p.running(needed, chosen.short)
	if !p.alreadyHeld(claim) {
		provision.Actions = []Action{{Actuator: NodesName, Settings: p.state.Settings(), Claim: &claim}}
		provision.Notes, provision.HourlyChange = chosen.notes(), chosen.hourlyChange
		if len(provision.Notes) == 0 {
			provision.Notes = []string{fmt.Sprintf("room reserved for %d pods", claim.Pods)}
		}
	}
	return provision
}

// alreadyHeld reports whether the present claim serves as well.
func (p *nodePrices) alreadyHeld(claim nodegroup.Claim) bool {
	held := p.quote.Held
	if claim.MilliCPU != held.MilliCPU || !slices.Equal(claim.Release, held.Release) {
		return false
	}
	if claim.Pods >= held.Pods || float64(claim.Pods) < staleClaim*float64(held.Pods) {
		return claim.Pods == held.Pods
	}
	kept := func(node *nodegroup.NodeOffer) bool {
		_, released := slices.BinarySearch(claim.Release, node.Instance)
		return !released
	}
	return held.Pods <= p.room(max(claim.MilliCPU, p.quote.TemplateMilliCPU), kept)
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

// running is what should run now, given the room that has arrived, and which pod must go for it.
func (p *nodePrices) running(needed intent.Settings, short int) (run intent.Settings, remove string) {
	now, limits := p.state.Settings(), p.state.Subject().Limits
	most := min(spareFactor*needed.Replicas, limits.MaxReplicas)
	if p.state.Subject().Workload.Kind == intent.StatefulSet {
		most = needed.Replicas // A further member is not free: it may bring a volume that outlives it.
	}
	run = needed
	run.Replicas -= int32(short)

	// Larger pods can only be resized in place once their neighbours have gone, so
	// the old size fills the new nodes first, and then the surplus goes, a pod on each pass.
	if p.usableRoom(needed.CPU) < p.usableRoom(now.CPU) {
		surplus := p.surplus(needed.CPU)
		left := now.Replicas - int32(len(surplus))
		if seen := p.state.Observation(); seen.MayShrink && !seen.RollingOut && seen.Ready == now.Replicas && left >= run.Replicas {
			if run.Replicas = now.Replicas; len(surplus) == 0 {
				return run, ""
			}
			run.Replicas, run.CPU = now.Replicas-1, now.CPU
			return run, surplus[0]
		}
		claimable := p.room(p.podCPU(now.CPU), func(*nodegroup.NodeOffer) bool { return true })
		run.CPU, run.Replicas = now.CPU, min(needed.Replicas, int32(claimable))
	}

	// Pods on a draining node come on top: the ReplicaSet would not choose them to go,
	// and a disruption budget may let them go only once their successors are ready.
	spare := max(min(p.usableRoom(run.CPU), most), run.Replicas) + min(strandedPods(p.state, p.quote), most)
	// Spare pods that run already, or wait for a node that is coming, stay unless they are far too many.
	if now.Replicas > spare && now.Replicas <= 2*most {
		arriving := p.room(p.podCPU(run.CPU), func(node *nodegroup.NodeOffer) bool { return !node.Usable })
		spare = max(spare, min(now.Replicas, scheduledPods(p.state)+int32(arriving)))
	}
	run.Replicas = min(max(run.Replicas, spare, limits.MinReplicas), limits.MaxReplicas)
	return run, ""
}

// surplus names the pods that their nodes could not hold at a larger size.
func (p *nodePrices) surplus(cpu intent.MilliCPU) (names []string) {
	seats := make(map[string]int, len(p.quote.Nodes))
	for i := range p.quote.Nodes {
		seats[p.quote.Nodes[i].Name] = unlent(&p.quote.Nodes[i]).Fits(p.podCPU(cpu))
	}
	for name, pod := range p.state.Pods() {
		if seats[pod.Node]--; seats[pod.Node] < 0 {
			names = append(names, name)
		}
	}
	return names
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
