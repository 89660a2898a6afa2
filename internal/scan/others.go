package scan

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/replay"
	"github.com/trimtab-go/trimtab/kpi"
)

// mostPods is what LKE's largest cluster holds.
const mostPods = 500 * 110

// amount is cores and bytes.
type amount [2]float64

func (a *amount) add(b amount, times float64) { a[0], a[1] = a[0]+times*b[0], a[1]+times*b[1] }

func amountOf(list corev1.ResourceList) amount {
	return amount{float64(list.Cpu().MilliValue()) / 1000, float64(list.Memory().Value())}
}

// counted is what a pod adds to the history of requests, which has no init containers, sidecars or overhead.
func counted(spec *corev1.PodSpec) (sum amount) {
	for i := range spec.Containers {
		sum.add(amountOf(spec.Containers[i].Resources.Requests), 1)
	}
	return sum
}

// otherPods stands for what was requested in each step beyond the known workloads: by Jobs, rollouts and
// workloads that have gone. Today's nodes carried them, so leaving them out would count their nodes as a saving.
// They stay in the pool where they ran, which may be the only one that suits them.
func (s *scan) otherPods(known []replay.Load) (loads []replay.Load) {
	small := corev1.ResourceList{
		corev1.ResourceCPU: podsize.Quantity(corev1.ResourceCPU, 250), corev1.ResourceMemory: podsize.Quantity(corev1.ResourceMemory, 512*podsize.Mi),
	}
	cores := make([]float64, s.steps)
	for i, byStep := range s.unexplained(known) {
		var p *inventory.Pool
		var job corev1.ResourceList
		if i < len(s.cluster.Pools) {
			p, job = s.cluster.Pools[i], s.cluster.Pools[i].Job
		}
		jobs, rest := make([]int32, s.steps), make([]int32, s.steps)
		jobSize, smallSize := amountOf(job), amountOf(small)
		for step, left := range byStep {
			jobs[step] = whole(left, jobSize)
			left.add(jobSize, -float64(jobs[step]))
			rest[step] = int32(min(max(left[0]/smallSize[0], left[1]/smallSize[1], 0)+0.5, mostPods))
			cores[step] += float64(jobs[step])*jobSize[0] + float64(rest[step])*smallSize[0]
		}
		// The autoscaler knows a Job's pod by its restart policy, and waits for it.
		loads = append(loads, standIn("jobs", p, job, corev1.RestartPolicyNever, jobs), standIn("pods", p, small, corev1.RestartPolicyAlways, rest))
	}
	loads = slices.DeleteFunc(loads, func(load replay.Load) bool { return slices.Max(load.Replicas) == 0 })
	if len(loads) > 0 {
		s.Gaps.Add(gap.OtherPods, "Pods that have gone, such as those of Jobs, requested up to about %.3g cores. "+
			"They are replayed in their pool, as pods of its largest Job or of 250m and 512Mi.", slices.Max(cores))
	}
	return loads
}

// whole returns how many pods of a size an amount holds, to the nearest.
func whole(all, size amount) int32 {
	if size == (amount{}) {
		return 0
	}
	pods := float64(mostPods)
	for i := range size {
		if size[i] > 0 {
			pods = min(pods, all[i]/size[i])
		}
	}
	return int32(math.Round(pods))
}

func standIn(name string, p *inventory.Pool, requests corev1.ResourceList, policy corev1.RestartPolicy, replicas []int32) replay.Load {
	w := &inventory.Workload{Workload: kpi.Workload{Kind: inventory.Deployment, Namespace: "other", Name: name}}
	w.Template.Spec = corev1.PodSpec{RestartPolicy: policy, Containers: []corev1.Container{{Name: name, Resources: corev1.ResourceRequirements{Requests: requests}}}}
	return replay.Load{Workload: w, Replicas: replicas, Pool: p}
}

// unexplained returns the requests beyond the known workloads' for each pool and step. The last entry is for pools that have gone.
func (s *scan) unexplained(known []replay.Load) [][]amount {
	surplus := make([][]amount, len(s.cluster.Pools)+1)
	for i := range surplus {
		surplus[i] = make([]amount, s.steps)
	}
	of := func(node string) []amount {
		if at := slices.Index(s.cluster.Pools, s.cluster.PoolOf(node)); at >= 0 {
			return surplus[at]
		}
		return surplus[len(surplus)-1]
	}
	scraped := make([]bool, s.steps)
	for _, each := range s.history.Requests {
		if s.cluster.LeavesOut(each.Node) {
			continue
		}
		for step, byStep := 0, of(each.Node); step < s.steps; step++ {
			cores, hasCores := each.Cores.At(s.first + step)
			memory, hasMemory := each.Memory.At(s.first + step)
			byStep[step].add(amount{cores, memory}, 1)
			scraped[step] = scraped[step] || hasCores || hasMemory
		}
	}
	for i := range known {
		subtract(&known[i], of)
	}
	for step := range s.steps {
		if scraped[step] {
			offset(surplus, step)
			continue
		}
		for _, byStep := range surplus {
			if byStep[step] = (amount{}); step > 0 {
				byStep[step] = byStep[step-1]
			}
		}
	}
	return surplus
}

// subtract takes a workload's requests from the pools, as its present pods are shared among them.
func subtract(load *replay.Load, poolOf func(node string) []amount) {
	if load.Kind == inventory.DaemonSet {
		return
	}
	size, nodes := counted(&load.Template.Spec), []string{""}
	if len(load.Pods) > 0 {
		nodes = make([]string, len(load.Pods))
		for i, pod := range load.Pods {
			nodes[i] = pod.Spec.NodeName
		}
	}
	for _, node := range nodes {
		byStep := poolOf(node)
		for step := range byStep {
			if load.Replicas != nil {
				byStep[step].add(size, -float64(load.Replicas[step])/float64(len(nodes)))
			} else if node != "" {
				byStep[step].add(size, -1)
			}
		}
	}
}

// offset takes what one pool is short of from the surplus of the others, since known pods move between pools.
func offset(surplus [][]amount, step int) {
	for resource := range len(amount{}) {
		var all, over float64
		for _, byStep := range surplus {
			all, over = all+byStep[step][resource], over+max(byStep[step][resource], 0)
		}
		for _, byStep := range surplus {
			if value := &byStep[step][resource]; *value > 0 {
				*value *= max(all, 0) / over
			} else {
				*value = 0
			}
		}
	}
}
