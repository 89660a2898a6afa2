package reconcile

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/kpi"
)

const (
	day = 24 * time.Hour
	// warmDays reaches just past the same time a week ago.
	warmDays = 8
	// warmAttempts bounds the failed reads, since a planner can also start cold.
	warmAttempts = 3
)

// warmStart is how far the reading of a workload's past has come.
type warmStart struct {
	began          time.Time
	days, failures int
}

// startWarm gives a planner that had nothing to restore the last week, from the latest day back.
// What one pass has no time for, the next reads.
func (p *pass) startWarm(ctx context.Context, subject *intent.Subject) {
	warm, starter := &p.target.warm, p.planner.WarmStarter
	if starter == nil || p.parts.Historian == nil || p.stored.Remembered() || p.result.Snapshot.Observation.CPUUse.Err() != nil {
		return
	}
	if warm.began.IsZero() {
		warm.began = p.result.Time
	}
	ctx, cancel := context.WithTimeout(ctx, historyTime)
	defer cancel()
	for warm.days < warmDays && warm.failures < warmAttempts {
		query := p.historyQuery()
		query.End, query.Step = warm.began.Add(-time.Duration(warm.days)*day), kpi.HistoryRange
		query.Start = query.End.Add(kpi.HistoryRange - day)
		err := p.parts.Guard.Call(ctx, "the warm start", func() error {
			past, err := p.parts.Historian.History(ctx, query)
			if err == nil {
				starter.WarmStart(*subject, past[subject.Container])
			}
			return err
		})
		if err != nil {
			warm.failures++
			klog.FromContext(ctx).V(1).Info("Cannot read the workload's past for the planner", "error", err, "daysRead", warm.days)
			return
		}
		warm.days++
	}
}
