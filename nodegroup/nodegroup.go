// Package nodegroup defines what the node autoscaler needs of a cloud ([Provider]
// and [NodeGroup]) and what it offers to planners ([Capacity]).
//
// Package lke implements the first two for Linode, and package autoscaler the third.
package nodegroup

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Errors that callers of a NodeGroup branch on, with errors.Is. The wrapping error carries the cloud's own reason.
var (
	// ErrSoldOut means that the cloud has no machines of the group's type for now.
	ErrSoldOut = errors.New("sold out")
	// ErrOverQuota means that the account may have no more machines of any type.
	ErrOverQuota = errors.New("account limit reached")
	// ErrTooLarge means that growing would pass the group's maximum.
	ErrTooLarge = errors.New("the group would pass its maximum size")
	// ErrNotFound means that the instance belongs to another group, or to none.
	ErrNotFound = errors.New("no such instance in the group")
	// ErrSpared means that the instance was kept because deleting it is not safe.
	ErrSpared = errors.New("instance spared")
)

// Provider finds a cluster's node groups. It is safe for concurrent use.
type Provider interface {
	// Refresh reads the cloud. An error means that nothing is known, never that nothing exists.
	Refresh(ctx context.Context) (Inventory, error)
	// Identify returns the instance behind a node, as of the last Refresh and without I/O.
	// It may be an ignored one. It works on a node that is still registering.
	Identify(node *corev1.Node) (InstanceID, bool)
}

// Inventory is the result of one Refresh.
type Inventory struct {
	// Groups is sorted by ID.
	Groups []NodeGroup
	// Ignored lists what exists in the cluster but belongs to no group.
	Ignored []Ignored
	// StartupTaints are the keys of taints that the cloud puts on a node until it is usable.
	StartupTaints []string
}

// Ignored is a set of machines that the provider will not touch.
type Ignored struct {
	ID     InstanceID
	Nodes  int
	Reason string
}

// NodeGroup is a set of interchangeable nodes. It is safe for concurrent use. The
// methods without a context do no I/O: they reflect the last Refresh and every
// Grow and Remove since, even while the cloud's own lists lag behind.
type NodeGroup interface {
	ID() string
	Limits() Limits
	Template() Template
	// Instances is sorted from oldest to newest.
	Instances() []Instance

	// Grow orders n more instances and returns those that it made, even with an
	// error. It is not idempotent, but one call never makes more than n.
	Grow(ctx context.Context, n int) ([]Instance, error)

	// Remove deletes exactly these instances, without draining them, and goes on
	// after a failure. One that is already gone counts as removed. The caller
	// keeps the minimum size, so that it can replace a broken instance.
	Remove(ctx context.Context, ids ...InstanceID) error
}

// Limits are the inclusive bounds of a group's size.
type Limits struct{ Min, Max int }

// Template describes a new node of a group. Its maps and slices are shared: never modify them.
type Template struct {
	Capacity    corev1.ResourceList
	Allocatable corev1.ResourceList
	// Labels lacks those that differ between nodes, such as the host name.
	Labels map[string]string
	Taints []corev1.Taint
	// VolumeLimits is how many volumes a node can attach, by CSI driver.
	VolumeLimits map[string]int
	// HourlyCost is in dollars, at the cluster's regional price.
	HourlyCost float64
	// MonthlyCost caps what one node costs in a calendar month. It is 0 if there is no cap.
	MonthlyCost float64
}

// InstanceID identifies an instance for life, even if the machine behind it is replaced.
type InstanceID string

// InstanceState is the cloud's view of an instance, which may differ from its node's readiness.
type InstanceState string

// The states of an instance.
const (
	Creating InstanceState = "creating"
	Running  InstanceState = "running"
	Deleting InstanceState = "deleting"
)

// Instance is one machine of a group.
type Instance struct {
	ID InstanceID
	// ProviderID matches the node's spec.providerID. It is empty until the cloud has assigned a machine.
	ProviderID string
	State      InstanceState
	// Created is when billing of the present machine began or, until the cloud
	// says, when the provider first saw the instance without it.
	Created time.Time
}
