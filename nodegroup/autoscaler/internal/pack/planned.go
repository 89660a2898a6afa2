package pack

import (
	"math/bits"
	"slices"
	"sort"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// waitingProblem is the waiting pods that can get a node, stated as a packing problem.
type waitingProblem struct {
	problem
	members [][]*entry // by item
	order   []pick     // the entries as items, most important first
	pods    int
}

// buyPlanned solves the problem for as many pods as the limits allow, and buys the
// plan. It reports whether that went well enough to be worth doing again.
func (p *packer) buyPlanned() bool {
	s := p.toProblem()
	if s.pods == 0 {
		return false
	}
	planned := s.pods
	best, ok := s.solve(s.demandOfFirst(planned))
	if !ok {
		best, planned = s.solveForMost()
	}
	before := p.waiting
	for _, r := range best {
		for range r.times {
			if !p.buy(r.bin, func(n *newNode) { p.fillPattern(n, r.pattern, s.members) }) {
				break
			}
		}
	}
	p.fillGaps()
	return 2*(before-p.waiting) > planned
}

// solveForMost finds how many of the pods the limits allow, and a plan for them. It steps down from the
// number that would fit if pods could be cut up, and then narrows the last step while the effort lasts.
func (s *waitingProblem) solveForMost() (best plan, most int) {
	tooMany := 1 + sort.Search(s.pods-1, func(n int) bool {
		_, feasible := s.lowerBound(s.demandOfFirst(n + 1))
		return !feasible
	})
	for step := max(tooMany/32, 1); tooMany-most > 1 && (most == 0 || s.effort.left()); step *= 2 {
		pods := max(tooMany-step, (most+tooMany)/2)
		if found, ok := s.quick(s.demandOfFirst(pods)); ok {
			best, most = found, pods
		} else {
			tooMany = pods
		}
	}
	if s.effort.left() {
		best, _ = s.solve(s.demandOfFirst(most))
	}
	return best, most
}

func (p *packer) fillPattern(n *newNode, pat pattern, members [][]*entry) {
	for _, k := range pat.picks {
		queue := members[k.item]
		for wanted := k.count; wanted > 0 && len(queue) > 0; queue = queue[1:] {
			if wanted -= p.place(n, queue[0], wanted); queue[0].waiting > 0 {
				break
			}
		}
		members[k.item] = queue
	}
}

func (s *waitingProblem) demandOfFirst(pods int) []int {
	demand := make([]int, len(s.items))
	for _, k := range s.order {
		n := min(k.count, pods)
		demand[k.item] += n
		pods -= n
	}
	return demand
}

func (p *packer) toProblem() *waitingProblem {
	p.findHosts()
	s := &waitingProblem{}
	items := map[class]int{}
	var extended []corev1.ResourceName
	for i := range p.entries {
		e := &p.entries[i]
		if e.waiting == 0 || !e.forSale {
			continue
		}
		it, known := items[e.class()]
		if !known {
			it = len(items)
			items[e.class()] = it
			s.members = append(s.members, nil)
			for _, a := range e.shape.Extended() {
				if !slices.Contains(extended, a.Name) {
					extended = append(extended, a.Name)
				}
			}
		}
		s.members[it] = append(s.members[it], e)
		s.order = append(s.order, pick{it, e.waiting})
		s.pods += e.waiting
	}
	if s.pods > 0 {
		p.measure(s, extended)
	}
	return s
}

func (p *packer) findHosts() {
	for i := range p.entries {
		p.entries[i].hosts, p.entries[i].forSale = 0, false
	}
	p.probe(func(option int, node *fit.Node) {
		affordable := p.market.affordable(option) > 0
		for i := range p.entries {
			if e := &p.entries[i]; e.waiting > 0 && p.snapshot.Fits(node, e.shape) {
				e.hosts += bits.RotateLeft64(1, option)
				e.forSale = e.forSale || affordable
			}
		}
	})
}

func (p *packer) measure(s *waitingProblem, extended []corev1.ResourceName) {
	for _, members := range s.members {
		shape := members[0].shape
		size := vector(shape.Requests(), len(extended))
		for _, a := range shape.Extended() {
			size[basicDimensions+slices.Index(extended, a.Name)] = a.Value
		}
		s.items = append(s.items, item{size: size, most: make([]int, len(p.options))})
	}
	p.probe(func(option int, node *fit.Node) {
		free := vector(node.Free(), len(extended))
		for i, name := range extended {
			free[basicDimensions+i] = max(node.FreeExtended(name), 0)
		}
		p.market.bins[option].free = free
		for i, members := range s.members {
			s.items[i].most[option] = p.capacity(node, members)
		}
	})
	p.market.weigh()
	s.bins, s.limits, s.effort = slices.Clone(p.market.bins), p.market.limits, p.market.effort
	s.rank()
}

// capacity is how many pods of one class an empty node holds. Trying them finds
// conflicts among them, and limits that they share, such as volume slots.
func (p *packer) capacity(node *fit.Node, members []*entry) (count int) {
	if len(members) == 1 {
		return p.snapshot.Room(node, members[0].shape)
	}
	defer p.snapshot.Undo(p.snapshot.Mark())
	for i, e := range members {
		room := p.snapshot.Room(node, e.shape)
		if room < e.waiting || i == len(members)-1 {
			return count + room
		}
		p.snapshot.Place(node, e.shape, e.waiting)
		count += e.waiting
	}
	return count
}

func vector(r fit.Resources, extended int) []int64 {
	v := make([]int64, basicDimensions+extended)
	v[cpu], v[memory], v[podCount], v[storage] = max(r.MilliCPU, 0), max(r.Memory, 0), max(r.Pods, 0), max(r.Storage, 0)
	return v
}
