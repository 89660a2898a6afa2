package bounds

import (
	"errors"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// firstValues is how many settle times the first pods after a zero get to show in the KPIs.
	firstValues = 2
	// longestWake is how long a wake may take, from the order of a node to the first values, before their lack is a problem.
	longestWake = 15 * time.Minute
)

// unknownHistory follows the objectives that have no value.
type unknownHistory struct {
	since time.Time
	// stopped is true from a zero until a pod is ready again, and excusedUntil is when that pod's values are due.
	stopped      bool
	excusedUntil time.Time
	// asleep is when the workload was last at a zero of the controller's own.
	asleep time.Time
}

// observe reports whether an objective with a target has been unknown for a settle time, and whether a wake explains all
// that is unknown. One failed query buys nothing, and neither does the silence of pods that were at zero. A queue is measured without them.
func (h *unknownHistory) observe(facts *Facts) (lasting, waking bool) {
	seen := facts.Snapshot.Observation
	if h.stopped = seen.Settings.Replicas == 0 || h.stopped && seen.Ready == 0; h.stopped {
		h.excusedUntil = seen.Time.Add(firstValues * seen.SettleTime)
	}
	if IsAsleep(facts.Sleep) {
		h.asleep = seen.Time
	}
	waking = seen.Time.Sub(h.asleep) < longestWake
	excused, missing := seen.Time.Before(h.excusedUntil), false
	for i, each := range facts.Snapshot.Objectives {
		if facts.Spec.Objectives[i].Builtin.FromRequests() && errors.Is(each.Value.Value.Err(), kpi.ErrNoSeries) && awaitsScrapes(facts.Snapshot) {
			continue
		}
		if facts.Readings[i].Unknown && (!excused || kpitype.Of(each.Value.Type).IsQueue) {
			missing, waking = missing || !each.Value.Placeholder(), false
		}
	}
	return lasted(&h.since, missing, seen.Time) >= seen.SettleTime, waking
}

// awaitsScrapes reports whether every pod is too new to be sure of having standard series. The settle
// time is no guide to that, since it follows the scrape interval only once there are series to show it.
func awaitsScrapes(snapshot *intent.Snapshot) bool {
	seen := snapshot.Observation
	due := seen.Time.Add(-seen.PodStart - firstValues*preset.UsualRange)
	return !slices.ContainsFunc(snapshot.Pods, func(each intent.Named[intent.PodState]) bool {
		started := each.Value.Pod.Status.StartTime
		return started != nil && started.Time.Before(due)
	})
}
