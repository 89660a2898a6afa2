package fake

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trimtab-go/trimtab/kpi"
)

// KPISource is a kpi.Source that answers from memory. It is safe for concurrent use.
//
// Each answer has a name, which is the first of these that a query matches: the
// query's text, its profile's namespace/name, or the profile's bare name. Telemetry
// goes by its own name, and CPU use by kpi.CPUUseName. Any other query has no series.
type KPISource struct {
	mu      sync.RWMutex
	answers map[string]kpi.SourceFunc
	history UseFunc
	outage  error
	queries atomic.Int64
}

// NewKPISource returns a source with no answers.
func NewKPISource() *KPISource { return &KPISource{answers: map[string]kpi.SourceFunc{}} }

// Set gives a constant answer. NaN is what an idle service's latency looks like.
func (s *KPISource) Set(name string, value float64) {
	s.setSeries(name, []kpi.Series{{Value: kpi.Known(value)}})
}

// SetFunc works out the answer at each query, so that it can follow the workload.
func (s *KPISource) SetFunc(name string, value func(kpi.Workload) float64) {
	s.Handle(name, func(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
		return []kpi.Series{{Value: kpi.Known(value(query.Workload))}}, nil
	})
}

// SetByHost answers a telemetry query with a series for each host, which is named in label.
func (s *KPISource) SetByHost(name, label string, values map[string]float64) {
	var series []kpi.Series
	for _, host := range slices.Sorted(maps.Keys(values)) {
		series = append(series, kpi.Series{Labels: map[string]string{label: host}, Value: kpi.Known(values[host])})
	}
	s.setSeries(name, series)
}

// Unset makes a query return no series.
func (s *KPISource) Unset(name string) { s.setSeries(name, nil) }

// Fail makes a query return err until it is given another answer.
func (s *KPISource) Fail(name string, err error) {
	s.Handle(name, func(context.Context, kpi.Query) ([]kpi.Series, error) { return nil, err })
}

// Handle scripts any other answer, such as several series or one that never comes.
func (s *KPISource) Handle(name string, answer kpi.SourceFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers[name] = answer
}

// SetOutage makes every query return err. Nil ends the outage, and the answers are as before.
func (s *KPISource) SetOutage(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outage = err
}

// Queries returns how many queries the source has had.
func (s *KPISource) Queries() int { return int(s.queries.Load()) }

// Query implements kpi.Source.
func (s *KPISource) Query(ctx context.Context, query kpi.Query) ([]kpi.Series, error) {
	s.queries.Add(1)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answer, err := s.answerTo(query)
	if answer == nil {
		return nil, err
	}
	return answer(ctx, query)
}

func (s *KPISource) answerTo(query kpi.Query) (kpi.SourceFunc, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.outage != nil {
		return nil, s.outage
	}
	_, bare, _ := strings.Cut(query.Name, "/")
	for _, name := range [...]string{query.Expr, query.Name, bare} {
		if answer, ok := s.answers[name]; ok {
			return answer, nil
		}
	}
	return nil, nil
}

func (s *KPISource) setSeries(name string, series []kpi.Series) {
	s.Handle(name, func(context.Context, kpi.Query) ([]kpi.Series, error) { return series, nil })
}
