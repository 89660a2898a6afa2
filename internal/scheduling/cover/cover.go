// Package cover picks the cheapest set of nodes that holds a number of equal pods.
package cover

import (
	"cmp"
	"math"
	"slices"
)

// Option is a kind of node, of which up to Count may be taken.
type Option struct {
	Pods  int
	Cost  float64
	Count int
}

const (
	// maxExact bounds the pods that are placed by exact search; the rest go to the
	// options that are cheapest for each pod. The choice only matters for the last few nodes.
	maxExact = 128
	// roomBonus breaks ties in cost in favour of more room.
	roomBonus = 1e-9
)

// Cheapest returns how many of each option to take, and how many pods are left without room.
func Cheapest(options []Option, pods int) (taken []int, short int) {
	taken = make([]int, len(options))
	order, total := byCostPerPod(options)
	if total <= pods {
		for _, i := range order {
			taken[i] = options[i].Count
		}
		return taken, pods - total
	}
	for _, i := range order {
		option := options[i]
		taken[i] = min(option.Count, max(pods-maxExact, 0)/option.Pods)
		if option.Cost == 0 {
			taken[i] = min(option.Count, ceilDiv(pods, option.Pods))
		}
		pods = max(pods-taken[i]*option.Pods, 0)
		if taken[i] < option.Count {
			break
		}
	}
	takeExactly(options, order, taken, pods)
	return taken, 0
}

// Cost is the price of what Cheapest took.
func Cost(options []Option, taken []int) float64 {
	var cost float64
	for i, count := range taken {
		cost += float64(count) * options[i].Cost
	}
	return cost
}

func byCostPerPod(options []Option) (order []int, total int) {
	order = make([]int, 0, len(options))
	for i, option := range options {
		if option.Pods > 0 && option.Count > 0 {
			order = append(order, i)
			total += option.Pods * min(option.Count, math.MaxInt32)
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		x, y := options[a], options[b]
		return cmp.Or(cmp.Compare(x.Cost*float64(y.Pods), y.Cost*float64(x.Pods)), cmp.Compare(a, b))
	})
	return order, total
}

// bundle is several nodes of one option that are taken or left together.
type bundle struct{ option, count int }

// takeExactly solves the bounded knapsack, with each option split into bundles of 1, 2, 4… nodes.
func takeExactly(options []Option, order, taken []int, pods int) {
	if pods == 0 {
		return
	}
	bundles := make([]bundle, 0, 16)
	// Options come cheapest first, so once those of one size can hold every pod, dearer ones of that size are useless.
	offered := map[int]int{}
	for _, i := range order {
		size := options[i].Pods
		left := min(options[i].Count-taken[i], ceilDiv(pods, size)-offered[size])
		offered[size] += left
		for count := 1; left > 0; count *= 2 {
			bundles = append(bundles, bundle{i, min(count, left)})
			left -= count
		}
	}

	cost := make([]float64, pods+1)
	for need := 1; need <= pods; need++ {
		cost[need] = math.Inf(1)
	}
	used := make([]bool, len(bundles)*(pods+1))
	for b, each := range bundles {
		room := each.count * options[each.option].Pods
		price := float64(each.count)*options[each.option].Cost - roomBonus*float64(room)
		for need := pods; need > 0; need-- {
			if with := cost[max(need-room, 0)] + price; with < cost[need]-roomBonus/2 {
				cost[need], used[b*(pods+1)+need] = with, true
			}
		}
	}
	for b, need := len(bundles)-1, pods; b >= 0 && need > 0; b-- {
		if each := bundles[b]; used[b*(pods+1)+need] {
			taken[each.option] += each.count
			need -= each.count * options[each.option].Pods
		}
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
