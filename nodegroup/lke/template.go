package lke

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	poolIDLabel  = "lke.linode.com/pool-id"
	regionLabel  = "topology.linode.com/region"
	volumeDriver = "linodebs.csi.linode.com"
	gpuResource  = "nvidia.com/gpu"

	// The shares of a plan's memory and disk that the kubelet reports, rounded down
	// from real nodes so that a pod that fits the template fits the node.
	memoryShare = 0.9589
	diskShare   = 0.98
	// The kubelet's eviction thresholds, which are all that LKE reserves.
	reservedMemory    = 100 << 20
	reservedDiskShare = 0.1
	podsPerNode       = 110
)

// startupTaints stay on a node until the cloud controller and LKE have each finished with it.
var startupTaints = []string{"node.cloudprovider.kubernetes.io/uninitialized", "lke.linode.com/labels-taints"}

// newPoolSpec returns the spec of a group's next pool. Each setting comes from the config
// if it is given there, and otherwise from the source pool.
func newPoolSpec(linodeType string, config GroupConfig, source pool.Spec, ownerTag string) pool.Spec {
	spec := pool.Spec{
		Type:           linodeType,
		Count:          1,
		Disks:          firstNonEmpty(config.Disks, source.Disks),
		Labels:         config.Labels,
		Taints:         firstNonEmpty(config.Taints, source.Taints),
		Tags:           inheritedTags(firstNonEmpty(config.Tags, source.Tags), ownerTag),
		FirewallID:     cmp.Or(config.FirewallID, source.FirewallID),
		DiskEncryption: source.DiskEncryption,
		Isolation:      source.Isolation,
		UpdateStrategy: source.UpdateStrategy,
	}
	if len(spec.Labels) == 0 {
		spec.Labels = source.Labels
	}
	return spec
}

func firstNonEmpty[T any](a, b []T) []T {
	if len(a) > 0 {
		return a
	}
	return b
}

func newTemplate(plan pool.Plan, region string, spec pool.Spec, extra corev1.ResourceList) nodegroup.Template {
	diskMiB := plan.DiskMiB
	for _, disk := range spec.Disks {
		diskMiB = max(diskMiB-disk.SizeMiB, 0)
	}
	memory, storage := shareOf(plan.MemoryMiB, memoryShare), shareOf(diskMiB, diskShare)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(plan.CPUs), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(storage, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(podsPerNode, resource.DecimalSI),
	}
	if plan.GPUs > 0 {
		capacity[gpuResource] = *resource.NewQuantity(int64(plan.GPUs), resource.DecimalSI)
	}
	maps.Copy(capacity, extra)
	allocatable := capacity.DeepCopy()
	allocatable[corev1.ResourceMemory] = *resource.NewQuantity(max(memory-reservedMemory, 0), resource.BinarySI)
	allocatable[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(int64(float64(storage)*(1-reservedDiskShare)), resource.DecimalSI)

	labels := map[string]string{
		corev1.LabelArchStable:              "amd64",
		"beta.kubernetes.io/arch":           "amd64",
		corev1.LabelOSStable:                "linux",
		"beta.kubernetes.io/os":             "linux",
		corev1.LabelInstanceTypeStable:      plan.ID,
		corev1.LabelInstanceType:            plan.ID,
		corev1.LabelTopologyRegion:          region,
		corev1.LabelFailureDomainBetaRegion: region,
		regionLabel:                         region,
	}
	maps.Copy(labels, spec.Labels)
	return nodegroup.Template{
		Capacity:     capacity,
		Allocatable:  allocatable,
		Labels:       labels,
		Taints:       spec.Taints,
		VolumeLimits: map[string]int{volumeDriver: volumeLimit(plan, len(spec.Disks))},
		HourlyCost:   plan.PriceIn(region).Hourly,
		MonthlyCost:  plan.PriceIn(region).Monthly,
	}
}

// shareOf returns bytes, in whole KiB as the kubelet reports them.
func shareOf(mebibytes int, share float64) int64 {
	return int64(float64(mebibytes)*1024*share) << 10
}

// volumeLimit is how many volumes a node can attach. A Linode has one device slot for each GiB
// of memory, from 8 to 64, and its own disks take some of them.
func volumeLimit(plan pool.Plan, extraDisks int) int {
	slots := min(max(plan.MemoryMiB>>10, 8), 64)
	return max(slots-1-extraDisks, 0)
}
