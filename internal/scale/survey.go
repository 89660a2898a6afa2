package scale

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup"
)

const (
	// clockSkew is how far the cloud's clock may be from the cluster's.
	clockSkew = time.Minute
	// settlingTime is how long a new node may carry an unknown taint, as a network plug-in's, and still be on its way.
	settlingTime = 2 * time.Minute
)

// survey matches machines to nodes and finds the state of each.
func (s *scan) survey() {
	s.listMachines()
	s.matchNodes()
	slices.SortStableFunc(s.nodes, func(a, b *node) int {
		return cmp.Or(a.instance.Created.Compare(b.instance.Created), strings.Compare(string(a.instance.ID), string(b.instance.ID)))
	})
	unmanaged := 0
	for i, n := range s.nodes {
		n.index = i
		if n.group != nil {
			s.assessMachine(n)
		} else if s.assessStranger(n); n.reason.Code == Unmanaged {
			unmanaged++
		}
	}
	ignored := 0
	for _, set := range s.Ignored {
		ignored += set.Nodes
	}
	s.size += max(ignored, unmanaged)
	s.paused = s.inDoubt()
	switch {
	case s.CloudUnreachable:
		s.frozen.Code = CloudUnreachable
	case !s.out.Health.Safe():
		s.frozen.Code = ClusterUnhealthy
	}
}

func (s *scan) listMachines() {
	for i := range s.Groups {
		s.size += len(s.Groups[i].Instances)
	}
	s.byInstance = make(map[nodegroup.InstanceID]*node, s.size)
	s.nodes = make([]*node, 0, max(s.size, len(s.Nodes)))
	groups, machines := make([]group, len(s.Groups)), make([]node, s.size)
	s.groups = make([]*group, len(groups))
	for i := range groups {
		g := &groups[i]
		g.Group, g.size = s.Groups[i], len(s.Groups[i].Instances)
		s.groups[i] = g
		s.hourlyCost += float64(g.size) * g.Template.HourlyCost
		first := len(s.nodes)
		for _, instance := range g.Instances {
			n := &machines[len(s.nodes)]
			n.name, n.group, n.instance, n.record = string(instance.ID), g, instance, s.memory.machine(instance.ID)
			s.nodes, s.byInstance[instance.ID] = append(s.nodes, n), n
			s.lastAdded = later(s.lastAdded, instance.Created)
		}
		g.nodes = slices.Clone(s.nodes[first:])
	}
}

func (s *scan) matchNodes() {
	s.byName = make(map[string]*node, len(s.Nodes))
	for _, seen := range s.Nodes {
		if n := s.byInstance[seen.Instance]; n != nil && !outlived(seen.Object, n.instance) && (n.object == nil || supersedes(seen.Object, n)) {
			n.object = seen.Object
		}
	}
	for _, seen := range s.Nodes {
		n := s.byInstance[seen.Instance]
		if n == nil || n.object != seen.Object {
			n = &node{object: seen.Object, reason: Reason{Code: Unmatched}}
			if i := slices.IndexFunc(s.Ignored, func(set nodegroup.Ignored) bool { return set.ID == seen.Instance }); i >= 0 && seen.Instance != "" {
				n.instance.ID, n.reason = seen.Instance, Reason{Code: Unmanaged, Subject: s.Ignored[i].Reason}
			}
			s.nodes, s.strangers = append(s.nodes, n), append(s.strangers, n)
		}
		n.name, n.ready = seen.Object.Name, IsReady(seen.Object)
		s.byName[n.name] = n
	}
}

// outlived reports whether a node is left over from a machine that the cloud has since recycled.
func outlived(object *corev1.Node, instance nodegroup.Instance) bool {
	return object.Spec.ProviderID != "" && instance.ProviderID != "" && object.Spec.ProviderID != instance.ProviderID
}

// supersedes settles which of two nodes that name one instance is its own.
func supersedes(object *corev1.Node, n *node) bool {
	if id := n.instance.ProviderID; id != "" && (object.Spec.ProviderID == id) != (n.object.Spec.ProviderID == id) {
		return object.Spec.ProviderID == id
	}
	return object.CreationTimestamp.After(n.object.CreationTimestamp.Time)
}

// assessStranger finds the state of a node that has no managed machine.
func (s *scan) assessStranger(n *node) {
	health, works := &s.out.Health, s.works(n)
	drain, marking := ReadDrain(n.object)
	if marking == Marked && n.reason.Code == Unmatched && (!n.ready || s.Now.Before(drain.Deadline.Add(removalRest))) {
		// The cloud's controller removes the node some time after the machine.
		n.state, n.reason = deleting, Reason{Code: Deleting}
		return
	}
	switch {
	case !works && s.Now.Sub(n.object.CreationTimestamp.Time) < s.ProvisionTime:
		health.Booting++
	case n.reason.Code == Unmatched:
		health.Unmatched++
	case works:
		health.Ready++
	default:
		health.Unready++
	}
	if n.reason.Code == Unmatched {
		s.size++
	}
	if n.state = foreign; works && marking == Unmarked {
		n.state = usable
	}
	// A bare taint on a node that is not ours is not ours either.
	if _, recorded := n.object.Annotations[DrainAnnotation]; recorded && marking != MarkedByNewer {
		s.undo(n, "its machine is no longer managed")
	}
}

// works reports whether a node is ready and rid of its start-up taints.
func (s *scan) works(n *node) bool {
	return n.ready && !slices.ContainsFunc(n.object.Spec.Taints, func(t corev1.Taint) bool { return s.isStartupTaint(t.Key) })
}

