package pack

import "slices"

// maxExactSteps covers, for instance, any 11 pods, 770 equal ones, or 10 each of three sizes.
const maxExactSteps = 300_000

// exactSteps counts the pairs of a part of the demand and a part of that part.
func exactSteps(demand []int) float64 {
	steps := 1.0
	for _, n := range demand {
		steps *= float64(n+1) * float64(n+2) / 2
	}
	return steps
}

// exact finds the cheapest plan for a small demand by dynamic programming over its parts.
// It fails if the demand is large, or if that plan passes the limit on all bins or on cost.
func (p *problem) exact(demand []int) (plan, bool) {
	// A bin's maximum multiplies the work, so it is left out until a plan passes it.
	scarce, passes := make([]bool, len(p.bins)), 1
	for exactSteps(demand)*float64(passes) <= maxExactSteps {
		p.effort.spend(int(exactSteps(demand)) * passes / 4)
		best, found := p.cheapestPlan(newParts(demand), scarce)
		if !found || p.allows(best) {
			return best, found
		}
		rest, before := p.after(best), passes
		for b := range rest.bins {
			if rest.bins[b].max < 0 && p.affordable(b) > 0 {
				scarce[b], passes = true, passes+p.affordable(b)
			}
		}
		if passes == before {
			break
		}
	}
	return nil, false
}

// choice is the best plan for a part: one bin, what goes in it, and the choice for the rest.
type choice struct {
	weight   float64
	bin, sub int
	rest     *choice
}

// cheapestPlan uses the scarce bins up to their maximum, and the others freely.
func (p *problem) cheapestPlan(parts parts, scarce []bool) (plan, bool) {
	binOf := p.cheapestBins(parts, func(b int) bool { return !scarce[b] })
	table := make([]choice, parts.count)
	p.addBin(parts, binOf, table, table)
	for b := range p.bins {
		if !scarce[b] {
			continue
		}
		binOf = p.cheapestBins(parts, func(other int) bool { return other == b })
		for range p.affordable(b) {
			next := slices.Clone(table)
			p.addBin(parts, binOf, table, next)
			table = next
		}
	}
	whole := &table[parts.count-1]
	var best plan
	for c := whole; c.rest != nil; c = c.rest {
		best = append(best, run{pattern{c.bin, parts.picks(nil, c.sub)}, 1})
	}
	return best, parts.count == 1 || whole.rest != nil
}

// addBin improves each choice of to with one bin more than a choice of from. If they are one table, bins add up without end.
func (p *problem) addBin(parts parts, binOf []int, from, to []choice) {
	var picks []pick
	for part := 1; part < parts.count; part++ {
		picks = parts.picks(picks[:0], part)
		best := &to[part]
		parts.eachWithin(picks, 0, func(sub int) {
			bin, rest := binOf[sub], &from[part-sub]
			if bin < 0 || sub != part && rest.rest == nil {
				return
			}
			if w := p.bins[bin].weight + rest.weight; best.rest == nil || w < best.weight {
				*best = choice{w, bin, sub, rest}
			}
		})
	}
}

// cheapestBins gives for each part the cheapest of some bins that holds it, or -1.
func (p *problem) cheapestBins(parts parts, among func(bin int) bool) []int {
	binOf := slices.Repeat([]int{-1}, parts.count)
	var picks []pick
	var free []int64
	for part := 1; part < parts.count; part++ {
		picks = parts.picks(picks[:0], part)
		for b := range p.bins {
			if best := binOf[part]; best >= 0 && p.bins[b].weight >= p.bins[best].weight || !among(b) || p.affordable(b) == 0 {
				continue
			}
			if free = append(free[:0], p.bins[b].free...); p.holds(b, free, picks) {
				binOf[part] = b
			}
		}
	}
	return binOf
}

// holds uses up the free space.
func (p *problem) holds(bin int, free []int64, picks []pick) bool {
	for _, k := range picks {
		it := &p.items[k.item]
		if fitting(it.size, free, it.most[bin]) < k.count {
			return false
		}
		consume(free, it.size, k.count)
	}
	return true
}

// parts numbers every part of a demand, as a number with one digit for each item.
type parts struct {
	demand []int
	wanted []int // the items with a demand
	place  []int // by item, the value of its digit
	count  int
}

func newParts(demand []int) parts {
	p := parts{demand: demand, place: make([]int, len(demand)), count: 1}
	for i, n := range demand {
		if n > 0 {
			p.wanted = append(p.wanted, i)
			p.place[i] = p.count
			p.count *= n + 1
		}
	}
	return p
}

func (p *parts) picks(picks []pick, part int) []pick {
	for _, i := range p.wanted {
		if n := part / p.place[i] % (p.demand[i] + 1); n > 0 {
			picks = append(picks, pick{i, n})
		}
	}
	return picks
}

func (p *parts) eachWithin(picks []pick, base int, visit func(part int)) {
	if len(picks) == 0 {
		visit(base)
		return
	}
	for n := picks[0].count; n >= 0; n-- {
		p.eachWithin(picks[1:], base+n*p.place[picks[0].item], visit)
	}
}
