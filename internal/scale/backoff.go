package scale

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	firstBackoff = 5 * time.Minute
	lastBackoff  = 30 * time.Minute
	// backoffMemory is how long after its end a back-off still lengthens the next.
	backoffMemory = 3 * time.Hour
	// doubtPause lets the cloud's lists show an order whose reply was lost.
	doubtPause = 15 * time.Second
	// listLag is the longest that those lists are expected to lag.
	listLag = 2 * time.Minute
)

// Backoff is a time during which something that failed is not tried.
type Backoff struct {
	Until    time.Time `json:"until"`
	Failures int       `json:"failures"`
	Reason   string    `json:"reason,omitempty"`
	// BootFailure is true if the last failure was a machine that never joined.
	BootFailure bool `json:"bootFailure,omitempty"`
	// DistrustedUntil makes a group whose machines never joined a last resort. Finding
	// that out takes so long that its back-off would end before the other groups had their turn.
	DistrustedUntil time.Time `json:"distrustedUntil,omitzero"`
}

// extended doubles the wait with each failure. Failures during a wait count as the one that began it.
func (b Backoff) extended(now time.Time, first, last time.Duration, reason string) Backoff {
	if b.Reason, b.BootFailure = reason, false; !b.active(now) {
		b.Until = now.Add(min(first<<min(max(b.Failures, 0), 10), last)).UTC()
		b.Failures++
	}
	return b
}

func (b Backoff) active(now time.Time) bool { return now.Before(b.Until) }

func (m *Memory) orderFailed(now time.Time, group string, err error) {
	m.Unsaved = true
	old, failedBefore := m.Backoffs[group]
	switch {
	case errors.Is(err, context.Canceled):
		m.unsure = true // Being shut down is no fault of the group's.
	case errors.Is(err, nodegroup.ErrOverQuota):
		m.Account = m.Account.extended(now, firstBackoff, lastBackoff, err.Error())
	case errors.Is(err, nodegroup.ErrSoldOut):
		put(&m.Backoffs, group, old.extended(now, firstBackoff, lastBackoff, err.Error()))
	case failedBefore:
		m.pausedUntil, m.unsure = now.Add(doubtPause), true
		put(&m.Backoffs, group, old.extended(now, firstBackoff, lastBackoff, err.Error()))
	default:
		// One unexplained failure is no reason to buy a dearer type.
		m.pausedUntil, m.unsure = now.Add(doubtPause), true
		put(&m.Backoffs, group, Backoff{Until: now.UTC(), Reason: err.Error()})
	}
}

func (m *Memory) bootFailed(now time.Time, group string, provisionTime time.Duration) {
	failed := m.Backoffs[group].extended(now, firstBackoff, lastBackoff, "a machine did not become a usable node within "+provisionTime.String())
	failed.BootFailure, failed.DistrustedUntil = true, failed.Until.Add(provisionTime)
	for id, other := range m.Backoffs {
		if now.Before(other.DistrustedUntil) {
			other.DistrustedUntil = later(other.DistrustedUntil, failed.DistrustedUntil)
			m.Backoffs[id] = other
		}
	}
	put(&m.Backoffs, group, failed)
	m.Unsaved = true
}

func (m *Memory) bootSucceeded(now time.Time, group string) {
	if b, failed := m.Backoffs[group]; failed && !b.DistrustedUntil.IsZero() && !b.active(now) {
		delete(m.Backoffs, group)
		m.Unsaved = true
	}
}

// backoff is what keeps a group from being bought from, or zero.
func (m *Memory) backoff(now time.Time, group string) Backoff {
	if m.Account.active(now) {
		return m.Account
	}
	if b := m.Backoffs[group]; b.active(now) {
		return b
	}
	return Backoff{}
}

func (m *Memory) distrusts(now time.Time, group string) bool {
	return now.Before(m.Backoffs[group].DistrustedUntil)
}

// inDoubt reports whether machines may exist that the scan does not know of.
func (s *scan) inDoubt() bool {
	m, lag := s.memory, min(listLag, s.ProvisionTime)
	maps.DeleteFunc(m.awaited, func(id nodegroup.InstanceID, b boot) bool {
		return s.byInstance[id] != nil || s.Now.Sub(b.Since) >= lag
	})
	return len(m.awaited) > 0 || s.Now.Sub(m.inherited) < lag || s.Now.Before(m.pausedUntil)
}
