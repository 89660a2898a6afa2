package scale

import "time"

const (
	// billingPeriod is what Linode rounds a machine's life up to.
	billingPeriod = time.Hour
	// drainOverhead covers the scans and calls between a drain's last pod and the deletion.
	drainOverhead = 20 * time.Second
	// usualDetach and usualRestart are how long a volume takes to detach, and a pod to be replaced.
	usualDetach  = 30 * time.Second
	usualRestart = 30 * time.Second
	// earlyStart widens the window of a node that no one gains by keeping to its last minute.
	earlyStart = 3 * time.Minute
)

// drainTime is how long a node's pods take to leave, if those under one budget need
// so many turns, with a pause between the turns.
func (s *scan) drainTime(n *node, turns func(b *budget, pods int) int, pause time.Duration) time.Duration {
	var longest, detach time.Duration
	for _, cohort := range n.cohorts {
		class := cohort.Class
		if class.Daemon {
			continue
		}
		rounds := 1
		if b := s.notes[class.Slot].budget; b != nil {
			rounds = max(turns(b, s.podsUnder(n, b)), 1)
		} else if s.guarded(class) {
			rounds = len(cohort.Pods)
		}
		longest = max(longest, s.handover(n, class)+time.Duration(rounds)*(min(class.Grace, s.MaxGrace)+pause)-pause)
		if class.Volumes {
			detach = usualDetach
		}
	}
	return longest + detach + drainOverhead
}

func (s *scan) podsUnder(n *node, b *budget) int {
	count := 0
	for _, cohort := range n.cohorts {
		if s.notes[cohort.Class.Slot].budget == b && mustLeave(cohort.Class) {
			count += len(cohort.Pods)
		}
	}
	return count
}

func (b *budget) turns(pods int) int { return (pods + max(b.Allowed, 1) - 1) / max(b.Allowed, 1) }

// drainDue is when a node's drain should begin to end inside a paid hour: now, or the start
// of the next window. One that is too late for this hour would be billed for the next, so it waits.
func (s *scan) drainDue(n *node, early time.Duration) time.Time {
	opens, _ := s.drainWindow(n, early)
	return later(opens, s.Now)
}

// drainWindow is the next span in which a node's drain can begin and still end inside a paid hour.
// Both times are zero if paid hours are ignored, or the drain is too long for them to matter.
func (s *scan) drainWindow(n *node, early time.Duration) (opens, closes time.Time) {
	if !s.KeepPaidHour {
		return opens, closes
	}
	needed := s.drainTime(n, (*budget).turns, usualRestart)
	window := max(time.Minute, 3*s.ScanInterval) + early
	if needed+window >= billingPeriod {
		return opens, closes
	}
	hours := max(s.Now.Add(needed).Sub(n.instance.Created), 0)/billingPeriod + 1
	closes = n.instance.Created.Add(hours*billingPeriod - needed)
	return closes.Add(-window), closes
}

// queueTime is how much earlier a node must start because other nodes share its budgets and the cap on drains.
func (s *scan) queueTime(n *node, removable int) time.Duration {
	alone := s.drainTime(n, (*budget).turns, usualRestart)
	shared := s.drainTime(n, func(b *budget, pods int) int { return b.turns(max(b.backlog, pods)) }, usualRestart)
	return max(shared-alone, time.Duration((removable-1)/s.atOnce())*alone)
}
