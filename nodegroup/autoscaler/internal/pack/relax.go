package pack

import "slices"

// columnPool solves a problem with fractions of bins allowed, by column generation.
// It keeps the patterns that it finds for the next, smaller demand.
type columnPool struct {
	patterns []pattern
}

type fraction struct {
	pattern
	times float64
}

// relax minimises the weight of the bins subject to one row for each item (its
// demand is covered), one for each bin (its maximum), and one for the total of bins.
func (c *columnPool) relax(p *problem, demand []int) (fractions []fraction, feasible bool) {
	var heaviest float64
	for _, b := range p.bins {
		heaviest = max(heaviest, b.weight)
	}
	// No plan needs more bins than pods, which keeps the bounds small enough for floating point.
	pods := 0
	var bounds []float64
	for _, n := range demand {
		pods += n
		bounds = append(bounds, float64(n))
	}
	for b := range p.bins {
		bounds = append(bounds, -float64(min(p.affordable(b), pods+1)))
	}
	bounds = append(bounds, -float64(min(p.limits.Nodes, pods+1)))
	lp := newSimplex(bounds, 1000*heaviest)

	columnOf := func(pat pattern) column {
		col := column{cost: p.bins[pat.bin].weight}
		for _, k := range pat.picks {
			col.cells = append(col.cells, cell{k.item, float64(k.count)})
		}
		col.cells = append(col.cells, cell{len(demand) + pat.bin, -1}, cell{len(bounds) - 1, -1})
		return col
	}
	c.trimTo(demand)
	for _, pat := range c.patterns {
		lp.add(columnOf(pat))
	}
	// Later, smaller demands need some of the effort too.
	until := p.effort.steps + (MaxSteps-p.effort.steps)*2/3
	for improving := true; improving; {
		p.effort.spend(lp.optimise(MaxSteps - p.effort.steps))
		improving = false
		for b := range p.bins {
			if p.effort.steps >= until || p.affordable(b) == 0 {
				continue
			}
			price := p.bins[b].weight + lp.duals[len(demand)+b] + lp.duals[len(bounds)-1]
			pat, steps := bestPattern(p, b, demand, lp.duals, price*closeEnough)
			p.effort.spend(steps)
			if len(pat.picks) > 0 {
				c.patterns = append(c.patterns, pat)
				lp.add(columnOf(pat))
				improving = true
			}
		}
	}
	values, feasible := lp.solution()
	for i, times := range values {
		if times > tolerance {
			fractions = append(fractions, fraction{c.patterns[i], times})
		}
	}
	return fractions, feasible && len(fractions) > 0
}

// trimTo cuts each pattern down to the demand, which makes the bound tighter.
func (c *columnPool) trimTo(demand []int) {
	for i, pat := range c.patterns {
		var picks []pick
		for _, k := range pat.picks {
			if n := min(k.count, demand[k.item]); n > 0 {
				picks = append(picks, pick{k.item, n})
			}
		}
		c.patterns[i].picks = picks
	}
	c.patterns = slices.DeleteFunc(c.patterns, func(pat pattern) bool { return len(pat.picks) == 0 })
}
