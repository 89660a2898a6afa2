package baseline

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// autoscalers is a Horizontal Pod Autoscaler for each service, with the cluster-autoscaler.
type autoscalers struct {
	name  Name
	world *world.World
	// podCPU replaces the services' requests, unless it is 0.
	podCPU int
	// threshold is the cluster-autoscaler's scale-down utilisation.
	threshold float64
	progress  func(step int)
}

// simulate runs the world with a CPU target, in percent, for each service. After each step
// it calls proceed, which may change the targets. It returns nil if that is false, or ctx ends.
func (a autoscalers) simulate(ctx context.Context, targets []int, proceed func(*world.Run, []service.Measurement) bool) *world.Run {
	run, cluster := a.world.NewRun(), newCluster(a.world, a.podCPU)
	hpas, topRungs := make([]hpa, len(targets)), make([]float64, len(targets))
	for i, s := range a.world.Services {
		topRungs[i] = topRung(&s)
	}
	nodes := clusterAutoscaler{threshold: a.threshold}
	for !run.Done() {
		step, fleet := run.Step(), cluster.fleet()
		measured := run.Serve(fleet)
		if !proceed(run, measured) || ctx.Err() != nil {
			return nil
		}
		a.progress(run.Step())

		cluster.now += world.Step
		for i, w := range cluster.services {
			hpas[i].minReplicas, hpas[i].maxReplicas = a.world.Services[i].ReplicaBounds(a.world.Start.Add(cluster.now), scheduledEarly)
			if a.world.Services[i].Queue != nil {
				// An external metric is divided among all the replicas, ready or not.
				hpas[i].target = itemsPerReplica(topRungs[i], targets[i])
				w.replicas = hpas[i].decide(w.replicas, w.replicas, measured[i].Backlog)
			} else {
				hpas[i].target = float64(targets[i]) / 100
				w.replicas = hpas[i].decide(w.replicas, len(fleet.Ready[i]), measured[i].Cores*1000/float64(w.CPU))
			}
			w.release = a.world.Services[i].Release(step)
		}
		for i, job := range a.world.CronJobs {
			cluster.runJob(cluster.jobs[i], job, step)
		}
		cluster.reconcile()
		nodes.scan(cluster)
	}
	return run
}

// scheduledEarly is how long before a window a careful user of KEDA's cron scaler would start its minimum.
const scheduledEarly = 10 * time.Minute

// hpa is the Horizontal Pod Autoscaler on its default behaviour.
type hpa struct {
	target                   float64
	minReplicas, maxReplicas int
	// recommendations is a ring of the last 300 seconds.
	recommendations [300 * time.Second / world.Step]int
	turn            int
}

// decide returns the replicas to run. busyPods is the CPU in use, in pod requests, or the length of a queue.
func (h *hpa) decide(current, ready int, busyPods float64) int {
	h.recommendations[h.turn%len(h.recommendations)] = h.recommend(current, ready, busyPods)
	h.turn++
	return max(h.minReplicas, min(slices.Max(h.recommendations[:]), max(2*current, 4), h.maxReplicas))
}

func (h *hpa) recommend(current, ready int, busyPods float64) int {
	const tolerance = 0.1
	if ready == 0 {
		return current
	}
	needed := busyPods / h.target
	// On the way up, pods that are not ready count as idle.
	if needed/float64(ready) < 1-tolerance || needed/float64(current) > 1+tolerance {
		return int(math.Ceil(needed))
	}
	return current
}

// clusterAutoscaler buys nodes for pending pods and removes those that are little used.
type clusterAutoscaler struct {
	threshold float64
	lastAdded time.Duration
}

const unneededTime, delayAfterAdd = 10 * time.Minute, 10 * time.Minute

func (a *clusterAutoscaler) scan(c *cluster) {
	for range min(c.nodesLacking(c.pending(), nil), world.MaxGroupSize-len(c.nodes)) {
		c.addNode(c.now + world.NodeBoot)
		a.lastAdded = c.now
	}
	// As upstream, the ten minutes start only once a node's pods would fit elsewhere.
	for _, n := range c.nodes {
		if !c.usable(n) || c.utilisation(n) >= a.threshold || !c.canDrain(n) {
			n.lastNeeded = c.now
		}
	}
	if c.now-a.lastAdded >= delayAfterAdd {
		a.removeUnneeded(c)
	}
}

// removeUnneeded removes every such node that is empty, and drains at most one other.
func (a *clusterAutoscaler) removeUnneeded(c *cluster) {
	var drain *node
	for _, n := range slices.Clone(c.nodes) {
		switch {
		case c.now-n.lastNeeded <= unneededTime:
		case len(n.pods) == 0:
			c.remove(n)
		case drain == nil || c.utilisation(n) < c.utilisation(drain):
			drain = n
		}
	}
	if drain != nil && c.canDrain(drain) {
		c.remove(drain)
		c.reconcile()
	}
}
