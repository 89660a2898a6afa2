package baseline

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/internal/sim/service"
	"github.com/trimtab-go/trimtab/internal/sim/world"
)

// layout is one node type filled with pods of one size.
type layout struct {
	nodeType            world.NodeType
	podCPU, podsPerNode int
}

// layouts lists, for each number of pods that a node can hold, the largest such pods.
func layouts() (all []layout) {
	for _, nodeType := range world.NodeTypes() {
		for pods := 1; pods <= nodeType.Fits(world.MinCPU); pods++ {
			all = append(all, layout{nodeType, min((nodeType.CPU-world.DaemonCPU)/pods, world.MaxCPU), pods})
		}
	}
	return all
}

// schedule is the nodes that a layout has paid for in each step, and its bill by then.
type schedule struct {
	layout
	nodes []int
	bills []float64
	// feasible is false if the layout cannot meet the objective at some step.
	feasible bool
}

// clairvoyant picks the cheapest layout for a world of one service, then serves the requests on every node that it has paid for.
func clairvoyant(ctx context.Context, w *world.World, progress func(int)) (world.Result, error) {
	var best schedule
	for _, each := range layouts() {
		if err := ctx.Err(); err != nil {
			return world.Result{}, err
		}
		if s := each.plan(w); s.feasible && (!best.feasible || s.cost(w) < best.cost(w)) {
			best = s
		}
	}
	if !best.feasible {
		return world.Result{}, fmt.Errorf("%s: no pod size and node type can meet an objective of %v with this service and peak", Clairvoyant, w.Services[0].Objective)
	}
	run := w.NewRun()
	var pods []*world.Pod
	for step, nodes := range best.nodes {
		if err := ctx.Err(); err != nil {
			return world.Result{}, err
		}
		for len(pods) < nodes*best.podsPerNode {
			pods = append(pods, &world.Pod{Request: best.podCPU})
		}
		pods = pods[:nodes*best.podsPerNode]
		run.Serve(world.Fleet{Ready: [][]*world.Pod{pods}, Nodes: nodes, Bill: best.bills[step]})
		progress(run.Step())
	}
	return run.Result(string(Clairvoyant), fmt.Sprintf("%d × %dm on each %s", best.podsPerNode, best.podCPU, best.nodeType.Name)), nil
}

func (s schedule) cost(w *world.World) float64 { return s.bills[len(s.bills)-1] - s.bills[w.WarmUp-1] }

// plan starts a node's hour only at the step that needs it, which is the cheapest way to cover the need.
func (l layout) plan(w *world.World) schedule {
	web := &w.Services[0]
	s := schedule{layout: l, nodes: make([]int, w.Steps()), bills: make([]float64, w.Steps()), feasible: true}
	var started [time.Hour / world.Step]int
	var paid, hours int
	var capacity, waived float64
	// made has the step at which each node was made. The newest go first, so that the others reach their monthly cap.
	var made []int
	for step, rate := range web.Rates {
		if step == 0 || web.CPUTime(step) != web.CPUTime(step-1) {
			capacity = podCapacity(w, web.CPUTime(step), l.podCPU)
		}
		if rate >= capacity*float64(world.MaxGroupSize*l.podsPerNode) {
			return schedule{}
		}
		pods := max(world.MinReplicas, int(math.Ceil(rate/capacity)))
		slot := &started[step%len(started)]
		paid -= *slot
		*slot = max(0, (pods+l.podsPerNode-1)/l.podsPerNode-paid)
		paid += *slot
		hours += *slot
		made = append(made[:min(len(made), paid)], slices.Repeat([]int{step}, max(paid-len(made), 0))...)
		for _, first := range made {
			if (step-first)%len(started) == 0 {
				waived += w.Waived(l.nodeType, time.Duration(first)*world.Step, time.Duration(step)*world.Step)
			}
		}
		s.nodes[step], s.bills[step] = paid, float64(hours)*l.nodeType.HourlyCost-waived
	}
	return s
}

// podCapacity finds by bisection the highest steady rate at which one pod meets the
// objective. It leaves out a shared bottleneck, which no number of pods can help.
func podCapacity(w *world.World, cpuTime time.Duration, podCPU int) float64 {
	const rounds, requests = 11, 400_000
	shape := service.Shape{CPUTime: cpuTime, Workers: w.Services[0].Shape.Workers}
	cores := float64(podCPU) / 1000
	low, high := 0.0, cores/cpuTime.Seconds()
	for range rounds {
		rate := (low + high) / 2
		length := time.Duration(min(requests/rate, 1e9) * float64(time.Second))
		measured := service.New(shape, w.Services[0].Objective, w.Seed).Serve([]*service.Pod{{Cores: cores}}, rate, length)
		if float64(measured.Bad) <= world.BadShare*float64(measured.Requests) {
			low = rate
		} else {
			high = rate
		}
	}
	return low
}
