// Package autoscalerflags defines the node autoscaler's command-line flags, for
// every program that runs one. They keep the cluster-autoscaler's names and meanings.
package autoscalerflags

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

// systemPodTimeoutFlag is spelled as the cluster-autoscaler spells it.
const systemPodTimeoutFlag = "blocking-system-pod-distruption-timeout"

// Flags holds the values once the flag set has been parsed.
type Flags struct {
	// CloudConfig is the cloud-config's path, or empty.
	CloudConfig string
	// CheckConfig asks for [Flags.PrintConfig] and nothing else.
	CheckConfig bool

	options                          autoscaler.Options
	cloudProvider, expander          string
	scaleDown, consolidate, paidHour bool
	skipLocalStorage, skipSystemPods bool
	graceSeconds, priorityCutoff     int
}

// Register adds the flags to a set. Those that any controller has, such as
// --dry-run, --leader-elect and --namespace, are left to the caller.
func Register(set *flag.FlagSet) *Flags {
	f := &Flags{}
	o, down := &f.options, &f.options.ScaleDown
	set.StringVar(&f.CloudConfig, "cloud-config", "", "the cloud-config `file`, with the Linode token and the LKE cluster's id")
	set.BoolVar(&f.CheckConfig, "check-config", false, "print the resolved cloud-config as JSON, with the token hidden, and exit")
	set.StringVar(&f.cloudProvider, "cloud-provider", "linode", "only linode is supported")
	set.StringVar(&f.expander, "expander", "", "ignored: the cheapest mix of types is always chosen")
	set.Func("leader-elect-resource-name", "the `name` of the node autoscaler's Lease (default cluster-autoscaler)", f.setLeaseName)

	set.DurationVar(&o.ScanInterval, "scan-interval", 10*time.Second, "the longest time between scans")
	set.DurationVar(&o.MaxNodeProvisionTime, "max-node-provision-time", 15*time.Minute, "how long a new machine has to become a usable node before it is replaced")
	set.IntVar(&o.MaxNodesTotal, "max-nodes-total", 0, "the most nodes in the cluster, managed or not; 0 means no limit")
	set.Float64Var(&o.MaxHourlyCost, "max-hourly-cost", 0, "the most `dollars` an hour for all managed nodes; 0 means no limit")
	set.Float64Var(&o.MaxReservedCoresPerNamespace, "max-reserved-cores-per-namespace", 0, "the most CPU `cores` that the intents of one namespace may reserve together; 0 means no limit")
	set.BoolVar(&o.EnforceMinSize, "enforce-node-group-min-size", false, "raise groups to their minimum size even if no pod needs it")
	set.IntVar(&f.priorityCutoff, "expendable-pods-priority-cutoff", -10, "pods below this `priority` neither get nor keep a node")
	set.Func("startup-taint", "the `key` of a taint that nodes carry until they are usable, besides LKE's own; may repeat", addTaintKeys(&o.StartupTaints))
	set.Func("status-taint", "the `key` of a taint that closes a working node for a time, and that new nodes are not expected to have; may repeat", addTaintKeys(&o.StatusTaints))
	set.DurationVar(&o.NewPodScaleUpDelay, "new-pod-scale-up-delay", 0, "how old a waiting pod must be before a node is bought for it")
	registerBuffer(set, &o.Buffer)

	set.BoolVar(&f.scaleDown, "scale-down-enabled", true, "remove nodes that are not needed")
	set.BoolVar(&f.consolidate, "consolidation-enabled", true, "replace nodes when cheaper ones would hold their pods")
	set.BoolVar(&f.paidHour, "keep-paid-hour", true, "keep an unneeded node until the hour that is already billed is nearly over")
	down.UtilizationThreshold = set.Float64("scale-down-utilization-threshold", 0.8, "a node with this `share` of its CPU or memory requested, DaemonSets included, is not unneeded")
	down.UnneededTime = set.Duration("scale-down-unneeded-time", 10*time.Minute, "how long a node must be unneeded before it goes")
	down.UnreadyTime = set.Duration("scale-down-unready-time", 20*time.Minute, "how long an unready node must be unneeded before it goes")
	down.DelayAfterAdd = set.Duration("scale-down-delay-after-add", 10*time.Minute, "how long after a purchase no unneeded node goes")
	set.IntVar(&f.graceSeconds, "max-graceful-termination-sec", 600, "the most `seconds` that an evicted pod gets to shut down")
	set.BoolVar(&f.skipLocalStorage, "skip-nodes-with-local-storage", true, "keep nodes whose pods have disk-backed local storage")
	set.BoolVar(&f.skipSystemPods, "skip-nodes-with-system-pods", true, "keep nodes with a kube-system pod that has no disruption budget and no other ready replica, until the pod is as old as --"+systemPodTimeoutFlag)
	down.SystemPodTimeout = set.Duration(systemPodTimeoutFlag, time.Hour, "the age from which a kube-system pod no longer keeps its node")
	set.Func("disruption-window", "a `window` in which working nodes may be drained: cron schedule, duration and time zone, as in "+windowExample+"; may repeat", f.addWindow)
	set.IntVar(&o.Disruption.MaxNodes, "max-scale-down-parallelism", 0, "the most `nodes` that are drained at once, unless they are dead; 0 means ten or a tenth of the cluster, and all of a consolidation")
	down.MaxJobWait = set.Duration("max-job-wait", 2*time.Hour, "how long a node that could go waits for its running Jobs")
	return f
}

