package prometheus

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/trimtab-go/trimtab/internal/plumbing/podname"
	"github.com/trimtab-go/trimtab/kpi"
)

var _ kpi.Historian = (*Source)(nil)

const (
	// historyName gives all reads of history one share of the concurrent queries, so that they cannot starve the objectives.
	historyName = "history"
	// figureLabel tells apart the figures that one query returns.
	figureLabel = "trimtab_figure"

	// A restarted container is a new series with another id, and two jobs may scrape the same one.
	// So the largest is taken for each run of a container, and only then are runs added up.
	eachRun = `max by (container, pod, id, name) `
	cpuRate = eachRun + `(rate(container_cpu_usage_seconds_total{%[1]s}[%[2]s]))`
	age     = `(time() - ` + eachRun + `(container_start_time_seconds{%[1]s}))`
)

// figures are the parts of a sample. In their queries %[1]s is the selector, and %[2]s the range.
var figures = [...]struct {
	name, query string
	set         func(*kpi.UseSample, float64)
}{
	{"cpu", `max by (container) (sum by (container, pod) (` + cpuRate + `))`, func(s *kpi.UseSample, v float64) { s.CPU = kpi.Known(v) }},
	{"total", `sum by (container) (` + cpuRate + `)`, func(s *kpi.UseSample, v float64) { s.TotalCPU = kpi.Known(v) }},
	{
		"memory", `max by (container) (max_over_time(container_memory_working_set_bytes{%[1]s}[%[2]s]))`,
		func(s *kpi.UseSample, v float64) { s.Memory = kpi.Known(v) },
	},
	{
		"throttled", `max by (container) (` + eachRun + `(rate(container_cpu_cfs_throttled_periods_total{%[1]s}[%[2]s])) / ` +
			eachRun + `(rate(container_cpu_cfs_periods_total{%[1]s}[%[2]s]) > 0))`,
		func(s *kpi.UseSample, v float64) { s.Throttled = v },
	},
	{
		// A start costs all that a run of five to ten minutes has used, less what its present rate explains.
		// A rate would miss the work before the first scrape, which is most of it.
		"start", `max by (container) (` + eachRun + `(container_cpu_usage_seconds_total{%[1]s}) - ` +
			eachRun + `(rate(container_cpu_usage_seconds_total{%[1]s}[3m])) * (` + age + ` >= 300 < 600))`,
		func(s *kpi.UseSample, v float64) { s.StartCPU = v },
	},
}

// History implements kpi.Historian with one range query over cAdvisor's series.
func (s *Source) History(ctx context.Context, query kpi.HistoryQuery) (map[string][]kpi.UseSample, error) {
	// cAdvisor also reports each whole pod, with no container, and its sandbox.
	selector := fmt.Sprintf(`namespace=%q,pod=~%q,container!="",container!="POD"`, query.Workload.Namespace, podPattern(query))
	var parts []string
	for _, figure := range &figures {
		expr := fmt.Sprintf(figure.query, selector, model.Duration(kpi.HistoryRange))
		parts = append(parts, fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, expr, figureLabel, figure.name))
	}
	matrix, err := s.matrix(ctx, query.Endpoint, strings.Join(parts, " or "), promv1.Range{Start: query.Start, End: query.End, Step: query.Step})
	if err != nil {
		return nil, err
	}
	return samplesOf(matrix), nil
}

func samplesOf(matrix model.Matrix) map[string][]kpi.UseSample {
	byTime := map[string]map[model.Time]kpi.UseSample{}
	for _, figure := range &figures {
		for _, series := range matrix {
			if series == nil || string(series.Metric[figureLabel]) != figure.name {
				continue
			}
			container := string(series.Metric["container"])
			if byTime[container] == nil {
				byTime[container] = map[model.Time]kpi.UseSample{}
			}
			for _, point := range series.Values {
				if value, known := kpi.Known(float64(point.Value)).Get(); known && value >= 0 {
					sample := byTime[container][point.Timestamp]
					sample.Time = point.Timestamp.Time().UTC()
					figure.set(&sample, value)
					byTime[container][point.Timestamp] = sample
				}
			}
		}
	}
	samples := make(map[string][]kpi.UseSample, len(byTime))
	for container, all := range byTime {
		samples[container] = slices.SortedFunc(maps.Values(all), func(a, b kpi.UseSample) int { return a.Time.Compare(b.Time) })
	}
	return samples
}

// longestPrefix is the most that Kubernetes keeps of a name before its random end.
const longestPrefix = 58

// podPattern matches the names that the workload's pods have had. cAdvisor's series say nothing of owners.
func podPattern(query kpi.HistoryQuery) string {
	name, sets := query.Workload.Name, query.ReplicaSets
	var patterns []string
	switch query.Workload.Kind {
	case "StatefulSet":
		patterns = []string{regexp.QuoteMeta(name) + podname.OfStatefulSet}
	case "ReplicaSet":
		sets = []string{name}
	default:
		patterns = []string{regexp.QuoteMeta(name) + podname.OfDeployment}
	}
	matched := func(pod string) bool {
		// The patterns are made of quoted names, so they compile.
		found, _ := regexp.MatchString(`^(?:`+strings.Join(patterns, "|")+`)$`, pod)
		return found
	}
	for _, set := range sets {
		prefix := (set + "-")[:min(len(set)+1, longestPrefix)]
		// A prefix that is cut within the workload's own name may be another's too.
		if len(prefix) > len(name) && !matched(prefix+"bbbbb") {
			patterns = append(patterns, regexp.QuoteMeta(prefix)+podname.Random)
		}
	}
	for _, pod := range query.Pods {
		if !matched(pod) {
			patterns = append(patterns, regexp.QuoteMeta(pod))
		}
	}
	return strings.Join(patterns, "|")
}
