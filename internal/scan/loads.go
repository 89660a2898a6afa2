package scan

import (
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/replay"
)

// loads returns what the nodes must run for packing, for sizing and for scaling. The last two are nil if they change nothing.
func (s *scan) loads() (stages [3][]replay.Load) {
	hasTotals := s.history != nil && s.history.Requests != nil
	for _, w := range s.cluster.Workloads {
		// A Job that runs now is in the totals, for as long as it ran.
		if w.Kind != inventory.Job || !hasTotals || counted(&w.Template.Spec) == (amount{}) {
			stages[0] = append(stages[0], replay.Load{Workload: w, Replicas: s.billed(w, s.history.Replicas(w))})
		}
	}
	if hasTotals {
		stages[0] = append(stages[0], s.otherPods(stages[0])...)
	}
	packed, sized, scaled := stages[0], slices.Clone(stages[0]), slices.Clone(stages[0])
	for _, each := range s.services {
		at := slices.IndexFunc(packed, func(load replay.Load) bool { return load.Workload == each.Workload })
		if at < 0 {
			continue
		}
		packed[at].Sized, sized[at].Sized, scaled[at].Sized = each.room, each.sizedRoom, each.sizedRoom
		if each.Sized != nil {
			stages[1] = sized
		}
		if each.Replicas != nil {
			scaled[at].Replicas, stages[2] = s.billed(each.Workload, each.Replicas), scaled
		}
	}
	return stages
}

// billed returns the replicas in the steps of the bills, less those that run on nodes with no price.
func (s *scan) billed(w *inventory.Workload, replicas []int32) []int32 {
	if replicas == nil {
		return nil
	}
	return replay.Beyond(replicas[s.first:], w.Elsewhere, math.MaxInt32)
}
