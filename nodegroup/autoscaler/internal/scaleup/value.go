package scaleup

import (
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// A type is poor value if one at up to mostPrice times its price holds the same pods for betterValue of it.
const (
	mostPrice   = 2.0
	betterValue = 0.95
)

// goodValue rules out a second node of a type that is poor value. Reservations grow a pod at a time, so the
// smallest node is always the cheapest next one, and the cluster would end up paying for DaemonSets on many.
func (b *buyer) goodValue(unplaced []*placement.Unplaced) []pack.Option {
	var wanted fit.Resources
	for _, u := range unplaced {
		wanted = wanted.Plus(u.Shape.Requests(), u.Count)
	}
	groups, options := b.view.Groups, b.plan.Options(b.history, false)
	costs := make([]float64, len(groups))
	for i, room := range pack.Rooms(b.layout.Snapshot, options) {
		costs[i] = groups[i].Template.HourlyCost * wanted.ShareOf(room)
	}
	for i, g := range groups {
		for j, other := range groups {
			affordable := options[j].Max > 0 && other.Template.HourlyCost <= mostPrice*g.Template.HourlyCost+costSlack
			if b.plan.groupSize(g) > 0 && affordable && costs[j] < betterValue*costs[i] {
				options[i].Max = 0
			}
		}
	}
	return options
}
