// Package output writes a scan's result: as text, as one web page, and as files to review and apply.
package output

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/past"
)

const (
	generatedLabel = "GENERATED CLUSTER: these figures are of a made-up cluster, not yours."
	missedLegend   = "Missed minutes are those measured in the history → those at risk with Trimtab, which adds each minute with more load on a pod than one was seen to take. Where there is a dash, no latency is claimed."
	// mostDetails is how many pods or nodes a blocker names. The JSON has them all.
	mostDetails = 3
)

// view is a result in words, for both the text and the page.
type view struct {
	*scan.Result
	Label, Headline, Scope, Legend string
	Figures                        []figure
	Rows                           []row
}

type figure struct {
	Name, Amount string
	scan.Figure
	// Part is true for a saving, and false for a bill.
	Part bool
}

type row struct {
	*scan.Workload
	Title, Plan, Replicas, CPU, Memory, Missed string
}

func viewOf(r *scan.Result) *view {
	v := &view{Result: r, Headline: headline(r), Scope: scope(r), Legend: missedLegend}
	if r.Generated {
		v.Label = generatedLabel
	}
	saving := func(name string, f scan.Figure) figure {
		amount := "-" + dollars(f.Dollars)
		switch {
		case f.Confidence == scan.None:
			amount = "unknown"
		case f.Dollars == 0:
			amount = dollars(0)
		case f.Dollars < 0:
			amount = "+" + dollars(-f.Dollars)
		}
		return figure{name, amount, f, true}
	}
	v.Figures = []figure{
		{"Today", dollars(r.Current.Dollars), r.Current.Figure, false},
		saving("Packing", r.Savings.Packing), saving("Right-sizing", r.Savings.RightSizing), saving("Scaling", r.Savings.Scaling),
		{"With Trimtab", dollars(r.Proposed.Dollars), r.Proposed.Figure, false},
	}
	for i := range r.Workloads {
		v.Rows = append(v.Rows, rowOf(&r.Workloads[i]))
	}
	return v
}

func dollars(amount float64) string { return fmt.Sprintf("$%.2f", amount) }

func headline(r *scan.Result) string {
	switch saved := r.Current.Dollars - r.Proposed.Dollars; {
	case r.Savings.Packing.Confidence == scan.None:
		return fmt.Sprintf("The nodes cost $%.0f a month. No saving could be estimated.", r.Current.Dollars)
	case saved >= 0.5 && r.Proposed.Confidence == scan.Low:
		return fmt.Sprintf("Trimtab would save up to about $%.0f of $%.0f a month (%.0f%%). Confidence is low, so it may be much less.",
			saved, r.Current.Dollars, 100*saved/r.Current.Dollars)
	case saved >= 0.5:
		return fmt.Sprintf("Trimtab would save about $%.0f of $%.0f a month (%.0f%%).", saved, r.Current.Dollars, 100*saved/r.Current.Dollars)
	case saved <= -0.5:
		return fmt.Sprintf("Trimtab would cost about $%.0f a month more than today's $%.0f.", -saved, r.Current.Dollars)
	}
	return fmt.Sprintf("Trimtab would not lower the bill of $%.0f a month.", r.Current.Dollars)
}

func scope(r *scan.Result) string {
	span := "now"
	if h := r.History; h != nil {
		span = fmt.Sprintf("on average over the %s to %s", past.Length(int(h.To.Sub(h.From)/past.Step)), h.To.Format("2 Jan 2006 15:04 MST"))
	}
	return fmt.Sprintf("Nodes: %s, %s. The bills are for nodes alone, at list prices from %s.",
		change("%.3g", r.Current.MeanNodes, r.Proposed.MeanNodes), span, r.Prices)
}

// change shows both numbers, unless they read the same.
func change(format string, from, to float64) string {
	before, after := fmt.Sprintf(format, from), fmt.Sprintf(format, to)
	if before == after {
		return before
	}
	return before + " → " + after
}

func rowOf(w *scan.Workload) row {
	const mebibyte = 1 << 20
	r := row{
		Workload: w, Title: w.Namespace + "/" + w.Name, Plan: plan(w), Missed: "-",
		Replicas: change("%.1f", w.Current.MeanReplicas, w.Proposed.MeanReplicas),
		CPU:      change("%.0fm", 1000*w.Current.Cores, 1000*w.Proposed.Cores),
		Memory:   change("%.0fMi", math.Ceil(w.Current.Memory/mebibyte), math.Ceil(w.Proposed.Memory/mebibyte)),
	}
	if l := w.Latency; l != nil {
		r.Missed = fmt.Sprintf("%d → %d", l.Missed, l.AtRisk)
	}
	return r
}

// plan words the intent.
func plan(w *scan.Workload) string {
	switch {
	case w.Intent == nil:
		return "none"
	case w.Latency != nil:
		return fmt.Sprintf("p95 %g ms", w.Latency.Objective)
	case len(w.Intent.Objectives) > 0:
		return fmt.Sprintf("CPU %g%%", w.Intent.Objectives[0].Value)
	}
	return "sizing"
}

func details(b scan.Blocker) []string {
	if len(b.Details) <= mostDetails {
		return b.Details
	}
	return append(b.Details[:mostDetails:mostDetails], fmt.Sprintf("and %d more", len(b.Details)-mostDetails))
}

// oneLine keeps a server's words from moving a terminal's cursor, or from ending a comment.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
