// Package quote decides what room a workload is offered, and at what price.
package quote

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/paidhour"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// Quoter reads quotes off a scan's finished layout. It keeps what it needs of the census and the machines'
// records, so that it can answer while the next scan changes them. It is not safe for concurrent use.
type Quoter struct {
	layout  *placement.Layout
	view    *cluster.View
	classes census.Index
	supply  []cluster.Supply
	lead    time.Duration
	billed  billed
	// byFreeCPU are the offered nodes, from the most free CPU down.
	byFreeCPU []*placement.Node
	terms     []terms // by the index of the node
	// consolidating are the open nodes on either side of a consolidation. Only movable reservations are offered them.
	consolidating []*placement.Node

	// The other fields are filled in by the first quote that needs them, as most scans have none.
	byOwner map[string]*placement.Reservation
	// byNamespace is empty unless namespaces have a cap.
	byNamespace map[string][]*placement.Reservation
	// victims are the reservations that could be displaced, from the lowest priority up.
	victims []*placement.Reservation
	// ordinary is by the Slot of the class.
	ordinary map[int]whereabouts
}

// whereabouts are the pods of a class that have no reservation, and the nodes where they run or have room.
type whereabouts struct {
	pods  int
	nodes []*placement.Node
}

// terms are what all quotes need to know of a node.
type terms struct {
	// leaving is true if the scan has begun to drain the node.
	leaving bool
	// stays is true if the node would stay whoever released it.
	stays bool
	// free is true if it has reached its monthly cap.
	free    bool
	due     time.Time
	freeCPU int64
}

// New returns a quoter that offers the layout's nodes except the leaving ones, and new nodes from the supply.
func New(layout *placement.Layout, leaving []*placement.Node, supply []cluster.Supply, lead time.Duration) *Quoter {
	q := &Quoter{layout: layout, view: layout.View, classes: layout.View.Pods.Index(), supply: supply, lead: lead}
	q.setTerms(leaving)
	q.billed = newBilled(layout.View)
	return q
}

// SetSupply replaces the supply, as after an order that failed.
func (q *Quoter) SetSupply(supply []cluster.Supply) { q.supply = supply }

func (q *Quoter) indexReservations() {
	q.victims = q.layout.Victims()
	q.byOwner, q.byNamespace = make(map[string]*placement.Reservation, len(q.layout.Reservations)), map[string][]*placement.Reservation{}
	for _, r := range q.layout.Reservations {
		q.byOwner[r.Owner] = r
		if namespace := r.Selector.Namespace(); q.view.NamespaceMilliCPU > 0 {
			q.byNamespace[namespace] = append(q.byNamespace[namespace], r)
		}
	}
}

func (q *Quoter) whereabouts(class *census.Class) whereabouts {
	if q.ordinary == nil {
		q.ordinary = map[int]whereabouts{}
		for _, n := range q.layout.Nodes {
			for _, pods := range slices.Concat(n.Placed, n.Spare) {
				if !pods.Reserved() && pods.Cohort != nil {
					known := q.ordinary[pods.Cohort.Class.Slot]
					q.ordinary[pods.Cohort.Class.Slot] = whereabouts{known.pods + pods.Count, append(known.nodes, n)}
				}
			}
		}
	}
	return q.ordinary[class.Slot]
}

func (q *Quoter) setTerms(leaving []*placement.Node) {
	q.terms, q.byFreeCPU = make([]terms, len(q.layout.Nodes)), make([]*placement.Node, 0, len(q.layout.Nodes))
	for _, n := range leaving {
		q.terms[n.Index].leaving = true
	}
	for _, n := range q.layout.Nodes {
		t := &q.terms[n.Index]
		if q.open(n) && n.Consolidating() {
			// It has no price, so that no planner releases it and orders a replacement of its own.
			q.consolidating, t.stays, t.due = append(q.consolidating, n), true, paidhour.Due(q.layout, n, 0)
		}
		if !q.offered(n) {
			continue
		}
		q.byFreeCPU, t.freeCPU = append(q.byFreeCPU, n), n.Room.Free().MilliCPU
		if n.Group != nil {
			t.stays, t.due = !q.view.ScaleDown || q.view.Undrainable(n.Node).Code != "", paidhour.Due(q.layout, n, 0)
			t.free = !paidhour.FreeUntil(q.view, n.Node).IsZero()
		}
	}
	slices.SortStableFunc(q.byFreeCPU, func(a, b *placement.Node) int { return cmp.Compare(q.terms[b.Index].freeCPU, q.terms[a.Index].freeCPU) })
	for _, g := range q.view.Groups {
		q.keepMinimum(g)
	}
}

// open is true of a planned node too, since a quote may be asked for while it is being ordered.
func (q *Quoter) open(n *placement.Node) bool { return n.Open() && !q.terms[n.Index].leaving }

// offered reports whether a node is on offer to every workload.
func (q *Quoter) offered(n *placement.Node) bool { return q.open(n) && !n.Consolidating() }

// keepMinimum picks the nodes that a group's minimum keeps. Those that would stay anyway come first.
func (q *Quoter) keepMinimum(g *cluster.Group) {
	left := g.Limits.Min
	for _, anyway := range []bool{true, false} {
		for n := range q.layout.InGroup(g) {
			if left <= 0 {
				return
			}
			kept := q.terms[n.Index].stays || slices.ContainsFunc(n.Placed, func(pods placement.PodSet) bool { return !pods.Reserved() })
			if q.offered(n) && kept == anyway {
				q.terms[n.Index].stays = true
				left--
			}
		}
	}
}

// inOrder lists the nodes that are on offer to a workload once each, in the layout's order.
func (q *Quoter) inOrder(r *request, nodes []*placement.Node) []*placement.Node {
	offered := q.offered
	if r.reservation != nil && r.reservation.Movable() {
		nodes, offered = append(nodes, q.consolidating...), q.open
	}
	slices.SortFunc(nodes, func(a, b *placement.Node) int { return cmp.Compare(a.Index, b.Index) })
	return slices.DeleteFunc(slices.Compact(nodes), func(n *placement.Node) bool { return !offered(n) })
}
