package faults

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/fake"
)

// leaseDuration is longer than any step, since the simulation renews the Lease once in each.
const leaseDuration = 90 * time.Second

// maybeFreeze may stop the process in the middle of a scan, as SIGSTOP or a stalled machine would. The
// world goes on inside this call, under a successor, and the scan resumes when the call returns.
//
// It is never called for a write that has yet to take effect. No client can stop one that it has sent.
func (s *simulation) maybeFreeze(when string, chance float64) {
	if s.scanning == nil || s.frozen || s.process.killed || !s.chance(chance) {
		return
	}
	ctx, leader := s.scanning, s.process
	s.note("frozen " + when)
	s.frozen, s.process = true, process{restartAt: s.Clock.Now().Add(leaseDuration)}
	s.stepWithFaults(ctx, leaseDuration+s.upTo(4*time.Minute))
	leader.successor = new(s.process)
	s.process = leader
	s.note("the frozen leader resumes")
}

// retire lets a leader that has resumed run once more and shut down, as it would if its elector were slow to notice.
func (s *simulation) retire() {
	leader := s.process
	s.checkError(leader.Controller.Step(leader.ctx))
	s.checkError(leader.Autoscaler.Scan(leader.ctx))
	s.checkError(leader.Controller.Stop(leader.ctx))
	leader.cancel()
	s.process, s.frozen = *leader.successor, false
}

// checkStillLeads is called for each write that is sent.
func (s *simulation) checkStillLeads(write any) {
	if s.process.successor != nil {
		s.violate(frozenIsHarmless, "it sent %+v", write)
	}
}

func (s *simulation) checkRequest(request fake.Request) {
	// A profile's status only says whether its spec is valid, so every leader writes the same.
	if !isWrite(request) || request.Resource == "kpiprofiles" {
		return
	}
	s.checkStillLeads(request)
	if request.Resource == "pods" || request.Subresource == "scale" {
		s.checkNotPaused(request)
	}
}

// scan runs the autoscaler's turn, in which the process may be frozen.
func (s *simulation) scan(ctx context.Context) error {
	s.scanning = ctx
	defer func() { s.scanning = nil }()
	return s.process.Autoscaler.Scan(s.process.ctx)
}
