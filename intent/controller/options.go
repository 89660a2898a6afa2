package controller

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/cluster"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner"
)

// Options configure a Controller. The zero value gives the defaults.
type Options struct {
	// Interval is the longest time between an intent's passes. The default is 15 seconds.
	Interval time.Duration
	// Settle is how long an action needs to show in the KPIs. It is also how long
	// nothing shrinks after an objective was unknown. By default each intent has its
	// own: the longest range of its queries, and at least 60 seconds.
	Settle time.Duration
	// Limits are the defaults of an intent's spec.limits, and the bounds that it
	// cannot pass. Each zero field has its own default: 1 to 128 replicas, of 100m to 4 CPUs.
	Limits intent.Limits
	// MaxMemory is the most, in bytes, to which sizing may raise a container's memory. The default is 8Gi.
	MaxMemory int64
	// KPI holds the operator's queries, allowed endpoints and telemetry.
	KPI kpi.Config

	// Planners are those that an intent may choose by name, in spec.planner. An intent that
	// names none gets the one that New was given. Each name must be a DNS label.
	Planners map[string]planner.Planner

	// AllowCrossNamespace lets an intent target a workload in another namespace.
	AllowCrossNamespace bool
	// WatchNamespace and Selector choose the intents to serve; by default, all. Each
	// choice has its own Lease, so controllers whose choices do not overlap can share a cluster.
	WatchNamespace string
	Selector       labels.Selector

	// Webhook has new pods start at the sizes that spec.sizing has chosen. By default there is none.
	Webhook Webhook

	// DryRun measures, plans, logs and traces, but writes nothing and takes no Lease.
	DryRun bool
	// DisableLeaderElection makes Start act without holding the Lease.
	DisableLeaderElection bool
	// DisableDecisionRecord stores no ConfigMap of each intent's decisions. They are still logged.
	DisableDecisionRecord bool
	// Namespace holds the Lease, the decisions and what the planner has learned. The default is kube-system.
	Namespace string
	// Workers is how many passes Start runs at once. Intents whose passes take over
	// a second share as many more. The default is 16. Step runs one at a time.
	Workers int

	// Tracer records each pass. By default nothing does.
	Tracer Tracer
	// Dynamic lets Start watch VerticalPodAutoscalers. Without it, one is noticed
	// only by the annotation that it leaves on the pods that it has changed.
	// It also reads the gateways' routes, which are otherwise taken to be named as their Services.
	Dynamic dynamic.Interface
	// Clock defaults to the real one.
	Clock clock.WithTicker
	// Informers lets the controller share caches with the rest of a program. It must
	// cover the namespaces of the workloads. By default the controller makes its own.
	Informers informers.SharedInformerFactory
	// Registerer receives the metrics. By default they are not published. With WatchNamespace or
	// Selector they have the labels watch_namespace and selector, so such controllers can share one.
	Registerer prometheus.Registerer
	// Recorder receives the Events. By default Start sends them to the cluster.
	Recorder record.EventRecorder
}

func (o Options) withDefaults() Options {
	o.Interval = cmp.Or(o.Interval, 15*time.Second)
	o.Settle = cmp.Or(o.Settle, time.Minute)
	o.Limits = intent.Limits{
		MinReplicas: cmp.Or(o.Limits.MinReplicas, 1),
		MaxReplicas: cmp.Or(o.Limits.MaxReplicas, 128),
		MinCPU:      cmp.Or(o.Limits.MinCPU, podsize.DefaultMinCPU),
		MaxCPU:      cmp.Or(o.Limits.MaxCPU, podsize.DefaultMaxCPU),
	}
	o.MaxMemory = cmp.Or(o.MaxMemory, podsize.DefaultMaxMemory)
	o.Namespace = cmp.Or(o.Namespace, "kube-system")
	o.Workers = cmp.Or(o.Workers, 16)
	if o.Selector == nil {
		o.Selector = labels.Everything()
	}
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	if o.Registerer != nil && !o.servesAll() {
		o.Registerer = prometheus.WrapRegistererWith(prometheus.Labels{"watch_namespace": o.WatchNamespace, "selector": o.Selector.String()}, o.Registerer)
	}
	return o
}

// validate lists every problem of options that have their defaults.
func (o Options) validate() error {
	var problems *multierror.Error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = multierror.Append(problems, fmt.Errorf(format, args...))
		}
	}
	require(o.Interval > 0, "the interval is %v; it must be positive", o.Interval)
	require(o.Settle > 0, "the settling time is %v; it must be positive", o.Settle)
	require(o.Workers > 0, "the number of workers is %d; it must be positive", o.Workers)
	limits := o.Limits
	require(limits.MinReplicas > 0, "the minimum of %d replicas must be positive", limits.MinReplicas)
	require(limits.MinCPU > 0, "the minimum CPU of %v must be positive", limits.MinCPU)
	require(limits.MinReplicas <= limits.MaxReplicas,
		"the minimum of %d replicas is above the maximum of %d", limits.MinReplicas, limits.MaxReplicas)
	require(limits.MinCPU <= limits.MaxCPU, "the minimum CPU of %v is above the maximum of %v", limits.MinCPU, limits.MaxCPU)
	require(o.MaxMemory >= 4<<20, "the maximum memory of %d bytes is less than 4Mi", o.MaxMemory)
	require(o.Webhook.Address == "" || o.Webhook.Check == nil, "the webhook has both an Address and a Check; it takes only one")
	require(o.Webhook.Configuration == "" || o.Webhook.Address != "", "the webhook has a configuration but no address")
	require(o.Webhook.Configuration == "" || len(validation.IsValidLabelValue(o.Webhook.Configuration)) == 0,
		"%.70q cannot name the webhook's configuration, as it is not also a label's value", o.Webhook.Configuration)
	for _, namespace := range []string{o.Namespace, o.WatchNamespace} {
		faults := validation.IsDNS1123Label(namespace)
		require(namespace == "" || len(faults) == 0, "%q is not a namespace: %s", namespace, strings.Join(faults, "; "))
	}
	return problems.ErrorOrNil()
}

func (o Options) cluster() cluster.Options {
	options := cluster.Options{Factory: o.Informers, Dynamic: o.Dynamic, IntentNamespace: o.WatchNamespace, Selector: o.Selector}
	if !o.AllowCrossNamespace {
		options.WorkloadNamespace = o.WatchNamespace
	}
	return options
}

func (o Options) servesAll() bool { return o.WatchNamespace == "" && o.Selector.Empty() }

// leaseName is the same for every controller that serves the same intents.
func (o Options) leaseName() string {
	if o.servesAll() {
		return component
	}
	return component + "-" + names.Digest([]byte(o.WatchNamespace+"/"+o.Selector.String()))
}
