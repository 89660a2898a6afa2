package scaledown

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// taintDelay lets the scheduler see the taint, and its last bindings land, before a node is found empty.
	taintDelay = 3 * time.Second
	// detachWait bounds the wait for volumes. One that is attached when its node goes blocks its pod for minutes.
	detachWait = 2 * time.Minute
	// drainSlack is what a drain's deadline allows beyond the time for its pods to leave.
	drainSlack = paidhour.SlowRestart + detachWait
)

// drainStart is the time as a drain's record has it.
func (p *pass) drainStart() time.Time { return p.view.Now.UTC().Truncate(time.Second) }

// beginDrain decides to taint a node and to evict its first pods.
func (p *pass) beginDrain(n *node, cause marks.Cause) {
	if n.Staying() {
		p.minimums.add(n, -1)
	}
	p.drains++
	started := p.drainStart()
	n.newDrain = &marks.Drain{
		Version:  marks.DrainVersion,
		Cause:    cause,
		Started:  started,
		Deadline: started.Add(paidhour.SlowDrain(p.Layout, n.Node, p.backlog) + p.longestHold(n) + steeringTime(p, cause) + drainSlack),
		Empty:    !slices.ContainsFunc(n.Cohorts, func(c *census.Cohort) bool { return cluster.MustLeave(c.Class) }),
	}
	n.verdict = verdict.Reason{Code: verdict.Draining, Subject: string(cause)}
	n.Machine.Empty.Stop()
	n.Machine.Undisturbed = true
	removal := n.removal()
	removal.Begin, removal.Evict = true, p.evictor.next(n)
	p.exclude(n, &removal)
	p.plan.Removals, p.plan.Draining = append(p.plan.Removals, removal), append(p.plan.Draining, n.Node)
	p.plan.scanAgain(time.Second)
}

// longestHold is how long a drain may have to leave a pod for a Job to finish, or for another replica to stop and start.
func (p *pass) longestHold(n *node) (longest time.Duration) {
	for _, cohort := range n.Cohorts {
		class := cohort.Class
		if cluster.MustLeave(class) && p.view.KeepsServing(class) && p.view.ReplicasOf(class).Active > 1 {
			longest = max(longest, min(class.Grace, p.view.MaxGrace)+paidhour.SlowRestart)
		}
		for _, pod := range cohort.Pods {
			longest = max(longest, jobTimeLeft(p.view, n, class, pod))
		}
	}
	return longest
}

// deleteMachine decides to delete a machine that has no node to drain.
func (p *pass) deleteMachine(n *node, cause marks.Cause) {
	n.deleted = true
	removal := n.removal()
	removal.Drain.Cause, removal.Delete = cause, true
	p.plan.Removals = append(p.plan.Removals, removal)
}

// advanceDrains takes each drain under way one step further. All that a step needs is on
// the node and its pods, so it makes no difference which process began the drain.
func (p *pass) advanceDrains() {
	for _, n := range p.nodes {
		if n.State != cluster.Draining {
			continue
		}
		p.plan.scanAgain(taintDelay)
		if why := p.abortReason(n); why != "" {
			p.abortDrain(n, why)
			continue
		}
		if p.cutShort(n) {
			p.undoDrain(n, "the disruption window has closed")
			n.verdict = p.outsideWindow()
			continue
		}
		if p.view.Frozen.Code != "" {
			continue
		}
		removal := n.removal()
		p.exclude(n, &removal)
		removal.Evict, removal.Delete = p.evictor.next(n), p.emptied(n) && p.leftBalancers(removal.Drain)
		if removal.Delete && !n.Drain.Empty {
			p.history.forgetTightDrains(p.view.Now)
		}
		if removal.Exclude || removal.Delete || len(removal.Evict) > 0 {
			p.plan.Removals = append(p.plan.Removals, removal)
		}
	}
}

// abortReason is why a drain must be given up, or empty.
func (p *pass) abortReason(n *node) string {
	now, frozen, dead := p.view.Now, p.view.Frozen, n.Drain.Cause == marks.CauseFailed
	switch undrainable := p.view.Undrainable(n.Node.Node); {
	case undrainable.Code != "":
		return undrainable.String()
	case frozen.Code == verdict.ClusterUnhealthy:
		return frozen.String()
	case now.After(n.Drain.Deadline) && (frozen.Code != "" || p.occupied(n) || now.After(n.Drain.Deadline.Add(drainSlack))):
		return "the drain passed its deadline"
	case (dead || n.Drain.Cause == marks.CauseUnready) && n.Working:
		return "it has become ready"
	case dead:
		return ""
	case !p.view.ScaleDown:
		return verdict.Reason{Code: verdict.ScaleDownDisabled}.String()
	case n.Unplaceable != nil:
		return verdict.OfPod(verdict.NoPlaceToMove, n.Unplaceable).String()
	case n.Drain.Cause != marks.CauseUnready && p.minimums.surplus(n) < 0:
		return verdict.Reason{Code: verdict.MinimumSize}.String()
	}
	return ""
}

func (p *pass) undoDrain(n *node, why string) {
	removal := n.removal()
	removal.Undo = why
	p.plan.Removals = append(p.plan.Removals, removal)
	p.minimums.add(n, 1)
}

func (p *pass) abortDrain(n *node, why string) {
	p.undoDrain(n, why)
	// If it is cooling down already, an earlier scan gave the drain up but could not lift the taint.
	if !n.Machine.CoolingDown(p.view.Now) {
		n.Machine.RemovalFailed(p.view.Now, why)
		p.history.noteAbort(p.view.Now, n)
	}
	n.verdict = n.Machine.Cooldown
}

// occupied reports whether a node has pods that its deletion would kill.
func (p *pass) occupied(n *node) bool {
	for _, cohort := range n.Cohorts {
		class := cohort.Class
		if class.Daemon {
			continue
		}
		for _, pod := range cohort.Pods {
			if n.Drain.WaitsFor(pod, n.Ready, p.view.Now) || !class.Leaving && !goesWithNode(p.view, n, class, pod) {
				return true
			}
		}
	}
	return false
}

// emptied reports whether a draining node's pods and volumes have left.
func (p *pass) emptied(n *node) bool {
	if p.occupied(n) {
		n.Machine.Empty.Stop()
		return false
	}
	now := p.view.Now
	emptyFor := now.Sub(n.Machine.Empty.Start(now))
	return now.Sub(n.Drain.Started) >= taintDelay && (emptyFor >= detachWait || !p.view.HasVolumes(n.Name))
}

// goesWithNode reports whether a pod is left to be deleted with its node. It tolerates the
// drain's taint, so its replacement would come straight back, and nothing protects it.
func goesWithNode(view *cluster.View, n *node, class *census.Class, pod *corev1.Pod) bool {
	if !n.drain().Returned(pod) || view.BudgetOf(class) != nil || jobTimeLeft(view, n, class, pod) > 0 {
		return false
	}
	replicas := view.ReplicasOf(class)
	return !view.KeepsServing(class) || replicas.Active == 1 || replicas.Staying > 0
}
