package scale

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// taintDelay lets the scheduler see the taint, and its last bindings land, before a node is found empty.
	taintDelay = 3 * time.Second
	// detachWait bounds the wait for volumes. One that is attached when its node goes blocks its pod for minutes.
	detachWait = 2 * time.Minute
	// restartAllowance is how long a pod's replacement may take to give its budget back.
	restartAllowance = 3 * time.Minute
	// missingWait is how long a machine that was never seen with a node must lack one.
	missingWait = 2 * time.Minute
	// leastAtOnce is the fewest removals that may be under way at once. It grows with the cluster.
	leastAtOnce = 10
)

// atOnce caps the removals under way, so that a wrong view does limited harm before the next scan.
func (s *scan) atOnce() int { return max(leastAtOnce, len(s.nodes)/10) }

func (s *scan) removal(n *node) Removal {
	return Removal{Group: n.groupID(), Instance: n.instance.ID, Node: n.object, Drain: n.drain}
}

func (s *scan) undo(n *node, why string) {
	removal := s.removal(n)
	removal.Undo = why
	s.out.Removals = append(s.out.Removals, removal)
}

// advanceDrains takes each drain under way one step further. All that a step needs is on
// the node and its pods, so it makes no difference which process began the drain.
func (s *scan) advanceDrains() {
	for _, n := range s.nodes {
		if n.state != draining {
			continue
		}
		s.out.hurry(taintDelay)
		if why := s.abortReason(n); why != "" {
			s.undo(n, why)
			n.group.staying++
			if !s.Now.Before(n.record.resting.Until) { // Otherwise an earlier scan could not lift the taint.
				s.memory.NotRemoved(s.Now, n.instance.ID, why)
			}
			n.reason = n.record.resting
			continue
		}
		if s.frozen.Code != "" {
			continue
		}
		removal := s.removal(n)
		removal.Evict = s.evictions(n, false)
		removal.Delete = s.emptied(n)
		if removal.Delete || len(removal.Evict) > 0 {
			s.out.Removals = append(s.out.Removals, removal)
		}
	}
}

func (s *scan) abortReason(n *node) string {
	dead := n.drain.Cause == CauseFailed
	switch pinned := s.pinned(n); {
	case pinned.Code != "":
		return pinned.String()
	case s.frozen.Code == ClusterUnhealthy:
		return s.frozen.String()
	case s.Now.After(n.drain.Deadline) && (s.frozen.Code != "" || s.occupied(n) || s.Now.After(n.drain.Deadline.Add(detachWait+restartAllowance))):
		return "the drain passed its deadline"
	case (dead || n.drain.Cause == CauseUnready) && s.works(n):
		return "it has become ready"
	case dead:
		return ""
	case !s.ScaleDown:
		return Reason{Code: ScaleDownDisabled}.String()
	case n.homeless != nil:
		return Reason{Code: NoPlaceToMove, Subject: podName(n.homeless)}.String()
	case n.group.staying < n.group.Limits.Min:
		return Reason{Code: MinimumSize}.String()
	}
	return ""
}

// evictions picks the pods whose budgets let them go now. The others follow in later scans.
func (s *scan) evictions(n *node, beginning bool) (pods []*corev1.Pod) {
	cohorts := slices.DeleteFunc(slices.Clone(n.cohorts), func(c *census.Cohort) bool { return !mustLeave(c.Class) })
	slices.SortStableFunc(cohorts, func(a, b *census.Cohort) int { return largerFirst(a.Class.Shape, b.Class.Shape) })
	for _, cohort := range cohorts {
		class := cohort.Class
		if b := s.notes[class.Slot].budget; b != nil {
			b.claimed += len(cohort.Pods)
		}
		cleared := s.clearedToLeave(cohort, beginning)
		for _, pod := range cohort.Pods {
			if cleared > 0 && !s.returned(n, class, pod) && !s.awaitsHandover(n, class, pod) &&
				s.takeTurn(class, pod) && s.leavesOneServing(n, class, pod) && s.spend(class, pod) {
				pods = append(pods, pod)
				s.noteMove(class)
				cleared--
			}
		}
	}
	return pods
}

// takeTurn lets a controller's guarded system pods go one at a time.
func (s *scan) takeTurn(class *census.Class, pod *corev1.Pod) bool {
	if !s.guarded(class) {
		return true
	}
	if s.turns[class.Controller] || !s.hasOtherReplica(class, pod) {
		return false
	}
	put(&s.turns, class.Controller, true)
	return true
}

// leavesOneServing keeps a consolidation, which may drain every node of a workload, from taking all of its replicas at once.
func (s *scan) leavesOneServing(n *node, class *census.Class, pod *corev1.Pod) bool {
	if n.drain.Cause != CauseReplaced || class.Controller == "" || !census.IsReady(pod) {
		return true
	}
	serving, counted := s.serving[class.Controller]
	if !counted {
		serving = s.readyPods(class.Controller)
	}
	if serving == 1 && max(s.replicas(class.Controller), s.memory.moved[class.Controller].replicas) > 1 {
		return false
	}
	put(&s.serving, class.Controller, serving-1)
	return true
}

