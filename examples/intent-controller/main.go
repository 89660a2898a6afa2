// Command intent-controller keeps workloads at the objectives of their intents.
// With --cloud-config it also runs the node autoscaler, and plans nodes with it.
//
// See docs/intent-controller.md.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/examples/internal/daemon"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func main() { daemon.Main("intent-controller", define) }

func define(set *flag.FlagSet) daemon.Run { return addFlags(set).run }

func (f *flags) run(ctx context.Context) error {
	if f.nodes.CheckConfig {
		return f.nodes.PrintConfig(os.Stdout)
	}
	options, err := f.controllerOptions(ctx)
	if err != nil {
		return err
	}
	// Sweeps are at least a third of the interval apart: the intents of one share a reply, and the next gets a new one.
	f.prometheus.MaxAge = min(options.Interval/3, maxReplyAge)
	source, err := prometheus.New(f.prometheus)
	if err != nil {
		return err
	}
	config, client, err := f.kube.Connect()
	if err != nil {
		return err
	}
	intents, err := v1alpha1.NewForConfig(config)
	if err != nil {
		return err
	}
	if options.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	if f.traceFile != "" {
		trace, err := openTrace(f.traceFile)
		if err != nil {
			return err
		}
		defer trace.Close()
		options.Tracer = controller.NewJSONTracer(trace)
	}
	registry := daemon.NewRegistry()
	options.Registerer = registry

	actuators := actuator.Defaults(client)
	var nodes *autoscaler.Autoscaler
	if f.nodes.CloudConfig != "" {
		options.Informers = kube.NewInformers(client)
		if nodes, err = f.newAutoscaler(ctx, client, options); err != nil {
			return err
		}
		actuators = append(actuators, actuator.NewNodes(nodes))
	}
	loop, err := controller.New(client, intents, source, planners[f.planner](actuators), actuators, options)
	if err != nil {
		return err
	}
	if nodes == nil {
		return daemon.Serve(ctx, f.address, registry, loop.Healthy, loop.Start)
	}
	healthy := func() error { return errors.Join(loop.Healthy(), nodes.Healthy()) }
	return daemon.Serve(ctx, f.address, registry, healthy, loop.Start, after(loop.Elected(), nodes.Start))
}

// newAutoscaler returns an autoscaler that shares the controller's caches, metrics and manner of running.
func (f *flags) newAutoscaler(ctx context.Context, client kubernetes.Interface, shared controller.Options) (*autoscaler.Autoscaler, error) {
	options, err := f.nodes.Options()
	if err != nil {
		return nil, err
	}
	options.Informers, options.Registerer, options.Namespace = shared.Informers, shared.Registerer, shared.Namespace
	options.DryRun, options.DisableLeaderElection = shared.DryRun, shared.DisableLeaderElection
	provider, err := f.nodes.Provider(ctx)
	if err != nil {
		return nil, err
	}
	return autoscaler.New(client, provider, options)
}

// after holds back the autoscaler until the controller leads. If each won its Lease
// in another replica, the planner would never get a quote.
func after(elected <-chan struct{}, start daemon.Run) daemon.Run {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return nil
		case <-elected:
			return start(ctx)
		}
	}
}
