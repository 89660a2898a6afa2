package pack

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// lookAhead is how many items are tried for a gap before it is left empty. It keeps the time near linear in the items.
const lookAhead = 256

// filler fills one bin at a time, largest items first, keeping CPU and memory in step.
type filler struct {
	*problem
	demand []int
	// worth is, by item, the least that the room it takes can cost.
	worth []float64
	// queues holds for each bin the items that take more of its CPU, and those that take more of its memory, largest first.
	queues [][2][]int
	free   []int64
	taken  []int // by item, in the bin being filled
}

// greedy repeatedly buys the bin whose contents are worth most for its price.
func (p *problem) greedy(demand []int) (plan, bool) {
	f := newFiller(p.after(nil), demand)
	var bought plan
	for live, served := len(demand), 0; !met(f.demand); {
		best, bestRatio := pattern{}, 0.0
		for b := range f.bins {
			if f.affordable(b) == 0 {
				continue
			}
			if filled, worth := f.fill(b); worth/f.bins[b].weight > bestRatio {
				best, bestRatio = filled, worth/f.bins[b].weight
			}
		}
		if bestRatio == 0 {
			return nil, false
		}
		r := run{best, min(best.repeats(f.demand), f.affordable(best.bin))}
		r.serve(f.demand)
		f.buy(r.bin, r.times)
		bought = append(bought, r)
		if served += len(r.picks); served >= min(live/8, lookAhead/2) {
			live, served = f.dropServed(), 0
		}
	}
	return bought, true
}

func newFiller(p *problem, demand []int) *filler {
	f := &filler{
		problem: p, demand: slices.Clone(demand), worth: make([]float64, len(demand)), taken: make([]int, len(demand)),
		queues: make([][2][]int, len(p.bins)),
	}
	for i, it := range p.items {
		f.worth[i] = math.Inf(1)
		for b, bin := range p.bins {
			if it.most[b] == 0 || demand[i] == 0 {
				continue
			}
			var largest float64
			for d := range it.size {
				largest = max(largest, share(it.size, bin.free, d))
			}
			f.worth[i] = min(f.worth[i], bin.weight*max(largest, 1/float64(it.most[b]+1)))
			side := cpu
			if share(it.size, bin.free, memory) > share(it.size, bin.free, cpu) {
				side = memory
			}
			f.queues[b][side] = append(f.queues[b][side], i)
		}
	}
	for b := range f.queues {
		for side, queue := range f.queues[b] {
			slices.SortFunc(queue, func(i, j int) int {
				return cmp.Or(cmp.Compare(p.items[j].size[side], p.items[i].size[side]), cmp.Compare(i, j))
			})
		}
	}
	return f
}

func (f *filler) dropServed() (live int) {
	for b := range f.queues {
		for side, queue := range f.queues[b] {
			f.queues[b][side] = slices.DeleteFunc(queue, func(i int) bool { return f.demand[i] == 0 })
		}
		live = max(live, len(f.queues[b][cpu])+len(f.queues[b][memory]))
	}
	return live
}

func (f *filler) fill(b int) (filled pattern, worth float64) {
	filled.bin = b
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
		f.taken[i] += n
		filled.add(i, n)
		worth += float64(n) * f.worth[i]
	}
	for _, k := range filled.picks {
		f.taken[k.item] = 0
	}
	return filled, worth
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
