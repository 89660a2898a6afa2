package pack

import (
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// sameValue allows for the rounding of prices.
const sameValue = 0.98

// Rooms returns what an empty node of each option has free.
func Rooms(snapshot *fit.Snapshot, options []Option) []fit.Resources {
	rooms := make([]fit.Resources, len(options))
	(&packer{snapshot: snapshot, options: options}).probe(func(option int, node *fit.Node) { rooms[option] = node.Free() })
	return rooms
}

// Small reports for each option whether a larger one is for sale, at up to mostPrice, that gives as much CPU and as
// much memory for a dollar. A node of a small option takes more of a node limit than it has to, and saves nothing once it is full.
func Small(rooms []fit.Resources, options []Option, mostPrice float64) []bool {
	small := make([]bool, len(options))
	for i, option := range options {
		price := max(option.Template.HourlyCost, leastCost)
		for j, other := range options {
			if times := other.Template.HourlyCost / price; other.Max > 0 && times*sameValue > 1 && other.Template.HourlyCost <= mostPrice+costSlack {
				small[i] = small[i] || rooms[i].ShareOf(rooms[j])*times*sameValue <= 1
			}
		}
	}
	return small
}

// Without returns the options with none of some of them for sale.
func Without(options []Option, barred []bool) []Option {
	options = slices.Clone(options)
	for i := range options {
		if barred[i] {
			options[i].Max = 0
		}
	}
	return options
}
