package governor

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

// unsettledStep is how many settle times pass between steps while a workload never settles.
const unsettledStep = 5

// unsettledMiss follows a latency that is missed while the workload does not settle:
// overload can itself fail readiness probes, and a rollout can stay stuck for hours.
type unsettledMiss struct {
	// first is the replicas when it began, and replicas those since changed.
	first, replicas int32
	changed         time.Time
}

func (u *unsettledMiss) observe(state intent.State) {
	switch seen := state.Observation(); {
	case seen.Settled || !latencyMissed(state):
		*u = unsettledMiss{}
	case u.changed.IsZero():
		*u = unsettledMiss{first: seen.Settings.Replicas, replicas: seen.Settings.Replicas, changed: seen.Time}
	case u.replicas != seen.Settings.Replicas:
		u.replicas, u.changed = seen.Settings.Replicas, seen.Time
	}
}

// least is the fewest replicas for the next step, or 0 if none is due.
func (u *unsettledMiss) least(state intent.State) int32 {
	seen := state.Observation()
	if u.changed.IsZero() || seen.Time.Sub(u.changed) < unsettledStep*settleTime(seen) {
		return 0
	}
	for _, pod := range state.Pods() {
		if pod.Node == "" {
			return 0 // The last step has found no room yet.
		}
	}
	return min(scale(u.replicas, 1.5), scale(u.first, uselessGrowth))
}
