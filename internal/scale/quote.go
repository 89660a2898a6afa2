package scale

import (
	"cmp"
	"hash/fnv"
	"slices"
	"sort"
	"time"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// furtherNodes is how many nodes a quote offers beyond those that a workload is on, or more until there is room
// for twice its pods. Were every node offered to every owner, a pass over thousands would take quadratic time.
const furtherNodes = 32

// Book reads quotes off a scan's picture. It shares the Memory and the census, and is not safe for concurrent use.
type Book struct {
	*scan
	byOwner map[string]*holder
	// byNamespace is empty unless namespaces are capped.
	byNamespace map[string][]*holder
	// spacious are the open nodes, from the most free CPU down.
	spacious []*node
	// yielding are the holders that a higher priority could take room from, from the lowest priority up.
	yielding []*holder
	// terms are by the index of their node.
	terms []terms
	lead  time.Duration
}

// terms are what all quotes need to know of a node.
type terms struct {
	// stays is true if the node would stay whoever released it.
	stays   bool
	due     time.Time
	freeCPU int64
}

// open is put off until the first quote, as most scans have none.
func (b *Book) open() {
	b.lead = b.memory.lead()
	b.byOwner = make(map[string]*holder, len(b.holders))
	for _, h := range slices.Backward(b.holders) {
		if b.byOwner[h.Owner] = h; h.yieldsAny() {
			b.yielding = append(b.yielding, h)
		}
		if namespace := h.Selector.Namespace(); h.share != nil {
			put(&b.byNamespace, namespace, append(b.byNamespace[namespace], h))
		}
	}
	b.terms, b.spacious = make([]terms, len(b.nodes)), make([]*node, 0, len(b.nodes))
	for _, n := range b.nodes {
		if offered(n) {
			b.spacious = append(b.spacious, n)
			if n.group != nil {
				b.terms[n.index] = terms{stays: !b.ScaleDown || b.pinned(n).Code != "", due: b.drainDue(n, 0)}
			}
			b.terms[n.index].freeCPU = n.room.Free().MilliCPU
		}
	}
	slices.SortStableFunc(b.spacious, func(x, y *node) int { return cmp.Compare(y.room.Free().MilliCPU, x.room.Free().MilliCPU) })
	for _, g := range b.groups {
		b.keepMinimum(g)
	}
}

// offered is true of a planned node too, since a quote may be asked for while it is being ordered.
func offered(n *node) bool { return n.open() && !n.replaced && !n.replacement }

// keepMinimum picks the nodes that a group's minimum keeps: first those that other things keep too.
func (b *Book) keepMinimum(g *group) {
	left := g.Limits.Min
	for _, anyway := range []bool{true, false} {
		for _, n := range g.nodes {
			if left <= 0 {
				return
			}
			kept := b.terms[n.index].stays || slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.holder == nil })
			if offered(n) && kept == anyway {
				b.terms[n.index].stays = true
				left--
			}
		}
	}
}

// asker is the workload that a quote is for.
type asker struct {
	holder  *holder // nil if it had no reservation at the scan
	classes []*census.Class
	shape   *fit.Shape
	pods    int
	// taken is the room that it could take from lower priorities.
	taken []relocation
}

func (a *asker) owns(t tenant) bool {
	if t.holder != nil {
		return t.holder == a.holder
	}
	return a.holder == nil && slices.Contains(a.classes, t.cohort.Class)
}

// seatsOn is the room that the reservation has through running pods. They keep it on a node that
// would admit no new pod, as after a taint or a neighbour's resize, so nothing is bought in its place.
func (a *asker) seatsOn(n *node) (room nodegroup.Room) {
	for _, t := range n.tenants {
		if a.holder != nil && t.holder == a.holder {
			room.MilliCPU += t.shape.Requests().MilliCPU * int64(t.count)
			room.Pods += t.count
		}
	}
	return room
}

