// Package manager runs the intent controller and the node autoscaler in one process, with
// shared caches, one leader, health and metrics. It reads no flags: package app adds those.
package manager

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
)

// Manager runs the loops that a Config describes. Start it once.
type Manager struct {
	config Config
	// own is nil unless the manager made the informers.
	own informers.SharedInformerFactory
	// lifetime is Start's context.
	lifetime context.Context
	started  atomic.Bool
	loops    atomic.Pointer[loops]
}

// New checks the configuration and returns a Manager. It does no I/O.
func New(config Config) (*Manager, error) {
	if config.Clients.Kubernetes == nil || config.Clients.Intents == nil {
		return nil, errors.New("a Kubernetes client and an intent client are required: see NewClients")
	}
	m := &Manager{config: config.withDefaults()}
	intents, nodes := &m.config.Controller, &m.config.Autoscaler
	// A controller that is alone makes its own, which may cover only one namespace.
	if intents.Informers == nil && config.Provider != nil {
		m.own = kube.NewInformers(config.Clients.Kubernetes)
		intents.Informers = m.own
	}
	intents.Informers, nodes.Informers = m.lasting(intents.Informers), m.lasting(cmp.Or(nodes.Informers, intents.Informers))
	first, err := newLoops(m.config)
	if err != nil {
		return nil, err
	}
	m.loops.Store(first)
	return m, nil
}

// Start runs until ctx ends, and then returns nil. It fills the caches at once, and acts only
// as the leader. If it loses the Lease, it stops both loops and stands by for it again.
func (m *Manager) Start(ctx context.Context) error {
	if m.started.Swap(true) {
		return errors.New("the manager has already been started")
	}
	if m.own != nil {
		defer m.own.Shutdown()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m.lifetime = ctx
	return daemon.Serve(ctx, m.config.Address, m.config.Registry, m.Healthy, append([]daemon.Run{m.run}, m.config.Runnables...)...)
}

// Healthy returns an error if a loop is stuck. A standby is healthy.
func (m *Manager) Healthy() error { return m.loops.Load().healthy() }

func (m *Manager) run(ctx context.Context) error {
	for {
		err := m.loops.Load().run(ctx)
		if !errors.Is(err, kube.ErrLostLease) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		default:
			klog.FromContext(ctx).Error(err, "Standing by")
		}
		next, err := newLoops(m.config)
		if err != nil {
			return err
		}
		m.loops.Store(next)
	}
}

func (m *Manager) lasting(factory informers.SharedInformerFactory) informers.SharedInformerFactory {
	if factory == nil {
		return nil
	}
	return lastingInformers{factory, m}
}

// lastingInformers run as long as the manager does, whichever loop starts them. An informer
// cannot run twice, so one that stopped with a lost Lease would be of no use to the next loops.
type lastingInformers struct {
	informers.SharedInformerFactory
	manager *Manager
}

func (l lastingInformers) Start(<-chan struct{}) {
	l.SharedInformerFactory.StartWithContext(l.manager.lifetime)
}

func (l lastingInformers) StartWithContext(context.Context) { l.Start(nil) }
