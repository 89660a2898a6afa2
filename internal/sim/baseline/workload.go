package baseline

import (
	"cmp"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// workload is a Deployment, or the pods that a job has yet to finish.
type workload struct {
	world.Size
	replicas, release int
	startup           time.Duration
	// otherUse and otherMemory are what each pod uses, if it belongs to no service.
	otherUse, otherMemory int
	// pods is in order of age, oldest first.
	pods []*pod
}

type pod struct {
	world.Pod
	owner   *workload
	node    *node
	readyAt time.Duration
}

func (c *cluster) isReady(p *pod) bool { return p.node != nil && p.readyAt <= c.now }

func (p *pod) delete() {
	same := func(other *pod) bool { return other == p }
	p.owner.pods = slices.DeleteFunc(p.owner.pods, same)
	if n := p.node; n != nil {
		n.pods = slices.DeleteFunc(n.pods, same)
		n.take(p.owner.Size, -1)
		n.OtherUse -= p.owner.otherUse
		n.OtherMemory -= p.owner.otherMemory
	}
}

// reconcile does the work of the workload controllers, and then that of the scheduler.
func (c *cluster) reconcile() {
	for _, w := range c.workloads {
		for rolling := true; rolling; {
			rolling = c.roll(w)
		}
	}
	for _, w := range c.workloads {
		c.schedule(w)
	}
}

// roll takes a workload towards its replicas and release, as a rolling update with a surge
// and an unavailability of 25% does. It reports whether it deleted pods of an older release.
func (c *cluster) roll(w *workload) bool {
	var current, available int
	for _, p := range w.pods {
		if p.Release == w.release {
			current++
			if c.isReady(p) {
				available++
			}
		}
	}
	old, surge, unavailable := len(w.pods)-current, (w.replicas+3)/4, w.replicas/4
	for ; current < min(w.replicas, w.replicas+surge-old); current++ {
		w.pods = append(w.pods, &pod{owner: w, Pod: world.Pod{Request: w.CPU, Release: w.release}})
	}
	c.shrink(w, current-w.replicas, func(p *pod) bool { return p.Release == w.release })
	retired := min(old, old+available-(w.replicas-unavailable))
	c.shrink(w, retired, func(p *pod) bool { return p.Release != w.release })
	return retired > 0
}

// shrink deletes n of the chosen pods: unbound ones, then unready ones, then those on
// the node with most of them. It ranks them once, and the newest goes first among equals.
func (c *cluster) shrink(w *workload, n int, chosen func(*pod) bool) {
	if n <= 0 {
		return
	}
	ranked := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return !chosen(p) })
	onNode := map[*node]int{}
	for _, p := range ranked {
		onNode[p.node]++
	}
	unreadiness := func(p *pod) int {
		switch {
		case p.node == nil:
			return 2
		case !c.isReady(p):
			return 1
		}
		return 0
	}
	slices.SortStableFunc(ranked, func(a, b *pod) int {
		return cmp.Or(cmp.Compare(unreadiness(a), unreadiness(b)), cmp.Compare(onNode[a.node], onNode[b.node]))
	})
	for _, p := range ranked[len(ranked)-n:] {
		p.delete()
	}
}

// runJob ends the pods that have run for long enough, and starts the job if the step is on its schedule.
func (c *cluster) runJob(w *workload, job world.CronJob, step int) {
	for _, p := range slices.Clone(w.pods) {
		if p.node != nil && p.readyAt+job.Duration <= c.now {
			p.delete()
			w.replicas--
		}
	}
	if w.replicas == 0 && job.Schedule.Has(step) {
		w.replicas = job.Replicas
	}
}