// Quote describes the room open to a workload. It leaves Held for the caller.
func (b *Book) Quote(w Workload) nodegroup.Quote {
	if b.byOwner == nil {
		b.open()
	}
	defer b.snapshot.Undo(b.snapshot.Mark())
	a, nodes := b.identify(w)
	nodes = inOrder(nodes)
	for _, n := range nodes {
		for _, t := range n.tenants {
			if a.owns(t) {
				b.snapshot.Remove(n.room, t.shape, t.count)
			}
		}
	}
	groups := b.groupOffers(a)
	if a.holder != nil && len(groups) == 0 && b.frozen.Code == "" {
		nodes = append(nodes, b.takeFromLower(a)...)
	}
	nodes = inOrder(append(nodes, b.further(w.Owner, a)...))
	quote := nodegroup.Quote{TemplateMilliCPU: a.shape.Requests().MilliCPU, Lead: b.lead, Groups: groups, Nodes: make([]nodegroup.NodeOffer, 0, len(nodes))}
	quote.Cap = b.cap(w.Selector.Namespace(), a)
	for _, n := range nodes {
		room := b.room(n.room, a.shape)
		if room.Pods == 0 {
			room = a.seatsOn(n)
		}
		if room.Pods > 0 {
			quote.Nodes = append(quote.Nodes, b.nodeOffer(n, a, room))
		}
	}
	return quote
}

// inOrder lists the offered nodes once each, in the scan's order.
func inOrder(nodes []*node) []*node {
	slices.SortFunc(nodes, func(x, y *node) int { return cmp.Compare(x.index, y.index) })
	return slices.DeleteFunc(slices.Compact(nodes), func(n *node) bool { return !offered(n) })
}

// identify finds a workload's pods, and the nodes where they have or have given up room.
func (b *Book) identify(w Workload) (*asker, []*node) {
	a := &asker{holder: b.byOwner[w.Owner]}
	var nodes []*node
	var newest *census.Class
	for class := range b.Pods.Select(w.Selector) {
		notes := &b.notes[class.Slot]
		if class.Daemon || notes.holder != a.holder {
			continue
		}
		if newest = newer(newest, class); a.holder != nil {
			continue
		}
		a.classes, nodes = append(a.classes, class), append(nodes, notes.expectedOn...)
		for _, cohort := range class.Cohorts {
			a.pods += len(cohort.Pods)
			if n := b.byName[cohort.Node]; n != nil {
				nodes = append(nodes, n)
			}
		}
	}
	a.shape = b.admitted(w, newest)
	if h := a.holder; h != nil {
		a.pods, nodes = h.pods, slices.Concat(h.nodes, h.released)
	}
	return a, nodes
}

// further picks other nodes that have room. If there are too many, owners begin at different ones.
func (b *Book) further(owner string, a *asker) (nodes []*node) {
	cpu, limit := a.shape.Requests().MilliCPU, furtherNodes+a.pods
	roomy := b.spacious[:sort.Search(len(b.spacious), func(i int) bool { return b.terms[b.spacious[i].index].freeCPU < cpu })]
	if len(roomy) <= limit {
		return roomy
	}
	hash := fnv.New32a()
	hash.Write([]byte(owner))
	first := int(hash.Sum32() >> 1)
	for i, room := 0, 0; i < len(roomy) && (len(nodes) < furtherNodes || room < 2*a.pods); i++ {
		n := roomy[(first%len(roomy)+i)%len(roomy)]
		if pods := b.room(n.room, a.shape).Fits(cpu); pods > 0 {
			nodes, room = append(nodes, n), room+pods
		}
	}
	return nodes
}

