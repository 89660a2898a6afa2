// Package cluster decides what state the cluster is in. It matches machines to nodes, finds where
// each is in its life cycle, corrects group templates from real nodes, and says what blocks a drain.
package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// View is the cluster as one scan finds it. Later phases read it and do not change it.
type View struct {
	*Input
	Groups []*Group
	// Ranks are those of the groups, from the lowest up. There is at least one.
	Ranks []int
	// Nodes has the unmanaged nodes first, then the others from oldest to newest.
	Nodes  []*Node
	Health Health

	// Size and HourlyCost are what counts towards the limits.
	Size       int
	HourlyCost float64
	// LastAdded is when the newest machine was made.
	LastAdded time.Time

	// Frozen, if it has a code, is why nothing may be bought or removed.
	Frozen verdict.Reason
	// OrderInDoubt is true if an earlier order may have made machines that the cloud does not list yet.
	OrderInDoubt bool
	// Boots are the boots that have ended since the last scan.
	Boots []BootResult
	// StaleMarks are the drain marks that should come off their nodes.
	StaleMarks []StaleMark

	window     cronwindow.Span
	byName     map[string]*Node
	byInstance map[nodegroup.InstanceID]*Node
	budgets    []classBudgets // by Class.Slot
	// These two are filled in as ReplicasOf needs them.
	workloads map[census.Workload][]*census.Class
	replicas  []*Replicas // by Class.Slot
}

// Group is a node group. Its Template is corrected by what its real nodes have shown.
type Group struct {
	GroupInfo
	// Index is its place in View.Groups.
	Index int
	Nodes []*Node
	Floor Floor
}

// Floor is the fewest nodes that a group must keep, together with any that share its limits.
type Floor struct {
	// Index is that of the first of those groups.
	Index int
	Nodes int
}

// Supply is how many more nodes a group could add now.
type Supply struct {
	Group     *Group
	Available int
	// LastResort is true if its machines have lately failed to join.
	LastResort bool
}

// BootResult says whether a group's new machine became a usable node in time.
type BootResult struct {
	Group  string
	Joined bool
}

// StaleMark is a drain's taint or record that no drain stands behind.
type StaleMark struct {
	Node *Node
	// Object is the node with the mark still on it.
	Object *corev1.Node
	Why    string
}

// Replacing names the machines of the consolidation under way, if there is one.
type Replacing struct {
	Old []nodegroup.InstanceID `json:"old,omitempty"`
	New []nodegroup.InstanceID `json:"new,omitempty"`
}

// Health counts the cluster's nodes and machines.
type Health struct {
	Ready, Unready, Booting, Unmatched int
	// Failed machines were ordered by the autoscaler and did not join in time. Lost ones are any others that have no node.
	Failed, Lost int
}

// Safe is false when so many nodes look wrong that the view is more likely at fault than they are.
func (h Health) Safe() bool {
	wrong := h.Unready + h.Unmatched + h.Lost
	return wrong <= 3 || 100*wrong <= 45*(wrong+h.Ready)
}

// Observe builds a scan's view, and updates the history.
func Observe(in *Input, replacing Replacing, history *History) *View {
	history.scans++
	o := &observer{View: &View{Input: in, window: in.Windows.Next(in.Now)}, history: history}
	o.listMachines()
	o.matchNodes()
	o.assessNodes()
	o.OrderInDoubt = history.inDoubt(o.View)
	switch {
	case in.Paused:
		o.Frozen.Code = verdict.Paused
	case in.CloudUnreachable:
		o.Frozen.Code = verdict.CloudUnreachable
	case !o.Health.Safe():
		o.Frozen.Code = verdict.ClusterUnhealthy
	}
	o.markReplacing(replacing)
	o.forgetRoutes()
	o.matchBudgets()
	o.correctTemplates()
	o.applyPolicy()
	return o.View
}

// observer is the work of one call to Observe.
type observer struct {
	*View
	history   *History
	unmanaged []*Node
}

// Named returns the node of that name, or nil.
func (v *View) Named(name string) *Node { return v.byName[name] }

// OfInstance returns a managed machine, or nil.
func (v *View) OfInstance(id nodegroup.InstanceID) *Node { return v.byInstance[id] }

// MayBuy reports whether the view is sound enough for a purchase.
func (v *View) MayBuy() bool { return v.Frozen.Code == "" && !v.OrderInDoubt }

func (o *observer) markReplacing(replacing Replacing) {
	for _, id := range replacing.Old {
		if n := o.byInstance[id]; n != nil {
			n.Replaced = true
		}
	}
	for _, id := range replacing.New {
		if n := o.byInstance[id]; n != nil {
			n.Replacement = true
		}
	}
}

// forgetRoutes drops the routes from nodes that are no longer being removed.
func (o *observer) forgetRoutes() {
	for _, n := range o.Nodes {
		if n.Machine != nil && len(n.Machine.Incoming) > 0 && !o.CloudUnreachable {
			n.Machine.Incoming = slices.DeleteFunc(n.Machine.Incoming, func(r Route) bool {
				from := o.byName[r.From]
				return from == nil || from.State != Draining && !from.Replaced
			})
		}
	}
}
