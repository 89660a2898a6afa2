package fit

import "slices"

// topologyIndex keeps the counters behind affinity, anti-affinity and spread. A
// counter is made when first needed, and follows every change from then on.
type topologyIndex struct {
	domains      map[string]*domains
	tallies      map[string]*tally // by term
	antiAffinity map[string]*tally // the pods that carry an anti-affinity term, by term
	spreads      []*spread
	spreadByID   map[string]*spread

	// watchers indexes filters by one of their anchors, and labelled indexes shapes by label, so that a new
	// filter or shape is tried only against likely matches. Filters with no anchor are under the zero label.
	watchers map[label][]watcher
	labelled map[label][]*shapeState
}

// watcher links a counter to every shape, present or future, that its filter matches.
type watcher struct {
	filter *podFilter
	link   func(*shapeState)
}

// shapeTopology links one shape to the counters that concern it.
type shapeTopology struct {
	tallies    []*tally     // that count its pods
	spreads    []*spread    // that count its pods
	excludedBy []difference // pods whose anti-affinity matches it
	own        *ownRules    // nil until it is first tried on a node
}

// ownRules are the counters that a shape's own rules read, in the order of its topologyRules.
type ownRules struct {
	affinity     []bound[*tally]
	antiAffinity []bound[difference]
	spread       []bound[*spread]
}

type bound[Counter any] struct {
	counter Counter
	self    bool // the counter counts the shape's own pods
}

// domains numbers the values of one topology key.
type domains struct {
	key    string
	ids    map[string]int32
	byNode []int32
}

const (
	noDomain     int32 = -1
	unseenDomain int32 = -2
)

func (d *domains) of(node *Node) int32 {
	for len(d.byNode) <= node.index {
		d.byNode = append(d.byNode, unseenDomain)
	}
	if id := d.byNode[node.index]; id != unseenDomain {
		return id
	}
	id := noDomain
	if v, ok := node.object.Labels[d.key]; ok {
		if id, ok = d.ids[v]; !ok {
			id = int32(len(d.ids))
			d.ids[v] = id
		}
	}
	d.byNode[node.index] = id
	return id
}

// tally counts some pods by domain.
type tally struct {
	domains *domains
	counts  map[int32]int
}

func (t *tally) add(node *Node, count int) {
	if d := t.domains.of(node); d != noDomain {
		bump(&t.counts, d, count)
	}
}

// inDomainOf is how many of the pods share the node's domain.
func (t *tally) inDomainOf(node *Node) int { return t.counts[t.domains.of(node)] }

func (t *tally) covers(node *Node) bool { return t.domains.of(node) != noDomain }

// difference counts the pods of one tally that are in none of some others, which are separate parts of it.
type difference struct {
	all    *tally
	except []*tally
}

func (d difference) inDomainOf(node *Node) int {
	count := d.all.inDomainOf(node)
	for i := 0; i < len(d.except) && count > 0; i++ {
		count -= d.except[i].inDomainOf(node)
	}
	return count
}

func (l *shapeTopology) count(node *Node, count int) {
	for _, t := range l.tallies {
		t.add(node, count)
	}
	for _, s := range l.spreads {
		s.addPods(node, count)
	}
}

func (state *shapeState) linked() *shapeTopology {
	if state.links == nil {
		state.links = &shapeTopology{}
	}
	return state.links
}

func (x *topologyIndex) domainsOf(key string) *domains {
	d := x.domains[key]
	if d == nil {
		d = &domains{key: key, ids: map[string]int32{}}
		x.domains[key] = d
	}
	return d
}

// countNode adds a node with no pods to the spread rules' domains (sign 1), or takes it out (sign -1).
func (x *topologyIndex) countNode(node *Node, sign int) {
	for _, s := range x.spreads {
		s.addNode(node, sign)
	}
}

