// Package pool reads, creates, grows and deletes the node pools of one Linode Kubernetes
// Engine (LKE) cluster, and reads Linode's plans and prices.
//
// It wraps linodego so that a caller can act on its answers: a reply that is empty,
// cut off or inconsistent is an error, a create is never repeated once it may have
// taken effect, calls are paced below Linode's rate limits, and errors can be told
// apart with errors.Is.
package pool

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Spec is what a pool is ordered with.
type Spec struct {
	// Type is a Plan's ID, such as "g6-standard-2".
	Type string
	// Count is the number of nodes that the pool should have.
	Count  int
	Disks  []Disk
	Labels map[string]string
	Taints []corev1.Taint
	Tags   []string
	// FirewallID is 0 for none.
	FirewallID int
	// DiskEncryption is "enabled", "disabled", or empty for Linode's default.
	DiskEncryption string
	Isolation      Isolation
	// KubernetesVersion and UpdateStrategy are required on LKE Enterprise, and empty elsewhere.
	KubernetesVersion string
	UpdateStrategy    string
}

// Isolation keeps a pool's nodes off the public internet. It is fixed when the pool is made. The zero value is none.
type Isolation struct {
	NoPublicIPv4, NoPublicIPv6 bool
}

// Disk is an extra disk, taken from the plan's storage.
type Disk struct {
	SizeMiB int
	// Type is "raw" or "ext4".
	Type string
}

// Pool is a set of identical nodes.
type Pool struct {
	ID int
	Spec
	// Nodes may be shorter or longer than Count while LKE adds, removes or recycles nodes.
	Nodes []Node
	// Autoscaled means that LKE's own autoscaler sets Count.
	Autoscaled bool
	// Locked means that a resource lock forbids deleting the pool.
	Locked bool
}

// Node is one node of a pool, which may not have a machine yet.
type Node struct {
	ID string
	// LinodeID is 0 until a machine is assigned, and changes when the node is recycled.
	LinodeID int
	// Ready is the status that LKE reports, which may differ from the Node's Ready condition.
	Ready bool
}

// Cluster describes an LKE cluster.
type Cluster struct {
	ID                int
	Region            string
	KubernetesVersion string
	Enterprise        bool
}

// Linode is a machine.
type Linode struct {
	ID int
	// Created is when its first billed hour began.
	Created time.Time
}

// Plan is a type of Linode.
type Plan struct {
	ID string
	// Class is "standard", "dedicated", "gpu" and so on.
	Class     string
	CPUs      int
	GPUs      int
	MemoryMiB int
	DiskMiB   int
	// Price applies in the regions that RegionPrices lacks.
	Price        Price
	RegionPrices map[string]Price
}

// Price is in dollars. Every started hour is billed.
type Price struct {
	Hourly float64
	// Monthly caps a month's hours. It is 0 for a plan with no cap.
	Monthly float64
}

// PriceIn returns the plan's price in a region.
func (p Plan) PriceIn(region string) Price {
	if price, ok := p.RegionPrices[region]; ok {
		return price
	}
	return p.Price
}
