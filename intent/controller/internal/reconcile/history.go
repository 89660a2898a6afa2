package reconcile

import (
	"cmp"
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/kpi"
)

const (
	// historyTime bounds one pass's reading of history. The next pass goes on from there.
	historyTime = 15 * time.Second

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

// readHistory reads the past use for sizing and for a planner that had nothing to restore.
// It follows the plan's actions, since a week's queries can be slow and no scale-up may wait for them.
func (p *pass) readHistory(ctx context.Context) {
	sizes, warms := p.status.Current.Sizing != nil, p.needsWarmStart()
	if p.parts.Historian == nil || !sizes && !warms {
		return
	}
	query := p.historyQuery()
	ctx, cancel := context.WithTimeout(ctx, historyTime)
	defer cancel()
	if sizes {
		p.parts.Guard.Notify(ctx, "the KPI source", func() { p.target.sized.history.Update(ctx, p.parts.Historian, query, p.spec.Sizing.MinHistory) })
	}
	if warms {
		p.startWarm(ctx, query)
	}
}

func (p *pass) historyQuery() kpi.HistoryQuery {
	w := &p.workload
	query := kpi.HistoryQuery{
		Workload: kpi.Workload{Kind: string(w.Kind), Namespace: w.Namespace, Name: w.Name}, End: p.result.Time, Endpoint: p.parts.HistoryEndpoint,
		Pods: make([]string, len(w.Pods)),
	}
	for _, set := range w.ReplicaSets {
		query.ReplicaSets = append(query.ReplicaSets, set.Name)
	}
	for i, pod := range w.Pods {
		query.Pods[i] = pod.Name
	}
	return query
}

func (p *pass) needsWarmStart() bool {
	return p.askedPlanner && p.planner.WarmStarter != nil && !p.stored.Remembered() &&
		p.target.warm.unfinished() && p.result.Snapshot.Observation.CPUUse.Err() == nil
}

func (w *warmStart) unfinished() bool { return w.days < warmDays && w.failures < warmAttempts }

// startWarm gives the planner the last week, from the latest day back. What one pass has no time for, the next reads.
func (p *pass) startWarm(ctx context.Context, query kpi.HistoryQuery) {
	warm, subject := &p.target.warm, p.target.planned
	warm.began = cmp.Or(warm.began, p.result.Time)
	source := p.parts.Historian
	if p.status.Current.Sizing != nil {
		// Sizing reads the same week, so the source is not asked for it again.
		reader := &p.target.sized.history
		if !reader.Reaches(warm.began) {
			return
		}
		source = reader
	}
	for ; warm.unfinished(); warm.days++ {
		query.End, query.Step = warm.began.Add(-time.Duration(warm.days)*day), kpi.HistoryRange
		query.Start = query.End.Add(kpi.HistoryRange - day)
		err := p.parts.Guard.Call(ctx, "the warm start", func() error {
			past, err := source.History(ctx, query)
			if err == nil {
				p.planner.WarmStarter.WarmStart(*subject, past[subject.Container])
			}
			return err
		})
		if err != nil {
			warm.failures++
			klog.FromContext(ctx).V(1).Info("Cannot read the workload's past for the planner", "error", err, "daysRead", warm.days)
			return
		}
	}
}
