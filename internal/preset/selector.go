package preset

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// selector picks one workload's series out of a metric. The zero selector does not apply to the workload.
type selector struct {
	matchers string
	// join follows a vector, and keeps the series that another metric ties to the workload.
	join string
}

// match returns the zero selector if a matcher is empty, since the rest would select too much.
func match(matchers ...string) selector {
	if slices.Contains(matchers, "") {
		return selector{}
	}
	return selector{matchers: strings.Join(matchers, ",")}
}

func (s selector) applies() bool { return s.matchers != "" }

func (s selector) and(matchers string) selector {
	if s.applies() && matchers != "" {
		s.matchers += "," + matchers
	}
	return s
}

func (s selector) of(metric string) string { return metric + "{" + s.matchers + "}" }

// rate returns the rate of each of the metric's series.
func (s selector) rate(metric string, window time.Duration) string {
	return "rate(" + s.of(metric) + "[" + duration(window) + "])" + s.join
}

func duration(d time.Duration) string { return model.Duration(d).String() }

// Names enter a query only through is and matches. PromQL's strings are Go's.
func is(label, value string) string { return label + "=" + strconv.Quote(value) }

// matches returns "" if there is no pattern. A name in a pattern must have passed through literal.
func matches(label string, patterns []string) string {
	if len(patterns) == 0 {
		return ""
	}
	return label + "=~" + strconv.Quote(strings.Join(slices.Compact(slices.Sorted(slices.Values(patterns))), "|"))
}

func literal(name string) string { return regexp.QuoteMeta(name) }

func literals(names []string) []string {
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = literal(name)
	}
	return patterns
}
