package controller

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const metricPrefix = "trimtab_intent_"

// metrics is one collector. The gauges of each intent are read from its summary
// at each scrape, so that they cost a pass nothing and go when the intent does.
type metrics struct {
	controller *Controller

	passes, actions *prometheus.CounterVec
	panics          prometheus.Counter
	duration        prometheus.Histogram

	queued, condition, value, target, replicas, cpu, cost *prometheus.Desc
}

// summary is what the metrics show of an intent's last pass.
type summary struct {
	status     v1alpha1.IntentStatus
	measured   bool
	objectives []intent.Named[intent.Objective]
	settings   intent.Settings
}

func summarize(e *evaluation, status v1alpha1.IntentStatus) *summary {
	return &summary{status: status, measured: e.measured, objectives: e.snapshot.Objectives, settings: e.settings}
}

func newMetrics(c *Controller) (*metrics, error) {
	perIntent := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+name, help, append([]string{"namespace", "intent"}, labels...), nil)
	}
	m := &metrics{
		controller: c,
		passes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "passes_total", Help: "Passes, by the reason of the Acting condition.",
		}, []string{"mode"}),
		actions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "actions_total", Help: "Actions, by actuator and by result: performed, refused or failed.",
		}, []string{"actuator", "result"}),
		panics: prometheus.NewCounter(prometheus.CounterOpts{
			Name: metricPrefix + "panics_total", Help: "Panics that were recovered from.",
		}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "pass_duration_seconds", Help: "How long a pass for one intent takes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		queued:    prometheus.NewDesc(metricPrefix+"queue_depth", "Tasks that wait for a worker.", nil, nil),
		condition: perIntent("condition", "1 for the present status and reason of each condition.", "condition", "status", "reason"),
		value:     perIntent("objective_value", "An objective's value. It is absent while unknown.", "objective"),
		target:    perIntent("objective_target", "An objective's target.", "objective"),
		replicas:  perIntent("replicas", "The workload's replicas."),
		cpu:       perIntent("cpu_cores", "The CPU request of the planned container."),
		cost:      perIntent("hourly_cost_dollars", "What the workload costs, by the planner's estimate."),
	}
	if registerer := c.options.Registerer; registerer != nil {
		if err := registerer.Register(m); err != nil {
			return nil, fmt.Errorf("register the intent controller's metrics: %w", err)
		}
	}
	return m, nil
}

func (m *metrics) countPass(status v1alpha1.IntentStatus, took time.Duration) {
	m.passes.WithLabelValues(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionActing).Reason).Inc()
	m.duration.Observe(took.Seconds())
}

func (m *metrics) countAction(actuator string, err error) {
	result := "performed"
	if errors.Is(err, ErrRefused) {
		result = "refused"
	} else if err != nil {
		result = "failed"
	}
	m.actions.WithLabelValues(actuator, result).Inc()
}

func (m *metrics) counters() []prometheus.Collector {
	return []prometheus.Collector{m.passes, m.actions, m.panics, m.duration}
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, each := range m.counters() {
		each.Describe(out)
	}
	for _, each := range []*prometheus.Desc{m.queued, m.condition, m.value, m.target, m.replicas, m.cpu, m.cost} {
		out <- each
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, each := range m.counters() {
		each.Collect(out)
	}
	out <- prometheus.MustNewConstMetric(m.queued, prometheus.GaugeValue, float64(m.controller.schedule.queue.Len()))
	for _, t := range m.controller.allTracked() {
		if last := t.summary.Load(); last != nil {
			m.collectIntent(last, func(desc *prometheus.Desc, value float64, labels ...string) {
				metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, append([]string{t.name.Namespace, t.name.Name}, labels...)...)
				// One intent's odd label must not fail the scrape.
				if err == nil {
					out <- metric
				}
			})
		}
	}
}

func (m *metrics) collectIntent(last *summary, gauge func(desc *prometheus.Desc, value float64, labels ...string)) {
	for _, each := range last.status.Conditions {
		gauge(m.condition, 1, each.Type, strings.ToLower(string(each.Status)), each.Reason)
	}
	if !last.measured {
		return
	}
	for _, each := range last.objectives {
		gauge(m.target, each.Value.Target, each.Name)
		if value, known := each.Value.Value.Get(); known {
			gauge(m.value, value, each.Name)
		}
	}
	gauge(m.replicas, float64(last.settings.Replicas))
	gauge(m.cpu, float64(last.settings.CPU)/1000)
	if plan := last.status.LastPlan; plan != nil {
		gauge(m.cost, plan.HourlyCost)
	}
}
