package scaleup

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// withoutFutile leaves out the pods that a new, empty node could not host although its template could,
// for a reason that correcting the template does not cover. The next node would be no better.
func (b *buyer) withoutFutile(unplaced []*placement.Unplaced) []*placement.Unplaced {
	if len(unplaced) == 0 {
		return nil
	}
	index := placement.ByShape(unplaced)
	for _, n := range b.layout.Nodes {
		if n.State != cluster.Usable || n.Machine == nil || !n.Open() || n.Reserved() || !empty(n) {
			continue
		}
		for _, batch := range n.Machine.BoughtFor {
			if len(index[batch.Shape]) > 0 {
				b.checkPurchase(n, batch.Shape)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(unplaced), func(u *placement.Unplaced) bool {
		wait := b.history.futile[u.Shape]
		if wait.Active(b.view.Now) {
			b.answers[u] = answer{refusal: wait.Reason + ", so no other is bought before " + wait.Until.Format(time.RFC3339)}
		}
		return wait.Active(b.view.Now)
	})
}

// checkPurchase backs a shape off if the node that was bought for it cannot host it.
func (b *buyer) checkPurchase(n *placement.Node, shape *fit.Shape) {
	if b.view.DiffersFromTemplate(n.Node) || !templateFits(b.layout.Snapshot, n.Group, shape) {
		return
	}
	if why := b.layout.Snapshot.Why(n.Room, shape); why != "" {
		b.history.futile[shape] = b.history.futile[shape].Extended(b.view.Now, cluster.FirstMismatch, cluster.LongestMismatch,
			"node "+n.Name+" was bought for it and cannot host it ("+string(why)+")")
	}
}

// empty reports whether a node has nothing but daemons, in the cluster and in the layout.
func empty(n *placement.Node) bool {
	return len(n.Placed) == 0 && !slices.ContainsFunc(n.Cohorts, func(c *census.Cohort) bool { return !c.Class.Daemon })
}

func templateFits(snapshot *fit.Snapshot, g *cluster.Group, shape *fit.Shape) bool {
	defer snapshot.Undo(snapshot.Mark())
	return snapshot.Fits(snapshot.AddTemplate("empty-node", g.Template), shape)
}
