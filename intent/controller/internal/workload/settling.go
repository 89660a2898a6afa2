package workload

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
)

// Settling remembers when anything that shows in a workload's KPIs last changed.
type Settling struct {
	last    capacity
	changed time.Time
	// lastReady is the latest readiness that has been accounted for.
	lastReady time.Time
	begun     bool
}

// capacity is all that shows in the KPIs, apart from the load.
type capacity struct {
	ready    int32
	readyCPU intent.MilliCPU
	// settings count only the replicas that are ready. Pending ones do not show in
	// the KPIs, but a cut below the ready ones is about to.
	settings   intent.Settings
	revision   string
	rollingOut bool
}

// Observe reports whether the workload has stood still for the settle time. On the first
// call it has only the pods' readiness to go by, and the time of the last action.
func (s *Settling) Observe(observation intent.Observation, pods Summary, lastActed time.Time) (settled bool) {
	now := observation.Time
	present := capacity{pods.Ready, pods.ReadyCPU, observation.Settings, observation.Revision, pods.RollingOut}
	present.settings.Replicas = min(present.settings.Replicas, pods.Ready)
	// A pod may have been replaced, or have recovered, between two passes.
	newlyReady := pods.LastReady.After(s.lastReady)
	switch {
	case !s.begun:
		if s.changed = pods.LastReady; lastActed.After(s.changed) {
			s.changed = lastActed
		}
		// Another machine's clock may run ahead of ours.
		if s.changed.After(now) || s.changed.IsZero() {
			s.changed = now
		}
	case present != s.last, newlyReady:
		s.changed = now
	}
	if s.last, s.begun = present, true; newlyReady {
		s.lastReady = pods.LastReady
	}
	return !pods.RollingOut && now.Sub(s.changed) >= observation.SettleTime
}
