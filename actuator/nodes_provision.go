package actuator

import (
	"fmt"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// keptFactor bounds the replicas, as a multiple of the needed ones, that stay because their nodes are paid for.
	keptFactor = 2
	// mostUnavailable lets one pod in so many go ahead of its successor, where no further replica is allowed.
	mostUnavailable = 8
	// handoverPasses is the time for the passes that start a pod's successor, and that then remove the pod.
	handoverPasses = time.Minute
)

func (p *nodePrices) Provide(needed intent.Settings) Provision {
	seen, held := p.state.Observation(), p.quote.Held
	if needed.CPU == p.state.Settings().CPU {
		needed.CPU = max(needed.CPU, p.freeSize)
	}
	claim := nodegroup.Claim{
		Pods: int(needed.Replicas), MilliCPU: int64(needed.CPU) + p.otherCPU, Memory: p.memory,
		Handover: (seen.PodStart + handoverPasses).Round(handoverPasses / 2),
	}
	if !seen.MayShrink {
		// Room that is already held also stays for pods that are still there beyond the replicas.
		claim.Pods = max(claim.Pods, min(held.Pods, max(mostReplicas(p.state), countPods(p.state))))
	}
	allowed := min(claim.Pods, p.quote.MaxPods(claim.MilliCPU))
	// Where nodes are shared, only the autoscaler sees enough to say which should go.
	chosen := chooseFleet(p.quote, allowed, p.podCPU(needed.CPU), seen.Time, seen.MayShrink && !sharesNodes(p.quote))
	chosen.short += claim.Pods - allowed
	claim.Release = chosen.release

	gone := p.departures
	provision := p.running(needed, int32(claim.Pods-chosen.short), &gone)
	provision.HourlyCost, provision.Short, provision.Declined = chosen.hourlyCost, chosen.short, p.claimDropped
	if allowed < claim.Pods {
		provision.ShortBecause = p.quote.Cap.Reason
	}
	offer := provided{replicas: provision.Settings.Replicas, cpu: provision.Settings.CPU, departures: gone}
	if claim.Pods != held.Pods || claim.MilliCPU != held.MilliCPU || claim.Memory != held.Memory || claim.Handover != held.Handover || !slices.Equal(claim.Release, held.Release) {
		provision.Actions = []Action{{Actuator: NodesName, Settings: p.state.Settings(), Claim: &claim}}
		offer.claim = new(claim)
		provision.Notes, provision.HourlyChange = chosen.notes(), chosen.hourlyChange
		if len(provision.Notes) == 0 {
			provision.Notes = []string{fmt.Sprintf("room reserved for %d pods", claim.Pods)}
		}
	}
	*p.provided = append(*p.provided, offer)
	return provision
}

func countPods(state intent.State) (pods int) {
	for range state.Pods() {
		pods++
	}
	return pods
}

// running is what should run now, given the room that has arrived, and which pods go first. It brings gone up to date.
func (p *nodePrices) running(needed intent.Settings, granted int32, gone *departures) Provision {
	now, seen, limits := p.state.Settings(), p.state.Observation(), p.state.Subject().Limits
	podCPU := p.podCPU(needed.CPU)
	pods, room := placePods(p.state, p.quote, needed.CPU, podCPU), p.usableRoom(podCPU)
	run := needed
	run.Replicas = min(run.Replicas, granted)
	if room < p.usableRoom(p.quote.TemplateMilliCPU) {
		// New pods start at the template's size, so too many would land on the first node to arrive.
		run.Replicas = min(run.Replicas, max(now.Replicas-pods.moving, room))
	}
	// A pod that is not needed stays while it costs nobody anything, as it may soon be needed again.
	kept := min(pods.free, keptFactor*needed.Replicas, now.Replicas, int32(p.quote.MaxPods(podCPU)))
	if p.state.Load().Err() != nil && seen.CPUUse.Err() != nil {
		kept = 0 // With no demand to go by, only running fewer pods shows that fewer are enough.
	}
	if needed.Replicas == 1 {
		kept = 0 // A second pod would double the workload for good after each move.
	}
	if p.declined {
		kept = 0 // Without a reservation no pod is spare, so each would keep its node for good.
	}
	waiting := pods.moving > 0 && pods.readyElsewhere < needed.Replicas
	if waiting && startsSuccessors(p.state) {
		run.Replicas += pods.moving
	}
	if run.Replicas = max(run.Replicas, kept); !seen.MayShrink || waiting && pods.crowded {
		run.Replicas = max(run.Replicas, now.Replicas)
	}
	atLimit := now.Replicas >= limits.MaxReplicas && seen.Ready == now.Replicas && seen.MayShrink && room >= min(needed.Replicas, now.Replicas)
	if waiting && pods.crowded && atLimit && gone.allow(pods.moving) {
		// At the limit a successor can start only once a pod has gone. Its room is ready, so it follows at once.
		run.Replicas = now.Replicas - min(pods.moving, max(now.Replicas/mostUnavailable, 1))
	}
	run.Replicas = min(max(run.Replicas, limits.MinReplicas), limits.MaxReplicas)
	provision := Provision{Settings: run, Leaving: pods.names}
	if pods.crowded {
		if provision.Settings.CPU = min(run.CPU, now.CPU); run.Replicas < now.Replicas {
			provision.Remove = pods.names[0]
		}
	} else if run.Replicas <= now.Replicas && seen.Ready == now.Replicas {
		*gone = departures{} // No pod is in the way, and no successor has yet to land.
	}
	return provision
}

// startsSuccessors reports whether replicas are added for pods that must move. That needs
// a workload that can choose which pod goes afterwards, and the freedom to shrink again.
func startsSuccessors(state intent.State) bool {
	return state.Observation().MayShrink && state.Subject().ChoosesPods()
}

// usableRoom is how many pods can run now without displacing any.
func (p *nodePrices) usableRoom(podCPU int64) int32 {
	pods := 0
	for i := range p.quote.Nodes {
		if node := &p.quote.Nodes[i]; node.Usable {
			pods += unlent(node).Fits(podCPU)
		}
	}
	return int32(pods)
}

func unlent(node *nodegroup.NodeOffer) nodegroup.Room {
	return nodegroup.Room{MilliCPU: node.Room.MilliCPU - node.Lent.MilliCPU, Pods: node.Room.Pods - node.Lent.Pods}
}
