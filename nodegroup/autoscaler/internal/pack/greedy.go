package pack

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// lookAhead is how many items are tried for a gap before it is left empty. It keeps the time near linear in the items.
const lookAhead = 256

// pickSteps is the effort of finding one item for a bin.
const pickSteps = 8

// usualFill is the share of a bin that filling is expected to use.
const usualFill = 0.98

// filler fills one bin at a time, largest items first, keeping CPU and memory in step.
type filler struct {
	*problem
	demand []int
	// queues holds for each bin the items that take more of its CPU, and those that take more of its memory, largest first.
	queues [][2][]int
	free   []int64
	taken  []int // by item, in the bin being filled
	picks  []pick
}

// appraiser judges filled bins.
type appraiser interface {
	// value is what a bin's contents are worth for its price.
	value(filled pattern) float64
	// ceiling is no less than the value of any way to fill a bin. It saves filling those that cannot win.
	ceiling(bin int) float64
	// bought is told of each run once the problem has been charged for it.
	bought(r run)
}

// byShare takes an item to be worth the largest share that it takes of a bin. That suits
// large items, which leave the rest of their share of the other dimensions unused.
type byShare struct {
	bins []bin
	// worth is, by item, the least that the room it takes can cost.
	worth []float64
}

func newByShare(p *problem, _ []int) appraiser {
	a := byShare{p.bins, slices.Repeat([]float64{math.Inf(1)}, len(p.items))}
	for i, it := range p.items {
		for b, bin := range p.bins {
			if it.most[b] == 0 {
				continue
			}
			largest := 1 / float64(it.most[b]+1)
			for d := range it.size {
				largest = max(largest, share(it.size, bin.free, d))
			}
			a.worth[i] = min(a.worth[i], bin.weight*largest)
		}
	}
	return a
}

func (a byShare) value(filled pattern) (worth float64) {
	for _, k := range filled.picks {
		worth += float64(k.count) * a.worth[k.item]
	}
	return worth / a.bins[filled.bin].weight
}

func (byShare) ceiling(int) float64 { return math.Inf(1) }
func (byShare) bought(run)          {}

// byPrice values room at its prices, which it works out again after each purchase. That suits small
// items, which fill a bin in every dimension, and it turns to larger bins just as far as a limit demands.
type byPrice struct {
	*problem
	left   []int64
	prices prices
}

func newByPrice(p *problem, demand []int) appraiser {
	a := &byPrice{problem: p, left: p.volume(demand)}
	a.bought(run{})
	return a
}

func (a *byPrice) value(filled pattern) (worth float64) {
	for _, k := range filled.picks {
		worth += float64(k.count) * a.prices.of(a.items[k.item].size)
	}
	return worth / a.priceOf(filled.bin)
}

func (a *byPrice) ceiling(bin int) float64 { return a.prices.of(a.bins[bin].free) / a.priceOf(bin) }

func (a *byPrice) priceOf(bin int) float64 { return a.bins[bin].weight + a.prices.surcharge[bin] }

func (a *byPrice) bought(r run) {
	for _, k := range r.picks {
		consume(a.left, a.items[k.item].size, r.times*k.count)
	}
	// One bin is kept in reserve, as the last items may not fit together.
	rest := *a.problem
	rest.limits.Nodes = max(rest.limits.Nodes-1, 1)
	a.prices, _, _ = rest.pricesFor(a.left, usualFill)
}

// greedy repeatedly buys the bin whose contents are worth most for its price.
func (p *problem) greedy(demand []int, newAppraiser func(*problem, []int) appraiser) (plan, bool) {
	f := newFiller(p.after(nil), demand)
	judge := newAppraiser(f.problem, demand)
	var bought plan
	for live, served := len(demand), 0; !met(f.demand); {
		best, bestValue := pattern{}, 0.0
		for b := range f.bins {
			if f.affordable(b) == 0 || judge.ceiling(b) <= bestValue {
				continue
			}
			filled := f.fill(b)
			if value := judge.value(filled); value > bestValue {
				best, bestValue = pattern{b, append(best.picks[:0], filled.picks...)}, value
			}
		}
		if bestValue == 0 {
			return nil, false
		}
		r := run{best, min(best.repeats(f.demand), f.affordable(best.bin))}
		r.serve(f.demand)
		f.buy(r.bin, r.times)
		judge.bought(r)
		bought = append(bought, r)
		if served += len(r.picks); served >= min(live/8, lookAhead/2) {
			live, served = f.dropServed(), 0
		}
	}
	return bought, true
}

// rank lists for each bin the items that it can hold, in the order of a filler's queues.
func (p *problem) rank() {
	var largestFirst [2][]int
	for side := range largestFirst {
		order := make([]int, len(p.items))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int {
			return cmp.Or(cmp.Compare(p.items[j].size[side], p.items[i].size[side]), cmp.Compare(i, j))
		})
		largestFirst[side] = order
	}
	for b := range p.bins {
		bin := &p.bins[b]
		for side, order := range largestFirst {
			bin.ranked[side] = slices.DeleteFunc(slices.Clone(order), func(i int) bool {
				it := &p.items[i]
				return it.most[b] == 0 || share(it.size, bin.free, memory) > share(it.size, bin.free, cpu) != (side == memory)
			})
		}
	}
}

func newFiller(p *problem, demand []int) *filler {
	f := &filler{problem: p, demand: slices.Clone(demand), taken: make([]int, len(demand)), queues: make([][2][]int, len(p.bins))}
	for b, bin := range p.bins {
		f.queues[b] = [2][]int{slices.Clone(bin.ranked[cpu]), slices.Clone(bin.ranked[memory])}
	}
	f.dropServed()
	return f
}

func (f *filler) dropServed() (live int) {
	for b := range f.queues {
		for side, queue := range f.queues[b] {
			f.effort.spend(len(queue) / 16)
			f.queues[b][side] = slices.DeleteFunc(queue, func(i int) bool { return f.demand[i] == 0 })
		}
		live = max(live, len(f.queues[b][cpu])+len(f.queues[b][memory]))
	}
	return live
}

// fill returns a pattern that is valid until the next call.
func (f *filler) fill(b int) pattern {
	filled := pattern{b, f.picks[:0]}
	whole := f.bins[b].free
	f.free = append(f.free[:0], whole...)
	for {
		side, other := cpu, memory
		if share(f.free, whole, memory) > share(f.free, whole, cpu) {
			side, other = memory, cpu
		}
		i, n := f.largestFitting(b, side)
		if n == 0 {
			i, n = f.largestFitting(b, other)
		}
		if n == 0 {
			break
		}
		n = (n + 2) / 3 // Leave room to restore the balance.
		consume(f.free, f.items[i].size, n)
		if f.taken[i] == 0 {
			filled.picks = append(filled.picks, pick{item: i})
		}
		f.taken[i] += n
	}
	for j, k := range filled.picks {
		filled.picks[j].count, f.taken[k.item] = f.taken[k.item], 0
	}
	f.picks = filled.picks
	f.effort.spend(pickSteps * len(filled.picks))
	return filled
}

func (f *filler) largestFitting(b, side int) (item, count int) {
	queue := f.queues[b][side]
	queue = queue[sort.Search(len(queue), func(k int) bool { return f.items[queue[k]].size[side] <= f.free[side] }):]
	for _, i := range queue[:min(len(queue), lookAhead)] {
		if most := min(f.demand[i], f.items[i].most[b]) - f.taken[i]; most > 0 {
			if n := fitting(f.items[i].size, f.free, most); n > 0 {
				return i, n
			}
		}
	}
	return 0, 0
}
