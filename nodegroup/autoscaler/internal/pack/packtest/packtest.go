// Package packtest packs the pod mixes on which packing is measured.
package packtest

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/internal/testtools/podmix"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/pack"
)

// Options are podmix's types, with no maximum to speak of.
func Options() (options []pack.Option) {
	for _, t := range podmix.Types() {
		options = append(options, pack.Option{Group: t.Name, Max: 100_000, Template: nodegroup.Template{
			HourlyCost: t.HourlyCost,
			Labels:     map[string]string{corev1.LabelInstanceTypeStable: t.Name},
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(t.MilliCPU, resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(t.MiB<<20, resource.BinarySI),
				corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
			},
		}})
	}
	return options
}

// Cheapest packs the sizes into an empty cluster whose nodes each run podmix.Daemon.
func Cheapest(sizes []podmix.Size, options []pack.Option, limits pack.Limits) pack.Result {
	shapes := fit.NewShapes()
	batches := make([]fit.Batch, len(sizes))
	for i, size := range sizes {
		batches[i] = fit.Batch{Shape: shapes.Of(size.Pod()), Count: size.Count}
	}
	snapshot := fit.NewSnapshot(fit.Cluster{DaemonSets: []*fit.Shape{shapes.Of(podmix.Daemon.Pod())}})
	return pack.Cheapest(snapshot, batches, options, limits)
}
