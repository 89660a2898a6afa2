package lkefacts

// NodeLabels returns every label of a usable Node whose pool adds none. It has no zone.
func NodeLabels(name, poolID, plan, region string) map[string]string {
	labels := map[string]string{"kubernetes.io/hostname": name, "lke.linode.com/pool-id": poolID}
	set := func(value string, keys ...string) {
		for _, key := range keys {
			labels[key] = value
		}
	}
	set("linux", "kubernetes.io/os", "beta.kubernetes.io/os")
	set("amd64", "kubernetes.io/arch", "beta.kubernetes.io/arch")
	set(plan, "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
	set(region, "topology.kubernetes.io/region", "topology.linode.com/region", "failure-domain.beta.kubernetes.io/region")
	return labels
}

// Allocatable is what the kubelet of a g6-standard-2 with no extra disk reports, in cores, bytes and pods.
var Allocatable = map[string]int64{"cpu": 2, "memory": 3_919_624 << 10, "ephemeral-storage": 76_004_668_905, "pods": 110}

// Offer is a plan's size, and its price in dollars in July 2024.
type Offer struct {
	Class                          string
	CPUs, GPUs, MemoryGiB, DiskGiB int
	Monthly, Hourly                float64
	// HourlyInBrazil is the price in the region br-gru.
	HourlyInBrazil float64
}

// Offers holds the plans that the fake sells, by ID.
var Offers = map[string]Offer{
	"g6-standard-1":    {"standard", 1, 0, 2, 50, 12, 0.018, 0.025},
	"g6-standard-2":    {"standard", 2, 0, 4, 80, 24, 0.036, 0.05},
	"g6-standard-4":    {"standard", 4, 0, 8, 160, 48, 0.072, 0.101},
	"g6-standard-6":    {"standard", 6, 0, 16, 320, 96, 0.144, 0.202},
	"g6-standard-8":    {"standard", 8, 0, 32, 640, 192, 0.288, 0.403},
	"g6-dedicated-2":   {"dedicated", 2, 0, 4, 80, 36, 0.054, 0.076},
	"g6-dedicated-4":   {"dedicated", 4, 0, 8, 160, 72, 0.108, 0.151},
	"g7-premium-2":     {"premium", 2, 0, 4, 80, 43, 0.0645, 0.091},
	"g7-highmem-1":     {"highmem", 2, 0, 24, 20, 60, 0.09, 0.126},
	"g1-gpu-rtx6000-1": {"gpu", 8, 1, 32, 640, 1000, 1.5, 1.5},
}
