// Package metrics publishes the intent controller's Prometheus metrics.
package metrics

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cost"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

const prefix = "trimtab_intent_"

// Metrics is one collector. The gauges of each intent are read from its summary
// at each scrape, so that they cost a pass little and go when the intent does.
type Metrics struct {
	queueDepth func() int
	// summaries maps each intent's name to its *summary.
	summaries sync.Map

	passes, actions *prometheus.CounterVec
	panics          prometheus.Counter
	paused, swept   prometheus.Gauge
	duration        prometheus.Histogram
	costs           costs

	queued, condition, value, target, replicas, ready, cpu, cost *prometheus.Desc
}

// summary is what the metrics show of an intent's last pass.
type summary struct {
	conditions []metav1.Condition
	plan       *v1alpha1.PlanStatus
	measured   bool
	objectives []intent.Named[intent.Objective]
	settings   intent.Settings
	ready      int32
}

// New returns metrics that have yet to be registered.
func New(queueDepth func() int, ledger *cost.Ledger) *Metrics {
	perIntent := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+name, help, append([]string{"namespace", "intent"}, labels...), nil)
	}
	return &Metrics{
		queueDepth: queueDepth,
		costs:      newCosts(ledger),
		passes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "passes_total", Help: "Passes, by the reason of the Acting condition.",
		}, []string{"mode"}),
		actions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "actions_total", Help: "Actions, by actuator and by result: performed, refused or failed.",
		}, []string{"actuator", "result"}),
		panics: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "panics_total", Help: "Panics that were recovered from.",
		}),
		paused: prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "paused", Help: "1 while the leader is paused."}),
		swept:  prometheus.NewGauge(prometheus.GaugeOpts{Name: prefix + "last_sweep_timestamp_seconds", Help: "When the leader last queued a pass for every intent."}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "pass_duration_seconds", Help: "How long a pass for one intent takes.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
		queued:    prometheus.NewDesc(prefix+"queue_depth", "Tasks that wait for a worker.", nil, nil),
		condition: perIntent("condition", "1 for the present status and reason of each condition.", "condition", "status", "reason"),
		value:     perIntent("objective_value", "An objective's value. It is absent while unknown.", "objective"),
		target:    perIntent("objective_target", "An objective's target.", "objective"),
		replicas:  perIntent("replicas", "The workload's replicas."),
		ready:     perIntent("ready_pods", "The workload's ready pods."),
		cpu:       perIntent("cpu_cores", "The CPU request of the planned container."),
		cost:      perIntent("hourly_cost_dollars", "What the workload costs, by the planner's estimate."),
	}
}

// ObservePass counts a pass, and keeps what it found for the intent's gauges.
func (m *Metrics) ObservePass(name types.NamespacedName, result *status.Result, current v1alpha1.IntentStatus, took time.Duration) {
	m.summaries.Store(name, &summary{
		conditions: current.Conditions, plan: current.LastPlan,
		measured: result.Measured, objectives: result.Snapshot.Objectives, settings: result.Settings, ready: result.Snapshot.Observation.Ready,
	})
	m.passes.WithLabelValues(meta.FindStatusCondition(current.Conditions, v1alpha1.ConditionActing).Reason).Inc()
	m.duration.Observe(took.Seconds())
}

// Forget drops an intent's gauges.
func (m *Metrics) Forget(name types.NamespacedName) { m.summaries.Delete(name) }

// SetPaused publishes whether the controller is paused.
func (m *Metrics) SetPaused(paused bool) {
	if paused {
		m.paused.Set(1)
	} else {
		m.paused.Set(0)
	}
}

// SetSwept publishes the time of a sweep.
func (m *Metrics) SetSwept(now time.Time) { m.swept.Set(float64(now.Unix())) }

// ExpectActions starts an actuator's counters at zero, as rate() cannot see the increase with which a series appears.
func (m *Metrics) ExpectActions(actuator string) {
	for _, result := range []string{status.Performed, status.Refused, status.Failed} {
		m.actions.WithLabelValues(actuator, result)
	}
}

// CountPanic counts a panic that was recovered from.
func (m *Metrics) CountPanic() { m.panics.Inc() }

// CountAction counts an action by the error that it ended with.
func (m *Metrics) CountAction(actuator string, err error) {
	m.actions.WithLabelValues(actuator, status.Outcome(err)).Inc()
}

func (m *Metrics) counters() []prometheus.Collector {
	return []prometheus.Collector{m.passes, m.actions, m.panics, m.paused, m.swept, m.duration, m.costs}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, each := range m.counters() {
		each.Describe(out)
	}
	for _, each := range []*prometheus.Desc{m.queued, m.condition, m.value, m.target, m.replicas, m.ready, m.cpu, m.cost} {
		out <- each
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, each := range m.counters() {
		each.Collect(out)
	}
	out <- prometheus.MustNewConstMetric(m.queued, prometheus.GaugeValue, float64(m.queueDepth()))
	for key, last := range m.summaries.Range {
		name := key.(types.NamespacedName)
		m.collectIntent(last.(*summary), func(desc *prometheus.Desc, value float64, labels ...string) {
			metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, append([]string{name.Namespace, name.Name}, labels...)...)
			// One intent's odd label must not fail the scrape.
			if err == nil {
				out <- metric
			}
		})
	}
}

func (m *Metrics) collectIntent(last *summary, gauge func(desc *prometheus.Desc, value float64, labels ...string)) {
	for _, each := range last.conditions {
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
	gauge(m.ready, float64(last.ready))
	gauge(m.cpu, float64(last.settings.CPU)/1000)
	if plan := last.plan; plan != nil {
		gauge(m.cost, plan.HourlyCost)
	}
}
