package sim

import (
	"context"
	"time"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
	"github.com/trimtab-go/trimtab/kpi"
)

// monitor answers the queries about one service. The second result is false for no series.
type monitor interface {
	record(run *world.Run, service int, measured service.Measurement)
	// objective is the p95 in seconds or, for a worker, its queue's length or age.
	objective() (float64, bool)
	throughput() (float64, bool)
	cpuUse() (float64, bool)
}

// kpis has a monitor for each service.
type kpis []monitor

func newKPIs(w *world.World, source *fake.KPISource, workloads *workloads) kpis {
	all, byName := make(kpis, len(w.Services)), map[string]monitor{}
	for i, s := range w.Services {
		ready := func() []*service.Pod { return workloads.readyNow(s.Name) }
		switch config := s.Prometheus; {
		case config == nil:
			all[i] = &exactMonitor{queue: s.Queue}
		case s.Queue != nil:
			all[i] = newQueueMonitor(s.Queue, *config, ready)
		default:
			all[i] = &prometheusMonitor{scrape.New(*config), config.Buckets, ready}
		}
		byName[s.Name] = all[i]
	}
	answer := func(name string, scale float64, read func(monitor) (float64, bool)) {
		source.Handle(name, func(_ context.Context, query kpi.Query) ([]kpi.Series, error) {
			if m := byName[query.Workload.Name]; m != nil {
				if value, ok := read(m); ok {
					return []kpi.Series{{Value: kpi.Known(scale * value)}}, nil
				}
			}
			return nil, nil
		})
	}
	answer(testenv.Latency, 1000, monitor.objective)
	answer(testenv.Backlog, 1, monitor.objective)
	answer(testenv.QueueAge, 1, monitor.objective)
	answer(testenv.Throughput, 1, monitor.throughput)
	answer(kpi.CPUUseName, 1, monitor.cpuUse)
	return all
}

func (k kpis) record(run *world.Run, measured []service.Measurement) {
	for i, m := range k {
		m.record(run, i, measured[i])
	}
}

// exactMonitor gives the last step as it was, dropped requests included.
type exactMonitor struct {
	last  service.Measurement
	queue *world.Queue
}

func (m *exactMonitor) record(_ *world.Run, _ int, measured service.Measurement) { m.last = measured }
func (m *exactMonitor) cpuUse() (float64, bool)                                  { return m.last.Cores, true }

func (m *exactMonitor) objective() (float64, bool) {
	if m.queue != nil {
		return m.queue.Value(m.last), true
	}
	return m.last.P95, true
}

func (m *exactMonitor) throughput() (float64, bool) {
	return float64(m.last.Requests) / world.Step.Seconds(), true
}

type prometheusMonitor struct {
	store   *scrape.Store
	buckets []float64
	ready   func() []*service.Pod
}

func (m *prometheusMonitor) record(run *world.Run, i int, _ service.Measurement) {
	m.store.Record(time.Duration(run.Step())*world.Step, run.Completed(i, m.buckets), run.Pods(i))
}

func (m *prometheusMonitor) objective() (float64, bool)  { return m.store.Quantile(0.95) }
func (m *prometheusMonitor) throughput() (float64, bool) { return m.store.Throughput() }
func (m *prometheusMonitor) cpuUse() (float64, bool)     { return m.store.CPUUse(m.ready()) }
