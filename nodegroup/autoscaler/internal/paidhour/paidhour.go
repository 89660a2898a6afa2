// Package paidhour decides how long a node's drain takes, and when it must begin to end inside an hour that is already billed.
// It also knows when a node is free because it has reached its monthly cap.
package paidhour

import (
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

const (
	// billingPeriod is what Linode rounds a machine's life up to.
	billingPeriod = time.Hour
	// drainOverhead covers the scans and calls between a drain's last pod and the deletion.
	drainOverhead = 20 * time.Second
	// usualDetach and usualRestart are how long a volume takes to detach, and a pod to be replaced.
	usualDetach  = 30 * time.Second
	usualRestart = 30 * time.Second
	// SlowRestart is the longest that a pod's replacement is expected to take.
	SlowRestart = 3 * time.Minute
)

// Backlog is how many pods under each budget are on nodes that could be removed. It is nil for a node that drains alone.
type Backlog map[*cluster.Budget]int

// UsualDrain is how long a node's drain is expected to take, if each budget lets as many pods go at once as it does now.
func UsualDrain(l *placement.Layout, n *placement.Node, backlog Backlog) time.Duration {
	return drainTime(l, n, usualRestart, func(b *cluster.Budget, pods int) int {
		atOnce := max(b.Allowed, 1)
		return (max(pods, backlog[b]) + atOnce - 1) / atOnce
	})
}

// SlowDrain is how long it takes if each budget lets only one pod go at a time, and replacements are slow.
func SlowDrain(l *placement.Layout, n *placement.Node, backlog Backlog) time.Duration {
	return drainTime(l, n, SlowRestart, func(b *cluster.Budget, pods int) int { return max(pods, backlog[b]) })
}

// drainTime is how long a node's pods take to leave. Those under one budget leave in rounds, with a restart between two rounds.
func drainTime(l *placement.Layout, n *placement.Node, restart time.Duration, roundsFor func(b *cluster.Budget, pods int) int) time.Duration {
	var longest, detach time.Duration
	for _, cohort := range n.Cohorts {
		class := cohort.Class
		if class.Daemon {
			continue
		}
		rounds := 1
		if b := l.View.BudgetOf(class); b != nil {
			rounds = max(roundsFor(b, podsUnder(l.View, n, b)), 1)
		} else if l.View.Guarded(class) {
			rounds = len(cohort.Pods)
		}
		longest = max(longest, l.Handover(n, class)+time.Duration(rounds)*(min(class.Grace, l.View.MaxGrace)+restart)-restart)
		if class.Volumes {
			detach = usualDetach
		}
	}
	return max(longest+detach, l.View.LoadBalancers.UsualWait()) + drainOverhead
}

func podsUnder(view *cluster.View, n *placement.Node, b *cluster.Budget) (count int) {
	for _, cohort := range n.Cohorts {
		if view.BudgetOf(cohort.Class) == b && cluster.MustLeave(cohort.Class) {
			count += len(cohort.Pods)
		}
	}
	return count
}

// Window is a span in which a drain can begin and still end inside a paid hour. The zero value means that any time will do.
type Window struct{ Opens, Closes time.Time }

// NextWindow returns a node's present or next window, opened so much earlier than usual. A drain that is too late
// for this hour would be billed for the next, so it waits. The window is zero if paid hours are ignored, the drain takes about an hour,
// or the present or next disruption window closes before that paid hour ends.
func NextWindow(l *placement.Layout, n *placement.Node, early time.Duration) Window {
	view := l.View
	if !view.KeepPaidHour {
		return Window{}
	}
	needed := UsualDrain(l, n, nil)
	width := max(time.Minute, 3*view.ScanInterval) + early
	if needed+width >= billingPeriod {
		return Window{}
	}
	hours := max(view.WindowOpens().Add(needed).Sub(n.Instance.Created), 0)/billingPeriod + 1
	closes := n.Instance.Created.Add(hours*billingPeriod - needed)
	if !view.InWindow(closes.Add(needed - time.Second)) {
		return Window{}
	}
	return Window{closes.Add(-width), closes}
}

// Due is when a node's drain should begin: when its next window opens, or as soon as disruption is allowed if that is later.
func Due(l *placement.Layout, n *placement.Node, early time.Duration) time.Time {
	if opens := NextWindow(l, n, early).Opens; !l.View.WindowOpens().After(opens) {
		return opens
	}
	return l.View.WindowOpens()
}
