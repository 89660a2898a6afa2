package scale

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/internal/pack"
)

const (
	// A swap must save this share of what the old nodes cost, and this many dollars an hour.
	worthwhileShare  = 0.1
	worthwhileSaving = 0.005
)

// swap is a way to replace some nodes by cheaper ones.
type swap struct {
	old    []victim
	bought []replacement
	// kept are the pods that move to nodes which are there already.
	kept   []relocation
	saving float64
}

type replacement struct {
	group    *group
	incoming []route
}

// bestSwap tries to replace ever more of the nodes, and disturbs more only to save more. It may return nil.
func (s *scan) bestSwap(victims []victim) (best *swap) {
	for count := 1; count <= len(victims); count = min(count+1+count/4, max(len(victims), count+1)) {
		old := victims[:count]
		if !slices.ContainsFunc(old, func(v victim) bool { return v.anchor }) {
			continue
		}
		for _, useKept := range []bool{false, true} {
			if found := s.trySwap(old, useKept); found != nil && (best == nil || found.saving > best.saving+costSlack) {
				best = found
			}
		}
	}
	return best
}

// trySwap packs the nodes' pods afresh, first into the room on the other nodes if useKept.
// A swap that buys nothing is a plain removal, which is for the utilization threshold to allow.
func (s *scan) trySwap(old []victim, useKept bool) *swap {
	defer s.snapshot.Undo(s.snapshot.Mark())
	found := &swap{old: old}
	var pods []*demand
	var oldCost float64
	for _, v := range old {
		oldCost += v.group.Template.HourlyCost
		s.snapshot.Taint(v.room, corev1.Taint{Key: DrainTaint, Effect: corev1.TaintEffectNoSchedule})
		for _, t := range v.tenants {
			s.snapshot.Remove(v.room, t.shape, t.count)
			pods = append(pods, &demand{tenant: t})
		}
	}
	slices.SortStableFunc(pods, func(a, b *demand) int { return largerFirst(a.shape, b.shape) })
	if useKept {
		found.kept = s.moveToKept(pods, old)
	}
	batches := batchesOf(pods)
	if len(batches) == 0 {
		return nil
	}
	result := pack.Cheapest(s.snapshot, batches, s.options(false), s.limits())
	if found.saving = oldCost - result.HourlyCost; len(result.Left) > 0 || found.saving < max(worthwhileShare*oldCost, worthwhileSaving)-costSlack {
		return nil
	}
	index := byShape(pods)
	for _, bought := range result.Nodes {
		r := replacement{group: s.groups[bought.Option]}
		for _, batch := range bought.Pods {
			for _, d := range index[batch.Shape] {
				if count := min(d.count, batch.Count); count > 0 {
					r.incoming = append(r.incoming, route{from: d.cohort.Node, Batch: fit.Batch{Shape: d.shape, Count: count}})
					d.count, batch.Count = d.count-count, batch.Count-count
				}
			}
		}
		found.bought = append(found.bought, r)
	}
	return found
}

func (s *scan) moveToKept(pods []*demand, old []victim) (moved []relocation) {
	rooms := s.rooms(nil, func(n *node) bool {
		return n.state == usable && len(n.lodgers)+len(n.releasedBy) == 0 && !slices.ContainsFunc(old, func(v victim) bool { return v.node == n })
	})
	for _, d := range pods {
		var placements []fit.Placement
		placements, d.count = s.snapshot.Schedule(d.shape, d.count, rooms)
		for _, p := range placements {
			moved = append(moved, relocation{s.byRoom[p.Node], tenant{shape: d.shape, count: p.Count, cohort: d.cohort}})
		}
	}
	return moved
}
