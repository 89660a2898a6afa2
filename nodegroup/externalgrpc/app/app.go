// Package app is the externalgrpc server as a whole program, with its flags.
// A main package runs it as it is, or with changes of its own.
package app

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

// Program describes a program. The zero value is the stock one.
type Program struct {
	// Name appears in the usage and in errors. The default is externalgrpc.
	Name string
	// Flags, if set, adds flags beside the stock ones.
	Flags func(*flag.FlagSet)
	// Configure, if set, may change what the flags gave. An error ends the program.
	Configure func(context.Context, *Config) error
}

// Config holds the arguments of [externalgrpc.Listen].
type Config struct {
	Address  string
	Provider nodegroup.Provider
	Options  externalgrpc.Options
}

// Main runs the program on the process's arguments until SIGINT or SIGTERM, and returns the code for os.Exit.
func (p Program) Main() int { return daemon.Main(p.name(), p.define) }

// Execute runs the program until ctx ends. It returns the exit code: 2 for bad usage, 1 for a failure.
func (p Program) Execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return daemon.Execute(ctx, p.name(), args, stdout, stderr, p.define)
}

func (p Program) name() string { return cmp.Or(p.Name, "externalgrpc") }

func (p Program) define(set *flag.FlagSet) daemon.Run {
	var config Config
	cloudConfig := set.String("cloud-config", "", "the Linode cloud-config `file` (required)")
	set.StringVar(&config.Address, "address", "127.0.0.1:8086", "the address to serve on; a loopback one, unless TLS is set up")
	set.StringVar(&config.Options.CertFile, "cert", "", "the server's certificate `file`, for mutual TLS")
	set.StringVar(&config.Options.KeyFile, "key", "", "the `file` of the certificate's key")
	set.StringVar(&config.Options.ClientCAFile, "cacert", "", "the `file` of the authorities whose clients are admitted")
	set.StringVar(&config.Options.GPULabel, "gpu-label", "", "the node label that names a node's kind of GPU")
	if p.Flags != nil {
		p.Flags(set)
	}
	return func(ctx context.Context) error { return p.run(ctx, *cloudConfig, config) }
}

func (p Program) run(ctx context.Context, cloudConfig string, config Config) (err error) {
	if config.Provider, err = newProvider(ctx, cloudConfig); err != nil {
		return err
	}
	if p.Configure != nil {
		if err := p.Configure(ctx, &config); err != nil {
			return err
		}
	}
	server, err := externalgrpc.Listen(config.Address, config.Provider, config.Options)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Serving", "address", server.Addr().String(), "tls", config.Options.CertFile != "")
	return server.Start(ctx)
}

func newProvider(ctx context.Context, cloudConfig string) (*lke.Provider, error) {
	if cloudConfig == "" {
		return nil, errors.New("--cloud-config is required")
	}
	config, err := lke.LoadConfig(cloudConfig)
	if err != nil {
		return nil, err
	}
	provider, err := lke.NewProvider(config, lke.Options{})
	if err != nil {
		return nil, err
	}
	return provider, provider.Verify(ctx)
}
