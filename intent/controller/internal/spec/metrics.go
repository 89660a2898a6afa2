package spec

import (
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/objective/kpitype"
	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

// Metrics says what an intent reads from the standard series of its workload's requests.
type Metrics struct {
	// Used is true if a built-in objective needs them, or spec.metrics names them.
	Used bool
	// Preset is the one that spec.metrics names. If it is empty, the controller finds one.
	Preset string
	// Latency is true if an objective needs their histogram.
	Latency bool
}

// FromRequests reports whether the standard series of requests measure the KPI.
func (b Builtin) FromRequests() bool { return kpitype.Of(b.Type).PerRequest }

// parseMetrics also adds the error rate to the objectives, if it comes with the series and nobody
// has asked for it. It has no target, and shows a planner when requests are only quick because they fail.
func (p *problems) parseMetrics(name string, objectives []Objective) (Metrics, []Objective) {
	metrics := Metrics{Preset: strings.ToLower(strings.TrimSpace(name))}
	p.require(metrics.Preset == "" || preset.Exists(metrics.Preset), "spec.metrics is %.64q, not one of %s", name, strings.Join(preset.Names(), ", "))
	for i, each := range objectives {
		metrics.Used = metrics.Used || metrics.Preset != "" || each.Builtin.FromRequests()
		metrics.Latency = metrics.Latency || each.Builtin.Type == kpi.Latency
		// A target of 1 is surely meant as 1%, and could never be missed.
		p.require(each.Builtin != errorRate || each.Value < 1, "spec.objectives[%d].value is %v, but %s is a fraction below 1: write 0.01 for 1%%", i, each.Value, errorRate)
	}
	unasked := Objective{Objective: v1alpha1.Objective{Name: errorRate.String()}, Builtin: errorRate, Unasked: true}
	if metrics.Used && !slices.ContainsFunc(objectives, func(each Objective) bool { return each.Builtin == errorRate || each.Name == unasked.Name }) {
		objectives = append(objectives, unasked)
	}
	return metrics, objectives
}