// retaint adds a node and its pods to the spread rules that honour taints (sign 1), or takes them out (sign -1).
func (x *topologyIndex) retaint(node *Node, sign int) {
	for _, s := range x.spreads {
		if s.rule.honorTaints {
			s.addNode(node, sign)
		}
	}
	for _, r := range node.shapes {
		if r.state.links == nil {
			continue
		}
		for _, s := range r.state.links.spreads {
			if s.rule.honorTaints {
				s.addPods(node, sign*r.count)
			}
		}
	}
}

// forget frees the last node's index for another.
func (x *topologyIndex) forget(node *Node) {
	for _, d := range x.domains {
		d.byNode = d.byNode[:min(len(d.byNode), node.index)]
	}
}

// linkShape links a shape that has no pods yet to the counters that concern it.
func (s *Snapshot) linkShape(state *shapeState) {
	x := &s.topology
	rules := state.shape.topology
	if rules != nil && x.domains == nil {
		s.startTopology()
	}
	s.known = append(s.known, state)
	if x.domains == nil {
		return
	}
	x.file(state)
	s.offer(state, label{})
	s.offer(state, inNamespace(state.shape.namespace))
	for key, value := range state.shape.labels {
		s.offer(state, label{key, value})
	}
	if rules == nil {
		return
	}
	links := state.linked()
	for i := range rules.antiAffinity {
		links.tallies = append(links.tallies, s.carrierTallies(&rules.antiAffinity[i])...)
	}
}

// startTopology builds the index. It runs at the first rule, so that a cluster with none pays nothing.
func (s *Snapshot) startTopology() {
	s.topology = topologyIndex{
		domains: map[string]*domains{}, tallies: map[string]*tally{}, antiAffinity: map[string]*tally{},
		spreadByID: map[string]*spread{}, watchers: map[label][]watcher{}, labelled: map[label][]*shapeState{},
	}
	for _, state := range s.known {
		s.topology.file(state)
	}
}

func (x *topologyIndex) file(state *shapeState) {
	namespace := inNamespace(state.shape.namespace)
	x.labelled[namespace] = append(x.labelled[namespace], state)
	for key, value := range state.shape.labels {
		l := label{key, value}
		x.labelled[l] = append(x.labelled[l], state)
	}
}

func (s *Snapshot) offer(state *shapeState, anchor label) {
	for _, w := range s.topology.watchers[anchor] {
		if w.filter.matches(state.shape, &s.cluster) {
			w.link(state)
		}
	}
}

func (s *Snapshot) watch(filter *podFilter, link func(*shapeState)) {
	x := &s.topology
	anchor, candidates := label{}, s.known
	if len(filter.anchors) > 0 {
		uses := func(l label) int { return len(x.watchers[l]) + len(x.labelled[l]) }
		anchor = slices.MinFunc(filter.anchors, func(a, b label) int { return uses(a) - uses(b) })
		candidates = x.labelled[anchor]
	}
	x.watchers[anchor] = append(x.watchers[anchor], watcher{filter, link})
	for _, state := range candidates {
		if filter.matches(state.shape, &s.cluster) {
			link(state)
		}
	}
}

// carrierTallies returns the tallies that count the pods which carry an anti-affinity term.
func (s *Snapshot) carrierTallies(term *term) []*tally {
	id, filter, o := term.id, &term.pods, term.others
	if o != nil {
		id, filter = o.all.id+"|except "+o.label, &o.all.pods
	}
	// sparing counts those of the carriers whose term leaves out a value of the label.
	sparing := func(value string) *tally { return s.topology.carriers(id+"="+value, term.key) }
	_, watched := s.topology.antiAffinity[id]
	all := s.topology.carriers(id, term.key)
	if !watched {
		s.watch(filter, func(state *shapeState) {
			repelling := difference{all: all}
			if o != nil {
				if value, labelled := state.shape.labels[o.label]; labelled {
					repelling.except = []*tally{sparing(value)}
				}
			}
			links := state.linked()
			links.excludedBy = append(links.excludedBy, repelling)
		})
	}
	tallies := []*tally{all}
	if o != nil {
		for _, value := range o.values {
			tallies = append(tallies, sparing(value))
		}
	}
	return tallies
}

