package report

import (
	_ "embed" // for the page's template
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Style       template.CSS
	Verdict     string
	Description []string
	Runs        []run
	Sections    []section
	X           []tick
	// WarmUp is where the warm-up ends on the time axis.
	WarmUp          float64
	MinutesPerPoint int
}

type run struct {
	world.Result
	// Share is its bill as a percentage of the highest.
	Share     float64
	Overspent bool
}

// section shows the cluster or, if it has a title, one service of a scenario.
type section struct {
	Title  string
	Rows   []row
	Charts []chart
}

// row is a service's score in one run.
type row struct {
	world.ServiceResult
	Run, Notes string
	Overspent  bool
}

// strip has paths with a stroke for each of a service's minutes in one run that was violated, or had a slow dependency.
type strip struct{ Run, Violated, Slow string }

// HTML writes one page that needs no other file, no script and no network.
func HTML(out io.Writer, w *world.World, results []world.Result) error {
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	minutes := w.Steps() / world.StepsPerMinute
	return parsed.Execute(out, page{
		Style: Style(), Description: describe(w), Verdict: verdict(results),
		Runs: runs(results), Sections: sections(w, results), X: timeTicks(minutes),
		WarmUp:          plotWidth * float64(w.WarmUp) / float64(w.Steps()),
		MinutesPerPoint: minutesPerPoint(minutes),
	})
}

func runs(results []world.Result) (all []run) {
	highest := 0.001
	for _, result := range results {
		highest = max(highest, result.Dollars)
	}
	for _, result := range results {
		all = append(all, run{Result: result, Share: 100 * result.Dollars / highest, Overspent: result.ViolatedPercent > world.BudgetPercent})
	}
	return all
}

func sections(w *world.World, results []world.Result) []section {
	nodes, mostNodes := column(results, func(r *world.Result, minute int) float64 { return float64(r.Minutes[minute].Nodes) })
	bills, highestBill := column(results, func(r *world.Result, minute int) float64 { return r.Minutes[minute].Bill })
	all := []section{{Charts: []chart{
		newChart("Nodes", "billed, of any type", 110, max(mostNodes, 6), nodes, mean),
		newChart("Bill", "dollars since the warm-up", 120, max(highestBill, 0.06), bills, last),
	}}}
	for i, rates := range w.OfferedRates() {
		service := &w.Services[i]
		charts := []chart{loadChart(rates), objectiveChart(results, i, service), replicasChart(results, i)}
		if !w.IsScenario() {
			return []section{{Charts: append(charts, all[0].Charts...)}}
		}
		s := section{Title: service.Name, Charts: charts}
		for _, r := range results {
			scored := r.Services[i]
			s.Rows = append(s.Rows, row{scored, r.Name, notes(scored), scored.ViolatedPercent > world.BudgetPercent})
		}
		all = append(all, s)
	}
	return all
}

// column returns a series for every run, and their highest value.
func column(results []world.Result, value func(r *world.Result, minute int) float64) (series [][]float64, top float64) {
	for i := range results {
		values := make([]float64, len(results[i].Minutes))
		for minute := range values {
			values[minute] = value(&results[i], minute)
		}
		series, top = append(series, values), max(top, slices.Max(values))
	}
	return series, top
}

func loadChart(rates []float64) chart {
	var peaks []float64
	for minute := range slices.Chunk(rates, world.StepsPerMinute) {
		peaks = append(peaks, slices.Max(minute))
	}
	load := newChart("Load", "requests a second", 96, slices.Max(peaks), [][]float64{peaks}, slices.Max)
	load.Lines[0].Run = -1
	return load
}

func objectiveChart(results []world.Result, service int, spec *world.Service) chart {
	title, unit, target := "p95 latency", "milliseconds", spec.Objective.Seconds()*1000
	value := func(minute world.ServiceMinute) float64 { return minute.P95 * 1000 }
	if queue := spec.Queue; queue != nil {
		title, unit, target, value = "Backlog", "items", queue.Target(), func(minute world.ServiceMinute) float64 { return minute.Queue }
		if queue.Age > 0 {
			title, unit = "Age of the oldest item", "seconds"
		}
	}
	values, _ := column(results, func(r *world.Result, minute int) float64 { return value(r.Services[service].Minutes[minute]) })
	plot := newChart(title, unit+", cut off at the top", 120, 1.5*target, values, median)
	plot.Objective = plot.heightOf(target)
	for _, r := range results {
		var violated, slow strings.Builder
		for i, minute := range r.Services[service].Minutes {
			x := plotWidth * float64(i) / float64(len(r.Minutes))
			if minute.Slow {
				fmt.Fprintf(&slow, "M%.1f 0v10", x)
			} else if minute.Violated {
				fmt.Fprintf(&violated, "M%.1f 0v10", x)
			}
		}
		plot.Strips = append(plot.Strips, strip{r.Name, violated.String(), slow.String()})
	}
	return plot
}

func replicasChart(results []world.Result, service int) chart {
	replicas, most := column(results, func(r *world.Result, minute int) float64 {
		return float64(r.Services[service].Minutes[minute].Replicas)
	})
	return newChart("Replicas", "ready pods", 110, max(most, 6), replicas, mean)
}
