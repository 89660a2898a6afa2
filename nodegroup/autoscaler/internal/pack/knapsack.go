package pack

import (
	"cmp"
	"math"
	"slices"
)

// searchSteps bounds one search for a pattern.
const searchSteps = 1500

// blends are the ways tried to fold CPU, memory and the pod count into one dimension.
var blends = [...][3]float64{
	{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {.5, .5, 0}, {.75, .25, 0}, {.25, .75, 0}, {.9, .1, 0}, {.1, .9, 0},
	{.7, 0, .3}, {0, .7, .3}, {.4, .4, .2},
}

// candidate is an item that may go into the bin.
type candidate struct {
	item, most int
	size       []int64
	value      float64
	bulk       float64 // its blended share of the bin
	density    float64 // value for bulk
}

// knapsack searches for the most valuable way to fill a bin, by branch and bound.
type knapsack struct {
	candidates []candidate
	free       []int64
	chosen     []pick
	best       []pick
	bestValue  float64
	steps      int
}

// bestPattern looks for a pattern whose items' values add up to more than atLeast. It has no picks if none is found.
func bestPattern(p *problem, b int, demand []int, values []float64, atLeast float64) (found pattern, steps int) {
	var candidates []candidate
	for i, n := range demand {
		if most := min(n, p.items[i].most[b]); most > 0 && values[i] > tolerance {
			candidates = append(candidates, candidate{item: i, most: most, size: p.items[i].size, value: values[i]})
		}
	}
	k := knapsack{free: slices.Clone(p.bins[b].free), bestValue: atLeast}
	// Any blend gives a bound. The tightest also gives the best order in which to try items.
	tightest := math.Inf(1)
	for _, blend := range blends {
		k.steps += 2 * len(candidates)
		rank(candidates, k.free, blend)
		if bound := fractionalValue(candidates, 1); bound < tightest {
			tightest, k.candidates = bound, append(k.candidates[:0], candidates...)
		}
		if tightest <= atLeast {
			return pattern{}, k.steps
		}
	}
	steps, k.steps = k.steps, 0
	// Depth-first search tries few changes to its first choices, so it is restarted with one more of them left out.
	for first := 0; first < len(k.candidates) && k.steps < searchSteps; first++ {
		k.search(first, 0, 1, min(k.steps+searchSteps/4, searchSteps))
	}
	return pattern{b, k.best}, steps + k.steps
}

func rank(candidates []candidate, free []int64, blend [3]float64) {
	for i := range candidates {
		c := &candidates[i]
		c.bulk = 0
		for d, weight := range blend {
			c.bulk += weight * share(c.size, free, d)
		}
		c.density = c.value / max(c.bulk, 1e-12)
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.density != b.density {
			return cmp.Compare(b.density, a.density)
		}
		return a.item - b.item
	})
}

// fractionalValue is the most that ranked candidates could be worth in the space, if they could be cut.
func fractionalValue(candidates []candidate, space float64) float64 {
	var value float64
	for i := range candidates {
		c := &candidates[i]
		if bulk := c.bulk * float64(c.most); bulk <= space {
			value, space = value+c.value*float64(c.most), space-bulk
		} else {
			return value + space*c.density
		}
	}
	return value
}

func (k *knapsack) search(from int, value, space float64, deadline int) {
	if value > k.bestValue {
		k.bestValue, k.best = value, append(k.best[:0], k.chosen...)
	}
	for i := from; i < len(k.candidates) && k.steps < deadline; i++ {
		k.steps++
		c := &k.candidates[i]
		n := fitting(c.size, k.free, c.most)
		if n > 0 && value+fractionalValue(k.candidates[i:], space) <= k.bestValue {
			return
		}
		for ; n > 0 && k.steps < deadline; n-- {
			consume(k.free, c.size, n)
			k.chosen = append(k.chosen, pick{c.item, n})
			k.search(i+1, value+float64(n)*c.value, space-float64(n)*c.bulk, deadline)
			k.chosen = k.chosen[:len(k.chosen)-1]
			consume(k.free, c.size, -n)
		}
	}
}
