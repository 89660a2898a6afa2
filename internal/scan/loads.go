package scan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
	"github.com/trimtab-go/trimtab/internal/scan/replay"
	"github.com/trimtab-go/trimtab/kpi"
)

// Pods that are known only by their total are replayed as pods of this size.
const (
	otherCores  = 0.25
	otherMemory = 512 * podsize.Mi
)

// loads returns what the nodes must run for packing, for sizing and for scaling. The last two are nil if they change nothing.
func (s *scan) loads() (stages [3][]replay.Load) {
	hasTotals := s.history != nil && s.history.Cores != nil
	for _, w := range s.cluster.Workloads {
		load := replay.Load{Workload: w}
		if s.history != nil && s.history.Replicas[w.Workload] != nil {
			load.Replicas = s.history.Replicas[w.Workload][s.first:]
		}
		// A Job that runs now is in the totals, for as long as it ran.
		if w.Kind != inventory.Job || !hasTotals {
			stages[0] = append(stages[0], load)
		}
	}
	if hasTotals {
		stages[0] = append(stages[0], s.otherPods(stages[0]))
	}
	sized, scaled := slices.Clone(stages[0]), slices.Clone(stages[0])
	for _, each := range s.services {
		at := slices.IndexFunc(sized, func(load replay.Load) bool { return load.Workload == each.Workload })
		if each.Sized != nil && at >= 0 {
			sized[at].Sized, scaled[at].Sized, stages[1] = each.Sized, each.Sized, sized
		}
		if each.Replicas != nil {
			scaled[at].Replicas, stages[2] = each.Replicas[s.first:], scaled
		}
	}
	return stages
}

// otherPods stands for what was requested in each step beyond the known workloads: by Jobs, rollouts and
// workloads that have gone. Today's nodes carried them, so leaving them out would count their nodes as a saving.
func (s *scan) otherPods(known []replay.Load) replay.Load {
	cores, memory := make([]float64, s.steps), make([]float64, s.steps)
	for _, load := range known {
		podCores, podMemory := inventory.Requests(&load.Template.Spec)
		for step := 0; step < s.steps && load.Kind != inventory.DaemonSet; step++ {
			pods := float64(len(load.Pods))
			if load.Replicas != nil {
				pods = float64(load.Replicas[step])
			}
			cores[step], memory[step] = cores[step]+pods*podCores, memory[step]+pods*podMemory
		}
	}
	// LKE's largest cluster holds no more.
	const mostPods = 500 * 110
	replicas := make([]int32, s.steps)
	for step := range replicas {
		allCores, scraped := s.history.Cores.At(s.first + step)
		allMemory, _ := s.history.Memory.At(s.first + step)
		if replicas[step] = replicas[max(step-1, 0)]; scraped {
			replicas[step] = int32(min(max((allCores-cores[step])/otherCores, (allMemory-memory[step])/otherMemory, 0)+0.5, mostPods))
		}
	}
	if most := slices.Max(replicas); most > 0 {
		s.Gaps.Add(gap.OtherPods, "Pods that have gone, such as those of Jobs, requested up to about %.3g cores. They are replayed as pods of 250m and 512Mi.", otherCores*float64(most))
	}
	w := &inventory.Workload{Workload: kpi.Workload{Kind: inventory.Deployment, Namespace: "other", Name: "pods"}}
	w.Template.Spec.Containers = []corev1.Container{{Name: "other", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: podsize.Quantity(corev1.ResourceCPU, 1000*otherCores), corev1.ResourceMemory: podsize.Quantity(corev1.ResourceMemory, otherMemory),
	}}}}
	return replay.Load{Workload: w, Replicas: replicas}
}
