package quote

import (
	"hash/fnv"
	"slices"
	"sort"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/placement"
)

// furtherNodes is how many nodes a quote offers beyond those that a workload is on, or more until there is room
// for twice its pods. Were every node offered to every owner, a pass over thousands would take quadratic time.
const furtherNodes = 32

// request is the workload that a quote is for.
type request struct {
	// reservation is nil if the workload had none at the scan. Its pods are then those of classes.
	reservation *placement.Reservation
	classes     []*census.Class
	shape       *fit.Shape
	pods        int
	// sized is true if its pods may run at less than shape.
	sized bool
	// displaced are the pods of lower priorities whose room it could take.
	displaced []displacedPods
}

type displacedPods struct {
	node *placement.Node
	placement.PodSet
}

func (r *request) owns(pods placement.PodSet) bool {
	if pods.Reserved() {
		return pods.Reservation == r.reservation
	}
	return r.reservation == nil && slices.Contains(r.classes, pods.Cohort.Class)
}

// heldOn is the room that the reservation has on a node. Its pods keep that room even if the node would
// admit no new pod, as after a taint or a neighbour's resize, so nothing is bought in its place.
func (r *request) heldOn(n *placement.Node) (room nodegroup.Room) {
	for _, pods := range n.Placed {
		if r.reservation != nil && pods.Reservation == r.reservation {
			each := pods.Shape.Requests()
			if r.sized {
				each = each.Max(r.shape.Requests())
			}
			room.MilliCPU += each.MilliCPU * int64(pods.Count)
			room.Memory += each.Memory * int64(pods.Count)
			room.Pods += pods.Count
		}
	}
	return room
}

// Quote describes the room open to a workload. It leaves Held for the caller.
func (q *Quoter) Quote(w placement.Workload) nodegroup.Quote {
	if q.byOwner == nil {
		q.indexReservations()
	}
	snapshot := q.layout.Snapshot
	defer snapshot.Undo(snapshot.Mark())
	r, nodes := q.identify(w)
	nodes = q.inOrder(r, nodes)
	for _, n := range nodes {
		for _, pods := range n.Placed {
			if r.owns(pods) {
				snapshot.Remove(n.Room, pods.Shape, pods.Count)
			}
		}
	}
	groups, rank := q.groupOffers(r)
	if r.reservation != nil && len(groups) == 0 && q.view.Frozen.Code == "" {
		nodes = append(nodes, q.displaceLower(r)...)
	}
	nodes = q.inOrder(r, append(nodes, q.further(w.Owner, r)...))
	quote := nodegroup.Quote{
		Nodes: make([]nodegroup.NodeOffer, 0, len(nodes)), Groups: groups,
		TemplateMilliCPU: r.shape.Requests().MilliCPU, TemplateMemory: r.shape.Requests().Memory,
		Lead: q.lead, Cap: q.namespaceCap(w.Selector.Namespace(), r),
	}
	for _, n := range nodes {
		room := q.room(n.Room, r.shape)
		if held := r.heldOn(n); room.Pods == 0 || r.sized && room.Fits(quote.TemplateMilliCPU) < held.Pods {
			room = held
		}
		if room.Pods > 0 {
			offer := q.nodeOffer(n, r, room)
			offer.Preferred = len(groups) > 0 && n.Group != nil && n.Group.Rank < rank
			quote.Nodes = append(quote.Nodes, offer)
		}
	}
	return quote
}

// identify finds a workload's pods, and the nodes where they have or have given up room.
func (q *Quoter) identify(w placement.Workload) (*request, []*placement.Node) {
	r := &request{reservation: q.byOwner[w.Owner], sized: w.Sized}
	var nodes []*placement.Node
	var newest census.Sample
	for sample := range q.classes.Select(w.Selector) {
		class := sample.Class
		if class.Daemon || q.layout.ReservationOf(class) != r.reservation {
			continue
		}
		if newest = placement.Newer(newest, sample); r.reservation != nil {
			continue
		}
		found := q.whereabouts(class)
		r.classes, r.pods, nodes = append(r.classes, class), r.pods+found.pods, append(nodes, found.nodes...)
	}
	r.shape = w.Admitted(q.view.Shapes, newest)
	if held := r.reservation; held != nil {
		r.pods, nodes = held.Wanted, slices.Concat(held.Nodes, held.Released)
	}
	return r, nodes
}

// further picks other nodes that have room. If there are too many, owners begin at different ones.
func (q *Quoter) further(owner string, r *request) (nodes []*placement.Node) {
	cpu := r.shape.Requests().MilliCPU
	free := q.byFreeCPU[:sort.Search(len(q.byFreeCPU), func(i int) bool { return q.terms[q.byFreeCPU[i].Index].freeCPU < cpu })]
	if len(free) <= furtherNodes+r.pods {
		return free
	}
	hash := fnv.New32a()
	hash.Write([]byte(owner))
	first := int(hash.Sum32() >> 1)
	for i, room := 0, 0; i < len(free) && (len(nodes) < furtherNodes || room < 2*r.pods); i++ {
		n := free[(first%len(free)+i)%len(free)]
		if pods := q.room(n.Room, r.shape).Fits(cpu); pods > 0 {
			nodes, room = append(nodes, n), room+pods
		}
	}
	return nodes
}

// displaceLower takes out of the snapshot the pods that lower priorities would have to give up, and returns their nodes.
func (q *Quoter) displaceLower(r *request) (nodes []*placement.Node) {
	priority := r.reservation.Priority
	for _, victim := range q.victims {
		if victim.Priority >= priority || len(nodes) >= furtherNodes+r.pods {
			break
		}
		grant := victim.Grant
		for i, n := range slices.Backward(victim.Nodes) {
			if !victim.Displaceable(grant) || slices.Contains(victim.Nodes[i+1:], n) {
				continue
			}
			for _, pods := range n.Placed {
				if pods.Count = victim.GivesUp(grant, pods, priority); pods.Count > 0 {
					q.layout.Snapshot.Remove(n.Room, pods.Shape, pods.Count)
					grant.Add(pods, -pods.Count)
					r.displaced, nodes = append(r.displaced, displacedPods{n, pods}), append(nodes, n)
				}
			}
		}
	}
	return nodes
}

// namespaceCap is what the namespace has left, with what lower priorities would have to give up. It is nil if there is no cap.
func (q *Quoter) namespaceCap(namespace string, r *request) *nodegroup.Cap {
	left := q.view.NamespaceMilliCPU
	if left == 0 {
		return nil
	}
	for _, other := range q.byNamespace[namespace] {
		if other != r.reservation && (r.reservation == nil || other.Priority >= r.reservation.Priority) {
			left -= other.ChargedMilliCPU()
		}
	}
	return &nodegroup.Cap{MilliCPU: left, Reason: placement.CapReason(q.view, namespace)}
}