func addTaintKeys(keys *[]string) func(string) error {
	return func(value string) error {
		for key := range strings.SplitSeq(value, ",") {
			if key = strings.TrimSpace(key); key == "" || strings.ContainsAny(key, "=: ") {
				return errors.New("give only the taint's key, such as example.com/starting")
			}
			*keys = append(*keys, key)
		}
		return nil
	}
}

func (f *Flags) setLeaseName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return errors.New("it must be a name of lower-case letters, digits, hyphens and dots")
	}
	f.options.LeaseName = name
	return nil
}

// Options returns what the flags set, or an error that names every bad flag. The caller fills in the rest.
func (f *Flags) Options() (autoscaler.Options, error) {
	o := f.options
	down := &o.ScaleDown
	var problems []error
	require := func(ok bool, name string, value any, rule string) {
		if !ok {
			problems = append(problems, fmt.Errorf("--%s is %v; it must be %s", name, value, rule))
		}
	}
	require(f.cloudProvider == "linode", "cloud-provider", fmt.Sprintf("%q", f.cloudProvider), "linode")
	require(o.ScanInterval > 0, "scan-interval", o.ScanInterval, "above 0")
	require(o.MaxNodeProvisionTime > 0, "max-node-provision-time", o.MaxNodeProvisionTime, "above 0")
	require(o.MaxNodesTotal >= 0, "max-nodes-total", o.MaxNodesTotal, "0 or more")
	require(o.MaxHourlyCost >= 0 && !math.IsInf(o.MaxHourlyCost, 0), "max-hourly-cost", o.MaxHourlyCost, "a finite number, 0 or more")
	cores := o.MaxReservedCoresPerNamespace
	require(cores >= 0 && !math.IsInf(cores, 0), "max-reserved-cores-per-namespace", cores, "a finite number, 0 or more")
	require(int(int32(f.priorityCutoff)) == f.priorityCutoff, "expendable-pods-priority-cutoff", f.priorityCutoff, "a 32-bit integer")
	require(*down.UtilizationThreshold >= 0 && *down.UtilizationThreshold <= 1, "scale-down-utilization-threshold", *down.UtilizationThreshold, "from 0 to 1")
	require(*down.UnneededTime >= 0, "scale-down-unneeded-time", *down.UnneededTime, "0 or more")
	require(*down.UnreadyTime >= 0, "scale-down-unready-time", *down.UnreadyTime, "0 or more")
	require(*down.DelayAfterAdd >= 0, "scale-down-delay-after-add", *down.DelayAfterAdd, "0 or more")
	require(*down.SystemPodTimeout >= 0, systemPodTimeoutFlag, *down.SystemPodTimeout, "0 or more")
	require(*down.MaxJobWait >= 0, "max-job-wait", *down.MaxJobWait, "0 or more")
	require(o.NewPodScaleUpDelay >= 0, "new-pod-scale-up-delay", o.NewPodScaleUpDelay, "0 or more")
	require(o.Disruption.MaxNodes >= 0, "max-scale-down-parallelism", o.Disruption.MaxNodes, "0 or more")
	require(f.graceSeconds >= 0 && f.graceSeconds <= math.MaxInt32, "max-graceful-termination-sec", f.graceSeconds, "from 0 to 2147483647")

	o.ExpendablePriorityCutoff = new(int32(f.priorityCutoff))
	down.MaxGracefulTermination = new(time.Duration(f.graceSeconds) * time.Second)
	down.Disabled, down.DisableConsolidation, down.IgnorePaidHour = !f.scaleDown, !f.consolidate, !f.paidHour
	down.EvictLocalStorage, down.EvictSystemPods = !f.skipLocalStorage, !f.skipSystemPods
	return o, errors.Join(problems...)
}

// PrintConfig writes the resolved cloud-config as JSON, with the token hidden. It makes no request.
func (f *Flags) PrintConfig(w io.Writer) error {
	config, err := f.config()
	if err != nil {
		return err
	}
	for _, warning := range config.Warnings() {
		klog.Background().Info("Warning: check the cloud-config: " + warning)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(config)
}

// Provider reads the cloud-config and tries it on Linode. An outage there is no error.
func (f *Flags) Provider(ctx context.Context) (*lke.Provider, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	if f.expander != "" {
		klog.FromContext(ctx).Info("Ignoring --expander: the cheapest mix of types is always chosen", "expander", f.expander)
	}
	provider, err := lke.NewProvider(config, lke.Options{})
	if err != nil {
		return nil, err
	}
	return provider, provider.Verify(ctx)
}

func (f *Flags) config() (lke.Config, error) {
	if f.CloudConfig == "" {
		return lke.Config{}, errors.New("--cloud-config is required")
	}
	return lke.LoadConfig(f.CloudConfig)
}
