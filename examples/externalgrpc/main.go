// Command externalgrpc serves an LKE cluster's node groups to the upstream
// cluster-autoscaler, run with --cloud-provider=externalgrpc.
package main

import (
	"context"
	"errors"
	"flag"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/examples/internal/daemon"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func main() { daemon.Main("externalgrpc", define) }

func define(flags *flag.FlagSet) daemon.Run {
	var options externalgrpc.Options
	cloudConfig := flags.String("cloud-config", "", "the Linode cloud-config `file` (required)")
	address := flags.String("address", "127.0.0.1:8086", "the address to serve on; a loopback one, unless TLS is set up")
	flags.StringVar(&options.CertFile, "cert", "", "the server's certificate `file`, for mutual TLS")
	flags.StringVar(&options.KeyFile, "key", "", "the `file` of the certificate's key")
	flags.StringVar(&options.ClientCAFile, "cacert", "", "the `file` of the authorities whose clients are admitted")
	flags.StringVar(&options.GPULabel, "gpu-label", "", "the node label that names a node's kind of GPU")

	return func(ctx context.Context) error {
		if *cloudConfig == "" {
			return errors.New("--cloud-config is required")
		}
		config, err := lke.LoadConfig(*cloudConfig)
		if err != nil {
			return err
		}
		provider, err := lke.NewProvider(config, lke.Options{})
		if err != nil {
			return err
		}
		if err := provider.Verify(ctx); err != nil {
			return err
		}
		server, err := externalgrpc.Listen(*address, provider, options)
		if err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Serving", "address", server.Addr().String(), "tls", options.CertFile != "")
		return server.Start(ctx)
	}
}
