// Package gap names what a scan could not see, so that a partial report says why it is partial.
package gap

import "fmt"

// Cause is a kind of Gap.
type Cause string

// The causes.
const (
	Permission    Cause = "MissingPermission"
	Unreadable    Cause = "ReadFailed"
	NoPrometheus  Cause = "NoPrometheus"
	NoSeries      Cause = "MissingSeries"
	ShortHistory  Cause = "ShortHistory"
	HistoryGap    Cause = "HistoryGap"
	CounterReset  Cause = "CounterReset"
	UnpricedNode  Cause = "UnpricedNode"
	NoRequests    Cause = "NoRequests"
	LowRequests   Cause = "LowRequests"
	ClusterShrank Cause = "ClusterShrank"
	OtherPods     Cause = "OtherPods"
	Unschedulable Cause = "Unschedulable"
)

// Gap is one thing that is missing, and what follows from that.
type Gap struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

// List is gaps in the order in which they were found.
type List []Gap

// Add appends a gap.
func (l *List) Add(cause Cause, format string, args ...any) {
	*l = append(*l, Gap{cause, fmt.Sprintf(format, args...)})
}

// First returns the first gap that has one of the causes.
func (l List) First(causes ...Cause) (Gap, bool) {
	for _, each := range l {
		for _, cause := range causes {
			if each.Cause == cause {
				return each, true
			}
		}
	}
	return Gap{}, false
}
