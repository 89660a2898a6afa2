package fit

import "fmt"

// spread counts the pods of one topology spread rule in each domain that has an
// eligible node, and knows the lowest count.
type spread struct {
	rule    *spreadRule
	needs   *podNeeds
	domains *domains
	// keys are those of all the pod's spread rules: a node that lacks one counts for none.
	keys []*domains

	byDomain []domainLoad
	present  int         // domains with an eligible node
	withPods map[int]int // how many present domains have each count
	lowest   int
	stale    bool // lowest may be too low
}

type domainLoad struct{ nodes, pods int32 }

// spread returns the counter for one of a shape's rules. Shapes that count alike share one.
func (s *Snapshot) spread(shape *Shape, rule *spreadRule) *spread {
	x := &s.topology
	id := fmt.Sprintf("%s|%t|%t|%q", rule.id, rule.honorAffinity, rule.honorTaints, shape.needs.placement)
	var keys []*domains
	for _, r := range shape.topology.spread {
		id += "|" + r.key
		keys = append(keys, x.domainsOf(r.key))
	}
	if known := x.spreadByID[id]; known != nil {
		return known
	}
	counter := &spread{rule: rule, needs: shape.needs, domains: x.domainsOf(rule.key), keys: keys}
	x.spreadByID[id] = counter
	x.spreads = append(x.spreads, counter)
	for _, node := range s.nodes {
		if !node.removed {
			counter.addNode(node, 1)
		}
	}
	s.watch(&rule.pods, func(state *shapeState) {
		if state.shape.terminating {
			return
		}
		links := state.linked()
		links.spreads = append(links.spreads, counter)
		for _, node := range state.hosts {
			counter.addPods(node, node.Count(state.shape))
		}
	})
	return counter
}

func (s *spread) eligible(node *Node) bool {
	for _, key := range s.keys {
		if key.of(node) == noDomain {
			return false
		}
	}
	return (!s.rule.honorAffinity || node.selectedBy(s.needs)) && (!s.rule.honorTaints || node.untolerated(s.needs) == nil)
}

func (s *spread) addNode(node *Node, count int) { s.add(node, domainLoad{nodes: int32(count)}) }
func (s *spread) addPods(node *Node, count int) { s.add(node, domainLoad{pods: int32(count)}) }

func (s *spread) add(node *Node, delta domainLoad) {
	if !s.eligible(node) {
		return
	}
	load := s.load(node)
	if load.nodes > 0 {
		s.present--
		if bump(&s.withPods, int(load.pods), -1) == 0 && int(load.pods) == s.lowest {
			s.stale = true
		}
	}
	load.nodes += delta.nodes
	load.pods += delta.pods
	if load.nodes > 0 {
		s.present++
		bump(&s.withPods, int(load.pods), 1)
		s.lowest = min(s.lowest, int(load.pods))
		s.stale = s.stale || s.present == 1
	}
}

func (s *spread) load(node *Node) *domainLoad {
	d := int(s.domains.of(node))
	for len(s.byDomain) <= d {
		s.byDomain = append(s.byDomain, domainLoad{})
	}
	return &s.byDomain[d]
}

// lowestAbove is the lowest count that is more than floor.
func (s *spread) lowestAbove(floor int) int {
	lowest := unbounded
	for count := range s.withPods {
		if count > floor {
			lowest = min(lowest, count)
		}
	}
	return lowest
}

// room is how many more pods the rule allows on the node. It takes the rule as an argument,
// because rules that share a counter may differ in maxSkew and minDomains.
func (s *spread) room(node *Node, rule *spreadRule, self bool) (int, Reason) {
	const skewed = "the pod's topology spread would be too uneven"
	if s.domains.of(node) == noDomain {
		return 0, "the node lacks a label that the pod's topology spread needs"
	}
	if s.stale {
		s.lowest, s.stale = s.lowestAbove(-1), false
	}
	load := s.load(node)
	here, floor := int(load.pods), s.lowest
	switch {
	case s.present < rule.minDomains:
		floor = 0
	case self && load.nodes > 0 && here == floor && s.withPods[floor] == 1:
		// Only this domain has the lowest count, so each pod added here raises the minimum, up to the next lowest.
		floor = s.lowestAbove(floor)
	}
	slack := rule.maxSkew - (here - floor)
	switch {
	case !self && slack >= 0, floor == unbounded:
		return unbounded, ""
	case self && slack > 0:
		return slack, ""
	}
	return 0, skewed
}
