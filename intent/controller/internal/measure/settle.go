package measure

import (
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/input/promql"
	"github.com/trimtab-go/trimtab/kpi"
)

// longRunRange is the longest range that a settle time follows. A longer one, such as
// the 30 days of an availability, is a long-run average that no action can wait for.
const longRunRange = 15 * time.Minute

// settleTime is the snapshot's, or the longest range of the intent's queries if that is longer. Only then
// does a settled measurement hold no sample from before the last action.
func settleTime(snapshot *intent.Snapshot, readings []Reading, requests *Requests) time.Duration {
	settle := snapshot.Observation.SettleTime
	if requests != nil && requests.Series != nil {
		settle = max(settle, requests.Series.Range)
	}
	for i := range readings {
		if profile := readings[i].profile; profile != nil {
			settle = max(settle, profile.longestRange)
		}
	}
	return settle
}

// longestRange is that of a profile's query, which is the same for every workload.
func longestRange(metric kpi.Metric) (longest time.Duration) {
	for _, window := range promql.Windows(metric.Expr(kpi.Workload{Kind: "any", Namespace: "any", Name: "any"})) {
		if window <= longRunRange {
			longest = max(longest, window)
		}
	}
	return longest
}
