package pack

import (
	"slices"
	"strconv"
	"strings"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// entrySteps is the effort that a scan spends on one batch outside the solvers, from reading its pods to placing them.
const entrySteps = 150

// packer is the state of one call of Cheapest.
type packer struct {
	snapshot *fit.Snapshot
	options  []Option
	// market holds the options' bins and what is left of the limits. It has no items.
	market  problem
	entries []entry
	waiting int // pods without a node
	nodes   []*newNode
	// gapTries is how often waiting pods have been tried on a node that was already bought.
	gapTries int
}

// entry is one of the caller's batches.
type entry struct {
	shape   *fit.Shape
	waiting int
	// hosts is a hash of the options that could host it when the problem was last stated, and 0 if none could.
	hosts uint64
	// forSale is whether the limits then allowed one of those options.
	forSale bool
}

// class is shared by entries that are expected to pack alike.
type class struct {
	kind  fit.Kind
	hosts uint64
}

func (e *entry) class() class { return class{e.shape.Kind(), e.hosts} }

type newNode struct {
	option int
	node   *fit.Node
	pods   []placed
}

type placed struct {
	entry *entry
	count int
}

func newPacker(snapshot *fit.Snapshot, pods []fit.Batch, options []Option, limits Limits) *packer {
	p := &packer{snapshot: snapshot, options: options, market: problem{limits: limits, effort: &effort{limits.StepsSpent + entrySteps*len(pods)}}, entries: make([]entry, 0, len(pods))}
	for _, batch := range pods {
		if batch.Count > 0 {
			p.entries = append(p.entries, entry{shape: batch.Shape, waiting: batch.Count})
			p.waiting += batch.Count
		}
	}
	for _, option := range options {
		p.market.bins = append(p.market.bins, bin{cost: option.Template.HourlyCost, max: option.Max})
	}
	return p
}

func (p *packer) addTemplate(option int) *fit.Node {
	return p.snapshot.AddTemplate("new-node-"+strconv.Itoa(p.snapshot.Added()), p.options[option].Template)
}

// probe shows an empty node of each option in turn. Only one exists at a time, as an empty node changes what spread rules allow.
func (p *packer) probe(look func(option int, node *fit.Node)) {
	mark := p.snapshot.Mark()
	for option := range p.options {
		look(option, p.addTemplate(option))
		p.snapshot.Undo(mark)
	}
}

// buy adds a node for fill to put pods on. It is not kept if it gets none.
func (p *packer) buy(option int, fill func(*newNode)) bool {
	if p.market.affordable(option) == 0 {
		return false
	}
	mark := p.snapshot.Mark()
	n := &newNode{option: option, node: p.addTemplate(option)}
	if fill(n); len(n.pods) == 0 {
		p.snapshot.Undo(mark)
		return false
	}
	p.nodes = append(p.nodes, n)
	p.market.buy(option, 1)
	return true
}

// place puts up to most of an entry's waiting pods on a node, and returns how many fitted.
func (p *packer) place(n *newNode, e *entry, most int) int {
	count := min(most, e.waiting, p.snapshot.Room(n.node, e.shape))
	if count == 0 {
		return 0
	}
	p.snapshot.Place(n.node, e.shape, count)
	e.waiting -= count
	p.waiting -= count
	if i := slices.IndexFunc(n.pods, func(on placed) bool { return on.entry == e }); i >= 0 {
		n.pods[i].count += count
	} else {
		n.pods = append(n.pods, placed{e, count})
	}
	return count
}

func (p *packer) result() Result {
	result := Result{Nodes: make([]Node, len(p.nodes)), Left: p.left(), Steps: p.market.effort.steps - p.market.limits.StepsSpent + p.gapTries}
	for i, n := range p.nodes {
		result.Nodes[i] = Node{Option: n.option, Node: n.node, Pods: make([]fit.Batch, len(n.pods))}
		for j, on := range n.pods {
			result.Nodes[i].Pods[j] = fit.Batch{Shape: on.entry.shape, Count: on.count}
		}
		result.HourlyCost += p.options[n.option].Template.HourlyCost
	}
	return result
}

// left explains each entry that still waits, with one clause for each distinct reason.
func (p *packer) left() []Left {
	var left []Left
	for _, e := range p.entries {
		if e.waiting > 0 {
			left = append(left, Left{Batch: fit.Batch{Shape: e.shape, Count: e.waiting}, Unhostable: true})
		}
	}
	if len(left) == 0 {
		return nil
	}
	reasons := make([]string, len(left)*len(p.options))
	p.probe(func(option int, node *fit.Node) {
		for i := range left {
			why := string(p.snapshot.Why(node, left[i].Shape))
			if why == "" {
				left[i].Unhostable, why = false, p.limitOn(option)
			}
			reasons[i*len(p.options)+option] = why
		}
	})
	var previous []string
	for i := range left {
		own := reasons[i*len(p.options):][:len(p.options)]
		if i > 0 && slices.Equal(own, previous) {
			left[i].Reason = left[i-1].Reason
		} else {
			left[i].Reason, previous = p.explain(own), own
		}
	}
	return left
}

func (p *packer) limitOn(option int) string {
	switch {
	case p.market.bins[option].max <= 0:
		return "the group can supply no more nodes"
	case p.market.limits.Nodes <= 0:
		return "the cluster is at its maximum number of nodes"
	case p.market.affordable(option) == 0:
		return "another node would pass the maximum hourly cost"
	}
	return "the pod waits for other new nodes to arrive"
}

func (p *packer) explain(reasons []string) string {
	if len(reasons) == 0 {
		return "there is no node group"
	}
	var clauses []string
	for first, why := range reasons {
		if slices.Index(reasons, why) < first {
			continue
		}
		var groups []string
		for option, other := range reasons {
			if other == why {
				groups = append(groups, p.options[option].Group)
			}
		}
		clauses = append(clauses, strings.Join(groups, ", ")+": "+why)
	}
	return strings.Join(clauses, "; ")
}
