package pack

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxLinearItems bounds the linear programme, whose every step costs the square of it.
	maxLinearItems = 128
	// closeEnough is the distance from the linear programme's bound at which the search ends.
	closeEnough = 1.001
	// nearBound is the distance from the lower bound at which a second greedy plan has too little to gain.
	nearBound = 1.03
)

// solve returns a cheap plan that meets the whole demand within the limits, if it finds one.
func (p *problem) solve(demand []int) (plan, bool) {
	if best, ok := p.exact(demand); ok {
		return best, true
	}
	best, found := p.bestGreedy(demand)
	if len(p.items) > maxLinearItems {
		return best, found
	}
	if dived, ok := p.dive(demand, best); ok && (!found || p.weight(dived) < p.weight(best)) {
		return dived, true
	}
	return best, found
}

// quick is solve without the linear programme.
func (p *problem) quick(demand []int) (plan, bool) {
	if best, ok := p.exact(demand); ok {
		return best, true
	}
	return p.bestGreedy(demand)
}

// bestGreedy returns the cheaper plan of the two appraisers. A large problem makes do with the first if it is near the bound.
func (p *problem) bestGreedy(demand []int) (plan, bool) {
	bound, feasible := p.lowerBound(demand)
	if !feasible {
		return nil, false
	}
	priced, found := p.greedy(demand, newByPrice)
	if found && len(p.items) > maxLinearItems && p.weight(priced) <= bound*nearBound {
		return priced, true
	}
	if shared, ok := p.greedy(demand, newByShare); ok && (!found || p.weight(shared) <= p.weight(priced)) {
		return shared, true
	}
	if found {
		return priced, true
	}
	return p.fewestBins().greedy(demand, newByShare)
}

// lowerBound is what the demand would cost if its items could be cut up, and whether the limits would then allow it.
func (p *problem) lowerBound(demand []int) (cost float64, feasible bool) {
	_, cost, feasible = p.pricesFor(p.volume(demand), 1)
	return cost, feasible && cost <= p.limits.HourlyCost*closeEnough+costSlack
}

// dive solves the problem with fractions of bins allowed, buys the whole bins of that
// solution, and repeats on what is left. It returns the best way found to finish at any depth.
func (p *problem) dive(demand []int, seed plan) (best plan, found bool) {
	demand = slices.Clone(demand)
	columns := &columnPool{}
	for _, r := range seed {
		columns.patterns = append(columns.patterns, r.pattern)
	}
	var fixed plan
	for rest := p; p.effort.left(); {
		fractions, feasible := columns.relax(rest, demand)
		if !feasible {
			break
		}
		bound := p.weight(fixed)
		for _, f := range fractions {
			bound += f.times * p.bins[f.bin].weight
		}
		if found && p.weight(best) <= bound*closeEnough {
			break
		}
		// Rounding it all at once gives a plan even if the effort ends here. When that runs short, the dive takes longer steps.
		step, rounded := roundDown(fractions), roundAll(fractions, demand)
		if !p.effort.ample() {
			step = rounded[:(len(rounded)+1)/2]
		}
		for _, begun := range []plan{step, rounded} {
			if tail, ok := rest.finish(begun, demand); ok && (!found || p.weight(fixed)+p.weight(tail) < p.weight(best)) {
				best, found = slices.Concat(fixed, tail), true
			}
		}
		for _, r := range step {
			r.serve(demand)
		}
		if fixed = append(fixed, step...); !p.allows(fixed) {
			break
		}
		rest = p.after(fixed)
		if exactSteps(demand) <= maxExactSteps && found || met(demand) {
			break
		}
	}
	return best, found
}

// finish completes the beginning of a plan without the linear programme.
func (p *problem) finish(begun plan, demand []int) (plan, bool) {
	if !p.allows(begun) {
		return nil, false
	}
	demand = slices.Clone(demand)
	for _, r := range begun {
		r.serve(demand)
	}
	tail, ok := p.after(begun).quick(demand)
	return slices.Concat(begun, tail), ok
}

// roundAll keeps the bins of a fractional solution, from the fullest fraction down, as far as the demand fills them.
func roundAll(fractions []fraction, demand []int) (rounded plan) {
	demand = slices.Clone(demand)
	for _, f := range slices.SortedStableFunc(slices.Values(fractions), func(a, b fraction) int { return cmp.Compare(b.times, a.times) }) {
		if r := (run{f.pattern, min(max(int(f.times+tolerance), 1), f.repeats(demand))}); r.times > 0 {
			r.serve(demand)
			rounded = append(rounded, r)
		}
	}
	return rounded
}

// roundDown keeps the whole bins of a fractional solution or, if it has none, its fullest.
func roundDown(fractions []fraction) plan {
	var whole plan
	for _, f := range fractions {
		if n := int(math.Floor(f.times + tolerance)); n > 0 {
			whole = append(whole, run{f.pattern, n})
		}
	}
	if len(whole) == 0 {
		fullest := slices.MaxFunc(fractions, func(a, b fraction) int { return cmp.Compare(a.times, b.times) })
		whole = plan{{fullest.pattern, 1}}
	}
	return whole
}
