// Package app is the node autoscaler as a whole program, with its flags, health and metrics.
// A main package runs it as it is, or with changes of its own.
package app

import (
	"cmp"
	"context"
	"flag"
	"io"
	"os"

	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/internal/program/autoscalerflags"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// Program describes a program. The zero value is the stock one.
type Program struct {
	// Name appears in the usage and in errors. The default is autoscaler.
	Name string
	// Flags, if set, adds flags beside the stock ones.
	Flags func(*flag.FlagSet)
	// Configure, if set, may change what the flags gave. An error ends the program.
	Configure func(context.Context, *Config) error
}

// Config holds the arguments of [autoscaler.New].
type Config struct {
	Client   kubernetes.Interface
	Provider nodegroup.Provider
	Options  autoscaler.Options
}

// Main runs the program on the process's arguments until SIGINT or SIGTERM, and returns the code for os.Exit.
func (p Program) Main() int { return daemon.Main(p.name(), p.define(os.Stdout)) }

// Execute runs the program until ctx ends. It returns the exit code: 2 for bad usage, 1 for a failure.
func (p Program) Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return daemon.Execute(ctx, p.name(), args, stdout, stderr, p.define(stdout))
}

func (p Program) name() string { return cmp.Or(p.Name, "autoscaler") }

func (p Program) define(stdout io.Writer) func(*flag.FlagSet) daemon.Run {
	return func(set *flag.FlagSet) daemon.Run {
		f := addFlags(set)
		if p.Flags != nil {
			p.Flags(set)
		}
		return func(ctx context.Context) error { return p.run(ctx, f, stdout) }
	}
}

type flags struct {
	kube                *daemon.KubeFlags
	nodes               *autoscalerflags.Flags
	address, namespace  string
	leaderElect, dryRun bool
}

func addFlags(set *flag.FlagSet) *flags {
	f := &flags{kube: daemon.AddKubeFlags(set), nodes: autoscalerflags.Register(set)}
	set.StringVar(&f.address, "address", ":8085", "where to serve metrics and health")
	set.StringVar(&f.namespace, "namespace", "kube-system", "the namespace of the Lease and the status ConfigMap")
	set.BoolVar(&f.leaderElect, "leader-elect", true, "act only while holding the Lease")
	set.BoolVar(&f.dryRun, "dry-run", false, "decide and explain, but write nothing and take no Lease")
	return f
}

func (p Program) run(ctx context.Context, f *flags, stdout io.Writer) error {
	options, err := f.nodes.Options()
	if err != nil {
		return err
	}
	if f.nodes.CheckConfig {
		return f.nodes.PrintConfig(stdout)
	}
	registry := daemon.NewRegistry()
	options.Namespace, options.DryRun, options.DisableLeaderElection, options.Registerer = f.namespace, f.dryRun, !f.leaderElect, registry
	config := Config{Options: options}
	if _, config.Client, err = f.kube.Connect(); err != nil {
		return err
	}
	if config.Provider, err = f.nodes.Provider(ctx); err != nil {
		return err
	}
	if p.Configure != nil {
		if err := p.Configure(ctx, &config); err != nil {
			return err
		}
	}
	scaler, err := autoscaler.New(config.Client, config.Provider, config.Options)
	if err != nil {
		return err
	}
	return daemon.Serve(ctx, f.address, registry, scaler.Healthy, scaler.Start)
}
