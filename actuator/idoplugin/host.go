// Package idoplugin plans with the out-of-process actuators of Intel's Intent Driven
// Orchestration. Each plug-in becomes an actuator with one setting of its own.
//
// A plug-in changes the cluster itself, with its own permissions. No plan waits for its
// proposals, which are fetched in the background. This package links gRPC.
package idoplugin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/idoplugin/internal/protocol"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/input/tlsfiles"
	"github.com/trimtab-go/trimtab/internal/plumbing/loopback"
)

// Host lets the listed plug-ins register, and keeps a connection to each. Run it on every
// replica, since a plug-in ends if it cannot register.
type Host struct {
	options     Options
	listener    net.Listener
	credentials credentials.TransportCredentials
	clients     []*client
}

// Listen opens the address, which Start then serves and closes.
func Listen(options Options) (_ *Host, err error) {
	h := &Host{options: options.withDefaults(), credentials: insecure.NewCredentials()}
	config, err := h.options.tlsFiles().Server()
	if err := errors.Join(err, h.options.validate()); err != nil {
		return nil, err
	}
	listen := loopback.Listen
	if config != nil {
		h.credentials = renewedTLS{credentials.NewTLS(config), h.options.tlsFiles()}
		listen = func(address string) (net.Listener, error) { return net.Listen("tcp", address) }
	}
	if h.listener, err = listen(h.options.Address); errors.Is(err, loopback.ErrRemote) {
		return nil, fmt.Errorf("listen for plug-ins: %w: any other needs mutual TLS", err)
	} else if err != nil {
		return nil, fmt.Errorf("listen for plug-ins: %w", err)
	}
	if err := h.addClients(); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *Host) addClients() error {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "trimtab_plugin_calls_total", Help: "Calls to IDO plug-ins, by plug-in, method and gRPC code.",
	}, []string{"plugin", "method", "code"})
	for _, plugin := range h.options.Plugins {
		added, err := newClient(plugin, h.options.Timeout, h.credentials, calls)
		if err != nil {
			return err
		}
		h.clients = append(h.clients, added)
	}
	if h.options.Registerer == nil {
		return nil
	}
	return h.options.Registerer.Register(calls)
}

// close has nothing to report: a second closing of the listener is all that can fail.
func (h *Host) close() {
	_ = h.listener.Close()
	for _, each := range h.clients {
		_ = each.conn.Close()
	}
}

// Addr returns the address that plug-ins register at.
func (h *Host) Addr() net.Addr { return h.listener.Addr() }

// Actuators returns a new actuator for each listed plug-in, for one controller and its planner.
// They keep what each plug-in last did in an annotation of the Intent.
func (h *Host) Actuators(intents v1alpha1.Interface) []actuator.Actuator {
	actuators := make([]actuator.Actuator, len(h.clients))
	for i, each := range h.clients {
		actuators[i] = newActuator(each, records{intents, annotationPrefix + each.Name}, h.options.UtilityCost)
	}
	return actuators
}

// Start serves registrations and calls the plug-ins until ctx ends, and then returns nil. Call it once.
func (h *Host) Start(ctx context.Context) error {
	defer h.close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for _, each := range h.clients {
		running.Go(func() { each.questions.run(ctx) })
		running.Go(func() { each.effects.run(ctx) })
	}
	server := grpc.NewServer(grpc.Creds(h.credentials), grpc.WaitForHandlers(true))
	protocol.RegisterRegistrationServer(server, &registrar{clients: h.clients, log: klog.FromContext(ctx)})
	running.Go(func() {
		<-ctx.Done()
		server.Stop()
	})
	if err := server.Serve(h.listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// renewedTLS reads the files again for each connection that it makes, as the server's configuration does for those that it accepts.
type renewedTLS struct {
	credentials.TransportCredentials
	files tlsfiles.Files
}

func (r renewedTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := r.files.Read()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

func (r renewedTLS) Clone() credentials.TransportCredentials { return r }
