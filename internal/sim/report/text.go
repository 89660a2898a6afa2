// Package report presents the results of the simulator: as a table, as JSON and as an HTML page.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// JSON writes an object with one entry for each run. Only in a scenario does an entry hold anything but numbers.
func JSON(out io.Writer, w *world.World, results []world.Result) error {
	type entry struct {
		world.Result
		ByService map[string]world.ServiceResult `json:"services,omitempty"`
	}
	byName := map[string]entry{}
	for _, result := range results {
		e := entry{result, map[string]world.ServiceResult{}}
		if w.IsScenario() {
			for _, s := range result.Services {
				e.ByService[s.Name] = s
			}
		}
		byName[result.Name] = e
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(byName)
}

// Table writes a row for each run and, in a scenario, for each service in each run. It compares the first run with the others.
func Table(out io.Writer, w *world.World, results []world.Result) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s\n\n", strings.Join(slices.Concat(describe(w), w.Sources), "\n"))
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "RUN\tBILL\tMINUTES VIOLATED\tPOD STARTS\tEVICTIONS\tSETTINGS")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t$%.2f\t%.2f%%\t%d\t%d\t%s\n", r.Name, r.Dollars, r.ViolatedPercent, r.PodStarts, r.Evictions, r.Settings)
	}
	if w.IsScenario() {
		fmt.Fprintln(table, "\nSERVICE\tRUN\tMINUTES VIOLATED\tPOD STARTS\tPEAK REPLICAS\tNOTES")
		for i := range w.Services {
			for _, r := range results {
				s := r.Services[i]
				fmt.Fprintf(table, "%s\t%s\t%.2f%%\t%d\t%d\t%s\n", s.Name, r.Name, s.ViolatedPercent, s.PodStarts, s.PeakReplicas, notes(s))
			}
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if w.UsesMemory() {
		kills := make([]string, len(results))
		for i, r := range results {
			kills[i] = fmt.Sprint(r.Name, " ", r.Kills)
		}
		fmt.Fprintf(&text, "\nKills for memory: %s.\n", strings.Join(kills, ", "))
	}
	fmt.Fprintf(&text, "\n%s\n", verdict(results))
	_, err := text.WriteTo(out)
	return err
}

func notes(s world.ServiceResult) string {
	var parts []string
	if s.Settings != "" {
		parts = append(parts, s.Settings)
	}
	if s.Kills > 0 {
		parts = append(parts, count(s.Kills, "kill")+" for memory")
	}
	if s.SlowMinutes > 0 {
		parts = append(parts, fmt.Sprintf("not scored: %s with a slow dependency, %d violated", count(s.SlowMinutes, "minute"), s.SlowViolated))
	}
	return strings.Join(parts, "; ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// describe returns two lines that say what was simulated.
func describe(w *world.World) []string {
	warmUp := fmt.Sprintf("A warm-up of %s is not scored.", span(w.WarmUp))
	if o := w.Options; o != nil {
		from := ""
		if o.SkipDays > 0 {
			from = fmt.Sprintf(" from day %v", o.SkipDays)
		}
		return []string{
			fmt.Sprintf("%s of %s%s, scaled to a peak of %v requests a second. %s", span(w.Steps()), w.Name, from, o.Peak, warmUp),
			fmt.Sprintf("%s. Seed %d.", describeService(o), w.Seed),
		}
	}
	var pods, deploys int
	for _, b := range w.Background {
		pods += b.Replicas
	}
	for _, s := range w.Services {
		deploys += len(s.Deploys)
	}
	return []string{
		fmt.Sprintf("%s of %s: %s, %s, %s and %s. Seed %d.", span(w.Steps()), w.Name, count(len(w.Services), "service"),
			count(pods, "background pod"), count(len(w.CronJobs), "cron job"), count(deploys, "deploy"), w.Seed),
		warmUp + " A run's minutes violated are those of its worst service.",
	}
}

func describeService(o *world.Options) string {
	parts := []string{fmt.Sprintf("Objective: p95 at most %v. Service: %v of CPU a request", o.Objective, o.Service.CPUTime)}
	if o.Backlog > 0 {
		parts[0] = fmt.Sprintf("Objective: a backlog of at most %d items. Worker: %v of CPU an item", o.Backlog, o.Service.CPUTime)
	}
	if o.HalveSpeed {
		parts = append(parts, "doubling midway")
	}
	if o.Service.Workers > 1 {
		parts = append(parts, fmt.Sprintf("%d workers to a pod", o.Service.Workers))
	}
	if o.Service.Bottleneck > 0 {
		parts = append(parts, fmt.Sprintf("a shared bottleneck of %v requests a second", o.Service.Bottleneck))
	}
	return strings.Join(parts, ", ")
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
