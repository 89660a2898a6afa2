package pack

import (
	"math"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

const (
	maxGapTries = 100_000
	newestNodes = 16
)

// fillGaps puts waiting pods on the nodes already bought.
func (p *packer) fillGaps() {
	p.eachWaiting(p.fillGapsWith)
}

// eachWaiting visits the entries that wait, and skips the rest of a class once one of its entries is left waiting.
func (p *packer) eachWaiting(visit func(*entry)) {
	if p.waiting == 0 {
		return
	}
	stuck := map[class]bool{}
	for i := range p.entries {
		if e := &p.entries[i]; e.waiting > 0 && !stuck[e.class()] {
			// Pods that no empty node can host may fail for different reasons, so each is tried.
			if visit(e); e.waiting > 0 && e.hosts != 0 {
				stuck[e.class()] = true
			}
		}
	}
}

func (p *packer) fillGapsWith(e *entry) {
	for {
		before := e.waiting
		for _, n := range p.nodesToTry(e) {
			p.gapTries++
			if p.place(n, e, e.waiting); e.waiting == 0 {
				return
			}
		}
		if e.waiting == before || !e.shape.Spreads() {
			return
		}
	}
}

// nodesToTry is all the nodes until maxGapTries is passed, and then only the newest. Thousands of workloads that repel
// each other would otherwise each try every node. A pod that depends on where others are always tries them all.
func (p *packer) nodesToTry(e *entry) []*newNode {
	if p.gapTries <= maxGapTries || e.hosts == 0 || e.shape.Spreads() {
		return p.nodes
	}
	return p.nodes[max(len(p.nodes)-newestNodes, 0):]
}

// buyOneByOne asks fit before each node. It is for pods whose conflicts defeat a plan, and reports whether it placed any.
func (p *packer) buyOneByOne() bool {
	before := p.waiting
	p.eachWaiting(func(e *entry) {
		p.fillGapsWith(e)
		for e.waiting > 0 && e.hosts != 0 {
			option, ok := p.cheapestPerPod(e)
			if !ok || !p.buy(option, func(n *newNode) { p.place(n, e, e.waiting) }) {
				return
			}
			if e.shape.Spreads() {
				p.fillGapsWith(e)
			}
		}
	})
	if p.waiting == before {
		return false
	}
	p.findHosts()
	return true
}

func (p *packer) cheapestPerPod(e *entry) (best int, ok bool) {
	lowest := math.Inf(1)
	mark := p.snapshot.Mark()
	for option, b := range p.market.bins {
		if p.market.affordable(option) == 0 {
			continue
		}
		pods := min(e.waiting, p.snapshot.Room(p.addTemplate(option), e.shape))
		p.snapshot.Undo(mark)
		if pods > 0 && b.weight/float64(pods) < lowest {
			best, ok, lowest = option, true, b.weight/float64(pods)
		}
	}
	return best, ok
}

// respread places again the pods that have a spread rule. They were placed as nodes
// were added, but the scheduler will see all the nodes at once, and a full node with
// few of them then holds the others down.
func (p *packer) respread() {
	var lifted []placed
	var hosts []*newNode
	for _, n := range p.nodes {
		n.pods = slices.DeleteFunc(n.pods, func(on placed) bool {
			if !on.entry.shape.Spreads() {
				return false
			}
			p.snapshot.Remove(n.node, on.entry.shape, on.count)
			on.entry.waiting += on.count
			p.waiting += on.count
			lifted, hosts = append(lifted, on), append(hosts, n)
			return true
		})
	}
	// Each pod goes back where it was if it can, so that a tight packing survives.
	for moved := len(lifted) > 0; moved; {
		moved = false
		for i := range lifted {
			if on := &lifted[i]; on.count > 0 {
				n := p.place(hosts[i], on.entry, on.count)
				on.count -= n
				moved = moved || n > 0
			}
		}
	}
	if len(lifted) > 0 {
		p.fillGaps()
	}
}

// shrinkNodes drops nodes that were left empty, and swaps for a cheaper one each that got fewer pods than planned.
func (p *packer) shrinkNodes() {
	p.nodes = slices.DeleteFunc(p.nodes, func(n *newNode) bool {
		if len(n.pods) == 0 {
			p.snapshot.RemoveNode(n.node)
			p.market.buy(n.option, -1)
			return true
		}
		var requested fit.Resources
		for _, on := range n.pods {
			requested.MilliCPU += int64(on.count) * on.entry.shape.Requests().MilliCPU
			requested.Memory += int64(on.count) * on.entry.shape.Requests().Memory
		}
		for option, b := range p.market.bins {
			if b.max > 0 && b.cost < p.market.bins[n.option].cost &&
				requested.MilliCPU <= b.free[cpu] && requested.Memory <= b.free[memory] {
				p.swap(n, option)
			}
		}
		return false
	})
}

// swap moves a node's pods to a node of another option, if they all fit.
func (p *packer) swap(n *newNode, option int) {
	mark := p.snapshot.Mark()
	p.snapshot.RemoveNode(n.node)
	node := p.addTemplate(option)
	for _, on := range n.pods {
		if p.snapshot.Room(node, on.entry.shape) < on.count {
			p.snapshot.Undo(mark)
			return
		}
		p.snapshot.Place(node, on.entry.shape, on.count)
	}
	p.market.buy(n.option, -1)
	p.market.buy(option, 1)
	n.option, n.node = option, node
}
