package admission

import (
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const (
	// holdTime is how long a size that the pods could not get bounds the plans. Nothing
	// signals when a webhook or a node would allow it, so it is then tried again.
	holdTime = 15 * time.Minute
	// maxFailures is how many resizes in a row may fail for other reasons before that counts as a refusal.
	maxFailures = 3
	// worthHalving is the least gap, as a share of the size, between an admitted and a
	// refused size in which the middle is worth a try.
	worthHalving = 0.25
)

// Resizes remembers the sizes that a workload's pods could not get. The zero value knows of none.
type Resizes struct {
	up, down refusal
	failures int
}

type refusal struct {
	from, to intent.MilliCPU
	at       time.Time
	cause    Cause
}

// FailedResize returns the cause of a bound that an error sets.
func FailedResize(size intent.MilliCPU, err error) Cause {
	return Cause{v1alpha1.ReasonResizeRefused, fmt.Sprintf("a failed resize to %v (%v)", size, err)}
}

// Refused notes that the pods could not go from one size to another.
func (r *Resizes) Refused(from, to intent.MilliCPU, cause Cause, now time.Time) {
	r.failures = 0
	if to < from {
		r.down = refusal{from, to, now, cause}
	} else {
		r.up = refusal{from, to, now, cause}
	}
}

// Failed counts a resize that failed without being refused, and reports whether that has happened too often.
func (r *Resizes) Failed() bool {
	r.failures++
	return r.failures >= maxFailures
}

// Succeeded notes a resize that the API server accepted.
func (r *Resizes) Succeeded() { r.failures = 0 }

// bound keeps plans at the admitted size for half the hold, and then lets them go half
// way. Under a policy that allows 1000m, a refusal of 500m→1400m so leads to 950m.
func (r refusal) bound(now time.Time) sizeBound {
	age, gap := now.Sub(r.at), r.to-r.from
	switch {
	case r.cause == Cause{} || age >= holdTime:
		return sizeBound{}
	case age >= holdTime/2 && float64(max(gap, -gap)) >= worthHalving*float64(r.from):
		return sizeBound{r.from + gap/2, r.cause}
	}
	return sizeBound{r.from, r.cause}
}
