package manager

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/internal/program/daemon"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/planner/astar"
)

// Config describes what a Manager runs. Clients and Source are required.
//
// Planner, Planners and Actuators are called once by New, and again after each loss of the Lease,
// so that nothing remembered is older than what another leader has done since.
type Config struct {
	Clients Clients
	// Source measures the objectives.
	Source kpi.Source
	// Provider, if set, has the node autoscaler run on its groups, and plans priced in its nodes.
	Provider nodegroup.Provider

	// Planner makes the planner, given the actuators. The default makes astar's.
	Planner func([]actuator.Actuator) planner.Planner
	// PlannerName, if set, is what an intent's spec.planner may call that planner.
	PlannerName string
	// Planners make the others that an intent may choose by name.
	Planners map[string]func([]actuator.Actuator) planner.Planner
	// Actuators, if set, returns the actuators to use, given the stock ones: [actuator.Defaults],
	// and the nodes actuator if there is a Provider.
	Actuators func(stock []actuator.Actuator) []actuator.Actuator

	// Controller configures the intent controller. Informers that it names must last as long as Start.
	Controller controller.Options
	// Autoscaler configures the node autoscaler. Where they are zero, its Namespace, DryRun,
	// DisableLeaderElection, Clock, Informers and Registerer are the controller's.
	Autoscaler autoscaler.Options

	// Runnables run beside the loops on every replica, leader or not. When one returns, Start does.
	Runnables []func(context.Context) error
	// Address is where /metrics, /healthz and /readyz are served. By default they are not.
	Address string
	// Registry is what /metrics serves, and the default of the loops' Registerer. The default is
	// a new one with the metrics of the process and the Go runtime.
	Registry Registry
}

// Registry takes metrics and gives them out, as a [prometheus.Registry] does.
type Registry interface {
	prometheus.Registerer
	prometheus.Gatherer
}

// withDefaults fills in all but the informers.
func (c Config) withDefaults() Config {
	if c.Planner == nil {
		c.Planner = func(actuators []actuator.Actuator) planner.Planner { return astar.New(actuators, astar.Options{}) }
	}
	if c.Actuators == nil {
		c.Actuators = func(stock []actuator.Actuator) []actuator.Actuator { return stock }
	}
	if c.Registry == nil {
		c.Registry = daemon.NewRegistry()
	}
	intents, nodes := &c.Controller, &c.Autoscaler
	intents.Dynamic = cmp.Or(intents.Dynamic, c.Clients.Dynamic)
	intents.Registerer = cmp.Or[prometheus.Registerer](intents.Registerer, c.Registry)
	nodes.Registerer = cmp.Or(nodes.Registerer, intents.Registerer)
	nodes.Namespace = cmp.Or(nodes.Namespace, intents.Namespace)
	nodes.Clock = cmp.Or(nodes.Clock, intents.Clock)
	nodes.DryRun = nodes.DryRun || intents.DryRun
	nodes.DisableLeaderElection = nodes.DisableLeaderElection || intents.DisableLeaderElection
	return c
}
