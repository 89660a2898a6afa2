package scaledown

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// A drain is tight if its pods fit only in some arrangements. When one runs out of room after it has evicted pods, the
// next node looks just as removable and would likely fail too. So all tight drains back off, and not only that node's.

const (
	firstTightWait   = 15 * time.Minute
	longestTightWait = 4 * time.Hour
	// tightWaitKept is how long after its end a wait still lengthens the next. A node's next try may be a paid hour away.
	tightWaitKept = 2 * time.Hour
)

// noteAbort begins the wait if the drain that is being given up has evicted pods and then run out of room.
func (h *History) noteAbort(now time.Time, n *node) {
	if n.Unplaceable != nil && n.Drain.Cause.Voluntary() && !n.Drain.Empty && !n.Machine.Undisturbed {
		h.TightDrains, h.Unsaved = h.TightDrains.Extended(now, firstTightWait, longestTightWait, ""), true
	}
}

// forgetTightDrains makes the next wait the shortest again, unless one is still on.
func (h *History) forgetTightDrains(now time.Time) {
	if h.TightDrains.Failures > 0 && !h.TightDrains.Active(now) {
		h.TightDrains, h.Unsaved = backoff.Backoff{}, true
	}
}

// tooTight is why a drain may not begin during the wait, or zero. One that evicts no ordinary pod always may.
func (p *pass) tooTight(n *node, cause marks.Cause) verdict.Reason {
	wait := p.history.TightDrains
	evicted := func(pods placement.PodSet) bool { return pods.Bound() && !pods.HandsOver() }
	if !wait.Active(p.view.Now) || !cause.Voluntary() || !slices.ContainsFunc(n.Placed, evicted) ||
		p.Layout.SureToDrain(append(slices.Clip(p.plan.Draining), n.Node)) {
		return verdict.Reason{}
	}
	return verdict.Reason{Code: verdict.TightFit, Until: wait.Until}
}
