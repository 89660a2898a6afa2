package faults

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/rig"
)

// life is the present process, if there is one.
//
// A killed process cannot be stopped where it stands, so it is cut off instead:
// none of its later calls has any effect, and its memory is then thrown away.
type life struct {
	*rig.Process
	ctx    context.Context
	cancel context.CancelFunc
	killed bool
	// thaw is set while its informers are frozen, which lasts until thawAt.
	thaw   func()
	thawAt time.Time
	// restartAt is when the next process may start.
	restartAt time.Time
}

func (s *simulation) kill(when string) {
	s.note("killed " + when)
	s.life.killed = true
	s.life.cancel()
}

// bury discards the process. It gets no chance to save anything.
func (s *simulation) bury() {
	if s.life.Process == nil {
		return
	}
	s.life.killed = true
	s.life.cancel()
	_ = s.life.Controller.Stop(s.life.ctx) // its last save is meant to fail
	s.life = life{restartAt: s.Clock.Now().Add(s.upTo(oneOf(s.dice, stormStep, stormStep, 5*time.Minute)))}
}

// revive reports whether a process is running, after starting one if it is time.
func (s *simulation) revive(ctx context.Context) bool {
	now := s.Clock.Now()
	if s.life.thaw != nil && !now.Before(s.life.thawAt) {
		s.life.thaw()
		s.life.thaw = nil
	}
	// No informer could fill during an outage.
	if s.life.Process == nil && !now.Before(s.life.restartAt) && !now.Before(s.weather.apiUntil) {
		process, err := s.Launch(s.config)
		if err != nil {
			s.violate(noCrash, "the process cannot start: %v", err)
			return false
		}
		s.life.Process = process
		s.life.ctx, s.life.cancel = context.WithCancel(ctx)
	}
	return s.life.Process != nil
}
