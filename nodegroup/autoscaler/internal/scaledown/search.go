package scaledown

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
)

const (
	// searchSteps is the effort after which a scan leaves a search's other attempts to the next.
	searchSteps = pack.MaxSteps / 3
	// searchTime is how long a search goes on once it has found a swap, since the nodes' paid hours are running out.
	searchTime = 2 * time.Minute
)

// search looks for the best swap, over as many scans as that takes.
type search struct {
	circumstances
	began time.Time
	// attempts are those yet to be made. The search is over when there is none.
	attempts []attempt
	// best has no nodes until an attempt has paid.
	best attempt
	gain gain
}

// circumstances are what a search depends on.
type circumstances struct {
	summary
	nodes, urgent int
}

// attempt is one set of nodes to pack afresh.
type attempt struct {
	old []nodegroup.InstanceID
	// useOthers puts the pods into the room on the other nodes first.
	useOthers bool
	// merge asks only for fewer nodes at no higher price.
	merge bool
}

// market is what new nodes there are to choose from.
type market struct {
	options []pack.Option
	rooms   []fit.Resources
	// small is nil unless the cluster has used half of its node limit.
	small []bool
}

func newMarket(p *pass) market {
	m := market{options: p.Options, rooms: pack.Rooms(p.Layout.Snapshot, p.Options)}
	if p.view.MaxNodes > 0 && 2*p.view.Size >= p.view.MaxNodes {
		m.small = pack.Small(m.rooms, m.options, math.Inf(1))
	}
	return m
}

// worth is what pods would cost on the type that suits them best, if nodes were sold in fractions.
func (m market) worth(requests fit.Resources) float64 {
	worth := math.Inf(1)
	for i, room := range m.rooms {
		worth = min(worth, m.options[i].Template.HourlyCost*requests.ShareOf(room))
	}
	return worth
}

// leastCost is a price that no packing of the requests can beat.
func (m market) leastCost(requests fit.Resources) float64 {
	return max(m.worth(fit.Resources{MilliCPU: requests.MilliCPU}), m.worth(fit.Resources{Memory: requests.Memory}))
}

// planAttempts lists the attempts from the most nodes down, since a large saving rules out the smaller attempts at once.
func planAttempts(p *pass, m market, nodes []oldNode) (attempts []attempt) {
	add := func(nodes []oldNode, kinds ...attempt) {
		ids := make([]nodegroup.InstanceID, len(nodes))
		for i, n := range nodes {
			ids[i] = n.Instance.ID
		}
		for count := 1; count <= len(nodes); count = min(count+1+count/4, max(len(nodes), count+1)) {
			for _, kind := range kinds {
				kind.old = ids[:count]
				attempts = append(attempts, kind)
			}
		}
	}
	if m.small != nil {
		add(mostWasteful(p, m, slices.DeleteFunc(slices.Clone(nodes), func(n oldNode) bool { return !m.small[n.Group.Index] })), attempt{merge: true})
	}
	add(mostWasteful(p, m, slices.Clone(nodes)), attempt{}, attempt{useOthers: true})
	slices.Reverse(attempts)
	return attempts
}

// mostWasteful returns the nodes to try, from the most waste down. A node's waste is its price less what its pods would
// cost on the type that suits them best: pods that fill a quarter of a $0.04 type waste $0.06 on a $0.07 node.
func mostWasteful(p *pass, m market, nodes []oldNode) []oldNode {
	for i := range nodes {
		var used fit.Resources
		for _, pods := range nodes[i].Placed {
			used = used.Plus(pods.Shape.Requests(), pods.Count)
		}
		nodes[i].waste = nodes[i].price - m.worth(used)
	}
	slices.SortStableFunc(nodes, func(a, b oldNode) int {
		return cmp.Or(cmp.Compare(a.Advice.Rank, b.Advice.Rank), cmp.Compare(b.waste, a.waste))
	})
	taken := make([]int, len(p.view.Groups))
	nodes = slices.DeleteFunc(nodes, func(n oldNode) bool {
		taken[n.Group.Floor.Index]++
		return taken[n.Group.Floor.Index] > p.aboveMinimum(n.Group)
	})
	return nodes[:min(len(nodes), maxReplaced)]
}

// advance makes attempts for one scan's effort. It returns the best swap if the search has ended with one. That
// swap is always worked out in this scan, so an attempt that an earlier scan found best is made again.
func (s *search) advance(p *pass, m market, nodes []oldNode) (best *swap) {
	for steps := 0; len(s.attempts) > 0 && steps < searchSteps; {
		next := s.attempts[0]
		s.attempts = s.attempts[1:]
		found, spent := trySwap(p, m, next, next.among(nodes), s.gain, steps)
		if steps += spent; found != nil {
			best, s.best, s.gain = found, next, found.gain
		}
		if s.best.old != nil && p.view.Now.Sub(s.began) >= searchTime {
			s.attempts = nil
		}
		if len(s.attempts) == 0 && best == nil && s.best.old != nil {
			s.attempts, s.best, s.gain = []attempt{s.best}, attempt{}, gain{}
		}
	}
	if len(s.attempts) > 0 {
		p.plan.scanAgain(time.Second)
		return nil
	}
	return best
}

// among returns those of the attempt's nodes that can still be replaced.
func (a attempt) among(nodes []oldNode) (old []oldNode) {
	for _, id := range a.old {
		if i := slices.IndexFunc(nodes, func(n oldNode) bool { return n.Instance.ID == id }); i >= 0 {
			old = append(old, nodes[i])
		}
	}
	return old
}
