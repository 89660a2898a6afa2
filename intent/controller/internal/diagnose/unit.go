package diagnose

import (
	"fmt"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

const (
	// A wrong unit puts a factor of 1,000 between a target and the value that would just meet
	// it. A real value is usually somewhat better than that, so the two thresholds differ.
	looseTarget, tightTarget = 500, 200
	// nearTarget is the factor within which one value proves that the units agree.
	nearTarget = 10
)

// unitCheck looks for a target that is in another unit than its query.
type unitCheck struct {
	// agreed is true once a value has been near the target. No outage or lull raises an alarm after that.
	agreed bool
	// since is when the values began to look wrong, or zero.
	since   time.Time
	finding Finding
}

func (u *unitCheck) observe(sample Sample, value float64) {
	if u.agreed {
		return
	}
	agrees, suspicion := compareUnits(kpitype.Of(sample.Objective.Type), sample.Objective.Target, value)
	switch {
	case agrees:
		*u = unitCheck{agreed: true}
	case suspicion == "":
		u.since = time.Time{}
	case u.since.IsZero():
		u.since = sample.Observation.Time
	case u.finding == (Finding{}) && sample.lasted(u.since, 1):
		u.finding.Message = suspicion
	}
}

func compareUnits(kind kpitype.Traits, target, value float64) (agrees bool, suspicion string) {
	const advice = "is the target in another unit than the query? Seconds and milliseconds are 1,000 times apart"
	switch {
	case kind.IsLoad, kind.IsQueue:
		// A load may be any distance from its target, and so may a queue that is empty or has piled up.
		return true, ""
	case kind.IsUtilization:
		// The controller measures it, so there is no query whose unit could differ.
		return true, ""
	case kind.IsShare && target > 1 && value <= 1:
		return false, fmt.Sprintf("the target of %g looks like a percentage, but the value is a share of 1", target)
	case kind.IsShare && target <= 1 && value > nearTarget:
		return false, fmt.Sprintf("the target of %g looks like a share of 1, but the value is a percentage", target)
	case kind.IsGuard:
		// Errors are rare in good times and total in bad ones.
	case target >= looseTarget*value:
		return false, fmt.Sprintf("the target of %g is about %s times the value: %s", target, roughly(target/value), advice)
	case value >= tightTarget*target:
		return false, fmt.Sprintf("the value is about %s times the target of %g: %s", roughly(value/target), target, advice)
	}
	return max(target/value, value/target) <= nearTarget, ""
}

// roughly writes a number to two digits, without an exponent.
func roughly(number float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(number, 'g', 2, 64), 64) // It has just been formatted.
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
