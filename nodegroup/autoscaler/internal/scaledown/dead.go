package scaledown

import (
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// deadMachines deletes the machines that have no node, and drains the nodes that never became usable.
type deadMachines struct{}

func (deadMachines) apply(p *pass) {
	allowed := p.atOnce()
	for _, n := range p.nodes {
		if !n.Absent() {
			continue
		}
		if n.State == cluster.Lost {
			n.verdict = verdict.Reason{Code: verdict.Missing, Subject: "it is being deleted"}
		}
		switch undrainable := p.view.Undrainable(n.Node.Node); {
		case p.view.Frozen.Code != "":
			n.verdict = p.view.Frozen
		case n.MayBeAlive != "":
			n.verdict = verdict.Reason{Code: verdict.Missing, Subject: n.MayBeAlive}
		case n.Machine.CoolingDown(p.view.Now):
			n.verdict = n.Machine.Cooldown
		case undrainable.Code != "":
			n.verdict = undrainable
		case allowed == 0 || p.machinesLeft() == 1:
		case n.Object != nil:
			allowed--
			p.beginDrain(n, marks.CauseFailed)
		default:
			allowed--
			p.deleteMachine(n, marks.CauseFailed)
		}
	}
}
