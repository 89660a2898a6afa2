package autoscaler

import (
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
)

// DisruptionOptions limit voluntary disruption: the removal of working nodes that are unneeded, released
// by a planner or replaced in a consolidation. They never hold back a purchase, or the removal of a node that is unready or never joined.
type DisruptionOptions struct {
	// Windows are the times at which such nodes may be drained. With none, any time will do.
	// A drain that still has pods to evict when its window closes is undone.
	Windows []Window
	// MaxNodes is how many nodes may be draining at once. With 0, a consolidation drains its nodes
	// together, and other drains are limited to ten or a tenth of the cluster, whichever is more.
	MaxNodes int
}

// Window is a recurring span of time.
type Window struct {
	// Schedule says when it opens, as five cron fields or a name such as @daily.
	Schedule string
	// Duration is the elapsed time for which it stays open, at least a minute.
	Duration time.Duration
	// TimeZone is a name such as Europe/Berlin. The default is UTC. A program whose image
	// has no zone files must import time/tzdata.
	TimeZone string
}

// Validate returns what is wrong with the window, or nil.
func (w Window) Validate() error {
	_, err := cronwindow.Parse(w.Schedule, w.Duration, w.TimeZone)
	return err
}

// parse returns the valid windows, and every problem of the options.
func (o DisruptionOptions) parse() (windows cronwindow.Set, problems []error) {
	if o.MaxNodes < 0 {
		problems = append(problems, fmt.Errorf("Disruption.MaxNodes is %d; it cannot be negative", o.MaxNodes))
	}
	for i, w := range o.Windows {
		if window, err := cronwindow.Parse(w.Schedule, w.Duration, w.TimeZone); err != nil {
			problems = append(problems, fmt.Errorf("Disruption.Windows[%d]: %w", i, err))
		} else {
			windows = append(windows, window)
		}
	}
	return windows, problems
}
