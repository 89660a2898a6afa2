package fake

import "github.com/trimtab-go/trimtab/fake/fakelke"

// Clock is virtual time: a clock.WithTicker that moves only when Step or SetTime is called.
type Clock = fakelke.Clock

// NewClock returns a Clock that stands at the start of 2026, UTC.
func NewClock() *Clock { return fakelke.NewClock() }
