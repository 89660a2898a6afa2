package spec

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // Tenants name the zones, so no program can know that it needs them, and small images have none.
	"unicode/utf8"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

const (
	maxSchedules    = 20
	maxScheduleName = 63
	maxStart        = 256
	maxTimeZone     = 64
	longestWindow   = 366 * day
)

// winterZones are in the zone data, but would open a window an hour late all summer in the places for which people write them.
var winterZones = map[string]string{"EST": "America/New_York", "MST": "America/Denver or America/Phoenix"}

// Timing is the part of a spec that changes the bounds on the replicas as time goes by.
// Its counts are the ones that were asked for, and may pass the operator's bounds.
type Timing struct {
	Schedules []Schedule
	// IdleAfter and Fallback are 0 if they are not given.
	IdleAfter time.Duration
	Fallback  int32
}

// Enabled reports whether the intent uses any of the fields.
func (t Timing) Enabled() bool { return len(t.Schedules) > 0 || t.IdleAfter > 0 || t.Fallback > 0 }

// Schedule is one of spec.schedules. A bound that is not given is nil.
type Schedule struct {
	Name     string
	Window   cronwindow.Window
	Min, Max *int32
}

func (p *problems) parseTiming(given *v1alpha1.IntentSpec) (timing Timing) {
	if text := given.IdleAfter; text != "" {
		var ok bool
		timing.IdleAfter, ok = parseSpan(text, longestWindow)
		p.require(ok && timing.IdleAfter >= time.Second, "spec.idleAfter is %.64q, not a time such as 10m, from 1s to 366d", text)
	}
	if fallback, most := given.FallbackReplicas, given.Limits.MaxReplicas; fallback != nil {
		timing.Fallback = *fallback
		p.require(*fallback > 0, "spec.fallbackReplicas is %d, not 1 or more", *fallback)
		if most != nil {
			p.require(*fallback <= *most, "spec.fallbackReplicas %d is above spec.limits.maxReplicas %d", *fallback, *most)
		}
	}
	if len(given.Schedules) > maxSchedules {
		p.require(false, "spec.schedules has %d entries; the limit is %d", len(given.Schedules), maxSchedules)
		return timing
	}
	for i, each := range given.Schedules {
		p.require(!slices.ContainsFunc(timing.Schedules, func(other Schedule) bool { return other.Name == each.Name }),
			"spec.schedules[%d].name %.64q is used twice", i, each.Name)
		timing.Schedules = append(timing.Schedules, p.parseSchedule(i, each))
	}
	return timing
}

func (p *problems) parseSchedule(i int, given v1alpha1.Schedule) Schedule {
	least, most := given.MinReplicas, given.MaxReplicas
	parsed := Schedule{Name: given.Name, Min: least, Max: most}
	p.require(strings.TrimSpace(given.Name) != "" && utf8.RuneCountInString(given.Name) <= maxScheduleName,
		"spec.schedules[%d].name is %.64q, not 1 to %d characters", i, given.Name, maxScheduleName)
	p.require(least != nil || most != nil, "spec.schedules[%d] has neither minReplicas nor maxReplicas", i)
	p.require((least == nil || *least >= 0) && (most == nil || *most >= 0), "spec.schedules[%d] has a negative number of replicas", i)
	if least != nil && most != nil {
		p.require(*least <= *most, "spec.schedules[%d].minReplicas %d is above maxReplicas %d", i, *least, *most)
	}
	duration, ok := parseSpan(given.Duration, longestWindow)
	p.require(ok && duration >= time.Minute, "spec.schedules[%d].duration is %.64q, not a time such as 90m, 8h or 2d, from 1m to 366d", i, given.Duration)
	if len(given.Start) > maxStart || len(given.TimeZone) > maxTimeZone {
		p.require(false, "spec.schedules[%d] has a start of more than %d characters, or a timeZone of more than %d", i, maxStart, maxTimeZone)
		return parsed
	}
	if meant, fixed := winterZones[strings.TrimSpace(given.TimeZone)]; fixed {
		p.require(false, "spec.schedules[%d].timeZone is %q, which has no daylight saving; give a place, such as %s", i, given.TimeZone, meant)
	}
	var err error
	parsed.Window, err = cronwindow.Parse(given.Start, max(duration, time.Minute), given.TimeZone)
	p.require(err == nil, "spec.schedules[%d]: %v", i, err)
	return parsed
}
