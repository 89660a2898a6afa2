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
			used := forecast.Measurement{Time: sample.Time, Value: cores}
			known.past, known.pastUsage = append(known.past, used), append(known.pastUsage, used)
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

// backfillUsage gives the past to the forecast for a target of utilization. The past is of one container, and such a target
// may count whole pods, so it waits until both are measured and takes their present ratio.
func (p *pass) backfillUsage(cores float64) {
	known := p.known
	if own, _ := p.sample.CPUUse.Get(); known.pastUsage != nil && own > 0 && cores > 0 {
		for i := range known.pastUsage {
			known.pastUsage[i].Value *= cores / own
		}
		known.Usage.Backfill(known.pastUsage, kpi.HistoryRange)
		known.pastUsage = nil
	}
}
