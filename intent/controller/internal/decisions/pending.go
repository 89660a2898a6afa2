package decisions

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
)

const (
	// saveInterval is the least time between two writes for one intent, unless its decisions pile up.
	saveInterval = 2 * time.Minute
	// maxPending bounds the decisions that are held in memory while they cannot be written.
	maxPending = 32
	// failureInterval keeps a plan that fails at every pass from pushing all else out of the record.
	failureInterval = 10 * time.Minute
)

// Pending holds one intent's decisions until they are written. The zero value is empty.
type Pending struct {
	lines    []string
	nextSave time.Time
	failing  bool
	// acted is true if some of the lines are more than proposals.
	acted bool
	// lastFailure is the time of the last decision that was added, if that changed nothing.
	lastFailure time.Time
}

// Add keeps a decision for the next Save.
func (p *Pending) Add(d Decision) error {
	switch {
	case d.Outcome == status.Performed || d.Outcome == proposed || d.Performed > 0:
		p.lastFailure = time.Time{}
	case d.Time.Sub(p.lastFailure) < failureInterval:
		return nil
	default:
		p.lastFailure = d.Time
	}
	line, err := d.line()
	if err != nil {
		return err
	}
	p.lines, p.acted = append(p.lines, line), p.acted || d.Outcome != proposed
	p.lines = slices.Delete(p.lines, 0, max(len(p.lines)-maxPending, 0))
	return nil
}

// Due reports whether it is time for Save.
func (p *Pending) Due(now time.Time) bool {
	return len(p.lines) > 0 && (!now.Before(p.nextSave) || len(p.lines) >= maxPending/2 && !p.failing)
}
