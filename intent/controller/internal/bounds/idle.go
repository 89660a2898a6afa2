package bounds

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
)

// queueState is what a worker's objectives show of its queue. A later state overrules an earlier one.
type queueState int

const (
	unmeasured queueState = iota
	empty
	// maybeFlowing means that nothing waits, and the arrivals are unknown.
	maybeFlowing
	unknown
	// flowing means that work arrives, and the pods keep up with it.
	flowing
	waiting
)

// queueHistory holds since when the queue has been empty or unknown. Each time is zero while it is not.
type queueHistory struct{ emptySince, unknownSince time.Time }

// observe reports whether spec.idleAfter calls for zero. If not, it gives any cause that a user might not expect.
func (h *queueHistory) observe(facts *Facts) (idle bool, whyAwake string) {
	seen, idleAfter := facts.Snapshot.Observation, facts.Spec.Timing.IdleAfter
	state := readQueue(facts)
	// Whoever starts the workload, it gets the whole time again.
	emptyFor := lasted(&h.emptySince, state == empty && seen.Settings.Replicas > 0, seen.Time)
	unknownFor := lasted(&h.unknownSince, state == unknown, seen.Time)
	switch {
	case idleAfter == 0:
		return false, ""
	case state == unmeasured:
		return false, "spec.idleAfter has no effect, because no objective has a profile of type backlog or queue-age"
	case state == flowing:
		return false, "the backlog is empty, but work still arrives"
	case IsAsleep(facts.Sleep):
		// Work may be waiting unseen, but one failed query is not worth a node.
		return state == empty || state == maybeFlowing || state == unknown && unknownFor < seen.SettleTime, ""
	case state == maybeFlowing:
		return false, "the backlog is empty, but it is unknown whether work still arrives"
	}
	return emptyFor >= idleAfter, ""
}

func readQueue(facts *Facts) (state queueState) {
	// An empty queue has no oldest item, so its age may be missing where its length is not.
	hasLength := slices.ContainsFunc(facts.Snapshot.Objectives, func(each intent.Named[intent.Objective]) bool {
		traits := kpitype.Of(each.Value.Type)
		return traits.IsQueue && !traits.IsAge
	})
	for _, each := range facts.Snapshot.Objectives {
		traits := kpitype.Of(each.Value.Type)
		switch value, known := each.Value.Value.Get(); {
		case !traits.IsQueue:
		case value > 0:
			state = waiting
		case known:
			state = max(state, empty)
		case !traits.IsAge || !hasLength:
			state = max(state, unknown)
		}
	}
	hasArrivals := slices.ContainsFunc(facts.Snapshot.Objectives, func(each intent.Named[intent.Objective]) bool {
		return kpitype.Of(each.Value.Type).IsLoad
	})
	switch arrivals, known := facts.Snapshot.Load.Get(); {
	case state == empty && arrivals > 0:
		return flowing
	case state == empty && hasArrivals && !known:
		return maybeFlowing
	}
	return state
}

// lasted returns how long a condition has held without a break, or 0 if it does not hold. It keeps the start in since.
func lasted(since *time.Time, holds bool, now time.Time) time.Duration {
	if !holds {
		*since = time.Time{}
		return 0
	}
	*since = cmp.Or(*since, now)
	return now.Sub(*since)
}
