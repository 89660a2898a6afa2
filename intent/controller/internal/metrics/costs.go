package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/trimtab-go/trimtab/intent/controller/internal/cost"
)

// costs publishes a ledger. It reads all of it at once, so that the parts of one scrape add up.
type costs struct {
	ledger      *cost.Ledger
	share, bill *prometheus.Desc
}

func newCosts(ledger *cost.Ledger) costs {
	return costs{
		ledger: ledger,
		share:  prometheus.NewDesc(prefix+"hourly_share_dollars", "The workload's share of what the nodes cost, by its requests.", []string{"namespace", "intent"}, nil),
		bill:   prometheus.NewDesc(prefix+"hourly_bill_dollars", "What the nodes cost, in three parts: intents, other pods and idle room.", []string{"part"}, nil),
	}
}

func (c costs) Describe(out chan<- *prometheus.Desc) {
	out <- c.share
	out <- c.bill
}

func (c costs) Collect(out chan<- prometheus.Metric) {
	shares, split := c.ledger.Shares()
	if len(shares) == 0 {
		return
	}
	for name, share := range shares {
		out <- prometheus.MustNewConstMetric(c.share, prometheus.GaugeValue, share, name.Namespace, name.Name)
	}
	for part, dollars := range map[string]float64{"intents": split.Intents, "other": split.Other, "idle": split.Idle} {
		out <- prometheus.MustNewConstMetric(c.bill, prometheus.GaugeValue, dollars, part)
	}
}