func (s *scan) assessMachine(n *node) {
	record, health := n.record, &s.out.Health
	if record.recycled(n.instance) {
		*record = machine{lastScan: record.lastScan}
	}
	record.providerID = cmp.Or(n.instance.ProviderID, record.providerID)
	switch n.state = s.stateOf(n); n.state {
	case usable:
		health.Ready++
		s.welcome(n)
	case upcoming:
		health.Booting++
		n.reason = Reason{Code: Booting, Until: n.born().Add(s.ProvisionTime)}
		s.memory.noteBooting(n.instance.ID, n.born())
	case unready:
		health.Unready++
	case failed, lost:
		s.mourn(n)
	case deleting:
		n.reason.Code = Deleting
		return
	}
	if n.state != unready {
		record.unreadySince = time.Time{}
	}
	if n.object != nil {
		record.missingSince = time.Time{}
		s.readMarks(n)
	}
	if n.staying() {
		n.group.staying++
	}
}

// mourn counts a machine that has no usable node. Only one that the autoscaler has seen through from its order
// is known to be dead. With any other the view may be at fault, so it counts against the cluster's health.
func (s *scan) mourn(n *node) {
	ordered := s.memory.Booting[n.instance.ID].Ordered
	switch health := &s.out.Health; {
	case ordered:
		health.Failed++
	case n.object != nil:
		health.Unready++
	default:
		health.Lost++
	}
	if n.reason.Code = NeverJoined; ordered && !n.record.failed && !s.CloudUnreachable {
		s.memory.bootFailed(s.Now, n.group.ID, s.ProvisionTime)
		n.record.failed = true
	}
}

func (s *scan) readMarks(n *node) {
	switch drain, marking := ReadDrain(n.object); marking {
	case Marked:
		n.state, n.drain, n.reason = draining, drain, Reason{Code: Draining, Subject: string(drain.Cause)}
	case HalfMarked:
		// The drain ends, so the pods stay, and the taint is no reason to buy a node.
		why, rest := "another autoscaler left its taint", s.ScanInterval
		if _, recorded := n.object.Annotations[DrainAnnotation]; recorded {
			why, rest = "someone changed its drain's taint or record", removalRest
		}
		s.undo(n, why)
		n.record.resting = Reason{Code: RemovalFailed, Subject: why, Until: s.Now.Add(rest)}
		n.object = n.object.DeepCopy()
		Unmark(n.object)
	case MarkedByNewer:
		n.state, n.reason = foreign, Reason{Code: NewerVersion, Subject: "its annotation " + DrainAnnotation}
	}
}

func (s *scan) stateOf(n *node) state {
	booting, seenBooting := s.memory.Booting[n.instance.ID]
	joined := !n.record.joinedAt.IsZero()
	young := s.Now.Sub(n.born()) < s.ProvisionTime
	creating := n.instance.State == nodegroup.Creating
	switch {
	case n.instance.State == nodegroup.Deleting:
		return deleting
	case n.object != nil && s.works(n) && (joined || !young || !s.settling(n)):
		return usable
	case n.object != nil && (joined || !seenBooting && s.hasWorked(n)):
		return unready
	case young && (!joined || creating):
		return upcoming
	case !joined && (booting.Ordered || n.object != nil && (seenBooting || s.stillStarting(n) && !s.hasWorked(n))):
		return failed
	case n.object != nil:
		return unready
	}
	return lost
}

// hasWorked tells a new node that broke down before this process saw it from one that is still starting.
func (s *scan) hasWorked(n *node) bool {
	return HasTaint(n.object, corev1.TaintNodeUnreachable) ||
		slices.ContainsFunc(s.Pods.On(n.name), func(c *census.Cohort) bool { return !c.Class.Daemon })
}

// stillStarting reports whether a node has a start-up taint that a breakdown would not have given it.
func (s *scan) stillStarting(n *node) bool {
	return slices.ContainsFunc(n.object.Spec.Taints, func(t corev1.Taint) bool {
		return s.isStartupTaint(t.Key) && !strings.HasPrefix(t.Key, "node.kubernetes.io/")
	})
}

// born is when the machine was made. A provider that cannot tell may say too late.
func (n *node) born() time.Time {
	if n.object != nil && !n.object.CreationTimestamp.IsZero() && n.object.CreationTimestamp.Time.Before(n.instance.Created) && n.instance.ProviderID != "" {
		return n.object.CreationTimestamp.Time
	}
	return n.instance.Created
}

// settling reports whether a new node that looks ready still differs from its template in a way that may pass.
func (s *scan) settling(n *node) bool {
	template := &n.group.Template
	for name, quantity := range template.Allocatable {
		// Device plug-ins advertise their resources some time after the node is ready.
		if offered := n.object.Status.Allocatable[name]; strings.Contains(string(name), "/") && !quantity.IsZero() && offered.IsZero() {
			return true
		}
	}
	_, seenBooting := s.memory.Booting[n.instance.ID]
	return seenBooting && differs(template, n.object) && s.Now.Sub(since(&n.record.settlingSince, s.Now)) < settlingTime
}

// welcome learns what it can from a usable node.
func (s *scan) welcome(n *node) {
	booted, arrived := s.memory.Booting[n.instance.ID]
	if arrived {
		delete(s.memory.Booting, n.instance.ID)
		s.memory.Unsaved = true
		s.memory.bootSucceeded(s.Now, n.group.ID)
		// An arrival that no scan was there to see gives no measure.
		if s.memory.scans > 1 && s.Now.Sub(booted.Since) <= s.ProvisionTime {
			s.memory.noteLead(s.Now.Sub(booted.Since))
		}
	}
	s.memory.learn(s.Now, n, arrived)
	since(&n.record.joinedAt, s.Now)
	n.record.failed = false
	if s.Now.Sub(n.record.joinedAt) > probation {
		n.record.boughtFor = nil
	}
}