// takeFromLower frees the seats that the asker would be granted at lower priorities' expense.
func (b *Book) takeFromLower(a *asker) (nodes []*node) {
	for _, victim := range b.yielding {
		if victim.Priority >= a.holder.Priority || len(nodes) >= furtherNodes+a.pods {
			break
		}
		left := victim.grant
		for i, n := range slices.Backward(victim.nodes) {
			if left.granted <= min(left.seated, victim.protected) || slices.Contains(victim.nodes[i+1:], n) {
				continue
			}
			for _, t := range n.tenants {
				if t.count = victim.yieldable(left, t, a.holder.Priority); t.holder == victim && t.count > 0 {
					b.snapshot.Remove(n.room, t.shape, t.count)
					left.add(t, -t.count)
					a.taken, nodes = append(a.taken, relocation{n, t}), append(nodes, n)
				}
			}
		}
	}
	return nodes
}

// room is zero if not even one pod fits.
func (b *Book) room(n *fit.Node, shape *fit.Shape) nodegroup.Room {
	cpu := max(n.Free().MilliCPU, 0)
	if cpu < shape.Requests().MilliCPU {
		return nodegroup.Room{}
	}
	return nodegroup.Room{MilliCPU: cpu, Pods: b.snapshot.RoomIgnoringCPU(n, shape)}
}

func (b *Book) nodeOffer(n *node, a *asker, room nodegroup.Room) nodegroup.NodeOffer {
	offer := nodegroup.NodeOffer{Room: room, Usable: n.state == usable, Lent: b.lent(n, a, room)}
	if n.object != nil {
		offer.Name = n.name
	}
	if n.group == nil {
		return offer
	}
	offer.Instance, offer.Group, offer.PaidUntil = n.instance.ID, n.group.ID, b.terms[n.index].due
	if !b.terms[n.index].stays && !slices.ContainsFunc(n.tenants, func(t tenant) bool { return !a.owns(t) }) {
		offer.HourlyCost = n.group.Template.HourlyCost
	}
	return offer
}

// lent is how much less room there is with other owners' spare pods in place.
func (b *Book) lent(n *node, a *asker, room nodegroup.Room) nodegroup.Room {
	mark := b.snapshot.Mark()
	for _, l := range n.lodgers {
		if l.holder != nil && l.holder != a.holder {
			b.snapshot.Place(n.room, l.cohort.Class.Shape, l.count)
		}
	}
	for _, r := range a.taken {
		if r.to == n {
			b.snapshot.Place(n.room, r.shape, r.count)
		}
	}
	if b.snapshot.Mark() == mark {
		return nodegroup.Room{}
	}
	defer b.snapshot.Undo(mark)
	return nodegroup.Room{
		MilliCPU: room.MilliCPU - max(n.room.Free().MilliCPU, 0),
		Pods:     room.Pods - b.snapshot.RoomIgnoringCPU(n.room, a.shape),
	}
}

// sells reports whether a scan would buy from the group now. Unlike the picture, the
// memory already knows of the orders that failed in this scan.
func (b *Book) sells(g *group) bool {
	return b.frozen.Code == "" && !b.memory.backoff(b.Now, g.ID).active(b.Now) && b.available(g) > 0
}

// groupOffers has the distrusted groups only if no other will do.
func (b *Book) groupOffers(a *asker) []nodegroup.GroupOffer {
	offers := make([]nodegroup.GroupOffer, 0, len(b.groups))
	for _, distrusted := range []bool{false, true} {
		for _, g := range b.groups {
			if !b.sells(g) || b.memory.distrusts(b.Now, g.ID) != distrusted {
				continue
			}
			if offer := b.groupOffer(g, a); offer.Available > 0 {
				offers = append(offers, offer)
			}
		}
		if len(offers) > 0 {
			break
		}
	}
	return offers
}

// groupOffer is zero if the group's nodes cannot host the pods.
func (b *Book) groupOffer(g *group, a *asker) nodegroup.GroupOffer {
	defer b.snapshot.Undo(b.snapshot.Mark())
	room := b.room(b.snapshot.AddTemplate("quoted-node", g.Template), a.shape)
	if room.Pods == 0 {
		return nodegroup.GroupOffer{}
	}
	return nodegroup.GroupOffer{Group: g.ID, Room: room, HourlyCost: g.Template.HourlyCost, Available: b.available(g)}
}
