package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Term is one unbroken time as the leader. It ends for good when the Lease grows too old, even
// if a later renewal succeeds, since another process may have led in between.
// It is safe for concurrent use.
type Term struct {
	clock  clock.PassiveClock
	maxAge time.Duration
	onEnd  func()

	mu      sync.Mutex
	renewed time.Time // zero until the Lease has been taken
	ended   error
}

// NewTerm returns a term that begins with its first renewal, and calls onEnd as it ends.
func (l Lease) NewTerm(clock clock.PassiveClock, onEnd func()) *Term {
	// This is when the elector gives up too. The rest of the duration is for a request to arrive.
	return &Term{clock: clock, maxAge: l.renewDeadline() + l.retryPeriod(), onEnd: onEnd}
}

// Renewed notes a successful write of the Lease. Others count from no earlier than when it was sent.
func (t *Term) Renewed(sent time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkAge()
	t.renewed = sent
}

// Check returns nil while the term lasts. Its error wraps ErrLostLease and context.Canceled.
func (t *Term) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkAge()
	return t.ended
}

func (t *Term) checkAge() {
	if t.renewed.IsZero() {
		return
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	now := t.clock.Now()
	if age := max(now.Sub(t.renewed), now.Round(0).Sub(t.renewed.Round(0))); age > t.maxAge {
		t.end(fmt.Sprintf("it was last renewed %v ago", age.Round(time.Millisecond)))
	}
}

// lose ends a term that has begun.
func (t *Term) lose(why string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.renewed.IsZero() {
		t.end(why)
	}
}

func (t *Term) end(why string) {
	if t.ended == nil {
		t.ended = termEnded(why)
		t.onEnd()
	}
}

// termEnded counts as a cancellation, so that a call which it stops is not held against the cloud or an actuator.
type termEnded string

func (e termEnded) Error() string { return ErrLostLease.Error() + ": " + string(e) }
func (termEnded) Unwrap() []error { return []error{ErrLostLease, context.Canceled} }
