package baseline

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// cluster is one ReplicaSet of equal pods on nodes of one type.
type cluster struct {
	now         time.Duration
	nodeType    world.NodeType
	podCPU      int
	podsPerNode int
	// Both are in order of age, oldest first.
	nodes []*node
	pods  []*pod

	hoursPaid int
	ready     []*service.Pod
}

type node struct {
	usableAt, paidUntil time.Duration
	lastNeeded          time.Duration
	pods                int
}

type pod struct {
	service.Pod
	node    *node
	readyAt time.Duration
}

// newCluster returns the world's first node with its first pods ready.
func newCluster(podCPU int) *cluster {
	c := &cluster{nodeType: world.FirstNode(), podCPU: podCPU, nodes: []*node{{}}}
	c.podsPerNode = c.nodeType.Fits(podCPU)
	c.scale(world.MinReplicas)
	c.schedule()
	for _, p := range c.pods {
		p.readyAt = 0
	}
	return c
}

// fleet pays for the hours that start now, and returns what serves the coming step.
func (c *cluster) fleet() world.Fleet {
	for _, n := range c.nodes {
		if n.paidUntil <= c.now {
			n.paidUntil += time.Hour
			c.hoursPaid++
		}
	}
	c.ready = c.ready[:0]
	for _, p := range c.pods {
		if c.isReady(p) {
			c.ready = append(c.ready, &p.Pod)
		}
	}
	return world.Fleet{Ready: c.ready, Nodes: len(c.nodes), Bill: float64(c.hoursPaid) * c.nodeType.HourlyCost}
}

func (c *cluster) isReady(p *pod) bool { return p.node != nil && p.readyAt <= c.now }
func (c *cluster) usable(n *node) bool { return n.usableAt <= c.now }

// utilisation is by CPU, which these pods always fill before memory.
func (c *cluster) utilisation(n *node) float64 {
	return float64(world.DaemonCPU+n.pods*c.podCPU) / float64(c.nodeType.CPU)
}

// room is how many more pods the nodes can take, booting ones too.
func (c *cluster) room() int { return len(c.nodes)*c.podsPerNode - c.bound() }

// canLoseNode reports whether the pods of any one node would fit on the others.
func (c *cluster) canLoseNode() bool { return c.room() >= c.podsPerNode }

func (c *cluster) unbound() int { return len(c.pods) - c.bound() }

func (c *cluster) bound() (pods int) {
	for _, n := range c.nodes {
		pods += n.pods
	}
	return pods
}

func (c *cluster) newPod() *pod { return &pod{Pod: service.Pod{Cores: float64(c.podCPU) / 1000}} }

func (c *cluster) scale(replicas int) {
	for len(c.pods) < replicas {
		c.pods = append(c.pods, c.newPod())
	}
	if len(c.pods) <= replicas {
		return
	}
	// A ReplicaSet ranks its pods once for each change, and the newest goes first among equals.
	ranked := slices.Clone(c.pods)
	slices.SortStableFunc(ranked, func(a, b *pod) int { return cmp.Compare(c.expendability(a), c.expendability(b)) })
	dropped := ranked[replicas:]
	for _, p := range dropped {
		if p.node != nil {
			p.node.pods--
		}
	}
	c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool { return slices.Contains(dropped, p) })
}

// expendability is highest for unbound pods, then unready ones, then those on the fullest node.
func (c *cluster) expendability(p *pod) int {
	switch {
	case p.node == nil:
		return 2*c.podsPerNode + 1
	case !c.isReady(p):
		return c.podsPerNode + p.node.pods
	}
	return p.node.pods
}

// schedule binds each waiting pod to the least requested node that fits.
func (c *cluster) schedule() {
	for _, p := range c.pods {
		if p.node != nil {
			continue
		}
		for _, n := range c.nodes {
			if c.usable(n) && n.pods < c.podsPerNode && (p.node == nil || n.pods < p.node.pods) {
				p.node = n
			}
		}
		if p.node == nil {
			return
		}
		p.node.pods++
		p.readyAt = c.now + world.PodStart
	}
}

func (c *cluster) order() {
	c.nodes = append(c.nodes, &node{usableAt: c.now + world.NodeBoot, paidUntil: c.now, lastNeeded: c.now})
}

// remove deletes a node, and the ReplicaSet replaces its pods.
func (c *cluster) remove(gone *node) {
	replicas := len(c.pods)
	c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return n == gone })
	c.pods = slices.DeleteFunc(c.pods, func(p *pod) bool { return p.node == gone })
	c.scale(replicas)
}
