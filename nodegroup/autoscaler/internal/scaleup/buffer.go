package scaleup

import (
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// Buffer is what became of the operator's buffer in a scan. Its numbers count the pods that it is room for.
type Buffer struct {
	Wanted fit.Batch
	// Free have room on usable nodes, and OnItsWay on those that boot or are ordered now. Bought is the latter part.
	Free, OnItsWay, Bought int
	// Problem is why nothing is bought for the rest.
	Problem string
	// givenUp is true while pods wait for a limit of the whole cluster.
	givenUp bool
}

// Kept is the pods for whose room nodes are kept.
func (b Buffer) Kept() fit.Batch {
	if b.givenUp {
		return fit.Batch{}
	}
	return b.Wanted
}

// keepBuffer buys what the buffer lacks, once all that is real has had its share of the limits.
func (b *buyer) keepBuffer() {
	wanted, buffer := b.view.Buffer, &b.plan.Buffer
	if wanted.Count == 0 {
		return
	}
	buffer.Wanted = wanted
	buffer.Free = wanted.Count - b.layout.Lacking(wanted, func(n *placement.Node) bool { return n.State == cluster.Usable })
	lacking := &placement.Unplaced{PodSet: placement.PodSet{Shape: wanted.Shape, Count: b.layout.Lacking(wanted, func(*placement.Node) bool { return true })}}
	switch {
	case b.view.Frozen.Code != "":
		buffer.Problem = "no node is bought while " + b.view.Frozen.String()
	case !b.view.MayBuy():
	case b.plan.PodsWaitForLimit:
		buffer.givenUp, buffer.Problem = true, "it gives way to pods or reservations that wait for the cluster's limit of nodes or cost"
	case lacking.Count == 0:
	case len(b.withoutFutile([]*placement.Unplaced{lacking})) == 0:
		buffer.Problem = b.answers[lacking].refusal
	default:
		for lastResort, barred := range b.tiers() {
			b.buyBuffer(lacking, pack.Without(b.plan.Options(b.history, lastResort), barred))
		}
	}
	if buffer.OnItsWay = wanted.Count - buffer.Free - lacking.Count; lacking.Count == 0 && !buffer.givenUp {
		buffer.Problem = ""
	}
}

// buyBuffer plans nodes, and leaves them empty in the snapshot.
func (b *buyer) buyBuffer(lacking *placement.Unplaced, options []pack.Option) {
	if lacking.Count == 0 {
		return
	}
	result := pack.Cheapest(b.layout.Snapshot, []fit.Batch{{Shape: lacking.Shape, Count: lacking.Count}}, options, b.limits())
	b.steps += result.Steps
	for _, bought := range result.Nodes {
		b.plan.add(b.view.Groups[bought.Option], bought.Node, "for the buffer", plannedNode{boughtFor: bought.Pods})
		for _, batch := range bought.Pods {
			b.layout.Snapshot.Remove(bought.Node, batch.Shape, batch.Count)
			lacking.Count, b.plan.Buffer.Bought = lacking.Count-batch.Count, b.plan.Buffer.Bought+batch.Count
		}
	}
	for _, left := range result.Left {
		if b.plan.Buffer.Problem = b.plan.describeLimits(b.history); left.Unhostable {
			b.plan.Buffer.Problem = "no node type can host one of its pods: " + left.Reason
		}
	}
}
