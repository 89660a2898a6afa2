package actuator

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/scheduling/cover"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// shortPodCost prices a pod that no offer can hold. It is above any real price, so
// that a plan which fits always wins, and finite, so that the wish is still reserved
// and can win room by its priority.
const shortPodCost = 1000.0

// nodePrices is the PriceList of one quote.
type nodePrices struct {
	state intent.State
	quote nodegroup.Quote
	// otherCPU is what a pod requests beside the planned container.
	otherCPU int64
	// memory is what a whole pod is given, or 0 if its memory is not sized.
	memory int64
	// bursts is true if that container has no CPU limit.
	bursts bool
	// freeSize is a larger size that takes nothing from anyone, or 0.
	freeSize intent.MilliCPU
	// classes merges equal offers, so that a price does not take longer in a larger cluster.
	classes []offerClass
	costs   map[podCount]float64
	// provided is kept apart, as it outlives the quote.
	provided *[]provided
	// declined, claimDropped and departures are the record's, from the last plan.
	declined, claimDropped bool
	departures             departures
}

type offerClass struct {
	room  nodegroup.Room
	cost  float64
	count int
}

type podCount struct {
	pods     int32
	milliCPU int64
}

func newNodePrices(state intent.State, quote nodegroup.Quote) *nodePrices {
	sized := sizedPodOf(state.Subject())
	quote = quote.WithMemory(sized.memory)
	prices := &nodePrices{state: state, quote: quote, memory: sized.memory, otherCPU: quote.TemplateMilliCPU, costs: map[podCount]float64{}, provided: new([]provided)}
	if subject := state.Subject(); subject.Template != nil {
		for i := range subject.Template.Spec.Containers {
			if container := &subject.Template.Spec.Containers[i]; container.Name == subject.Container {
				prices.otherCPU -= container.Resources.Requests.Cpu().MilliValue()
				prices.bursts = container.Resources.Limits.Cpu().IsZero()
			}
		}
	}
	if state.Subject().Sized != nil {
		prices.otherCPU = sized.otherCPU
	}
	positions := map[offerClass]int{}
	add := func(room nodegroup.Room, cost float64, count int) {
		room.Memory = 0 // Pods already allows for it.
		class := offerClass{room: room, cost: cost}
		at, seen := positions[class]
		if !seen {
			at = len(prices.classes)
			positions[class] = at
			prices.classes = append(prices.classes, class)
		}
		prices.classes[at].count += count
	}
	for i := range quote.Nodes {
		add(quote.Nodes[i].Room, quote.Nodes[i].HourlyCost, 1)
	}
	for _, group := range quote.Groups {
		add(group.Room, group.HourlyCost, group.Available)
	}
	return prices
}

// podCPU is the room that a pod takes. It never counts as less than it starts with.
func (p *nodePrices) podCPU(cpu intent.MilliCPU) int64 {
	return max(int64(cpu)+p.otherCPU, p.quote.TemplateMilliCPU)
}

func (p *nodePrices) HourlyCost(settings intent.Settings) float64 {
	key := podCount{settings.Replicas, p.podCPU(settings.CPU)}
	if cost, known := p.costs[key]; known {
		return cost
	}
	options := make([]cover.Option, len(p.classes))
	for i, class := range p.classes {
		options[i] = cover.Option{Pods: class.room.Fits(key.milliCPU), Cost: class.cost, Count: class.count}
	}
	allowed := min(int(key.pods), p.quote.MaxPods(key.milliCPU))
	taken, short := cover.Cheapest(options, allowed)
	p.costs[key] = cover.Cost(options, taken) + shortPodCost*float64(short+int(key.pods)-allowed)
	return p.costs[key]
}

func (p *nodePrices) Lead() time.Duration { return p.quote.Lead }

func (p *nodePrices) Reserved() intent.Settings {
	held := p.quote.Held
	if held.Pods == 0 {
		return intent.Settings{}
	}
	return intent.Settings{Replicas: int32(held.Pods), CPU: intent.MilliCPU(max(held.MilliCPU-p.otherCPU, 0))}
}
