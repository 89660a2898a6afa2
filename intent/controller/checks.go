package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/trimtab-go/trimtab/intent/controller/internal/diagnose"
	"github.com/trimtab-go/trimtab/kpi"
)

// maxQuoted is how many characters of a query a status quotes.
const maxQuoted = 400

// objectiveCheck is what has been learned of one objective's measurements, while its target and query stay.
type objectiveCheck struct {
	objective objective
	query     *resolution
	history   diagnose.History
	// shortRange is the result of the last check of the query's range.
	shortRange   error
	rangeChecked time.Time
}

// checkMeasurements adds to each reading what looks wrong with it.
func (c *Controller) checkMeasurements(ctx context.Context, t *tracked, e *evaluation, seen census) {
	if len(t.target.checks) != len(e.readings) {
		t.target.checks = make([]objectiveCheck, len(e.readings))
	}
	workload := measuredWorkload(t.spec.workload)
	load, hasLoad := e.snapshot.Load.Get()
	if !hasLoad {
		load = 1
	}
	var pressure float64
	if capacity := max(float64(seen.readyCPU), float64(seen.ready)); capacity > 0 {
		pressure = load / capacity
	}
	for i, wanted := range t.spec.objectives {
		check, reading, measured := &t.target.checks[i], &e.readings[i], e.snapshot.Objectives[i].Value
		if check.objective != wanted || check.query != reading.query {
			*check = objectiveCheck{objective: wanted, query: reading.query}
		}
		expr := func() string { return reading.metric.Expr(workload) }
		reading.finding = check.history.Observe(diagnose.Sample{Objective: measured, Observation: e.snapshot.Observation, Pressure: pressure, Expr: expr})
		if !reading.unknown {
			continue
		}
		err := measured.Value.Err()
		isEmpty := errors.Is(err, kpi.ErrNoSeries)
		if isEmpty && e.now.Sub(check.rangeChecked) >= 2*c.options.Settle {
			check.rangeChecked = e.now
			c.notify(ctx, "the KPI source", func() { check.shortRange = c.meter.CheckRange(ctx, reading.metric, workload) })
		}
		reading.problem = err.Error()
		if isEmpty && check.shortRange != nil {
			reading.problem += ": " + check.shortRange.Error()
		}
		if isEmpty || errors.Is(err, kpi.ErrInvalidQuery) || errors.Is(err, kpi.ErrNaN) {
			reading.problem += fmt.Sprintf(" (KPIProfile %s: %.*s)", wanted.profile, maxQuoted, strings.Join(strings.Fields(expr()), " "))
		}
	}
}
