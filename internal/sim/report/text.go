// Package report presents the results of the simulator: as a table, as JSON and as an HTML page.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// JSON writes an object with one entry for each run.
func JSON(out io.Writer, results []world.Result) error {
	byName := map[string]world.Result{}
	for _, result := range results {
		byName[result.Name] = result
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(byName)
}

// Table writes a row for each run, and compares the first with the others.
func Table(out io.Writer, w *world.World, results []world.Result) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s\n%s\n\n", describeLoad(w), describeService(w))
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "RUN\tBILL\tMINUTES VIOLATED\tSETTINGS")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t$%.2f\t%.2f%%\t%s\n", r.Name, r.Dollars, r.ViolatedPercent, r.Settings)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(&text, "\n%s\n", verdict(results))
	_, err := text.WriteTo(out)
	return err
}

func describeLoad(w *world.World) string {
	from := ""
	if w.SkipDays > 0 {
		from = fmt.Sprintf(" from day %v", w.SkipDays)
	}
	return fmt.Sprintf("%s of %s%s, scaled to a peak of %v requests a second. A warm-up of %s is not scored.",
		span(len(w.Rates)), w.Name, from, w.Peak, span(w.WarmUp))
}

func describeService(w *world.World) string {
	parts := []string{fmt.Sprintf("Objective: p95 at most %v. Service: %v of CPU a request", w.Objective, w.Service.CPUTime)}
	if w.HalveSpeed {
		parts = append(parts, "doubling midway")
	}
	if w.Service.Workers > 1 {
		parts = append(parts, fmt.Sprintf("%d workers to a pod", w.Service.Workers))
	}
	if w.Service.Bottleneck > 0 {
		parts = append(parts, fmt.Sprintf("a shared bottleneck of %v requests a second", w.Service.Bottleneck))
	}
	return fmt.Sprintf("%s. Seed %d.", strings.Join(parts, ", "), w.Seed)
}

func span(steps int) string {
	minutes := float64(steps / world.StepsPerMinute)
	switch {
	case minutes >= 48*60:
		return fmt.Sprintf("%.3g days", minutes/(24*60))
	case minutes >= 120:
		return fmt.Sprintf("%.3g hours", minutes/60)
	}
	return fmt.Sprintf("%v minutes", minutes)
}

// verdict never gives a saving without saying whether the objective was kept.
func verdict(results []world.Result) string {
	first := results[0]
	kept := "kept"
	if first.ViolatedPercent > world.BudgetPercent {
		kept = "overspent"
	}
	text := fmt.Sprintf("%s %s the budget of %d%% of minutes", first.Name, kept, world.BudgetPercent)
	var comparisons []string
	for _, other := range results[1:] {
		if other.Dollars > 0 {
			comparisons = append(comparisons, compare(first.Dollars, other.Dollars)+" "+other.Name)
		}
	}
	if len(comparisons) > 0 {
		text += " and cost " + strings.Join(comparisons, ", ")
	}
	return text + "."
}

func compare(dollars, other float64) string {
	switch percent := math.Round(100 * (dollars/other - 1)); {
	case percent < 0:
		return fmt.Sprintf("%v%% less than", -percent)
	case percent > 0:
		return fmt.Sprintf("%v%% more than", percent)
	}
	return "the same as"
}
