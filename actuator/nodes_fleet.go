package actuator

import (
	"fmt"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/cover"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// arrivalSlack is how much later than usual a replacement may arrive and still be in time.
const arrivalSlack = 90 * time.Second

// paybackTime is how soon a swap of nodes must earn back the paid time that it throws away.
const paybackTime = 3 * time.Hour

// fleet is a choice of nodes to keep, release and buy.
type fleet struct {
	// release is sorted, and holds only nodes that must be named now: those whose
	// paid hour is ending, and those that a purchase replaces.
	release          []nodegroup.InstanceID
	bought, released []string // a group for each node
	hourlyCost       float64
	hourlyChange     float64
	short            int
}

// chooseFleet finds the cheapest nodes for the pods. Time that is already paid for
// is free, so among equal nodes the one whose hour ends next is released.
func chooseFleet(quote nodegroup.Quote, pods int, podCPU int64, now time.Time, mayRelease bool) fleet {
	owned := len(quote.Nodes)
	options := make([]cover.Option, 0, owned+len(quote.Groups))
	room := 0
	for i := range quote.Nodes {
		node := &quote.Nodes[i]
		paid := min(max(node.PaidUntil.Sub(now), time.Second), time.Hour)
		cost := node.HourlyCost * (1 - float64(paid)/float64(paybackTime))
		if !mayRelease {
			cost = 0
		}
		options = append(options, cover.Option{Pods: node.Room.Fits(podCPU), Cost: cost, Count: 1})
		room += options[i].Pods
	}
	for _, group := range quote.Groups {
		options = append(options, cover.Option{Pods: group.Room.Fits(podCPU), Cost: group.HourlyCost, Count: group.Available})
	}

	// A preferred node counts as free beside a purchase, so that it goes only when the others are enough.
	withPurchases, preferred := slices.Clone(options), false
	for i := range quote.Nodes {
		if quote.Nodes[i].Preferred {
			withPurchases[i].Cost, preferred = 0, true
		}
	}
	taken, short := cover.Cheapest(withPurchases, pods)
	buying := slices.ContainsFunc(taken[owned:], func(count int) bool { return count > 0 })
	if buying && room >= pods && !replacesInTime(quote, taken, now) || !buying && preferred {
		taken, short = cover.Cheapest(options[:owned], pods)
		buying = false
	}

	chosen := fleet{short: short}
	for i := range quote.Nodes {
		node := &quote.Nodes[i]
		if taken[i] > 0 || node.HourlyCost == 0 || !node.Usable || !mayRelease || (!buying && !ending(quote, node, now)) {
			chosen.hourlyCost += node.HourlyCost
			continue
		}
		chosen.release = append(chosen.release, node.Instance)
		if !slices.Contains(quote.Held.Release, node.Instance) {
			chosen.released = append(chosen.released, node.Group)
			chosen.hourlyChange -= node.HourlyCost
		}
	}
	slices.Sort(chosen.release)
	for i, count := range taken[owned:] {
		group := quote.Groups[i]
		chosen.bought = append(chosen.bought, slices.Repeat([]string{group.Group}, count)...)
		chosen.hourlyCost += float64(count) * group.HourlyCost
		chosen.hourlyChange += float64(count) * group.HourlyCost
	}
	return chosen
}

// ending reports whether a node's paid time ends before a replacement that is ordered any later would arrive.
func ending(quote nodegroup.Quote, node *nodegroup.NodeOffer, now time.Time) bool {
	return node.PaidUntil.Sub(now) <= quote.Lead+arrivalSlack
}

// replacesInTime reports whether a replacement ordered now would arrive just as a node that it replaces can go.
func replacesInTime(quote nodegroup.Quote, taken []int, now time.Time) bool {
	for i := range quote.Nodes {
		node := &quote.Nodes[i]
		// Where paid hours are ignored this is never true, or owners who share a node could swap without end.
		inTime := node.PaidUntil.Sub(now) >= quote.Lead
		if taken[i] == 0 && node.HourlyCost > 0 && ending(quote, node, now) && inTime {
			return true
		}
	}
	return false
}

// notes gives the changes as in "+2 g6-standard-4".
func (f fleet) notes() []string {
	var notes []string
	for _, change := range []struct {
		sign   string
		groups []string
	}{{"+", f.bought}, {"-", f.released}} {
		groups := slices.Sorted(slices.Values(change.groups))
		for len(groups) > 0 {
			count := 1
			for count < len(groups) && groups[count] == groups[0] {
				count++
			}
			notes = append(notes, fmt.Sprintf("%s%d %s", change.sign, count, groups[0]))
			groups = groups[count:]
		}
	}
	return notes
}
