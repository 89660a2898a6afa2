package scaledown

import (
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// maxVainTries is how many nodes one scan may try in vain for the pods of candidates. A cluster of 300 nodes never needs more.
const maxVainTries = 100_000

// stuckNodes spreads a large cluster's trials over several scans. A candidate whose pods fit nowhere has been tried
// against every other node, so thousands of them take quadratic time. Each is tried once in a round, and a
// round ends with the first scan that reaches the last candidate. In a small cluster every scan is a round.
type stuckNodes struct {
	// reasons are those of the nodes that could not be vacated in this round.
	reasons map[nodegroup.InstanceID]verdict.Reason
	// tries are this scan's, and skipped is true if it has left a candidate for a later one.
	tries   int
	skipped bool
}

// vacate is trial.vacate, unless the node has been tried in this round or has to wait for a later scan.
func (s *stuckNodes) vacate(t *trial, c candidate) verdict.Reason {
	if reason, tried := s.reasons[c.Instance.ID]; tried {
		return reason
	}
	if s.tries >= maxVainTries && len(c.Placed) > 0 {
		s.skipped = true
		return verdict.Reason{Code: verdict.NotTried}
	}
	reason := t.vacate(c)
	if reason.Code != "" {
		if s.tries += len(t.targets); s.reasons == nil {
			s.reasons = map[nodegroup.InstanceID]verdict.Reason{}
		}
		s.reasons[c.Instance.ID] = reason
	}
	return reason
}

func (s *stuckNodes) endScan() {
	if !s.skipped {
		clear(s.reasons)
	}
	s.tries, s.skipped = 0, false
}
