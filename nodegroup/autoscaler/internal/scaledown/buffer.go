package scaledown

import (
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// marginKept is how long a margin lasts after it was last raised. It lasts longer if the pods stay the same, as the outcome would too.
const marginKept = 24 * time.Hour

// bufferMargin is the room that a removal must leave beyond the buffer. The scheduler spreads a drained
// node's pods, and so may leave slivers where the simulation left whole pieces. The buffer is then bought
// again, which makes another node look unneeded. Each such purchase raises the margin, until that stops.
type bufferMargin struct {
	pods   int
	raised time.Time
	// drained is when a drain was last seen, and requested is what all pods requested as it began.
	drained   time.Time
	requested fit.Resources
}

// notePurchase raises the margin if the buffer is bought during or just after a drain, and no new pods explain that.
func (m *bufferMargin) notePurchase(p *pass) {
	now := p.view.Now
	if m.pods > 0 && now.Sub(m.raised) > marginKept && requestedByAll(p) != m.requested {
		m.pods = 0
	}
	if p.BufferBought == 0 || now.Sub(m.drained) > loopWindow {
		return
	}
	if requested := requestedByAll(p); requested.MilliCPU <= m.requested.MilliCPU && requested.Memory <= m.requested.Memory {
		m.pods, m.raised = m.pods+p.BufferBought, now
	}
}

func (m *bufferMargin) noteDrains(p *pass) {
	if p.Buffer.Count == 0 {
		return
	}
	if len(p.plan.Draining) > 0 {
		m.requested = requestedByAll(p)
	}
	for _, n := range p.nodes {
		if n.draining() {
			m.drained = p.view.Now
		}
	}
}

// requestedByAll leaves out pods that are terminating or on a draining node, as their successors are counted.
func requestedByAll(p *pass) (sum fit.Resources) {
	for _, n := range p.nodes {
		for _, pods := range n.Placed {
			if n.State != cluster.Draining && (pods.Cohort == nil || !pods.Cohort.Class.Leaving) {
				sum = sum.Plus(pods.Shape.Requests(), pods.Count)
			}
		}
	}
	return sum
}

// bufferLacks is how many of the buffer's pods have no room in the snapshot on nodes that can be relied on.
// A removal may go ahead if it does not add to that. Only one that moves pods needs the margin too.
func (p *pass) bufferLacks(movesPods bool) int {
	buffer := p.Buffer
	if buffer.Count == 0 {
		return 0
	}
	if movesPods {
		buffer.Count += p.history.margin.pods
	}
	return p.Layout.Lacking(buffer, func(n *placement.Node) bool { return n.State == cluster.Usable && !n.Consolidating() })
}