// returned reports whether a pod goes with the node, as it would only come back if it were evicted.
func (s *scan) returned(n *node, class *census.Class, pod *corev1.Pod) bool {
	return n.drain.returned(pod) && s.notes[class.Slot].budget == nil && !s.guarded(class)
}

// occupied reports whether a node has pods that its deletion would kill.
func (s *scan) occupied(n *node) bool {
	for _, cohort := range n.cohorts {
		class := cohort.Class
		if class.Daemon {
			continue
		}
		for _, pod := range cohort.Pods {
			if n.drain.WaitsFor(pod, n.ready, s.Now) || !class.Leaving && !s.returned(n, class, pod) {
				return true
			}
		}
	}
	return false
}

// emptied reports whether a draining node's pods and volumes have left.
func (s *scan) emptied(n *node) bool {
	if s.occupied(n) {
		n.record.emptySince = time.Time{}
		return false
	}
	emptyFor := s.Now.Sub(since(&n.record.emptySince, s.Now))
	return s.Now.Sub(n.drain.Started) >= taintDelay && (emptyFor >= detachWait || !s.HasVolumes(n.name))
}

func (s *scan) drainStart() time.Time { return s.Now.UTC().Truncate(time.Second) }

// beginDrain decides to taint a node and to evict its first pods.
func (s *scan) beginDrain(n *node, cause Cause) {
	worst := s.drainTime(n, func(b *budget, pods int) int { return max(pods, b.backlog) }, restartAllowance)
	started := s.drainStart()
	if n.staying() {
		n.group.staying--
	}
	n.drain = Drain{Version: drainVersion, Cause: cause, Started: started, Deadline: started.Add(worst + restartAllowance + detachWait)}
	n.drain.Empty = !slices.ContainsFunc(n.cohorts, func(c *census.Cohort) bool { return mustLeave(c.Class) })
	n.state, n.reason = draining, Reason{Code: Draining, Subject: string(cause)}
	n.record.emptySince = time.Time{}
	removal := s.removal(n)
	removal.Begin, removal.Evict = true, s.evictions(n, true)
	s.out.Removals = append(s.out.Removals, removal)
	s.out.hurry(time.Second)
}

// removeAbsent deletes the machines that have no node, and drains the nodes that never became usable.
func (s *scan) removeAbsent() {
	allowed := s.atOnce()
	for _, n := range s.nodes {
		if n.state != failed && n.state != lost {
			continue
		}
		var wait string
		if n.object == nil {
			wait = s.abandoned(n)
		}
		if n.state == lost {
			n.reason = Reason{Code: Missing, Subject: "it is being deleted"}
		}
		switch pinned := s.pinned(n); {
		case s.frozen.Code != "":
			n.reason = s.frozen
		case wait != "":
			n.reason = Reason{Code: Missing, Subject: wait}
		case s.Now.Before(n.record.resting.Until):
			n.reason = n.record.resting
		case pinned.Code != "":
			n.reason = pinned
		case allowed == 0 || s.machinesLeft() == 1:
		case n.object != nil:
			allowed--
			s.beginDrain(n, CauseFailed)
		default:
			allowed--
			n.state, n.drain = deleting, Drain{Cause: CauseFailed}
			removal := s.removal(n)
			removal.Delete = true
			s.out.Removals = append(s.out.Removals, removal)
		}
	}
}

// abandoned returns why a machine that has no node is not yet taken for dead, or nothing if it is.
func (s *scan) abandoned(n *node) string {
	missingFor := s.Now.Sub(since(&n.record.missingSince, s.Now))
	wait := min(missingWait, s.ProvisionTime)
	if !n.record.joinedAt.IsZero() {
		wait = s.ProvisionTime
	}
	for _, other := range s.strangers {
		joinedAfter := other.object.CreationTimestamp.Sub(n.instance.Created)
		sameID := n.instance.ProviderID != "" && other.object.Spec.ProviderID == n.instance.ProviderID
		inTime := n.instance.State == nodegroup.Running && joinedAfter > -clockSkew && joinedAfter < s.ProvisionTime
		if sameID || inTime && other.reason.Code == Unmatched && other.state == usable {
			return "it is kept, as node " + other.name + " may be its own"
		}
	}
	switch {
	case n.state == failed:
		return ""
	case s.out.Health.Ready+s.out.Health.Unready == 0:
		return "it is kept, as no node at all matches a machine"
	case missingFor < wait:
		return "it is deleted if none appears by " + n.record.missingSince.Add(wait).UTC().Format(time.RFC3339)
	}
	return ""
}

// machinesLeft counts what the cloud will have once the removals under way are done.
func (s *scan) machinesLeft() int {
	count := len(s.Ignored)
	for _, n := range s.nodes {
		if n.group != nil && n.state != draining && n.state != deleting && n.state != planned {
			count++
		}
	}
	return count
}
