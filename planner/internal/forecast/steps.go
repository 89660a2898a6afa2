package forecast

// A step that comes in vain costs some nodes for an hour, and one that is missed an outage. So steps
// are planned for in full if trustedShare of their kind's rise has come, and not at all below doubtedShare.
const (
	trustedShare = 0.4
	doubtedShare = 0.2
	// stepMemory is in minutes of doubled demand: a week of one large step a day.
	stepMemory = 40.0
	// firstStepWeight is the faith in a timetable that has not been tested, in the same unit.
	firstStepWeight = 1.0
)

// stepKind says on which earlier days a step was seen.
type stepKind int

const (
	mostDays stepKind = iota
	lastWeek
	both
	stepKinds
)

// step is a sharp rise that earlier days had within the horizon. Its rise is 0 if there is none.
type step struct {
	kind stepKind
	rise float64
}

func stepAhead(daily, weekly pattern, now, noise float64) step {
	rises := func(p pattern) bool { return p.peak-max(p.before, now) > noise }
	switch {
	case rises(daily) && rises(weekly):
		return step{both, max(daily.peak, weekly.peak) - now}
	case rises(daily):
		return step{mostDays, daily.peak - now}
	case rises(weekly):
		return step{lastWeek, weekly.peak - now}
	}
	return step{}
}

// steps is the record of each kind.
type steps [stepKinds]struct {
	// Failed is the share of the expected rise that did not come.
	Failed float64 `json:"failed"`
	Weight float64 `json:"weight"`
}

// trust is the share of a step to plan for.
func (s *steps) trust(ahead step) float64 {
	return min(max((1-s[ahead.kind].Failed-doubtedShare)/(trustedShare-doubtedShare), 0), 1)
}

func (s *steps) learn(expected step, rise, weight float64) {
	record := &s[expected.kind]
	record.Weight = min(max(record.Weight, 0)+weight, stepMemory)
	record.Failed += (1 - min(max(rise/expected.rise, 0), 1) - record.Failed) * weight / (record.Weight + firstStepWeight)
}
