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
			if known.past = append(known.past, used); !known.noUsageTarget {
				known.pastUsage = append(known.pastUsage, used)
			}
		}
	}
	known.backfill()
	known.backfillUsage()
}

// backfill waits until a demand has been observed and is counted in cores, as the past is.
func (k *knowledge) backfill() {
	if k.past != nil && k.Vetter.InCores && !k.Forecaster.Time.IsZero() {
		k.Forecaster.Backfill(k.past, kpi.HistoryRange)
		k.past = nil
	}
}

// backfillUsage gives the past to the forecast for a target of utilization. The past is of one container, and such a target
// may count whole pods, so it waits until both are measured and takes their present ratio.
func (k *knowledge) backfillUsage() {
	if k.pastUsage != nil && k.usageRatio > 0 {
		for i := range k.pastUsage {
			k.pastUsage[i].Value *= k.usageRatio
		}
		k.Usage.Backfill(k.pastUsage, kpi.HistoryRange)
		k.pastUsage = nil
	}
}
