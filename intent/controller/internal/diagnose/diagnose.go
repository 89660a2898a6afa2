// Package diagnose decides whether an objective's measurements look wrong: a target in
// another unit than its query, or a quantile that cannot move. It does no I/O.
//
// A finding keeps its first wording for as long as it holds, so that it never rewrites a status.
package diagnose

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

// Sample is one measurement of an objective, with its circumstances.
type Sample struct {
	Objective   intent.Objective
	Observation intent.Observation
	// Pressure is the load on each unit of capacity. Only its changes matter, and 0 is unknown.
	Pressure float64
	// Estimated is true for a built-in quantile whose target is no bucket's bound.
	Estimated bool
	// Metric and Workload give the objective's query. A built-in objective has no Metric.
	Metric   *kpi.Metric
	Workload kpi.Workload
}

// Finding is what looks wrong. The zero Finding is nothing.
type Finding struct {
	Message string
	// Tentative is true if the service itself explains it as well as the measurement does.
	Tentative bool
}

// History is what has been seen of one objective. Start a new one when its target or its query changes.
type History struct {
	unit unitCheck
	flat flatCheck
}

// Observe takes in a sample, and returns what now looks wrong.
func (h *History) Observe(sample Sample) Finding {
	value, known := sample.Objective.Value.Get()
	if known && value > 0 && !sample.Objective.Placeholder() {
		h.unit.observe(sample, value)
		// On a bucket's bound, a quantile's verdict is right however flat its value.
		if sample.Metric != nil || sample.Estimated {
			h.flat.observe(sample, value)
		}
	}
	if h.unit.finding != (Finding{}) {
		return h.unit.finding
	}
	return h.flat.finding
}

// lasted reports whether a number of settle times have passed since a time.
func (s Sample) lasted(since time.Time, settleTimes time.Duration) bool {
	return s.Observation.Time.Sub(since) >= settleTimes*s.Observation.SettleTime
}