func (x *topologyIndex) carriers(id, key string) *tally {
	t := x.antiAffinity[id]
	if t == nil {
		t = &tally{domains: x.domainsOf(key)}
		x.antiAffinity[id] = t
	}
	return t
}

// repelled counts the pods that an anti-affinity term matches.
func (s *Snapshot) repelled(term *term) difference {
	if term.others == nil {
		return difference{all: s.tally(term)}
	}
	d := difference{all: s.tally(&term.others.all)}
	for i := range term.others.except {
		d.except = append(d.except, s.tally(&term.others.except[i]))
	}
	return d
}

// tally returns the tally of the pods that a term matches.
func (s *Snapshot) tally(term *term) *tally {
	t := s.topology.tallies[term.id]
	if t == nil {
		t = &tally{domains: s.topology.domainsOf(term.key)}
		s.topology.tallies[term.id] = t
		s.watch(&term.pods, func(state *shapeState) {
			links := state.linked()
			links.tallies = append(links.tallies, t)
			for _, node := range state.hosts {
				t.add(node, node.Count(state.shape))
			}
		})
	}
	return t
}

func (s *Snapshot) ownRules(state *shapeState) *ownRules {
	if state.links.own != nil {
		return state.links.own
	}
	shape := state.shape
	own := &ownRules{}
	for i := range shape.topology.affinity {
		t := &shape.topology.affinity[i]
		own.affinity = append(own.affinity, bound[*tally]{s.tally(t), t.pods.matches(shape, &s.cluster)})
	}
	for i := range shape.topology.antiAffinity {
		t := &shape.topology.antiAffinity[i]
		own.antiAffinity = append(own.antiAffinity, bound[difference]{s.repelled(t), t.pods.matches(shape, &s.cluster)})
	}
	for i := range shape.topology.spread {
		rule := &shape.topology.spread[i]
		own.spread = append(own.spread, bound[*spread]{s.spread(shape, rule), rule.pods.matches(shape, &s.cluster)})
	}
	state.links.own = own
	return own
}

func (s *Snapshot) topologyRoom(node *Node, state *shapeState) (int, Reason) {
	for _, t := range state.links.excludedBy {
		if t.inDomainOf(node) > 0 {
			return 0, "another pod's anti-affinity keeps the pod away"
		}
	}
	rules := state.shape.topology
	if rules == nil {
		return unbounded, ""
	}
	if rules.invalid {
		return 0, "a selector in the pod's affinity or topology spread is invalid"
	}
	own := s.ownRules(state)
	if !satisfiesAffinity(node, own.affinity) {
		return 0, "no pod there satisfies the pod's affinity"
	}
	room := unbounded
	for _, b := range own.antiAffinity {
		if b.counter.inDomainOf(node) > 0 {
			return 0, "the pod's anti-affinity keeps it away"
		}
		if b.self && b.counter.all.covers(node) {
			room = 1
		}
	}
	for i, b := range own.spread {
		limit, why := b.counter.room(node, &rules.spread[i], b.self)
		if limit == 0 {
			return 0, why
		}
		room = min(room, limit)
	}
	return room, ""
}

// satisfiesAffinity reports whether the node meets a pod's affinity terms. As in the scheduler, a pod
// that matches its own terms may go anywhere while no other pod matches them.
func satisfiesAffinity(node *Node, affinity []bound[*tally]) bool {
	near, first := true, true
	for _, b := range affinity {
		if !b.counter.covers(node) {
			return false
		}
		near = near && b.counter.inDomainOf(node) > 0
		first = first && b.self && len(b.counter.counts) == 0
	}
	return near || first
}
