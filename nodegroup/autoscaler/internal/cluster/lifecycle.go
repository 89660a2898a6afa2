package cluster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

const (
	// clockSkew is how far the cloud's clock may be from the cluster's.
	clockSkew = time.Minute
	// settlingTime is how long a new node may carry an unknown taint, such as a network plug-in's, and still count as on its way.
	settlingTime = 2 * time.Minute
	// missingWait is how long a machine that was never seen with a node must lack one before it is taken for dead.
	missingWait = 2 * time.Minute
)

// assessNodes finds the state of each node, and counts the cluster's health.
func (o *observer) assessNodes() {
	ignoredSeen := 0
	for _, n := range o.Nodes {
		if n.Group != nil {
			o.assessMachine(n)
		} else if o.assessUnmanaged(n); n.Reason.Code == verdict.Unmanaged {
			ignoredSeen++
		}
		if n.Object != nil && n.State != Deleting {
			n.Cohorts = o.Pods.On(n.Name)
		}
	}
	ignoredListed := 0
	for _, set := range o.Ignored {
		ignoredListed += set.Nodes
	}
	o.Size += max(ignoredListed, ignoredSeen)
	for _, n := range o.Nodes {
		if n.Absent() && n.Object == nil {
			n.MayBeAlive = o.mayBeAlive(n)
		}
	}
}

// assessUnmanaged finds the state of a node that has no managed machine.
func (o *observer) assessUnmanaged(n *Node) {
	drain, marking := marks.ReadDrain(n.Object)
	unmatched := n.Reason.Code == verdict.Unmatched
	if marking == marks.Marked && unmatched && (!n.Ready || o.Now.Before(drain.Deadline.Add(firstCooldown))) {
		// The cloud's controller removes the node some time after the machine.
		n.State, n.Reason = Deleting, verdict.Reason{Code: verdict.Deleting}
		return
	}
	switch {
	case !n.Working && o.Now.Sub(n.Object.CreationTimestamp.Time) < o.ProvisionTime:
		o.Health.Booting++
	case unmatched:
		o.Health.Unmatched++
	case n.Working:
		o.Health.Ready++
	default:
		o.Health.Unready++
	}
	if unmatched {
		o.Size++
	}
	if n.State = Foreign; n.Working && marking == marks.Unmarked {
		n.State = Usable
	}
	// A taint with no record is someone else's, and is left on a node that we do not manage.
	if marks.HasOwnMarks(n.Object) && marking != marks.MarkedByNewer {
		o.StaleMarks = append(o.StaleMarks, StaleMark{n, n.Object, "its machine is no longer managed"})
	}
}

func (o *observer) assessMachine(n *Node) {
	machine := n.Machine
	if machine.recycled(n.Instance) {
		*machine = Machine{lastScan: machine.lastScan}
	}
	machine.providerID = cmp.Or(n.Instance.ProviderID, machine.providerID)
	switch n.State = o.stateOf(n); n.State {
	case Usable:
		o.Health.Ready++
		o.markReady(n)
	case Upcoming:
		o.Health.Booting++
		n.Reason = verdict.Reason{Code: verdict.Booting, Until: n.created().Add(o.ProvisionTime)}
		o.history.noteBooting(n.Instance.ID, n.created())
	case Unready:
		o.Health.Unready++
	case Failed, Lost:
		o.markFailed(n)
	case Deleting:
		n.Reason.Code = verdict.Deleting
		return
	}
	if n.State != Unready {
		machine.Unready.Stop()
	}
	if n.Object != nil {
		machine.missing.Stop()
		o.readMarks(n)
	}
}

func (o *observer) stateOf(n *Node) State {
	booting, seenBooting := o.history.Booting[n.Instance.ID]
	joined := n.Machine.Joined.Running()
	young := o.Now.Sub(n.created()) < o.ProvisionTime
	creating := n.Instance.State == nodegroup.Creating
	switch {
	case n.Instance.State == nodegroup.Deleting:
		return Deleting
	case n.Working && (joined || !young || !o.settling(n)):
		return Usable
	case n.Object != nil && (joined || !seenBooting && o.hasWorked(n)):
		return Unready
	case young && (!joined || creating):
		return Upcoming
	case !joined && (booting.Ordered || n.Object != nil && (seenBooting || o.stillStarting(n) && !o.hasWorked(n))):
		return Failed
	case n.Object != nil:
		return Unready
	}
	return Lost
}

// hasWorked tells a new node that broke down before this process saw it from one that is still starting.
func (o *observer) hasWorked(n *Node) bool {
	return marks.HasTaint(n.Object, corev1.TaintNodeUnreachable) ||
		slices.ContainsFunc(o.Pods.On(n.Name), func(c *census.Cohort) bool { return !c.Class.Daemon })
}

