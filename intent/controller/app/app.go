// Package app is the intent controller as a whole program: the stock flags in front of
// package manager. With --cloud-config it also runs the node autoscaler.
// A main package runs it as it is, or with changes of its own.
package app

import (
	"cmp"
	"context"
	"flag"
	"io"
	"maps"
	"os"

	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/controller/manager"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/kpi/prometheus"
)

// Program describes a program. The zero value is the stock one.
type Program struct {
	// Name appears in the usage and in errors. The default is intent-controller.
	Name string
	// Flags, if set, adds flags beside the stock ones.
	Flags func(*flag.FlagSet)
	// Configure, if set, may change what the flags gave: the planner, the actuators, the
	// provider or any option. An error ends the program.
	Configure func(context.Context, *manager.Config) error
}

// Main runs the program on the process's arguments until SIGINT or SIGTERM, and returns the code for os.Exit.
func (p Program) Main() int { return daemon.Main(p.name(), p.define(os.Stdout)) }

// Execute runs the program until ctx ends. It returns the exit code: 2 for bad usage, 1 for a failure.
func (p Program) Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return daemon.Execute(ctx, p.name(), args, stdout, stderr, p.define(stdout))
}

func (p Program) name() string { return cmp.Or(p.Name, "intent-controller") }

func (p Program) define(stdout io.Writer) func(*flag.FlagSet) daemon.Run {
	return func(set *flag.FlagSet) daemon.Run {
		f := addFlags(set)
		if p.Flags != nil {
			p.Flags(set)
		}
		return func(ctx context.Context) error { return p.run(ctx, f, stdout) }
	}
}

func (p Program) run(ctx context.Context, f *flags, stdout io.Writer) error {
	if f.nodes.CheckConfig {
		return f.nodes.PrintConfig(stdout)
	}
	config, err := f.managerConfig(ctx)
	if err != nil {
		return err
	}
	if f.traceFile == "-" {
		config.Controller.Tracer = controller.NewJSONTracer(stdout)
	} else if f.traceFile != "" {
		trace, err := openTrace(f.traceFile, int64(f.traceFileMaxSize))
		if err != nil {
			return err
		}
		defer trace.Close()
		config.Controller.Tracer = controller.NewJSONTracer(trace)
	}
	if p.Configure != nil {
		if err := p.Configure(ctx, &config); err != nil {
			return err
		}
	}
	loops, err := manager.New(config)
	if err != nil {
		return err
	}
	return loops.Start(ctx)
}

// managerConfig makes the clients, the source and the provider that the flags describe.
func (f *flags) managerConfig(ctx context.Context) (config manager.Config, err error) {
	config = manager.Config{Address: f.address, Registry: daemon.NewRegistry(), Planner: planners[f.planner], PlannerName: f.planner, Planners: maps.Clone(planners)}
	delete(config.Planners, f.planner)
	if config.Controller, err = f.controllerOptions(ctx); err != nil {
		return config, err
	}
	// Sweeps are at least a third of the interval apart: the intents of one share a reply, and the next gets a new one.
	f.prometheus.MaxAge = min(config.Controller.Interval/3, maxReplyAge)
	if config.Source, err = prometheus.New(f.prometheus); err != nil {
		return config, err
	}
	kube, err := f.kube.Config()
	if err != nil {
		return config, err
	}
	if config.Clients, err = manager.NewClients(kube); err != nil || f.nodes.CloudConfig == "" {
		return config, err
	}
	if config.Autoscaler, err = f.nodes.Options(); err != nil {
		return config, err
	}
	config.Provider, err = f.nodes.Provider(ctx)
	return config, err
}
