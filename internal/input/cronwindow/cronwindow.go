// Package cronwindow works out recurring spans of time, each given as a cron schedule, a duration and a time zone.
package cronwindow

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Horizon is how far ahead windows that overlap or touch are joined, as they may do so for ever.
const Horizon = 24 * time.Hour

// Window opens whenever the clocks of its zone show a time of its schedule, and stays open for a fixed
// elapsed time. So it does not open at a time that daylight saving skips, and opens twice at one that it repeats.
type Window struct {
	schedule *cron.SpecSchedule
	duration time.Duration
}

// Parse takes five cron fields or a name such as @daily, and a zone such as Europe/Berlin. An empty zone is UTC.
func Parse(schedule string, duration time.Duration, zone string) (Window, error) {
	spec, err := parseSchedule(strings.TrimSpace(schedule))
	if err != nil {
		return Window{}, fmt.Errorf("the schedule %q: %w", schedule, err)
	}
	if duration < time.Minute {
		return Window{}, fmt.Errorf("the duration is %v; it must be at least a minute", duration)
	}
	// "Local" would mean one thing on a laptop and another in a container.
	if spec.Location, err = time.LoadLocation(strings.TrimSpace(zone)); err != nil || spec.Location == time.Local {
		return Window{}, fmt.Errorf("the time zone %q is unknown; give a name such as Europe/Berlin or UTC", zone)
	}
	return Window{spec, duration}, nil
}

func parseSchedule(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "=") {
		return nil, errors.New("give the time zone apart from the schedule")
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf(`%w; give the minute, hour, day, month and weekday (0 to 6 from Sunday), as in "30 8 * * MON-FRI" or "0 22 * * SAT,SUN"`, err)
	}
	spec, ok := schedule.(*cron.SpecSchedule)
	switch {
	case !ok:
		return nil, errors.New("@every names no time of day; give five cron fields")
	case spec.Next(time.Unix(0, 0).UTC()).IsZero():
		return nil, errors.New("no such date exists")
	}
	return spec, nil
}

// Span is the time from Start up to, but not including, End.
type Span struct{ Start, End time.Time }

// Contains reports whether t is in the span.
func (s Span) Contains(t time.Time) bool { return !t.Before(s.Start) && t.Before(s.End) }

// Set is open while any of its windows is.
type Set []Window

// Next returns the span that is open at t, beginning with t, or else the next one. It is zero if
// there is none. An End that is further than Horizon from the Start may not be the real one.
func (s Set) Next(t time.Time) (span Span) {
	for _, w := range s {
		if start := w.schedule.Next(t.Add(-w.duration)); !start.IsZero() && (span.Start.IsZero() || start.Before(span.Start)) {
			span.Start = start
		}
	}
	if span.Start.IsZero() {
		return span
	}
	if span.Start.Before(t) {
		span.Start = t
	}
	span.End = span.Start
	for grew := true; grew && span.End.Sub(span.Start) <= Horizon; {
		grew = false
		for _, w := range s {
			if start := w.schedule.Next(span.End.Add(-w.duration)); !start.IsZero() && !start.After(span.End) {
				span.End, grew = start.Add(w.duration), true
			}
		}
	}
	return span
}
