package autoscaler

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
)

// metrics have the cluster-autoscaler's names and labels where it has them, for the sake of existing dashboards.
type metrics struct {
	ready, unready, notStarted, unregistered, longUnregistered prometheus.Gauge
	unschedulable, safe, unneeded, lastScan, hourlyCost        prometheus.Gauge
	paused, foreignHolder, bufferMissing                       prometheus.Gauge
	scaledUp, evicted, failedScans                             prometheus.Counter
	scaledDown, failedScaleUps                                 *prometheus.CounterVec
	scanDuration                                               prometheus.Observer
	nodes                                                      *nodeMetrics
}

// The reasons of scaled_down_nodes_total and failed_scale_ups_total.
const (
	removedEmpty         = "empty"
	removedUnderutilized = "underutilized"
	removedUnready       = "unready"

	failedSoldOut = "soldOut"
	failedQuota   = "quotaExceeded"
	failedTimeout = "timeout"
	failedOther   = "cloudProviderError"
)

func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	const prefix = "cluster_autoscaler_"
	var all []prometheus.Collector
	gauges := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		all = append(all, vec)
		return vec
	}
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		all = append(all, vec)
		return vec
	}
	nodes := gauges(prefix+"nodes_count", "Nodes and machines, by state.", "state")
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: prefix + "function_duration_seconds", Help: "How long scans take.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 19),
	}, []string{"function"})
	m := &metrics{
		ready:            nodes.WithLabelValues("ready"),
		unready:          nodes.WithLabelValues("unready"),
		notStarted:       nodes.WithLabelValues("notStarted"),
		unregistered:     nodes.WithLabelValues("unregistered"),
		longUnregistered: nodes.WithLabelValues("longUnregistered"),
		unschedulable:    gauges(prefix+"unschedulable_pods_count", "Pods that wait for a node, spare and expendable ones aside.", "type").WithLabelValues("unschedulable"),
		safe:             gauges(prefix+"cluster_safe_to_autoscale", "1 unless too many nodes are unready or match no machine.").WithLabelValues(),
		unneeded:         gauges(prefix+"unneeded_nodes_count", "Nodes that the cluster could do without.").WithLabelValues(),
		lastScan:         gauges(prefix+"last_activity", "When the last scan ended, in seconds since 1970.", "activity").WithLabelValues("main"),
		hourlyCost:       gauges("trimtab_nodes_hourly_cost_dollars", "What the managed nodes cost an hour.").WithLabelValues(),
		paused:           gauges("trimtab_autoscaler_paused", "1 while the leader is paused.").WithLabelValues(),
		foreignHolder:    gauges("trimtab_autoscaler_lease_held_by_another_program", "1 while a program other than Trimtab holds the Lease.").WithLabelValues(),
		bufferMissing:    gauges("trimtab_autoscaler_buffer_missing_pods", "The pods of the buffer that have no room on a usable node.").WithLabelValues(),
		scaledUp:         counters(prefix+"scaled_up_nodes_total", "Nodes ordered.").WithLabelValues(),
		evicted:          counters(prefix+"evicted_pods_total", "Pods evicted.").WithLabelValues(),
		failedScans:      counters("trimtab_failed_scans_total", "Scans in which anything failed.").WithLabelValues(),
		scaledDown:       counters(prefix+"scaled_down_nodes_total", "Nodes deleted, by reason.", "reason"),
		failedScaleUps:   counters(prefix+"failed_scale_ups_total", "Orders that failed, by reason.", "reason"),
		scanDuration:     durations.WithLabelValues("main"),
		nodes:            newNodeMetrics(),
	}
	// A series that appears with its first increase hides that increase from rate().
	for _, reason := range []string{removedEmpty, removedUnderutilized, removedUnready} {
		m.scaledDown.WithLabelValues(reason)
	}
	for _, reason := range []string{failedSoldOut, failedQuota, failedTimeout, failedOther} {
		m.failedScaleUps.WithLabelValues(reason)
	}
	if registerer == nil {
		return m, nil
	}
	for _, collector := range append(all, durations, m.nodes) {
		if err := registerer.Register(collector); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *metrics) scanned(began, ended time.Time, err error) {
	m.scanDuration.Observe(ended.Sub(began).Seconds())
	m.lastScan.Set(float64(ended.Unix()))
	if err != nil {
		m.failedScans.Inc()
	}
}

func (m *metrics) observe(d *decide.Decisions) {
	health := d.Health
	m.ready.Set(float64(health.Ready))
	m.unready.Set(float64(health.Unready))
	m.notStarted.Set(float64(health.Booting))
	m.unregistered.Set(float64(health.Unmatched))
	m.longUnregistered.Set(float64(health.Failed + health.Lost))
	m.unschedulable.Set(float64(d.Unschedulable))
	m.unneeded.Set(float64(d.Unneeded))
	m.bufferMissing.Set(float64(d.Buffer.Wanted.Count - d.Buffer.Free))
	cost := 0.0
	for i := range d.Groups {
		cost += d.Groups[i].HourlyCost
	}
	m.safe.Set(oneIf(health.Safe()))
	m.hourlyCost.Set(cost)
	m.nodes.last.Store(&scannedNodes{d.Groups, d.Verdicts})
}

// standBy makes a former leader's gauges those of a standby, so that the most of all replicas is the leader's.
func (m *metrics) standBy() {
	for _, gauge := range []prometheus.Gauge{
		m.ready, m.unready, m.notStarted, m.unregistered, m.longUnregistered,
		m.unschedulable, m.safe, m.unneeded, m.hourlyCost, m.paused, m.bufferMissing,
	} {
		gauge.Set(0)
	}
	m.nodes.last.Store(nil)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (m *metrics) bought(made int, err error) {
	m.scaledUp.Add(float64(made))
	switch {
	case errors.Is(err, nodegroup.ErrSoldOut):
		m.failedScaleUps.WithLabelValues(failedSoldOut).Inc()
	case errors.Is(err, nodegroup.ErrOverQuota):
		m.failedScaleUps.WithLabelValues(failedQuota).Inc()
	case err != nil:
		m.failedScaleUps.WithLabelValues(failedOther).Inc()
	}
}

func (m *metrics) removed(r scaledown.Removal) {
	switch {
	case r.Drain.Cause == marks.CauseFailed:
		m.failedScaleUps.WithLabelValues(failedTimeout).Inc()
	case r.Drain.Cause == marks.CauseUnready:
		m.scaledDown.WithLabelValues(removedUnready).Inc()
	case r.Drain.Empty:
		m.scaledDown.WithLabelValues(removedEmpty).Inc()
	default:
		m.scaledDown.WithLabelValues(removedUnderutilized).Inc()
	}
}
