package baseline

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// pair is the Horizontal Pod Autoscaler with the cluster-autoscaler.
type pair struct {
	name   Name
	podCPU int
	// threshold is the cluster-autoscaler's scale-down utilisation.
	threshold float64
}

// The CPU targets that hindsight chooses from, in percent.
const highestTarget, targetStep = 80, 5

// withHindsight returns the run with the highest CPU target that keeps the budget
// or, if none does, with the one that comes closest.
func (p pair) withHindsight(ctx context.Context, w *world.World, progress func(int)) (world.Result, error) {
	for target := highestTarget; target > 0; target -= targetStep {
		if run := p.play(ctx, w, target, w.Budget(), progress); run != nil {
			return run.Result(string(p.name), p.describe(target)), nil
		}
	}
	var closest world.Result
	allowed := w.ScoredMinutes()
	for target := highestTarget; target > 0; target -= targetStep {
		if run := p.play(ctx, w, target, allowed, progress); run != nil {
			closest = run.Result(string(p.name), p.describe(target)+" (no target keeps the budget)")
			// A dearer target must do clearly better, not just be luckier.
			allowed = run.Violated() - 1 - w.Budget()/2
		}
	}
	return closest, ctx.Err()
}

func (p pair) describe(target int) string {
	return fmt.Sprintf("HPA at %d%% of %dm, scale-down below %v", target, p.podCPU, p.threshold)
}

// play returns nil as soon as more minutes than allowed are violated, or ctx ends.
func (p pair) play(ctx context.Context, w *world.World, target, allowed int, progress func(int)) *world.Run {
	run, cluster := w.Start(), newCluster(p.podCPU)
	pods := hpa{target: float64(target) / 100}
	nodes := clusterAutoscaler{threshold: p.threshold}
	for !run.Done() {
		fleet := cluster.fleet()
		measured := run.Serve(fleet)
		if run.Violated() > allowed || ctx.Err() != nil {
			return nil
		}
		progress(run.Step())

		cluster.now += world.Step
		busyPods := measured.Cores * 1000 / float64(p.podCPU)
		cluster.scale(pods.decide(len(cluster.pods), len(fleet.Ready), busyPods))
		cluster.schedule()
		nodes.scan(cluster)
	}
	return run
}

// hpa is the Horizontal Pod Autoscaler on its default behaviour.
type hpa struct {
	target float64
	// wishes is a ring of the last 300 seconds.
	wishes [300 * time.Second / world.Step]int
	turn   int
}

// decide returns the replicas to run. busyPods is the CPU in use, in pod requests.
func (h *hpa) decide(current, ready int, busyPods float64) int {
	h.wishes[h.turn%len(h.wishes)] = h.wish(current, ready, busyPods)
	h.turn++
	return max(world.MinReplicas, min(slices.Max(h.wishes[:]), max(2*current, 4), world.MaxReplicas))
}

func (h *hpa) wish(current, ready int, busyPods float64) int {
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
	for c.room() < c.unbound() && len(c.nodes) < world.MaxGroupSize {
		c.order()
		a.lastAdded = c.now
	}
	// As upstream, the ten minutes start only once a node's pods would fit elsewhere.
	full := !c.canLoseNode()
	for _, n := range c.nodes {
		if full || !c.usable(n) || c.utilisation(n) >= a.threshold {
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
		case n.pods == 0:
			c.remove(n)
		case drain == nil || n.pods < drain.pods:
			drain = n
		}
	}
	if drain != nil && c.canLoseNode() {
		c.remove(drain)
		c.schedule()
	}
}
