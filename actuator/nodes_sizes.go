package actuator

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// sharedShare is the part of the nodes that a few system pods do not reach.
	sharedShare = 0.1
	// worthResizing is the least growth for which pods are resized to use CPU that is left over.
	worthResizing = 1.05
	// unusedFor is how long CPU on shared nodes must have been left over to count as free.
	unusedFor = time.Hour
)

// fillingSize is the size at which the pods would fill a new node, if no present one would then hold fewer. Otherwise it is 0.
func (p *nodePrices) fillingSize() intent.MilliCPU {
	cpu, seen := p.state.Settings().CPU, p.state.Observation()
	podCPU := p.podCPU(cpu)
	best, found := p.bestValue(podCPU)
	// Pods with no limit can use what is left over as they are, and a neighbour might fit in it.
	if !found || !seen.Resizable || !seen.MayShrink || p.bursts && sharesNodes(p.quote) {
		return 0
	}
	size := min(intent.MilliCPU(best.MilliCPU/int64(best.Fits(podCPU))-p.otherCPU), p.state.Subject().Limits.MaxCPU)
	holdsFewer := func(node nodegroup.NodeOffer) bool {
		return unlent(&node).Fits(p.podCPU(size)) < unlent(&node).Fits(podCPU)
	}
	if float64(size) < worthResizing*float64(cpu) || slices.ContainsFunc(p.quote.Nodes, holdsFewer) {
		return 0
	}
	return size
}

// CPUSizes fill a node of the best-value group with one pod fewer or more than now.
func (p *nodePrices) CPUSizes() []intent.MilliCPU {
	podCPU := p.podCPU(p.state.Settings().CPU)
	room, found := p.bestValue(podCPU)
	if !found || sharesNodes(p.quote) {
		return nil
	}
	var sizes []intent.MilliCPU
	for pods := max(room.Fits(podCPU)-1, 1); pods <= min(room.Fits(podCPU)+1, room.Pods); pods++ {
		if size := room.MilliCPU / int64(pods); size >= p.quote.TemplateMilliCPU {
			sizes = append(sizes, intent.MilliCPU(size-p.otherCPU))
		}
	}
	slices.Sort(sizes)
	return sizes
}

// bestValue is the room of the paid offer that is cheapest for each pod.
func (p *nodePrices) bestValue(podCPU int64) (room nodegroup.Room, found bool) {
	var podsPerDollar float64
	for _, class := range p.classes {
		if class.cost == 0 {
			continue
		}
		if value := float64(class.room.Fits(podCPU)) / class.cost; value > podsPerDollar {
			room, podsPerDollar = class.room, value
		}
	}
	return room, podsPerDollar > 0
}

// sharesNodes reports whether other workloads take a real part of the nodes on offer.
// What the pods leave of a node is then no waste, as others' pods can use it.
func sharesNodes(quote nodegroup.Quote) bool {
	var whole, left int64
	for i := range quote.Nodes {
		node := &quote.Nodes[i]
		size := node.Room.MilliCPU
		if at := slices.IndexFunc(quote.Groups, func(g nodegroup.GroupOffer) bool { return g.Group == node.Group }); at >= 0 {
			size = max(size, quote.Groups[at].Room.MilliCPU)
		}
		whole, left = whole+size, left+node.Room.MilliCPU
	}
	return float64(left) < (1-sharedShare)*float64(whole)
}
