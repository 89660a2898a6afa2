package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

const requestTimeout = 30 * time.Second

// NewRegistry returns a registry with the metrics of the process and the Go runtime.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Serve runs the parts until ctx ends or one of them returns, and waits for them all.
// Meanwhile it serves /metrics, /readyz, and the result of healthy at /healthz and
// /health-check. An empty address serves nothing, and a nil healthy always passes.
func Serve(ctx context.Context, address string, metrics prometheus.Gatherer, healthy func() error, parts ...Run) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	if address != "" {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("--address: %w", err)
		}
		klog.FromContext(ctx).V(1).Info("Serving metrics and health", "address", listener.Addr().String())
		server := &http.Server{Handler: newHandler(metrics, healthy), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
		// The server outlives the parts, so that probes pass while they wind down.
		defer server.Close()
		go func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				klog.FromContext(ctx).Error(err, "The metrics and health server stopped")
			}
		}()
	}
	for _, part := range parts {
		group.Go(func() error {
			defer stop()
			if err := part(ctx); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

func newHandler(metrics prometheus.Gatherer, healthy func() error) http.Handler {
	ok := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
	health := func(w http.ResponseWriter, r *http.Request) {
		if healthy != nil {
			if err := healthy(); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
		}
		ok(w, r)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", health)
	mux.HandleFunc("GET /health-check", health) // the cluster-autoscaler's path
	mux.HandleFunc("GET /readyz", ok)           // a standby is ready too, or a rollout would wait for ever
	return mux
}
