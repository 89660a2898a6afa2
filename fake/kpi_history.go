package fake

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/kpi"
)

// UseFunc returns what each container of a workload used in the kpi.HistoryRange up to a time, by
// its name. The samples' own times are ignored. A container that it leaves out has no data then.
type UseFunc func(workload kpi.Workload, at time.Time) map[string]kpi.UseSample

// SetHistory gives the past use that sizing reads. Without it there is none.
func (s *KPISource) SetHistory(use UseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = use
}

// History implements kpi.Historian. It counts as a query, and fails in an outage.
func (s *KPISource) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	s.queries.Add(1)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.RLock()
	use, err := s.history, s.outage
	s.mu.RUnlock()
	if use == nil || err != nil {
		return nil, err
	}
	samples := map[string][]kpi.UseSample{}
	for at := query.Start; !at.After(query.End); at = at.Add(max(query.Step, time.Second)) {
		for container, sample := range use(query.Workload, at) {
			sample.Time = at
			samples[container] = append(samples[container], sample)
		}
	}
	return samples, nil
}
