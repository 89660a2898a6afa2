// Package replay runs the real node autoscaler on a copy of a cluster, in memory, while its workloads' replicas follow a history.
package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/scan/prices"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

const (
	// stride is the steps in a turn. In a turn, each workload has the most replicas of any of its steps.
	stride = 3
	turn   = stride * past.Step
	// While nodes are bought or drained, a turn has a scan at every tick, up to mostScans.
	tick      = 30 * time.Second
	mostScans = 20
	// settling is the turns that the autoscaler gets before the bill begins, and after the last change.
	// It outlasts the hour for which a system pod keeps its node.
	settling = 8
)

// Load is one workload's part in a replay.
type Load struct {
	*inventory.Workload
	// Sized replaces the spec of its pods, unless it is nil.
	Sized *corev1.PodSpec
	// Replicas has a value for each step. If it is nil, the present pods stay.
	Replicas []int32
	// Pool, if set, is the only one that takes its pods, whatever its taints.
	Pool *inventory.Pool
}

// Input is a cluster and what it must run.
type Input struct {
	Cluster *inventory.Cluster
	// Limits go with the cluster's Pools.
	Limits []nodegroup.Limits
	Loads  []Load
	Steps  int
	// Done is called with the steps that have been replayed since its last call.
	Done func(steps int)
}

// Result is what the autoscaler made of it.
type Result struct {
	Bill prices.Bill
	// Peaks are the most nodes that each of the cluster's Pools had.
	Peaks []int
	// Kept says why each node stays once the load has stood at its lowest.
	Kept []Kept
	// Waiting is the steps in which some pod had no node, and Waiter the workload of the last such pod.
	Waiting int
	Waiter  string
}

type run struct {
	*copied
	autoscaler *autoscaler.Autoscaler
	start      time.Time
	// lives are by the machine's name, and order has those names.
	lives map[string]*prices.Life
	order []string
	// idle counts the turns since anything changed.
	idle int
}

// Run begins with today's nodes and pods. The same input gives the same result.
func Run(ctx context.Context, in Input) (result Result, err error) {
	env := testenv.New(fake.LKEOptions{BootTime: -1, Region: in.Cluster.Region, Plans: plansOf(in.Cluster), Enterprise: true}, fake.ClusterOptions{})
	ctx = env.Logging(ctx, nil, 0)
	r := &run{copied: copyCluster(env, &in), start: env.Clock.Now().Add(settling * turn), lives: map[string]*prices.Life{}}
	if err := r.launch(in.Limits, true); err != nil {
		return result, err
	}
	if err := r.hold(ctx, 0); err != nil {
		return result, err
	}
	// A search for cheaper nodes at every turn would take longer than all the rest of the scan.
	if err := r.launch(in.Limits, false); err != nil {
		return result, err
	}
	result.Peaks = make([]int, len(r.poolIDs))
	for step := 0; step < in.Steps; step += stride {
		if err := r.turn(ctx, step); err != nil {
			return result, err
		}
		for _, p := range r.env.Cloud.Pools() {
			at := slices.Index(r.poolIDs, p.ID)
			result.Peaks[at] = max(result.Peaks[at], p.Count)
		}
		steps := min(stride, in.Steps-step)
		if waiter := r.waiter(); waiter != "" {
			result.Waiting, result.Waiter = result.Waiting+steps, waiter
		}
		in.Done(steps)
	}
	lives := make([]prices.Life, len(r.order))
	for i, name := range r.order {
		lives[i] = *r.lives[name]
	}
	// What went while the autoscaler settled is no part of a usual month.
	result.Bill = prices.BillOf(slices.DeleteFunc(lives, func(life prices.Life) bool { return life.To <= 0 }), in.Steps, past.Step)
	if err := r.hold(ctx, r.quietest(in.Steps)); err != nil {
		return result, err
	}
	result.Kept, err = r.kept(ctx)
	return result, err
}

// launch starts an autoscaler that has adopted every pool, in place of the one before.
func (r *run) launch(limits []nodegroup.Limits, consolidate bool) error {
	config := lke.Config{AdoptedPools: r.poolIDs, Pools: map[int]lke.PoolConfig{}}
	for i, id := range r.poolIDs {
		config.Pools[id] = lke.PoolConfig{Limits: limits[i]}
	}
	provider, err := r.env.Cloud.Provider(config)
	if err != nil {
		return err
	}
	r.env.Cluster.ResetInformers()
	r.idle = 0
	r.autoscaler, err = autoscaler.New(r.env.Cluster.Client(), provider, autoscaler.Options{
		Clock: r.env.Clock, Informers: r.env.Cluster.Informers(), Workers: 1,
		// A turn is too long to aim a drain at the end of a paid hour. The bill still counts every started hour.
		ScaleDown: autoscaler.ScaleDownOptions{IgnorePaidHour: true, DisableConsolidation: !consolidate},
	})
	return err
}

// hold keeps the load of one step until the autoscaler has settled.
func (r *run) hold(ctx context.Context, step int) error {
	for range settling {
		if err := r.turn(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) turn(ctx context.Context, step int) error {
	clock := r.env.Clock
	end := clock.Now().Add(turn)
	if r.idle++; r.scale(step) {
		r.idle = 0
	}
	for scan, busy := 0, r.idle <= settling; busy && scan < mostScans; scan++ {
		before := r.env.Cloud.Revision()
		r.env.Cluster.Step()
		if err := r.autoscaler.Scan(ctx); err != nil {
			return fmt.Errorf("replaying the autoscaler: %w", err)
		}
		if busy = r.env.Cloud.Revision() != before || r.draining(); busy {
			r.idle = 0
			r.record(clock.Now())
			clock.Step(tick)
		}
	}
	r.env.Cluster.Step()
	r.record(end)
	clock.SetTime(end)
	return ctx.Err()
}

// record notes that the present machines live until a time.
func (r *run) record(until time.Time) {
	stepOf := func(t time.Time) int { return int((t.Sub(r.start)+settling*turn)/past.Step) - settling*stride }
	for _, machine := range r.env.Cloud.Machines() {
		life := r.lives[machine.Name]
		if life == nil {
			life = &prices.Life{Price: r.prices[machine.PoolID], From: stepOf(machine.Created)}
			r.lives[machine.Name], r.order = life, append(r.order, machine.Name)
		}
		life.To = stepOf(until)
	}
}

func (r *run) draining() bool {
	return slices.ContainsFunc(r.env.Cluster.Nodes(), func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "ToBeDeletedByClusterAutoscaler" })
	})
}

// waiter returns the workload of a pod that has no node, or "".
func (r *run) waiter() string {
	for _, pod := range r.env.Cluster.Pods() {
		if owners := pod.OwnerReferences; pod.Spec.NodeName == "" && len(owners) > 0 && owners[0].Kind != inventory.DaemonSet {
			return pod.Namespace + "/" + owners[0].Name
		}
	}
	return ""
}

// scale gives each workload its replicas for the turn that begins at a step, and reports whether any changed.
func (r *run) scale(step int) (changed bool) {
	for _, each := range r.scaled {
		if want := each.at(step); want != *each.set.Spec.Replicas {
			each.set.Spec.Replicas, changed = &want, true
			r.env.Cluster.Add(each.set)
		}
	}
	return changed
}

// quietest returns the step that begins the turn with the fewest pods.
func (r *run) quietest(steps int) (best int) {
	fewest := int32(-1)
	for step := 0; step < steps; step += stride {
		var pods int32
		for _, each := range r.scaled {
			pods += each.at(step)
		}
		if fewest < 0 || pods <= fewest {
			best, fewest = step, pods
		}
	}
	return best
}
