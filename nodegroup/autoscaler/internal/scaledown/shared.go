package scaledown

import (
	"maps"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// A planner changes the type of a node only if it has the node to itself. So consolidation
// does that for shared nodes, if all their reservations are movable. These are its rules for them.

// leftToPlanner reports whether consolidation must leave a node to the owners of its reservations.
func leftToPlanner(n *node) bool {
	if !n.Reserved() {
		return false
	}
	if n.Released() || n.Has(placement.PodSet.Pinned) {
		return true
	}
	// An owner that has all the room in use is quoted the node's price, unless the node is being replaced already.
	return !n.Replaced && !slices.ContainsFunc(n.Placed, func(pods placement.PodSet) bool {
		return !pods.Reserved() || pods.Reservation != n.Placed[0].Reservation
	})
}

// lacksSuccessors reports whether reserved pods would have to stop before others start in their place.
func lacksSuccessors(pods placement.PodSet) bool {
	return pods.Reserved() && !pods.Reservation.MaySurge
}

// outgrown reports whether old nodes hold reservations, and their pods no longer fit on the nodes
// that stay. Planners go on adding and enlarging pods while the replacements are on their way.
func outgrown(p *pass, old []*node) bool {
	if !slices.ContainsFunc(old, func(n *node) bool { return n.Reserved() }) {
		return false
	}
	snapshot := p.Layout.Snapshot
	defer snapshot.Undo(snapshot.Mark())
	pods := liftPods(p, old)
	rooms := p.Layout.Rooms(nil, func(n *placement.Node) bool { return usableAndKept(n) && !n.Replaced })
	// The routes come first, as first fit might not find the swap's packing again.
	for _, room := range rooms {
		machine := p.Layout.OfRoom(room).Machine
		if machine == nil {
			continue
		}
		for _, route := range machine.Incoming {
			for _, u := range pods {
				if count := min(u.Count, route.Count); count > 0 && u.Bound() && routeOf(u.PodSet, route.Count) == route {
					_, left := snapshot.Schedule(u.Shape, count, []*fit.Node{room})
					u.Count, route.Count = u.Count-count+left, route.Count-count+left
				}
			}
		}
	}
	return slices.ContainsFunc(pods, func(u *placement.Unplaced) bool {
		if u.Count > 0 {
			_, u.Count = snapshot.Schedule(u.Shape, u.Count, rooms)
		}
		return u.Count > 0
	})
}

// peakHours is a whole day, and the hour that has begun.
const peakHours = 25

// reservedPeaks has, by owner, the most pods that each movable reservation wanted in each hour of the last day. A swap leaves
// room for those. Otherwise each dip in the load would move all of a node's pods, and the next rise would buy its room back.
type reservedPeaks map[string]*hourlyPeaks

type hourlyPeaks struct {
	// latest is the hour of the last observation, counted from the epoch.
	latest int64
	pods   [peakHours]int
}

func (peaks reservedPeaks) observe(now time.Time, reservations []*placement.Reservation) {
	hour := max(now.Unix()/3600, 0)
	maps.DeleteFunc(peaks, func(_ string, h *hourlyPeaks) bool { return hour-h.latest >= peakHours })
	for _, r := range reservations {
		if !r.Movable() {
			continue
		}
		h := peaks[r.Owner]
		if h == nil {
			h = &hourlyPeaks{latest: hour}
			peaks[r.Owner] = h
		}
		for h.latest < hour {
			h.latest++
			h.pods[h.latest%peakHours] = 0
		}
		h.pods[hour%peakHours] = max(h.pods[hour%peakHours], r.Wanted)
	}
}

// expectedBack lists the further pods that the owners of some pods had at their peaks.
func (peaks reservedPeaks) expectedBack(pods []*placement.Unplaced) (further []*placement.Unplaced) {
	seen := map[*placement.Reservation]bool{}
	for _, u := range pods {
		r := u.Reservation
		if r == nil || seen[r] {
			continue
		}
		seen[r] = true
		if count := slices.Max(peaks[r.Owner].pods[:]) - r.Grant.Pods; count > 0 {
			further = append(further, &placement.Unplaced{PodSet: placement.PodSet{Shape: r.Shape, Count: count, Reservation: r}})
		}
	}
	return further
}
