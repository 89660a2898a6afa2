package pack

import (
	"math"
	"slices"
)

// maxExactSteps covers, for instance, any 10 pods, 400 equal ones, or 10 each of three shapes.
const maxExactSteps = 300_000

// exactSteps counts the pairs of a part of the demand and a part of that part.
func exactSteps(demand []int) float64 {
	steps := 1.0
	for _, n := range demand {
		steps *= float64(n+1) * float64(n+2) / 2
	}
	return steps
}

// exact finds the cheapest plan for a small demand by dynamic programming over its
// parts. It fails if the demand is large, or if that plan passes a limit.
func (p *problem) exact(demand []int) (plan, bool) {
	if exactSteps(demand) > maxExactSteps {
		return nil, false
	}
	parts := newParts(demand)
	bins := make([]int, parts.count)  // the cheapest bin that holds a part, or -1
	first := make([]int, parts.count) // what goes in the first bin of a part's best plan
	weights := make([]float64, parts.count)
	var picks []pick
	free := make([]int64, len(p.bins[0].free))
	for part := 1; part < parts.count; part++ {
		picks = parts.picks(picks[:0], part)
		bins[part] = p.cheapestBin(picks, free)
		weights[part] = math.Inf(1)
		parts.eachWithin(picks, 0, func(sub int) {
			if sub == 0 || bins[sub] < 0 {
				return
			}
			if w := p.bins[bins[sub]].weight + weights[part-sub]; w < weights[part] {
				weights[part], first[part] = w, sub
			}
		})
	}
	if math.IsInf(weights[parts.count-1], 1) {
		return nil, false
	}
	var best plan
	for part := parts.count - 1; part > 0; part -= first[part] {
		best = append(best, run{pattern{bins[first[part]], parts.picks(nil, first[part])}, 1})
	}
	return best, p.allows(best)
}

func (p *problem) cheapestBin(picks []pick, free []int64) int {
	best := -1
	for b := range p.bins {
		if (best >= 0 && p.bins[b].weight >= p.bins[best].weight) || p.affordable(b) == 0 {
			continue
		}
		copy(free, p.bins[b].free)
		if !slices.ContainsFunc(picks, func(k pick) bool {
			it := &p.items[k.item]
			fits := fitting(it.size, free, it.most[b]) >= k.count
			consume(free, it.size, k.count)
			return !fits
		}) {
			best = b
		}
	}
	return best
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
