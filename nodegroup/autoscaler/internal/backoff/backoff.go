// Package backoff spaces out attempts at something that keeps failing.
package backoff

import (
	"time"
)

// Backoff is a time during which something that failed is not tried. It is stored as JSON.
type Backoff struct {
	Until    time.Time `json:"until"`
	Failures int       `json:"failures"`
	Reason   string    `json:"reason,omitempty"`
	// BootFailure is true if the last failure was a machine that never joined.
	BootFailure bool `json:"bootFailure,omitempty"`
	// DistrustedUntil makes a group whose machines never joined a last resort. A failed boot takes
	// so long to detect that the back-off alone would end before the other groups had been tried.
	DistrustedUntil time.Time `json:"distrustedUntil,omitzero"`
}

// Extended records a failure. The wait doubles with each one, from first up to longest.
// Failures during a wait count as the one that began it.
func (b Backoff) Extended(now time.Time, first, longest time.Duration, reason string) Backoff {
	if b.Reason, b.BootFailure = reason, false; !b.Active(now) {
		b.Until = now.Add(min(first<<min(max(b.Failures, 0), 10), longest)).UTC()
		b.Failures++
	}
	return b
}

// Active reports whether the wait is still on.
func (b Backoff) Active(now time.Time) bool { return now.Before(b.Until) }
