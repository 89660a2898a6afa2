// Autoscaler adds and removes the nodes of an LKE cluster, in place of the
// cluster-autoscaler's Linode provider. See docs/autoscaler.md.
package main

import (
	"context"
	"flag"
	"os"

	"github.com/trimtab-go/trimtab/examples/internal/autoscalerflags"
	"github.com/trimtab-go/trimtab/examples/internal/daemon"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

func main() { daemon.Main("autoscaler", define) }

func define(flags *flag.FlagSet) daemon.Run {
	kube, nodes := daemon.AddKubeFlags(flags), autoscalerflags.Register(flags)
	address := flags.String("address", ":8085", "where to serve metrics and health")
	namespace := flags.String("namespace", "kube-system", "the namespace of the Lease and the status ConfigMap")
	leaderElect := flags.Bool("leader-elect", true, "act only while holding the Lease")
	dryRun := flags.Bool("dry-run", false, "decide and explain, but write nothing and take no Lease")

	return func(ctx context.Context) error {
		options, err := nodes.Options()
		if err != nil {
			return err
		}
		if nodes.CheckConfig {
			return nodes.PrintConfig(os.Stdout)
		}
		_, client, err := kube.Connect()
		if err != nil {
			return err
		}
		provider, err := nodes.Provider(ctx)
		if err != nil {
			return err
		}
		registry := daemon.NewRegistry()
		options.Namespace, options.DryRun, options.DisableLeaderElection, options.Registerer = *namespace, *dryRun, !*leaderElect, registry
		scaler, err := autoscaler.New(client, provider, options)
		if err != nil {
			return err
		}
		return daemon.Serve(ctx, *address, registry, scaler.Healthy, scaler.Start)
	}
}
