package governor

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

// rollout follows a rollout, which may be waiting for the very room that shrinking would free.
type rollout struct {
	began time.Time
	// settings and ready have stood since changed.
	settings intent.Settings
	ready    int32
	changed  time.Time
}

func (r *rollout) observe(seen intent.Observation) {
	switch {
	case !seen.RollingOut:
		*r = rollout{}
	case r.began.IsZero():
		*r = rollout{seen.Time, seen.Settings, seen.Ready, seen.Time}
	case r.settings != seen.Settings || r.ready != seen.Ready:
		*r = rollout{r.began, seen.Settings, seen.Ready, seen.Time}
	}
}

func (r *rollout) stuck(seen intent.Observation) bool {
	return !r.began.IsZero() && seen.Time.Sub(r.began) >= stalledAfter*settleTime(seen)
}

// atRest reports a stuck rollout whose size has had time to show. It is steered as if it had settled.
func (r *rollout) atRest(seen intent.Observation) bool {
	return r.stuck(seen) && seen.Time.Sub(r.changed) >= settleTime(seen)
}
