package app

import (
	"errors"
	"flag"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/program/autoscalerflags"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/internal/program/prometheusflags"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
	"github.com/trimtab-go/trimtab/planner/proportional"
)

// maxReplyAge keeps a pass that an event has triggered from acting on an old reply.
const maxReplyAge = 5 * time.Second

var planners = map[string]func([]actuator.Actuator) planner.Planner{
	"astar":        func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) },
	"proportional": func([]actuator.Actuator) planner.Planner { return proportional.New(proportional.Options{}) },
}

type flags struct {
	set *flag.FlagSet
	// nodeSet holds those of set that only the autoscaler reads.
	nodeSet *flag.FlagSet

	kube       *daemon.KubeFlags
	nodes      *autoscalerflags.Flags
	options    controller.Options
	prometheus prometheus.Options

	traceFileMaxSize             fileSizeFlag
	leaderElect, recordDecisions bool
	address, planner, traceFile  string
	configFile, queriesFile      string
}

func addFlags(set *flag.FlagSet) *flags {
	f := &flags{set: set, nodeSet: flag.NewFlagSet("", flag.ContinueOnError), kube: daemon.AddKubeFlags(set)}
	o, limits := &f.options, &f.options.Limits
	set.StringVar(&f.kube.Kubeconfig, "kubeConfig", "", "IDO's spelling of --kubeconfig `file`")
	set.BoolVar(&f.leaderElect, "leader-elect", true, "act only while holding the Lease")
	set.StringVar(&f.address, "address", ":8085", "where to serve /metrics and /healthz; empty for nowhere")
	set.StringVar(&o.Namespace, "namespace", "kube-system", "the namespace of the Lease and of what the planner has learned")
	set.BoolVar(&o.DryRun, "dry-run", false, "measure, plan and log, but write nothing and take no Lease")
	set.StringVar(&f.planner, "planner", "astar", "astar or proportional")
	set.StringVar(&f.traceFile, "trace-file", "", "append each pass to this `file` as a line of JSON; - for standard output")
	f.traceFileMaxSize = 100 << 20
	set.Var(&f.traceFileMaxSize, "trace-file-max-size", "the `size` at which the trace file is renamed to end in .1, and begun again; 0 for never")
	set.BoolVar(&f.recordDecisions, "record-decisions", true, "keep each intent's recent decisions in a ConfigMap")

	prometheusflags.Register(set, &f.prometheus, "the `URL` of the default Prometheus", 10*time.Second)
	set.Func("allow-endpoint", "a further `URL` that a profile may name; may repeat, or be a comma list", f.allowEndpoints)
	set.StringVar(&f.queriesFile, "queries", "", "a JSON `file` of queries, by profile")
	set.StringVar(&f.configFile, "config", "", "IDO's JSON configuration `file`; --interval and --queries win over it")
	set.StringVar(&o.KPI.CPUUseQuery, "cpu-use-query", "", "the `query` for the cores that a workload uses, or none; by default, cAdvisor's metrics")

	set.DurationVar(&o.Interval, "interval", 15*time.Second, "the longest time between an intent's passes")
	set.DurationVar(&o.Settle, "settle", 0, "the time that an action needs to show in the KPIs; by default each intent's longest range, and at least 1m")
	set.BoolVar(&o.AllowCrossNamespace, "allow-cross-namespace", false, "let an intent target a workload in another namespace")
	set.StringVar(&o.WatchNamespace, "watch-namespace", "", "serve only the intents of this `namespace`")
	set.Func("selector", "serve only the intents that match this label `selector`", func(text string) (err error) {
		o.Selector, err = labels.Parse(text)
		return err
	})
	set.StringVar(&o.Webhook.Address, "webhook-address", "", "where to serve the webhook that sizes new pods, such as :9443; by default it is not served")
	set.StringVar(&o.Webhook.Configuration, "webhook-configuration", "", "the `name` of its MutatingWebhookConfiguration; by default, trimtab-sizing")
	*limits = intent.Limits{MinReplicas: 1, MaxReplicas: 128, MinCPU: 100, MaxCPU: 4000}
	set.Var((*replicasFlag)(&limits.MinReplicas), "min-replicas", "the default and the least of an intent's minReplicas, a `number`")
	set.Var((*replicasFlag)(&limits.MaxReplicas), "max-replicas", "the default and the most of an intent's maxReplicas, a `number`")
	set.Var((*cpuFlag)(&limits.MinCPU), "min-cpu", "the default and the least of an intent's minCPU, a `quantity`")
	set.Var((*cpuFlag)(&limits.MaxCPU), "max-cpu", "the default and the most of an intent's maxCPU, a `quantity`")
	o.MaxMemory = podsize.DefaultMaxMemory
	set.Var((*memoryFlag)(&o.MaxMemory), "max-memory", "the default and the most of an intent's maxMemory, a `quantity`")

	f.nodes = autoscalerflags.Register(f.nodeSet)
	f.nodeSet.VisitAll(func(each *flag.Flag) { set.Var(each.Value, each.Name, "autoscaler: "+each.Usage) })
	return f
}

func (f *flags) allowEndpoints(list string) error {
	f.options.KPI.AllowedEndpoints = append(f.options.KPI.AllowedEndpoints, strings.Split(list, ",")...)
	return nil
}

type replicasFlag int32

func (r *replicasFlag) String() string { return strconv.Itoa(int(*r)) }

func (r *replicasFlag) Set(text string) error {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 {
		return errors.New("it must be a whole number, 1 or more")
	}
	*r = replicasFlag(count)
	return nil
}

type memoryFlag int64

func (m *memoryFlag) String() string {
	return resource.NewQuantity(int64(*m), resource.BinarySI).String()
}

func (m *memoryFlag) Set(text string) error {
	// 512 and 512m, slips for 512Mi, are far below the least.
	const least, most = 4 << 20, 1 << 50
	quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
	if bytes := quantity.AsApproximateFloat64(); err != nil || bytes < least || bytes > most {
		return errors.New("it must be an amount of memory, such as 512Mi or 8Gi")
	}
	*m = memoryFlag(quantity.Value())
	return nil
}

type cpuFlag intent.MilliCPU

func (c *cpuFlag) String() string { return intent.MilliCPU(*c).String() }

func (c *cpuFlag) Set(text string) error {
	const mostCores = math.MaxInt32 / 1000 // 500M, a slip for 500m, is far above it
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() <= 0 || quantity.AsApproximateFloat64() > mostCores {
		return errors.New("it must be an amount of CPU, such as 250m or 2")
	}
	*c = cpuFlag(quantity.MilliValue())
	return nil
}
