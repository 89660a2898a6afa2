package manager

import (
	"context"
	"errors"
	"maps"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/planner"
)

// loops are the controller and the autoscaler of one term as the leader, and of the wait before it.
type loops struct {
	intents *controller.Controller
	nodes   *autoscaler.Autoscaler // nil without a provider
	// nodeMetrics are withdrawn at the end, as the controller withdraws its own.
	nodeMetrics registrations
}

func newLoops(config Config) (_ *loops, err error) {
	l := &loops{nodeMetrics: registrations{Registerer: config.Autoscaler.Registerer}}
	defer func() {
		if err != nil {
			l.nodeMetrics.withdraw()
		}
	}()
	client := config.Clients.Kubernetes
	actuators := actuator.Defaults(client)
	if config.Provider != nil {
		config.Autoscaler.Registerer = &l.nodeMetrics
		if l.nodes, err = autoscaler.New(client, config.Provider, config.Autoscaler); err != nil {
			return nil, err
		}
		actuators = append(actuators, actuator.NewNodes(l.nodes))
	}
	actuators = config.Actuators(actuators)
	byDefault, named := config.Planner(actuators), map[string]planner.Planner{}
	maps.Copy(named, config.Controller.Planners)
	if config.PlannerName != "" {
		named[config.PlannerName] = byDefault
	}
	for name, newPlanner := range config.Planners {
		named[name] = newPlanner(actuators)
	}
	config.Controller.Planners = named
	l.intents, err = controller.New(client, config.Clients.Intents, config.Source, byDefault, actuators, config.Controller)
	return l, err
}

// run returns when ctx ends or the controller loses its Lease.
//
// The autoscaler seeks its own Lease only while the controller leads, and gives it up with the
// controller's. If each led in another replica, the planner would never get a quote. Earlier
// releases take the two Leases in the same order, so they can be replicas of the same Deployment.
func (l *loops) run(ctx context.Context) error {
	if l.nodes == nil {
		return l.intents.Start(ctx)
	}
	defer l.nodeMetrics.withdraw()
	ctx, stop := context.WithCancel(ctx)
	nodesEnded := make(chan error)
	go func() {
		var err error
		select {
		case <-ctx.Done():
		case <-l.intents.Elected():
			err = l.nodes.Start(ctx)
		}
		stop()
		nodesEnded <- err
	}()
	err := l.intents.Start(ctx)
	stop()
	return errors.Join(err, <-nodesEnded)
}

func (l *loops) healthy() error {
	if l.nodes == nil {
		return l.intents.Healthy()
	}
	return errors.Join(l.intents.Healthy(), l.nodes.Healthy())
}

// registrations remembers what was registered through it.
type registrations struct {
	prometheus.Registerer
	collectors []prometheus.Collector
}

func (r *registrations) Register(collector prometheus.Collector) error {
	err := r.Registerer.Register(collector)
	if err == nil {
		r.collectors = append(r.collectors, collector)
	}
	return err
}

func (r *registrations) withdraw() {
	for _, collector := range r.collectors {
		r.Unregister(collector)
	}
}
