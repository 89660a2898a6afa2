package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/internal/input/cronwindow"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// Settings are the autoscaler's options, with their defaults filled in.
type Settings struct {
	DryRun            bool
	ScanInterval      time.Duration
	ProvisionTime     time.Duration
	MaxNodes          int     // 0 is no limit
	MaxHourlyCost     float64 // 0 is no limit
	NamespaceMilliCPU int64   // what one namespace may reserve; 0 is no limit
	EnforceMinSize    bool
	StartupTaints     []string
	StatusTaints      []string
	NewPodDelay       time.Duration
	ExpendableCutoff  int32
	Buffer            fit.Batch // the pods to keep room free for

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
	SystemPodTimeout  time.Duration
	Windows           cronwindow.Set // empty is always
	MaxParallel       int            // 0 is the default
	JobWait           time.Duration
}

// Input is all that one scan has read from Kubernetes and the cloud.
type Input struct {
	Settings
	Now time.Time

	GroupInfos         []GroupInfo
	Ignored            []nodegroup.Ignored
	CloudStartupTaints []string
	// CloudUnreachable means that the three fields above are from an earlier scan.
	CloudUnreachable bool
	// Paused means that the operator has stopped all changes.
	Paused bool

	// NodeInfos are sorted by name.
	NodeInfos []NodeInfo
	Pods      *census.Census
	Shapes    *fit.Shapes
	// Scheduling is what the scheduler reads besides nodes and pods.
	Scheduling fit.Cluster
	// DaemonSets identifies each of Scheduling.DaemonSets.
	DaemonSets []types.UID
	Budgets    []Budget
	// HasVolumes reports whether any volume is still attached to a node.
	HasVolumes func(node string) bool
	// WasEvicted reports whether a pod has been evicted, although Pods may not show it yet.
	WasEvicted    func(*corev1.Pod) bool
	LoadBalancers LoadBalancers
	// Advise asks the user's policy about a working node. It may be nil.
	Advise func(*Node) Advice
}

// GroupInfo is a node group as the provider reports it.
type GroupInfo struct {
	ID        string
	Limits    nodegroup.Limits
	Template  nodegroup.Template
	Instances []nodegroup.Instance
	// SharedID, if set, is common to the groups that together must keep SharedMin nodes.
	SharedID  string
	SharedMin int
	// Rank is lower for a group that the user's policy would buy from sooner.
	Rank int
}

// NodeInfo is a Kubernetes node and the instance that the provider says is behind it, if any.
type NodeInfo struct {
	Object   *corev1.Node
	Instance nodegroup.InstanceID
}
