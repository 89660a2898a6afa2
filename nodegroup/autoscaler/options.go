package autoscaler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
)

// maxCores is above what any cluster has, and keeps sums of millicores from overflowing.
const maxCores = 1e9

// Options configure an Autoscaler. The zero value gives the defaults. Where zero
// is itself a useful setting the field is a pointer, and nil gives the default.
type Options struct {
	// ScanInterval is the longest time between scans. The default is 10 seconds.
	ScanInterval time.Duration
	// MaxNodeProvisionTime is how long a new machine has to become a usable node
	// before it is replaced. The default is 15 minutes.
	MaxNodeProvisionTime time.Duration
	// MaxNodesTotal caps the cluster's nodes, managed or not. Zero means no cap.
	MaxNodesTotal int
	// MaxHourlyCost caps the dollars an hour of all managed nodes. Zero means no cap.
	MaxHourlyCost float64
	// MaxReservedCoresPerNamespace caps the CPU that the reservations of one namespace hold together.
	// They share it by priority. It does not limit pods that have no reservation. Zero means no cap.
	MaxReservedCoresPerNamespace float64
	// EnforceMinSize raises groups to their minimum size even if no pod needs it.
	EnforceMinSize bool
	// StartupTaints are keys of taints that a node carries until it is usable, besides the provider's own.
	StartupTaints []string
	// StatusTaints are keys of taints that close a working node for a time. New nodes are not expected to have them.
	StatusTaints []string
	// NewPodScaleUpDelay is how old a waiting pod must be before a node is bought for it. Its annotation may ask for longer.
	NewPodScaleUpDelay time.Duration
	// ExpendablePriorityCutoff is the priority below which a pod neither gets nor keeps a node. The default is -10.
	ExpendablePriorityCutoff *int32

	// Buffer is the room to keep free for new pods.
	Buffer BufferOptions
	// ScaleDown says when nodes are removed.
	ScaleDown ScaleDownOptions
	// Disruption limits when working nodes are drained, and how many at once.
	Disruption DisruptionOptions
	// Policy vetoes and ranks removals, and ranks the groups to buy from.
	Policy Policy

	// DryRun decides and logs, but writes nothing anywhere and takes no Lease.
	DryRun bool
	// DisableLeaderElection makes Start act without holding the Lease.
	DisableLeaderElection bool
	// LeaseName names the Lease. The default, cluster-autoscaler, is upstream's, so that the two never act at once.
	LeaseName string
	// Namespace holds the Lease, the status and the reservations. The default is kube-system.
	Namespace string
	// Workers is how many writes may be in flight at once. The default is 8. With 1, a scan is deterministic.
	Workers int

	// Clock defaults to the real one.
	Clock clock.WithTicker
	// Informers lets the autoscaler share caches with the rest of a program. It
	// must cover all namespaces. By default the autoscaler makes its own.
	Informers informers.SharedInformerFactory
	// Registerer receives the metrics. By default they are not published.
	Registerer prometheus.Registerer
	// Recorder receives the Events. By default Start sends them to the cluster.
	Recorder record.EventRecorder
}

// ScaleDownOptions say when nodes are removed. The zero value gives the defaults.
type ScaleDownOptions struct {
	// Disabled keeps every node that has joined the cluster.
	Disabled bool
	// DisableConsolidation never buys cheaper nodes to replace dearer ones.
	DisableConsolidation bool
	// IgnorePaidHour removes an unneeded node at once, not as its paid hour ends.
	IgnorePaidHour bool
	// UtilizationThreshold is the share of a node's CPU or memory, DaemonSets
	// included, from which it is kept without asking where its pods could go. The default is 0.8.
	UtilizationThreshold *float64
	// UnneededTime is how long a node must be unneeded before it goes. The default is 10 minutes.
	UnneededTime *time.Duration
	// UnreadyTime is the same for a node that is not ready. The default is 20 minutes.
	UnreadyTime *time.Duration
	// DelayAfterAdd is how long after a purchase no unneeded node goes. The default is 10 minutes.
	DelayAfterAdd *time.Duration
	// MaxGracefulTermination caps the grace period of an evicted pod. The default is 10 minutes.
	MaxGracefulTermination *time.Duration
	// EvictLocalStorage lets pods with disk-backed local storage be evicted.
	EvictLocalStorage bool
	// EvictSystemPods lets kube-system pods be evicted even with no budget and no other ready replica.
	EvictSystemPods bool
	// SystemPodTimeout is the age from which such a pod is evicted anyway, if a controller will replace it. The default is an hour.
	SystemPodTimeout *time.Duration
	// MaxJobWait is how long a node that could go waits for its running Jobs. No Job's pod is
	// evicted before it has run that long either. The default is 2 hours.
	MaxJobWait *time.Duration
}

