package sim

import (
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/scrape"
	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// queueObjective takes the place of a worker's latency objective.
func queueObjective(queue *world.Queue) v1alpha1.Objective {
	name := testenv.Backlog
	if queue.Age > 0 {
		name = testenv.QueueAge
	}
	return v1alpha1.Objective{Name: name, MeasuredBy: name, Value: queue.Target()}
}

// queueMonitor scrapes a worker's queue: a counter of its arrivals, and a gauge of its length or age.
type queueMonitor struct {
	prometheusMonitor
	config scrape.Config
	queue  *world.Queue
	// gauges are the scraped values, from the newest that a query can see.
	gauges []gauge
	now    time.Duration
}

type gauge struct {
	at    time.Duration
	value float64
}

func newQueueMonitor(queue *world.Queue, config scrape.Config, ready func() []*service.Pod) *queueMonitor {
	config.Buckets = nil
	return &queueMonitor{prometheusMonitor: prometheusMonitor{store: scrape.New(config), ready: ready}, config: config, queue: queue}
}

func (m *queueMonitor) record(run *world.Run, i int, measured service.Measurement) {
	m.now = time.Duration(run.Step()) * world.Step
	m.store.Record(m.now, []float64{float64(measured.Requests)}, run.Pods(i))
	if m.now%m.config.Interval == 0 {
		m.gauges = append(m.gauges, gauge{m.now, m.queue.Value(measured)})
	}
	for len(m.gauges) > 1 && m.gauges[1].at <= m.now-m.config.Lag {
		m.gauges = slices.Delete(m.gauges, 0, 1)
	}
}

func (m *queueMonitor) objective() (float64, bool) {
	if len(m.gauges) == 0 || m.gauges[0].at > m.now-m.config.Lag {
		return 0, false
	}
	return m.gauges[0].value, true
}