// stillStarting reports whether a node has a start-up taint that a breakdown would not have given it.
func (o *observer) stillStarting(n *Node) bool {
	return slices.ContainsFunc(n.Object.Spec.Taints, func(t corev1.Taint) bool {
		return o.isStartupTaint(t) && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	})
}

// settling reports whether a new node that looks ready still differs from its template in a way that may pass.
func (o *observer) settling(n *Node) bool {
	for name, quantity := range n.Group.Template.Allocatable {
		// Device plug-ins advertise their resources some time after the node is ready.
		if offered := n.Object.Status.Allocatable[name]; strings.Contains(string(name), "/") && !quantity.IsZero() && offered.IsZero() {
			return true
		}
	}
	_, seenBooting := o.history.Booting[n.Instance.ID]
	return seenBooting && o.DiffersFromTemplate(n) && o.Now.Sub(n.Machine.settling.Start(o.Now)) < settlingTime
}

// markReady records that a node is usable. If it has just arrived, that ends its boot.
func (o *observer) markReady(n *Node) {
	boot, arrived := o.history.Booting[n.Instance.ID]
	if arrived {
		delete(o.history.Booting, n.Instance.ID)
		o.history.Unsaved = true
		o.Boots = append(o.Boots, BootResult{n.Group.ID, true})
		// On a first scan the node may have arrived long ago, so its time says nothing.
		if o.history.scans > 1 && o.Now.Sub(boot.Since) <= o.ProvisionTime {
			o.history.noteLead(o.Now.Sub(boot.Since))
		}
	}
	o.observeTemplate(n, arrived)
	n.Machine.failed = false
	if o.Now.Sub(n.Machine.Joined.Start(o.Now)) > probation {
		n.Machine.BoughtFor = nil
	}
}

// markFailed counts a machine that has no usable node. Only one that the autoscaler has followed since
// its order is known to be dead. With any other the view may be at fault, so it counts against the cluster's health.
func (o *observer) markFailed(n *Node) {
	ordered := o.history.Booting[n.Instance.ID].Ordered
	switch {
	case ordered:
		o.Health.Failed++
	case n.Object != nil:
		o.Health.Unready++
	default:
		o.Health.Lost++
	}
	if n.Reason.Code = verdict.NeverJoined; ordered && !n.Machine.failed && !o.CloudUnreachable {
		o.Boots = append(o.Boots, BootResult{n.Group.ID, false})
		n.Machine.failed = true
	}
}

func (o *observer) readMarks(n *Node) {
	switch drain, marking := marks.ReadDrain(n.Object); marking {
	case marks.Marked:
		n.State, n.Drain, n.Reason = Draining, drain, verdict.Reason{Code: verdict.Draining, Subject: string(drain.Cause)}
	case marks.HalfMarked:
		why, cooldown := "another autoscaler left its taint", o.ScanInterval
		if marks.HasOwnMarks(n.Object) {
			why, cooldown = "someone changed its drain's taint or record", firstCooldown
		}
		o.StaleMarks = append(o.StaleMarks, StaleMark{n, n.Object, why})
		n.Machine.Cooldown = verdict.Reason{Code: verdict.RemovalFailed, Subject: why, Until: o.Now.Add(cooldown)}
		// The scan goes on as if the taint were already off, so that it is no reason to buy a node.
		n.Object = n.Object.DeepCopy()
		marks.Unmark(n.Object)
	case marks.MarkedByNewer:
		n.State, n.Reason = Foreign, verdict.Reason{Code: verdict.NewerVersion, Subject: "its annotation " + marks.DrainAnnotation}
	}
}

// mayBeAlive returns why a machine that has no node is not yet taken for dead, or nothing if it is.
func (o *observer) mayBeAlive(n *Node) string {
	wait := min(missingWait, o.ProvisionTime)
	if n.Machine.Joined.Running() {
		wait = o.ProvisionTime
	}
	deadline := n.Machine.missing.Start(o.Now).Add(wait)
	for _, other := range o.unmanaged {
		joinedAfter := other.Object.CreationTimestamp.Sub(n.Instance.Created)
		sameID := n.Instance.ProviderID != "" && other.Object.Spec.ProviderID == n.Instance.ProviderID
		inTime := n.Instance.State == nodegroup.Running && joinedAfter > -clockSkew && joinedAfter < o.ProvisionTime
		if sameID || inTime && other.Reason.Code == verdict.Unmatched && other.State == Usable {
			return "it is kept, as node " + other.Name + " may be its own"
		}
	}
	switch {
	case n.State == Failed:
		return ""
	case o.Health.Ready+o.Health.Unready == 0:
		return "it is kept, as no node at all matches a machine"
	case o.Now.Before(deadline):
		return "it is deleted if none appears by " + deadline.UTC().Format(time.RFC3339)
	}
	return ""
}