// withDefaults fills in every unset field but Informers, Registerer and Recorder.
func (o Options) withDefaults() Options {
	o.ScanInterval = cmp.Or(o.ScanInterval, 10*time.Second)
	o.MaxNodeProvisionTime = cmp.Or(o.MaxNodeProvisionTime, 15*time.Minute)
	o.ExpendablePriorityCutoff = cmp.Or(o.ExpendablePriorityCutoff, ptr.To[int32](-10))
	o.Namespace = cmp.Or(o.Namespace, "kube-system")
	o.LeaseName = cmp.Or(o.LeaseName, "cluster-autoscaler")
	o.Workers = cmp.Or(o.Workers, 8)
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	down := &o.ScaleDown
	down.UtilizationThreshold = cmp.Or(down.UtilizationThreshold, ptr.To(0.8))
	down.UnneededTime = cmp.Or(down.UnneededTime, ptr.To(10*time.Minute))
	down.UnreadyTime = cmp.Or(down.UnreadyTime, ptr.To(20*time.Minute))
	down.DelayAfterAdd = cmp.Or(down.DelayAfterAdd, ptr.To(10*time.Minute))
	down.MaxGracefulTermination = cmp.Or(down.MaxGracefulTermination, ptr.To(10*time.Minute))
	down.SystemPodTimeout = cmp.Or(down.SystemPodTimeout, ptr.To(time.Hour))
	down.MaxJobWait = cmp.Or(down.MaxJobWait, ptr.To(2*time.Hour))
	return o
}

func (o Options) settings() cluster.Settings {
	down := o.ScaleDown
	windows, _ := o.Disruption.parse() // validate reports the problems.
	return cluster.Settings{
		DryRun:            o.DryRun,
		ScanInterval:      o.ScanInterval,
		ProvisionTime:     o.MaxNodeProvisionTime,
		MaxNodes:          o.MaxNodesTotal,
		MaxHourlyCost:     o.MaxHourlyCost,
		NamespaceMilliCPU: int64(math.Ceil(min(o.MaxReservedCoresPerNamespace, maxCores) * 1000)),
		EnforceMinSize:    o.EnforceMinSize,
		StartupTaints:     slices.Clone(o.StartupTaints),
		StatusTaints:      slices.Clone(o.StatusTaints),
		NewPodDelay:       o.NewPodScaleUpDelay,
		ExpendableCutoff:  *o.ExpendablePriorityCutoff,
		ScaleDown:         !down.Disabled,
		Consolidate:       !down.Disabled && !down.DisableConsolidation,
		KeepPaidHour:      !down.IgnorePaidHour,
		Threshold:         *down.UtilizationThreshold,
		UnneededTime:      *down.UnneededTime,
		UnreadyTime:       *down.UnreadyTime,
		DelayAfterAdd:     *down.DelayAfterAdd,
		MaxGrace:          *down.MaxGracefulTermination,
		EvictLocalStorage: down.EvictLocalStorage,
		EvictSystemPods:   down.EvictSystemPods,
		SystemPodTimeout:  *down.SystemPodTimeout,
		Windows:           windows,
		MaxParallel:       o.Disruption.MaxNodes,
		JobWait:           *down.MaxJobWait,
	}
}

// validate lists every problem of options that have their defaults.
func (o Options) validate() error {
	_, disruption := o.Disruption.parse()
	problems := multierror.Append(nil, disruption...)
	for _, field := range []struct {
		name  string
		value time.Duration
	}{
		{"ScanInterval", o.ScanInterval},
		{"MaxNodeProvisionTime", o.MaxNodeProvisionTime},
		{"ScaleDown.UnneededTime", *o.ScaleDown.UnneededTime},
		{"ScaleDown.UnreadyTime", *o.ScaleDown.UnreadyTime},
		{"ScaleDown.DelayAfterAdd", *o.ScaleDown.DelayAfterAdd},
		{"ScaleDown.MaxGracefulTermination", *o.ScaleDown.MaxGracefulTermination},
		{"ScaleDown.SystemPodTimeout", *o.ScaleDown.SystemPodTimeout},
		{"ScaleDown.MaxJobWait", *o.ScaleDown.MaxJobWait},
		{"NewPodScaleUpDelay", o.NewPodScaleUpDelay},
	} {
		if field.value < 0 {
			problems = multierror.Append(problems, fmt.Errorf("%s is %v; it cannot be negative", field.name, field.value))
		}
	}
	if o.MaxNodesTotal < 0 {
		problems = multierror.Append(problems, fmt.Errorf("MaxNodesTotal is %d; it cannot be negative", o.MaxNodesTotal))
	}
	if faults := validation.IsDNS1123Subdomain(o.LeaseName); len(faults) > 0 {
		problems = multierror.Append(problems, fmt.Errorf("LeaseName is %q: %s", o.LeaseName, strings.Join(faults, "; ")))
	}
	if o.Workers < 0 {
		problems = multierror.Append(problems, fmt.Errorf("the number of Workers is %d; it cannot be negative", o.Workers))
	}
	if !(o.MaxHourlyCost >= 0) || math.IsInf(o.MaxHourlyCost, 0) {
		problems = multierror.Append(problems, fmt.Errorf("MaxHourlyCost is %v; it must be a finite number, 0 or more", o.MaxHourlyCost))
	}
	if cores := o.MaxReservedCoresPerNamespace; !(cores >= 0) || math.IsInf(cores, 0) {
		problems = multierror.Append(problems, fmt.Errorf("MaxReservedCoresPerNamespace is %v; it must be a finite number, 0 or more", cores))
	}
	if threshold := *o.ScaleDown.UtilizationThreshold; !(threshold >= 0 && threshold <= 1) {
		problems = multierror.Append(problems, fmt.Errorf("ScaleDown.UtilizationThreshold is %v; it must be from 0 to 1", threshold))
	}
	return multierror.Append(problems, o.Buffer.validate()).ErrorOrNil()
}
