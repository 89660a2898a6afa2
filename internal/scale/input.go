package scale

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Settings are the autoscaler's options, with their defaults filled in.
type Settings struct {
	ScanInterval      time.Duration
	ProvisionTime     time.Duration
	MaxNodes          int     // 0 is no limit
	MaxHourlyCost     float64 // 0 is no limit
	NamespaceMilliCPU int64   // what one namespace may reserve; 0 is no limit
	EnforceMinSize    bool
	StartupTaints     []string
	ExpendableCutoff  int32

	ScaleDown         bool
	Consolidate       bool
	KeepPaidHour      bool
	Threshold         float64
	UnneededTime      time.Duration
	UnreadyTime       time.Duration
	DelayAfterAdd     time.Duration
	MaxGrace          time.Duration
	EvictLocalStorage bool
	EvictSystemPods   bool
}

// Input is all that one scan knows of the cluster and the cloud.
type Input struct {
	Settings
	Now time.Time

	Groups             []Group
	Ignored            []nodegroup.Ignored
	CloudStartupTaints []string
	// CloudUnreachable means that the three fields above are from an earlier scan.
	CloudUnreachable bool

	// Nodes are sorted by name.
	Nodes   []Node
	Pods    *census.Census
	Shapes  *fit.Shapes
	Cluster fit.Cluster
	// DaemonSets identifies each of Cluster.DaemonSets.
	DaemonSets []types.UID
	Budgets    []Budget
	// HasVolumes reports whether any volume is still attached to a node.
	HasVolumes func(node string) bool

	// Reservations are sorted from the highest priority down.
	Reservations []*Reservation
	// UnreadReservation names a stored reservation of a newer version, if there is one.
	// As it may need any node, no working node is removed.
	UnreadReservation string
}

// Group is a node group at one moment.
type Group struct {
	ID        string
	Limits    nodegroup.Limits
	Template  nodegroup.Template
	Instances []nodegroup.Instance
}

// Node is a Kubernetes node and the instance that the provider says is behind it, if any.
type Node struct {
	Object   *corev1.Node
	Instance nodegroup.InstanceID
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Name is namespace/name.
	Name     string
	Selector census.Selector
	// Allowed is how many ready pods may be evicted now.
	Allowed int
	// UnreadyMayGo is true if evicting a pod that is not ready takes nothing from Allowed.
	UnreadyMayGo bool
}

// Workload is a parsed nodegroup.Demand.
type Workload struct {
	Owner    string
	Selector census.Selector
	Template *fit.Shape
	// Containers are the template's, of every kind.
	Containers []Container
}

// Container is what a container of a template requests.
type Container struct {
	Name             string
	MilliCPU, Memory int64
}

// NewContainer takes a limit for a missing request, as the API server does.
func NewContainer(c *corev1.Container) Container {
	requests, limits := fit.ResourcesOf(c.Resources.Requests), fit.ResourcesOf(c.Resources.Limits)
	return Container{c.Name, cmp.Or(requests.MilliCPU, limits.MilliCPU), cmp.Or(requests.Memory, limits.Memory)}
}

// Reservation is a parsed nodegroup.Reservation.
type Reservation struct {
	Workload
	nodegroup.Claim
	Priority float64
	MinPods  int
}
