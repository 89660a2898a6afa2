package plugin

import (
	"context"
	"slices"
	"time"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
)

// Scaler returns the name of the actuator with which the controller itself sets the replicas.
// If there is none it returns the usual name, so that the action fails and says what is missing.
func (a *Actuators) Scaler() string {
	i := slices.IndexFunc(a.all, func(each Actuator) bool { return each.SetsReplicas && each.name != actuator.PodRemovalName })
	if i < 0 || a.Named(actuator.ReplicasName) != nil {
		return actuator.ReplicasName
	}
	return a.all[i].name
}

// NodeLead returns how long new room takes to arrive, or 0 if no Pricer can tell.
func (a *Actuators) NodeLead(ctx context.Context, state intent.State) (lead time.Duration) {
	a.withPrices(ctx, state, func(prices actuator.PriceList) { lead = max(prices.Lead(), 0) })
	return lead
}

// Provide returns a Pricer's way to get room for the settings, or the zero Provision if none can tell.
func (a *Actuators) Provide(ctx context.Context, state intent.State, needed intent.Settings) (provision actuator.Provision) {
	a.withPrices(ctx, state, func(prices actuator.PriceList) { provision = prices.Provide(needed) })
	return provision
}

func (a *Actuators) withPrices(ctx context.Context, state intent.State, use func(actuator.PriceList)) {
	for _, each := range a.all {
		if pricer, ok := actuator.As[actuator.Pricer](each.own); ok {
			a.guard.Notify(ctx, each.name, func() {
				// Pods that have no reservation still get nodes, once they are pending.
				if prices, err := pricer.Prices(ctx, state); err == nil {
					use(prices)
				}
			})
			return
		}
	}
}
