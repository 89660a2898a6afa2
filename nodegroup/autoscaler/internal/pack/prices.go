package pack

// setupSteps is the effort of stating the programme.
const setupSteps = 40

// prices are what room and bins are worth to a demand, if its items could be cut up and bins bought in fractions.
// Where the limits allow too few of the cheapest bins, room becomes dearer and each bin has a surcharge.
type prices struct {
	// unit is by dimension.
	unit []float64
	// surcharge is by bin.
	surcharge []float64
}

// volume adds up the sizes of a demand.
func (p *problem) volume(demand []int) []int64 {
	total := make([]int64, len(p.bins[0].free))
	for i, n := range demand {
		consume(total, p.items[i].size, -n)
	}
	return total
}

// pricesFor takes the prices from the duals of a linear programme with one row for each dimension, one for each bin's
// maximum, and one for the total of bins. Cost is the least that the volume can cost, if the limits allow it at all.
func (p *problem) pricesFor(volume []int64, fill float64) (found prices, cost float64, feasible bool) {
	// Rows are scaled to the largest bin, and maximums are capped, to keep the numbers small enough for floating point.
	scale, bounds := make([]float64, len(volume)), make([]float64, len(volume), len(volume)+len(p.bins)+1)
	var heaviest float64
	for _, b := range p.bins {
		heaviest = max(heaviest, b.weight)
		for d, free := range b.free {
			scale[d] = max(scale[d], float64(free), 1)
		}
	}
	for d := range volume {
		bounds[d] = float64(volume[d]) / scale[d]
	}
	most := int(volume[podCount]) + 1
	for b := range p.bins {
		bounds = append(bounds, -float64(min(p.affordable(b), most)))
	}
	bounds = append(bounds, -float64(min(p.limits.Nodes, most)))
	lp := newSimplex(bounds, 1000*heaviest)
	for b, bin := range p.bins {
		cells := make([]cell, 0, len(volume)+2)
		for d, free := range bin.free {
			cells = append(cells, cell{d, fill * float64(free) / scale[d]})
		}
		lp.add(column{bin.weight, append(cells, cell{len(volume) + b, -1}, cell{len(bounds) - 1, -1})})
	}
	p.effort.spend(lp.optimise(MaxSteps) + setupSteps)

	found = prices{unit: scale, surcharge: make([]float64, len(p.bins))}
	for d := range volume {
		// No room is quite free, so that an item which asks only for what is plentiful is still worth a bin.
		found.unit[d] = max(lp.duals[d], tolerance) / scale[d]
	}
	for b := range p.bins {
		found.surcharge[b] = max(lp.duals[len(volume)+b]+lp.duals[len(bounds)-1], 0)
	}
	times, feasible := lp.solution()
	for b, n := range times {
		cost += n * p.bins[b].cost
	}
	return found, cost, feasible
}

// of is the worth of the room that a size takes.
func (p prices) of(size []int64) (worth float64) {
	for d, amount := range size {
		worth += p.unit[d] * float64(amount)
	}
	return worth
}
