package scaledown

import (
	"cmp"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// The operator's windows and number of nodes at once hold back voluntary drains only.
// A dead node's drain counts towards that number, but waits for neither.

// maxDrains is the number of drains under way at which one for this cause has to wait.
func (p *pass) maxDrains(cause marks.Cause) int {
	if cause.Voluntary() {
		return cmp.Or(p.view.MaxParallel, p.atOnce())
	}
	return max(p.view.MaxParallel, p.atOnce())
}

// awaitsTurn is why the operator's limits do not let a drain begin now, or zero.
func (p *pass) awaitsTurn(cause marks.Cause) verdict.Reason {
	switch {
	case !cause.Voluntary():
	case !p.view.InWindow(p.view.Now):
		return p.outsideWindow()
	case p.view.MaxParallel > 0 && p.drains >= p.view.MaxParallel:
		return verdict.Reason{Code: verdict.DisruptionLimit}
	}
	return verdict.Reason{}
}

func (p *pass) outsideWindow() verdict.Reason {
	return verdict.Reason{Code: verdict.OutsideWindow, Until: p.view.WindowOpens()}
}

// cutShort reports whether a drain's window has closed before its last eviction. One that has none left to make is finished.
func (p *pass) cutShort(n *node) bool {
	return n.Drain.Cause.Voluntary() && !p.view.InWindow(p.view.Now) && p.hasPodsToEvict(n, func(*census.Class) bool { return true })
}

// explainClosedWindow names the window, and not the paid hour that it has put off, as the reason for a node's wait.
func (p *pass) explainClosedWindow() {
	if p.view.InWindow(p.view.Now) {
		return
	}
	for _, n := range p.nodes {
		if n.verdict.Code == verdict.PaidHour || n.verdict.Code == verdict.NotDue {
			n.verdict = p.outsideWindow()
		}
	}
}
