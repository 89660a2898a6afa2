package store

import "time"

// Alarm remembers the earliest time that a controller waits for. The zero value waits for none.
type Alarm struct{ due time.Time }

// Reached reports whether a time has come by now, and otherwise sets the alarm for it.
func (a *Alarm) Reached(t, now time.Time) bool {
	if !now.Before(t) {
		return true
	}
	if a.due.IsZero() || t.Before(a.due) {
		a.due = t
	}
	return false
}

// IsDue reports whether a time that was waited for has come.
func (a *Alarm) IsDue(now time.Time) bool { return !a.due.IsZero() && !now.Before(a.due) }
