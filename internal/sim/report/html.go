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
	Load, Service, Verdict string
	Runs                   []run
	Charts                 []chart
	X                      []tick
	// WarmUp is where the warm-up ends on the time axis.
	WarmUp          float64
	MinutesPerPoint int
}

type run struct {
	world.Result
	// Share is its bill as a percentage of the highest.
	Share     float64
	Overspent bool
	// Marks is a path with a stroke for each violated minute.
	Marks string
}

// HTML writes one page that needs no other file, no script and no network.
func HTML(out io.Writer, w *world.World, results []world.Result) error {
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	minutes := len(w.Rates) / world.StepsPerMinute
	return parsed.Execute(out, page{
		Load: describeLoad(w), Service: describeService(w), Verdict: verdict(results),
		Runs: runs(results), Charts: charts(w, results), X: timeTicks(minutes),
		WarmUp:          plotWidth * float64(w.WarmUp) / float64(len(w.Rates)),
		MinutesPerPoint: minutesPerPoint(minutes),
	})
}

func runs(results []world.Result) (all []run) {
	highest := 0.001
	for _, result := range results {
		highest = max(highest, result.Dollars)
	}
	for _, result := range results {
		var marks strings.Builder
		for i, minute := range result.Minutes {
			if minute.Violated {
				fmt.Fprintf(&marks, "M%.1f 0v10", plotWidth*float64(i)/float64(len(result.Minutes)))
			}
		}
		all = append(all, run{
			Result: result, Share: 100 * result.Dollars / highest, Marks: marks.String(),
			Overspent: result.ViolatedPercent > world.BudgetPercent,
		})
	}
	return all
}

func charts(w *world.World, results []world.Result) []chart {
	// column returns the series of every run, and their highest value.
	column := func(value func(world.Minute) float64) (series [][]float64, top float64) {
		for _, result := range results {
			values := make([]float64, len(result.Minutes))
			for i, minute := range result.Minutes {
				values[i] = value(minute)
			}
			series, top = append(series, values), max(top, slices.Max(values))
		}
		return series, top
	}
	var rates []float64
	for minute := range slices.Chunk(w.Rates, world.StepsPerMinute) {
		rates = append(rates, slices.Max(minute))
	}
	load := newChart("Load", "requests a second", 96, w.Peak, [][]float64{rates}, slices.Max)
	load.Lines[0].Run = -1

	objective := w.Objective.Seconds() * 1000
	p95s, _ := column(func(m world.Minute) float64 { return m.P95 * 1000 })
	latency := newChart("p95 latency", "milliseconds, cut off at the top", 120, 1.5*objective, p95s, median)
	latency.Objective = latency.heightOf(objective)

	replicas, mostReplicas := column(func(m world.Minute) float64 { return float64(m.Replicas) })
	nodes, mostNodes := column(func(m world.Minute) float64 { return float64(m.Nodes) })
	bills, highestBill := column(func(m world.Minute) float64 { return m.Bill })
	return []chart{
		load, latency,
		newChart("Replicas", "ready pods", 110, max(mostReplicas, 6), replicas, mean),
		newChart("Nodes", "billed, of any type", 110, max(mostNodes, 6), nodes, mean),
		newChart("Bill", "dollars since the warm-up", 120, max(highestBill, 0.06), bills, last),
	}
}
