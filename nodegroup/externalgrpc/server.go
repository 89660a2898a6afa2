// Package externalgrpc serves a nodegroup.Provider to the upstream cluster-autoscaler,
// through its externalgrpc cloud provider.
//
// It links gRPC, as only package idoplugin otherwise does.
package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/input/tlsfiles"
	"github.com/trimtab-go/trimtab/internal/plumbing/loopback"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/externalgrpc/internal/protocol"
)

// Options adjusts a Server. The zero value serves without TLS.
type Options struct {
	// CertFile and KeyFile are the server's certificate and key, and ClientCAFile holds the
	// authorities of its clients, all in PEM. Give all three, for mutual TLS, or none.
	// They are read again for each connection, so renewing them needs no restart.
	CertFile, KeyFile, ClientCAFile string
	// GPULabel is the node label that names a node's kind of GPU, if the cluster has one.
	GPULabel string
}

// Server answers a cluster-autoscaler. Any client that it admits can buy and delete machines.
type Server struct {
	listener net.Listener
	service  *service
	options  []grpc.ServerOption
}

// Listen opens a host:port, which Start then serves and closes. Without TLS the host must be a loopback one.
func Listen(address string, provider nodegroup.Provider, opts Options) (*Server, error) {
	if provider == nil {
		return nil, errors.New("a provider is required")
	}
	config, err := tlsfiles.Files{Cert: opts.CertFile, Key: opts.KeyFile, CA: opts.ClientCAFile}.Server()
	if err != nil {
		return nil, err
	}
	server := &Server{service: &service{provider: provider, gpuLabel: opts.GPULabel}}
	if config == nil {
		server.listener, err = loopback.Listen(address)
	} else {
		server.options = []grpc.ServerOption{grpc.Creds(credentials.NewTLS(config))}
		server.listener, err = net.Listen("tcp", address)
	}
	if errors.Is(err, loopback.ErrRemote) {
		return nil, fmt.Errorf("%w: any other needs mutual TLS", err)
	}
	if err != nil {
		return nil, err
	}
	return server, nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Start serves until ctx ends, and then waits for the calls in progress. Call it once.
func (s *Server) Start(ctx context.Context) error {
	log := klog.FromContext(ctx)
	logged := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		reply, err := handle(klog.NewContext(ctx, log), request)
		log.V(5).Info("Answered", "method", info.FullMethod, "err", err)
		return reply, err
	}
	server := grpc.NewServer(append(s.options, grpc.UnaryInterceptor(logged), grpc.WaitForHandlers(true))...)
	protocol.RegisterCloudProviderServer(server, s.service)
	defer server.GracefulStop()
	defer context.AfterFunc(ctx, server.GracefulStop)()
	if err := server.Serve(s.listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
