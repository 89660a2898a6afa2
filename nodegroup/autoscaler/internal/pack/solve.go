package pack

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxLinearItems bounds the linear programme, whose every step costs the square of it.
	maxLinearItems = 128
	// effort is the steps of search that one solution may take. Counting steps, not time, keeps results repeatable.
	effort = 4_000_000
	// closeEnough is the distance from the linear programme's bound at which the search ends.
	closeEnough = 1.001
)

// solve returns a cheap plan that meets the whole demand within the limits, if it finds one.
func (p *problem) solve(demand []int) (plan, bool) {
	if best, ok := p.exact(demand); ok {
		return best, true
	}
	best, found := p.quick(demand)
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
	if best, ok := p.greedy(demand); ok {
		return best, true
	}
	return p.fewestBins().greedy(demand)
}

// dive solves the problem with fractions of bins allowed, buys the whole bins of that
// solution, and repeats on what is left. It returns the best way found to finish at any depth.
func (p *problem) dive(demand []int, seed plan) (best plan, found bool) {
	demand = slices.Clone(demand)
	columns := &columnPool{effort: effort}
	for _, r := range seed {
		columns.patterns = append(columns.patterns, r.pattern)
	}
	var fixed plan
	for rest := p; columns.effort > 0; {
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
		for _, r := range roundDown(fractions) {
			r.serve(demand)
			fixed = append(fixed, r)
		}
		if !p.allows(fixed) {
			break
		}
		rest = p.after(fixed)
		if tail, ok := rest.quick(demand); ok && (!found || p.weight(fixed)+p.weight(tail) < p.weight(best)) {
			best, found = slices.Concat(fixed, tail), true
		}
		if exactSteps(demand) <= maxExactSteps && found || met(demand) {
			break
		}
	}
	return best, found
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
