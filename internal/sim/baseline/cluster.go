package baseline

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// cluster is a world's workloads on nodes of one type.
type cluster struct {
	world    *world.World
	now      time.Duration
	nodeType world.NodeType
	// nodes is in order of age, oldest first.
	nodes []*node
	// workloads has the services, the background Deployments and the jobs.
	workloads, services, jobs []*workload

	hoursPaid, evictions int
	// waived is the dollars that the monthly cap has taken off those hours.
	waived float64
	ready  [][]*world.Pod
	// rooms is scratch space.
	rooms []room
}

type node struct {
	world.Node
	room
	created, usableAt, paidUntil time.Duration
	lastNeeded                   time.Duration
	pods                         []*pod
}

// room is what a node has left.
type room struct{ cpu, memory, slots int }

func (r room) fits(size world.Size) bool {
	return size.CPU <= r.cpu && size.Memory <= r.memory && r.slots > 0
}

func (r *room) take(size world.Size, pods int) {
	*r = room{r.cpu - pods*size.CPU, r.memory - pods*size.Memory, r.slots - pods}
}

func requestOf(s world.Service, podCPU int) world.Size {
	return world.Size{CPU: cmp.Or(podCPU, s.CPU), Memory: s.Memory}
}

// newCluster returns just enough nodes for the world's first pods, which are ready.
func newCluster(w *world.World, podCPU int) *cluster {
	c := &cluster{world: w, nodeType: world.FirstNode(), ready: make([][]*world.Pod, len(w.Services))}
	for _, s := range w.Services {
		c.services = append(c.services, &workload{Size: requestOf(s, podCPU), replicas: s.Replicas, startup: s.Startup})
	}
	c.workloads = slices.Clone(c.services)
	for _, b := range w.Background {
		c.workloads = append(c.workloads, &workload{Size: b.Size, replicas: b.Replicas, otherUse: b.CPUUse, otherMemory: b.Memory})
	}
	for _, job := range w.CronJobs {
		c.jobs = append(c.jobs, &workload{Size: job.Size, otherUse: job.CPUUse, otherMemory: job.Memory})
	}
	c.workloads = append(c.workloads, c.jobs...)
	for len(c.nodes) == 0 || (len(c.pending()) > 0 && len(c.nodes) < world.MaxGroupSize) {
		c.addNode(0)
		c.reconcile()
	}
	for _, s := range c.services {
		for _, p := range s.pods {
			p.readyAt = 0
		}
	}
	return c
}

// fleet pays for the hours that start now, and returns what serves the coming step.
func (c *cluster) fleet() world.Fleet {
	for _, n := range c.nodes {
		if n.paidUntil <= c.now {
			c.waived += c.world.Waived(c.nodeType, n.created, n.paidUntil)
			n.paidUntil += time.Hour
			c.hoursPaid++
		}
	}
	for i, s := range c.services {
		c.ready[i] = c.ready[i][:0]
		for _, p := range s.pods {
			if c.isReady(p) {
				c.ready[i] = append(c.ready[i], &p.Pod)
			}
		}
	}
	return world.Fleet{Ready: c.ready, Nodes: len(c.nodes), Bill: float64(c.hoursPaid)*c.nodeType.HourlyCost - c.waived, Evictions: c.evictions}
}

func (c *cluster) usable(n *node) bool { return n.usableAt <= c.now }

// requested returns the shares of a node's CPU and memory that are requested.
func (c *cluster) requested(n *node) (cpu, memory float64) {
	allCPU, allMemory := c.nodeType.CPU, c.nodeType.AllocatableMemory()
	return float64(allCPU-n.cpu) / float64(allCPU), float64(allMemory-n.memory) / float64(allMemory)
}

func (c *cluster) utilisation(n *node) float64 {
	cpu, memory := c.requested(n)
	return max(cpu, memory)
}

func (c *cluster) pending() (pods []*pod) {
	for _, w := range c.workloads {
		for _, p := range w.pods {
			if p.node == nil {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

func (c *cluster) emptyRoom() room {
	return room{c.nodeType.Room().CPU, c.nodeType.Room().Memory, world.MaxPodsPerNode - 1}
}

// nodesLacking is how many new nodes the pods need once they have filled those
// that there are, booting ones too, except one.
func (c *cluster) nodesLacking(pods []*pod, except *node) (lacking int) {
	if len(pods) == 0 {
		return 0
	}
	c.rooms = c.rooms[:0]
	for _, n := range c.nodes {
		if n != except {
			c.rooms = append(c.rooms, n.room)
		}
	}
	for _, p := range pods {
		i := slices.IndexFunc(c.rooms, func(r room) bool { return r.fits(p.owner.Size) })
		if i < 0 {
			i, c.rooms = len(c.rooms), append(c.rooms, c.emptyRoom())
			lacking++
		}
		c.rooms[i].take(p.owner.Size, 1)
	}
	return lacking
}

func (c *cluster) canDrain(n *node) bool { return c.nodesLacking(n.pods, n) == 0 }

// schedule binds each of a workload's waiting pods to the least requested node that fits.
func (c *cluster) schedule(w *workload) {
	for _, p := range w.pods {
		if p.node != nil {
			continue
		}
		var least float64
		for _, n := range c.nodes {
			if !c.usable(n) || !n.fits(w.Size) {
				continue
			}
			if cpu, memory := c.requested(n); p.node == nil || cpu+memory < least {
				p.node, least = n, cpu+memory
			}
		}
		if p.node == nil {
			return
		}
		p.Node, p.readyAt = &p.node.Node, c.now+w.startup
		p.node.pods = append(p.node.pods, p)
		p.node.take(w.Size, 1)
		p.node.OtherUse += w.otherUse
		p.node.OtherMemory += w.otherMemory
	}
}

func (c *cluster) addNode(usableAt time.Duration) {
	c.nodes = append(c.nodes, &node{
		Node: world.Node{CPU: c.nodeType.CPU, OtherUse: world.DaemonCPU, Memory: c.nodeType.Room().Memory}, room: c.emptyRoom(),
		created: c.now, usableAt: usableAt, paidUntil: c.now, lastNeeded: c.now,
	})
}

// remove evicts a node's pods and deletes it.
func (c *cluster) remove(gone *node) {
	c.evictions += len(gone.pods)
	for _, p := range slices.Clone(gone.pods) {
		p.delete()
	}
	c.nodes = slices.DeleteFunc(c.nodes, func(n *node) bool { return n == gone })
}
