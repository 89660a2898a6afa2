package kpitest

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/kpi"
)

func fakeHarness(*testing.T) Harness {
	source := fake.NewKPISource()
	scripted := func(name string, answer kpi.SourceFunc) kpi.Query {
		source.Handle(name, answer)
		return kpi.Query{Name: "default/" + name}
	}
	return Harness{
		Source: source,
		Serve: func(name string, samples []Sample) kpi.Query {
			switch len(samples) {
			case 0:
			case 1:
				source.Set(name, samples[0].Value)
			default:
				byHost := map[string]float64{}
				for _, sample := range samples {
					byHost[sample.Labels["host"]] = sample.Value
				}
				source.SetByHost(name, "host", byHost)
			}
			return kpi.Query{Name: "default/" + name}
		},
		Scalar: func(value float64) kpi.Query {
			source.Set("scalar", value)
			return kpi.Query{Expr: "scalar"}
		},
		Invalid: func() kpi.Query {
			source.Fail("(", kpi.ErrInvalidQuery)
			return kpi.Query{Expr: "("}
		},
		Hang: func(arrived func()) kpi.Query {
			return scripted("hang", func(ctx context.Context, _ kpi.Query) ([]kpi.Series, error) {
				arrived()
				<-ctx.Done()
				return nil, ctx.Err()
			})
		},
		Disconnect: func() { source.SetOutage(errors.New("down")) },
		ServeHistory: func(cores, bytes float64) kpi.HistoryQuery {
			web, now := kpi.Workload{Kind: "Deployment", Namespace: "default", Name: "web"}, fake.NewClock().Now()
			source.SetHistory(func(workload kpi.Workload, _ time.Time) map[string]kpi.UseSample {
				return map[kpi.Workload]map[string]kpi.UseSample{web: {"app": {CPU: kpi.Known(cores), Memory: kpi.Known(bytes)}}}[workload]
			})
			return kpi.HistoryQuery{Workload: web, Start: now.Add(-time.Hour), End: now, Step: kpi.HistoryRange}
		},
	}
}

func TestFakeSource(t *testing.T) { Run(t, fakeHarness) }

// outcome is a reporter that keeps a check's verdict.
type outcome struct{ failed, skipped bool }

func (o *outcome) Errorf(string, ...any) { o.failed = true }
func (o *outcome) FailNow()              { runtime.Goexit() }
func (o *outcome) Skip(...any) {
	o.skipped = true
	runtime.Goexit()
}

func runChecks(t *testing.T, edit func(*Harness)) (failed, skipped []string) {
	for _, check := range checks {
		h, verdict := fakeHarness(t), &outcome{}
		edit(&h)
		var running sync.WaitGroup
		running.Go(func() { check.run(start(t.Context(), verdict, h)) })
		running.Wait()
		if verdict.failed {
			failed = append(failed, check.name)
		} else if verdict.skipped {
			skipped = append(skipped, check.name)
		}
	}
	return failed, skipped
}

// exchange is a call with its correct reply, which a defect then spoils.
type exchange struct {
	query   kpi.Query
	series  []kpi.Series
	history map[string][]kpi.UseSample
	err     error
}

type brokenSource struct {
	*fake.KPISource
	mu     sync.Mutex
	defect func(*exchange)
}

func (*brokenSource) DefaultEndpoint() string { return "http://metrics.test" }

func (s *brokenSource) Query(ctx context.Context, query kpi.Query) ([]kpi.Series, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	series, err := s.KPISource.Query(ctx, query)
	x := exchange{query: query, series: slices.Clone(series), err: err}
	s.defect(&x)
	return x.series, x.err
}

func (s *brokenSource) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	history, err := s.KPISource.History(ctx, query)
	x := exchange{history: history, err: err}
	s.defect(&x)
	return x.history, x.err
}

func eachSeries(spoil func(*kpi.Series)) func(*exchange) {
	return func(x *exchange) {
		for i := range x.series {
			spoil(&x.series[i])
		}
	}
}

func failIf(when func(*exchange) bool) func(*exchange) {
	return func(x *exchange) {
		if when(x) {
			x.err = errors.New("failed with hunter2")
		}
	}
}

func TestEveryCheckCatchesABrokenSource(t *testing.T) {
	var buffer [8]kpi.Series
	share := func(x *exchange) { x.series = buffer[:copy(buffer[:], x.series)] }
	untyped := failIf(func(x *exchange) bool { return x.err != nil })
	hideErrors := func(x *exchange) { x.err = nil }
	defects := map[string]func(*exchange){
		"ValuesAreExact": eachSeries(func(s *kpi.Series) {
			value, _ := s.Value.Get()
			s.Value = kpi.Known(float64(float32(value)))
		}),
		"OnlyFiniteValuesAreKnown": eachSeries(func(s *kpi.Series) {
			value, _ := s.Value.Get()
			s.Value = kpi.Known(value)
		}),
		"SeriesKeepTheirLabels":               eachSeries(func(s *kpi.Series) { s.Labels = nil }),
		"AScalarIsOneSeries":                  eachSeries(func(s *kpi.Series) { s.Labels = map[string]string{"a": "b"} }),
		"NoMatchIsEmpty":                      failIf(func(x *exchange) bool { return len(x.series) == 0 }),
		"RangeCheckFindsNoFault":              failIf(func(x *exchange) bool { return x.query.Name == kpi.RangeCheckName }),
		"TheDefaultEndpointCanBeNamed":        failIf(func(x *exchange) bool { return x.query.Endpoint != "" }),
		"ConcurrentQueriesGetTheirOwnAnswers": share,
		"ResultsAreNotReused":                 share,
		"ACancelledQueryLeavesNoTrace":        untyped,
		"CancellingEndsTheWait":               untyped,
		"AnInvalidQuerySaysSo":                untyped,
		"ErrorsHoldNoSecret":                  untyped,
		"AnOutageIsAnError":                   hideErrors,
		"HistoryFailsInAnOutage":              hideErrors,
		"HistoryHasEachStepInOrder":           func(x *exchange) { slices.Reverse(x.history["app"]) },
		"HistoryIsOfOneWorkload":              func(x *exchange) { x.history = map[string][]kpi.UseSample{"app": {{}}} },
	}
	with := func(defect func(*exchange)) func(*Harness) {
		return func(h *Harness) {
			h.Source, h.Secret = &brokenSource{KPISource: h.Source.(*fake.KPISource), defect: defect}, "hunter2"
		}
	}
	failed, skipped := runChecks(t, with(func(*exchange) {}))
	assert.Empty(t, slices.Concat(failed, skipped))
	for _, check := range checks {
		if assert.Contains(t, defects, check.name) {
			failed, _ := runChecks(t, with(defects[check.name]))
			assert.Contains(t, failed, check.name)
		}
	}
}

func TestACheckThatCannotRunIsSkipped(t *testing.T) {
	failed, skipped := runChecks(t, func(h *Harness) { *h = Harness{Source: kpi.SourceFunc(h.Source.Query), Serve: h.Serve} })
	assert.Empty(t, failed)
	assert.Equal(t, []string{
		"AScalarIsOneSeries", "CancellingEndsTheWait", "AnInvalidQuerySaysSo", "AnOutageIsAnError", "ErrorsHoldNoSecret",
		"TheDefaultEndpointCanBeNamed", "HistoryHasEachStepInOrder", "HistoryIsOfOneWorkload", "HistoryFailsInAnOutage",
	}, skipped)
}
