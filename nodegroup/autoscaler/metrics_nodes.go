package autoscaler

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// nodeMetrics publishes why the nodes stay, and what they cost. Each scrape sees one
// whole scan, and a reason that no node has any more leaves no series behind.
type nodeMetrics struct {
	count, cost *prometheus.Desc
	// last is nil on a standby.
	last atomic.Pointer[scannedNodes]
}

type scannedNodes struct {
	groups   []decide.GroupReport
	verdicts []verdict.Node
}

func newNodeMetrics() *nodeMetrics {
	labels := []string{"group", "reason"}
	return &nodeMetrics{
		count: prometheus.NewDesc("trimtab_autoscaler_nodes", "Nodes and machines, by group and by why they stay or go.", labels, nil),
		cost:  prometheus.NewDesc("trimtab_autoscaler_nodes_hourly_cost_dollars", "What the managed nodes cost an hour, by group and by why they stay or go.", labels, nil),
	}
}

func (m *nodeMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- m.count
	out <- m.cost
}

func (m *nodeMetrics) Collect(out chan<- prometheus.Metric) {
	scan := m.last.Load()
	if scan == nil {
		return
	}
	prices := map[string]float64{}
	for _, group := range scan.groups {
		prices[group.ID] = group.HourlyCost / float64(max(group.Size, 1))
	}
	type series struct{ group, reason string }
	counts := map[series]float64{}
	for _, node := range scan.verdicts {
		counts[series{node.Group, string(node.Reason.Code)}]++
	}
	for each, count := range counts {
		out <- prometheus.MustNewConstMetric(m.count, prometheus.GaugeValue, count, each.group, each.reason)
		if price, managed := prices[each.group]; managed {
			out <- prometheus.MustNewConstMetric(m.cost, prometheus.GaugeValue, count*price, each.group, each.reason)
		}
	}
}
