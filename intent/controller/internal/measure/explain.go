package measure

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/diagnose"
	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// maxQuoted is how many characters of a query a status quotes.
	maxQuoted = 400
	// rangeCheckSettleTimes is how often the range of a query without series is checked.
	rangeCheckSettleTimes = 2
)

// Checks remember what has been seen of one intent's measurements. The zero value is ready for use.
type Checks struct{ objectives []check }

// check lasts for as long as its objective and its profile stay the same.
type check struct {
	objective spec.Objective
	profile   *Profile
	history   diagnose.History
	// shortRange is the result of the last check of the query's range.
	shortRange   error
	rangeChecked time.Time
}

// Explain sets the Problem and the Finding of each reading. readyCPU is what the ready pods have together.
func (m *Measurer) Explain(ctx context.Context, checks *Checks, snapshot *intent.Snapshot, objectives []spec.Objective, readings []Reading, readyCPU intent.MilliCPU) {
	if len(checks.objectives) != len(objectives) {
		checks.objectives = make([]check, len(objectives))
	}
	sample := diagnose.Sample{Observation: snapshot.Observation, Pressure: pressure(snapshot, readyCPU)}
	for i, wanted := range objectives {
		own, reading := &checks.objectives[i], &readings[i]
		if own.objective != wanted || own.profile != reading.profile {
			*own = check{objective: wanted, profile: reading.profile}
		}
		sample.Objective, sample.Workload = snapshot.Objectives[i].Value, measuredWorkload(snapshot)
		if sample.Metric, sample.Estimated = nil, reading.Caveat != ""; own.profile != nil {
			sample.Metric = &own.profile.Metric
		}
		if own.profile != nil || wanted.Builtin.Type == kpi.Latency {
			reading.Finding = own.history.Observe(sample)
		}
		if reading.Unknown {
			reading.Problem = m.problem(ctx, own, sample)
		}
	}
}

// pressure is the load on each unit of capacity, or 0 with no ready pod. An unknown load counts as constant.
func pressure(snapshot *intent.Snapshot, readyCPU intent.MilliCPU) float64 {
	load, known := snapshot.Load.Get()
	if !known {
		load = 1
	}
	if capacity := max(float64(readyCPU), float64(snapshot.Observation.Ready)); capacity > 0 {
		return load / capacity
	}
	return 0
}

// problem says why a value is unknown, and quotes the query if that is at fault.
func (m *Measurer) problem(ctx context.Context, own *check, sample diagnose.Sample) string {
	err, seen := sample.Objective.Value.Err(), sample.Observation
	problem := err.Error()
	switch {
	case own.profile == nil:
		return problem
	case errors.Is(err, kpi.ErrNoSeries):
		if seen.Time.Sub(own.rangeChecked) >= rangeCheckSettleTimes*seen.SettleTime {
			own.rangeChecked = seen.Time
			m.Guard.Notify(ctx, theSource, func() { own.shortRange = m.Meter.CheckRange(ctx, own.profile.Metric, sample.Workload) })
		}
		if own.shortRange != nil {
			problem += ": " + own.shortRange.Error()
		}
	case !errors.Is(err, kpi.ErrInvalidQuery) && !errors.Is(err, kpi.ErrNaN):
		return problem
	}
	query := strings.Join(strings.Fields(own.profile.Metric.Expr(sample.Workload)), " ")
	return fmt.Sprintf("%s (KPIProfile %s: %.*s)", problem, own.objective.Profile, maxQuoted, query)
}
