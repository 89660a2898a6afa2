package fakelke

import (
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

// Clock is virtual time: a clock.WithTicker that moves only when Step or SetTime is called.
type Clock = clocktesting.FakeClock

// NewClock returns a Clock that stands at the start of 2026, UTC.
func NewClock() *Clock {
	return clocktesting.NewFakeClock(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
}
