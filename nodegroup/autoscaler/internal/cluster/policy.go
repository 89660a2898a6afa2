package cluster

import (
	"slices"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// Advice is what the user's policy says of removing a node.
type Advice struct {
	// Veto is why the node must stay, or empty.
	Veto string
	// Rank is lower for a node that should go sooner.
	Rank int
}

func (o *observer) applyPolicy() {
	for _, g := range o.Groups {
		o.Ranks = append(o.Ranks, g.Rank)
		for _, n := range g.Nodes {
			if o.Advise != nil && n.Staying() && n.Object != nil {
				n.Advice = o.Advise(n)
			}
		}
	}
	slices.Sort(o.Ranks)
	if o.Ranks = slices.Compact(o.Ranks); len(o.Ranks) == 0 {
		o.Ranks = []int{0}
	}
}

// Kept is why the user keeps a node, by its annotation or through the policy, or zero.
func (n *Node) Kept() verdict.Reason {
	switch {
	case n.Object != nil && marks.IsKept(n.Object):
		return verdict.Reason{Code: verdict.Annotated}
	case n.Advice.Veto != "":
		return verdict.Reason{Code: verdict.Vetoed, Subject: n.Advice.Veto}
	}
	return verdict.Reason{}
}

// RankedAfter reports, by index, which groups the policy would buy from later than those of a rank.
func (v *View) RankedAfter(rank int) []bool {
	after := make([]bool, len(v.Groups))
	for i, g := range v.Groups {
		after[i] = g.Rank > rank
	}
	return after
}
