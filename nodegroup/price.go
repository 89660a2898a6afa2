package nodegroup

import (
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/cover"
)

// Fits is how many pods of the given request the room holds.
func (r Room) Fits(milliCPU int64) int {
	if milliCPU <= 0 {
		return max(r.Pods, 0)
	}
	return max(min(r.Pods, int(r.MilliCPU/milliCPU)), 0)
}

// WithMemory returns the quote for pods that request so many bytes, if that is more than
// their template does. Each offer then holds only as many of them as its memory allows.
func (q Quote) WithMemory(memory int64) Quote {
	if memory <= q.TemplateMemory {
		return q
	}
	fits := func(pods int, free int64) int { return int(max(min(int64(pods), free/memory), 0)) }
	q.TemplateMemory, q.Nodes, q.Groups = memory, slices.Clone(q.Nodes), slices.Clone(q.Groups)
	for i := range q.Nodes {
		room, lent := &q.Nodes[i].Room, &q.Nodes[i].Lent
		unlent := fits(room.Pods-lent.Pods, room.Memory-lent.Memory)
		room.Pods = fits(room.Pods, room.Memory)
		lent.Pods = room.Pods - unlent
	}
	for i := range q.Groups {
		room := &q.Groups[i].Room
		room.Pods = fits(room.Pods, room.Memory)
	}
	return q
}

// Price is what a number of pods would cost once the nodes under them have settled.
type Price struct {
	// HourlyCost is for the cheapest set of offered nodes that holds them, in dollars.
	HourlyCost float64
	// Waiting is how many of them have no usable node now, and could run after the quote's Lead.
	Waiting int
	// Short is how many of those no offer can hold, or are above the quote's Cap.
	Short int
}

// MaxPods is how many pods of the given request the quote's Cap allows, or math.MaxInt32 if it has none.
func (q Quote) MaxPods(milliCPU int64) int {
	if q.Cap == nil {
		return math.MaxInt32
	}
	return int(min(max(q.Cap.MilliCPU, 0)/max(milliCPU, q.TemplateMilliCPU, 1), math.MaxInt32))
}

// Price answers what this many pods would cost an hour, and when they could run.
// A pod counts at the larger of milliCPU and its template's request.
func (q Quote) Price(pods int, milliCPU int64) Price {
	milliCPU = max(milliCPU, q.TemplateMilliCPU)
	capped := max(pods-q.MaxPods(milliCPU), 0)
	pods -= capped
	options := make([]cover.Option, 0, len(q.Nodes)+len(q.Groups))
	waiting := pods
	for _, node := range q.Nodes {
		fits := node.Room.Fits(milliCPU)
		options = append(options, cover.Option{Pods: fits, Cost: node.HourlyCost, Count: 1})
		if node.Usable {
			waiting -= fits
		}
	}
	for _, group := range q.Groups {
		options = append(options, cover.Option{Pods: group.Room.Fits(milliCPU), Cost: group.HourlyCost, Count: group.Available})
	}
	taken, short := cover.Cheapest(options, max(pods, 0))
	return Price{HourlyCost: cover.Cost(options, taken), Waiting: max(waiting, 0) + capped, Short: short + capped}
}
