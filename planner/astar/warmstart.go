package astar

import (
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/internal/forecast"
)

var _ planner.WarmStarter = (*Planner)(nil)

// WarmStart takes the daily and weekly pattern from the CPU that the pods have used.
func (p *Planner) WarmStart(subject intent.Subject, past []kpi.UseSample) {
	known := p.knowledgeOf(subject)
	for _, sample := range past {
		if cores, measured := sample.TotalCPU.Get(); measured {
			known.past = append(known.past, forecast.Measurement{Time: sample.Time, Value: cores})
		}
	}
}

// backfill waits until the demand is counted in cores, as the past is.
func (p *pass) backfill() {
	if known := p.known; known.past != nil && p.sample.InCores {
		known.Forecaster.Backfill(known.past, kpi.HistoryRange)
		known.past = nil
	}
}
