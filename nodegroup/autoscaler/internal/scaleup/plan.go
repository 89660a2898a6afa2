package scaleup

import (
	"slices"
	"strconv"
	"time"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// costSlack absorbs rounding in sums of prices.
const costSlack = 1e-9

// Purchase is an order for nodes of one group.
type Purchase struct {
	Group string
	Count int
	// Why completes "ordered 2 nodes ...".
	Why string
}

// Result is how a purchase went. It may have made some machines although it failed.
type Result struct {
	Group string
	// At is when the order was sent.
	At   time.Time
	Made []nodegroup.Instance
	Err  error
}

// Plan is what scale-up decides.
type Plan struct {
	// Purchases has at most one for each group.
	Purchases []Purchase
	Notices   []verdict.Notice
	// BoughtFor are the classes of ordinary pods that a node is bought for.
	BoughtFor []*census.Class
	Buffer    Buffer
	// PodsWaitForLimit is true if pods or reservations get no node because of the cluster's limit of nodes or cost.
	PodsWaitForLimit bool

	layout *placement.Layout
	// planned are the nodes to be ordered, by the index of their group.
	planned [][]plannedNode
	// size and hourlyCost count towards the limits, with the planned nodes.
	size       int
	hourlyCost float64
}

// plannedNode is a node to be ordered, and what its machine's record is to say once it has one.
type plannedNode struct {
	node      *placement.Node
	boughtFor []fit.Batch
	incoming  []cluster.Route
	// refill is true if it replaces a dead machine.
	refill bool
}

// add plans a node that the snapshot already has, and returns it.
func (p *Plan) add(g *cluster.Group, room *fit.Node, why string, planned plannedNode) *placement.Node {
	planned.node = p.layout.AddPlanned(g, room)
	if len(p.planned[g.Index]) == 0 {
		p.Purchases = append(p.Purchases, Purchase{Group: g.ID, Why: why})
	}
	p.planned[g.Index] = append(p.planned[g.Index], planned)
	p.purchase(g).Count++
	p.size++
	p.hourlyCost += g.Template.HourlyCost
	return planned.node
}

func (p *Plan) purchase(g *cluster.Group) *Purchase {
	return &p.Purchases[slices.IndexFunc(p.Purchases, func(purchase Purchase) bool { return purchase.Group == g.ID })]
}

// addEmpty adds a new node of a group to the snapshot, under a name that no other has.
func (p *Plan) addEmpty(prefix string, g *cluster.Group) *fit.Node {
	snapshot := p.layout.Snapshot
	return snapshot.AddTemplate(prefix+strconv.Itoa(snapshot.Added()), g.Template)
}

// AddReplacement plans a node that a consolidation needs, for the pods that are to move to it.
func (p *Plan) AddReplacement(g *cluster.Group, incoming []cluster.Route, why string) {
	p.add(g, p.addEmpty("replacement-", g), why, plannedNode{incoming: incoming}).Replacement = true
}

// Settle records how the purchases went, in the layout and the histories. A purchase
// that has no result was never sent. It returns the machines that were made for a consolidation.
func (p *Plan) Settle(results []Result, history *History, machines *cluster.History) (replacements []nodegroup.InstanceID) {
	for _, nodes := range p.planned {
		for _, planned := range nodes {
			planned.node.State = cluster.Foreign // Unless a result below has its machine.
		}
	}
	for _, result := range results {
		nodes := p.planned[slices.IndexFunc(p.layout.View.Groups, func(g *cluster.Group) bool { return g.ID == result.Group })]
		for i, planned := range nodes[:min(len(result.Made), len(nodes))] {
			n := planned.node
			n.Instance, n.State, n.Machine = result.Made[i], cluster.Upcoming, machines.Ordered(result.At, result.Made[i].ID)
			n.Machine.BoughtFor, n.Machine.Incoming = planned.boughtFor, planned.incoming
			if planned.refill && history.Refill[result.Group] > 0 {
				history.Refill[result.Group]--
			}
			if n.Replacement {
				replacements = append(replacements, n.Instance.ID)
			}
		}
		if result.Err == nil {
			history.orderSucceeded(result.Group)
			continue
		}
		history.orderFailed(result.At, result.Group, result.Err)
		machines.OrderFailed(result.At, result.Err)
	}
	return replacements
}
