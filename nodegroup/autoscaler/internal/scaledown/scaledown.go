// Package scaledown decides which nodes go, and takes each drain one step further.
//
// Each way to remove nodes is a [method] in a file of its own. To add one, implement
// that interface and list it in methods. It needs only to choose nodes: once it has
// begun a drain, later scans evict the pods and delete the machine.
package scaledown

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// method is one way to remove nodes.
type method interface {
	// apply calls p.beginDrain or p.deleteMachine for each node that is to go now, and
	// gives the others that it looked at their reason to stay. It sees what earlier methods did.
	apply(p *pass)
}

// methods are applied in this order, from the least disruptive to the most.
func methods() []method { return []method{deadMachines{}, unneededNodes{}, consolidation{}} }

// Input is what scale-down takes from the earlier phases.
type Input struct {
	Layout *placement.Layout
	// NeedsSteering is true if the scheduler might not find room for the pods of the draining nodes by itself, or might give them reserved room.
	NeedsSteering bool
	// Disruptions are the evictions that the scan has already charged to budgets. Those of drains are added to it.
	Disruptions cluster.Disruptions
	// UnreadReservation names a stored reservation of a newer version, if there is one.
	// As it may need any node, no working node is removed.
	UnreadReservation string

	// Buying is true if the scan orders any node, and BoughtFor are the ordinary pods that it does so for.
	Buying    bool
	BoughtFor []*census.Class
	// PodsWaitForLimit is true if pods or reservations get no node because of the cluster's limit of nodes or cost.
	PodsWaitForLimit bool
	// Buffer is the pods whose room no removal may take, and BufferBought how many of them the scan orders nodes for.
	Buffer       fit.Batch
	BufferBought int
	// Options and Limits say what a consolidation could buy, and Lead how long that would take to arrive.
	Options []pack.Option
	Limits  pack.Limits
	Lead    time.Duration
}

// Plan is what scale-down decides.
type Plan struct {
	Removals []Removal
	// Steering changes which nodes the scheduler prefers. It comes before the removals.
	Steering []marks.Steer
	// Replacements are the nodes to buy for a consolidation that begins now.
	Replacements []Replacement
	// Draining are the nodes whose drain begins now, and Replaced those that the new consolidation is to replace.
	Draining, Replaced []*placement.Node

	Verdicts []verdict.Node
	// Unneeded is how many nodes the cluster could do without.
	Unneeded int
	// Again, unless it is zero, is how soon a scan could take the work under way further.
	Again time.Duration
}

func (p *Plan) scanAgain(within time.Duration) { p.Again = min(cmp.Or(p.Again, within), within) }

// Removal is the next steps in removing one machine, to be taken in the order of
// the fields and to end at the first that fails.
type Removal struct {
	Group    string
	Instance nodegroup.InstanceID
	// Node is nil for a machine that has none.
	Node  *corev1.Node
	Drain marks.Drain

	// Undo, if not empty, is why the node is to be put back in service.
	Undo string
	// Begin is true if the node is yet to be tainted and marked with Drain.
	Begin bool
	// Exclude is true if the node is to be taken out of load balancers now, which Drain records.
	Exclude bool
	// Evict is sorted from the largest pod down, the order in which a scheduler that spreads pods packs them best.
	Evict  []*corev1.Pod
	Delete bool
}

// Replacement is a node to buy, and the pods that are to move to it.
type Replacement struct {
	Group    *cluster.Group
	Incoming []cluster.Route
	// Why completes "ordered 2 nodes ...".
	Why string
}

// Decide works out one scan's removals. It leaves the layout as it found it, and updates the history and the machines' records.
func Decide(in Input, history *History) Plan {
	p := newPass(in, history)
	for _, stale := range p.view.StaleMarks {
		p.plan.Removals = append(p.plan.Removals, Removal{Group: stale.Node.GroupID(), Instance: stale.Node.Instance.ID, Node: stale.Object, Undo: stale.Why})
	}
	history.noteLoops(p.view, in.BoughtFor)
	if p.drains == 0 {
		clear(history.replicas)
	}
	history.margin.notePurchase(p)
	p.evictor = newEvictor(p, steer(p))
	p.advanceDrains()
	for _, m := range methods() {
		m.apply(p)
	}
	p.explainClosedWindow()
	history.margin.noteDrains(p)
	p.plan.Verdicts = make([]verdict.Node, len(p.view.Nodes))
	for i := range p.plan.Verdicts {
		n := p.nodes[i]
		p.plan.Verdicts[i] = verdict.Node{Name: n.Name, Group: n.GroupID(), Instance: n.Instance.ID, Reason: n.verdict}
	}
	return p.plan
}
