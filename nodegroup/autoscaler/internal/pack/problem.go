package pack

import (
	"math"
	"slices"
)

// problem is packing with Kubernetes taken out: items with sizes, and bins with prices.
// It leaves out conflicts between different items, which fit finds when a plan is tried.
type problem struct {
	items  []item
	bins   []bin
	limits Limits
	effort *effort
}

// effort counts the steps of search that one packing has taken. Counting steps, not time, keeps results repeatable.
type effort struct{ steps int }

func (e *effort) spend(steps int) { e.steps += steps }

// ample reports whether less than half is spent.
func (e *effort) ample() bool { return e.steps < MaxSteps/2 }

// left reports whether there are steps left for improving on a plan. A first plan is made in any case.
func (e *effort) left() bool { return e.steps < MaxSteps }

// The first dimensions of every size. Extended resources follow.
const (
	cpu = iota
	memory
	podCount
	storage
	basicDimensions
)

type item struct {
	size []int64
	most []int // by bin, how many an otherwise empty one holds
}

type bin struct {
	free []int64
	cost float64
	max  int
	// weight is what the solvers minimise: the cost, less a tiny discount for size, so that the larger of two equally priced bins wins.
	weight float64
	// ranked has the items that take more of its CPU, and those that take more of its memory, largest first.
	ranked [2][]int
}

// pattern is one way to fill a bin.
type pattern struct {
	bin   int
	picks []pick
}

type pick struct{ item, count int }

// plan is how many bins to fill in each way.
type plan []run

type run struct {
	pattern
	times int
}

const (
	// roomDiscount is too small to outweigh a real difference in price.
	roomDiscount = 1e-5
	// leastCost stands in for a price of 0, so that fewer nodes still win.
	leastCost = 1e-4
	// costSlack absorbs rounding in a sum of prices.
	costSlack = 1e-9
)

func (p *problem) weigh() {
	var mostCPU, mostMemory int64 = 1, 1
	for _, b := range p.bins {
		mostCPU, mostMemory = max(mostCPU, b.free[cpu]), max(mostMemory, b.free[memory])
	}
	room := func(b bin) float64 {
		return float64(b.free[cpu])/float64(mostCPU) + float64(b.free[memory])/float64(mostMemory)
	}
	bestValue := math.SmallestNonzeroFloat64
	for _, b := range p.bins {
		bestValue = max(bestValue, room(b)/max(b.cost, leastCost))
	}
	for i, b := range p.bins {
		p.bins[i].weight = max(b.cost, leastCost) - roomDiscount*room(b)/bestValue
	}
}

// fewestBins returns the problem in which a bin saved is worth more than any price.
func (p *problem) fewestBins() *problem {
	var surcharge float64
	for _, b := range p.bins {
		surcharge = max(surcharge, 100*b.weight)
	}
	changed := p.after(nil)
	for i := range changed.bins {
		changed.bins[i].weight += surcharge
	}
	return changed
}

// after returns the problem that is left once a plan's bins are bought.
func (p *problem) after(bought plan) *problem {
	rest := &problem{items: p.items, bins: slices.Clone(p.bins), limits: p.limits, effort: p.effort}
	for _, r := range bought {
		rest.buy(r.bin, r.times)
	}
	return rest
}

func (p *problem) buy(bin, times int) {
	p.bins[bin].max -= times
	p.limits.Nodes -= times
	p.limits.HourlyCost -= float64(times) * p.bins[bin].cost
}

// affordable is how many more of a bin the limits allow.
func (p *problem) affordable(bin int) int {
	b := &p.bins[bin]
	n := min(b.max, p.limits.Nodes)
	if budget := p.limits.HourlyCost + costSlack; b.cost > 0 && budget < float64(n)*b.cost {
		n = int(budget / b.cost)
	}
	return max(n, 0)
}

func (p *problem) allows(candidate plan) bool {
	rest := p.after(nil)
	for _, r := range candidate {
		if rest.affordable(r.bin) < r.times {
			return false
		}
		rest.buy(r.bin, r.times)
	}
	return true
}

func (p *problem) weight(candidate plan) float64 {
	var sum float64
	for _, r := range candidate {
		sum += float64(r.times) * p.bins[r.bin].weight
	}
	return sum
}

// fitting is how many of a size go into the free space, up to most.
func fitting(size, free []int64, most int) int {
	for d, s := range size {
		if s > free[d] {
			return 0
		}
		if s*int64(most) > free[d] {
			most = int(free[d] / s)
		}
	}
	return most
}

// consume takes count of a size from the free space. A negative count gives it back.
func consume(free, size []int64, count int) {
	for d, s := range size {
		free[d] -= s * int64(count)
	}
}

// share is the part of one dimension of a bin that a size takes.
func share(size, free []int64, dimension int) float64 {
	if size[dimension] == 0 {
		return 0
	}
	return float64(size[dimension]) / float64(free[dimension])
}

// serve lowers the demand by what a run holds.
func (r run) serve(demand []int) {
	for _, p := range r.picks {
		demand[p.item] = max(demand[p.item]-r.times*p.count, 0)
	}
}

// repeats is how often the demand can fill the pattern completely.
func (p pattern) repeats(demand []int) int {
	n := math.MaxInt
	for _, pick := range p.picks {
		n = min(n, demand[pick.item]/pick.count)
	}
	return n
}

func met(demand []int) bool {
	return !slices.ContainsFunc(demand, func(n int) bool { return n > 0 })
}
