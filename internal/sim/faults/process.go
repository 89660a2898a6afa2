package faults

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
)

// process is the running Trimtab. Its Process is nil between a kill and the restart.
//
// A goroutine cannot be killed in the middle of a call. Instead, every later call of a
// killed process fails, and the process is discarded once its controller returns.
type process struct {
	*testenv.Process
	ctx    context.Context
	cancel context.CancelFunc
	killed bool
	// term is its hold on the Lease. Its end cancels nothing, so only the checks of its age protect the cluster.
	term *kube.Term
	// successor is set once it has resumed from a freeze.
	successor *process
	// resumeWatches is set while its informers are frozen, which lasts until resumeAt.
	resumeWatches func()
	resumeAt      time.Time
	// restartAt is when the next process may start.
	restartAt time.Time
}

func (s *simulation) kill(when string) {
	s.note("killed " + when)
	s.process.killed, s.disturbed = true, true
	s.process.cancel()
}

// discardProcess drops the process. It gets no chance to save anything.
func (s *simulation) discardProcess() {
	if s.process.Process == nil {
		return
	}
	s.process.killed = true
	s.process.cancel()
	_ = s.process.Controller.Stop(s.process.ctx) // its last save is meant to fail
	s.process = process{restartAt: s.Clock.Now().Add(s.upTo(oneOf(s.random, faultStep, faultStep, 5*time.Minute)))}
}

// ensureRunning reports whether a process is running, after starting one if it is time.
func (s *simulation) ensureRunning(ctx context.Context) bool {
	now := s.Clock.Now()
	if s.process.resumeWatches != nil && !now.Before(s.process.resumeAt) {
		s.process.resumeWatches()
		s.process.resumeWatches = nil
	}
	// No informer could fill during an outage.
	if s.process.Process == nil && !now.Before(s.process.restartAt) && !now.Before(s.faults.apiUntil) {
		started, err := s.Launch(s.config)
		if err != nil {
			s.violate(noCrash, "the process cannot start: %v", err)
			return false
		}
		s.process.Process, s.disturbed = started, true
		s.process.term = kube.Lease{Duration: leaseDuration}.NewTerm(s.Clock, func() {})
		s.process.ctx, s.process.cancel = context.WithCancel(fence.With(ctx, s.process.term.Check))
	}
	if s.process.Process == nil {
		return false
	}
	s.process.term.Renewed(now)
	return true
}
