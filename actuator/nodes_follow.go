package actuator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// provided is the part of a Provision by which a plan is known to have taken it whole.
type provided struct {
	replicas int32
	cpu      intent.MilliCPU
	// claim is nil if the held one was to stay.
	claim *nodegroup.Claim
	// departures are as such a plan leaves them.
	departures departures
}

// ownClaim is the range of replicas that a claim which the planner wrote itself was meant for:
// from those that its plan left, to those that it holds room for.
type ownClaim struct{ least, most int32 }

// Follow lets a reservation stand only if it was worked out for the settings that the plan leaves.
// Otherwise it cancels it. The pods are then ordinary ones, and the autoscaler buys and removes nodes for them.
func (n *nodes) Follow(ctx context.Context, state intent.State, actions []Action) ([]Action, error) {
	settings := state.Settings()
	var claim *nodegroup.Claim
	for _, action := range actions {
		if settings = action.Settings; action.Claim != nil {
			claim = action.Claim
		}
	}
	var stands bool
	n.records.update(state.Subject(), func(r *nodesRecord) { stands = r.follow(settings, claim) })
	if stands {
		return actions, nil
	}
	return slices.DeleteFunc(slices.Clone(actions), func(action Action) bool { return action.Claim != nil }), n.cancelHeld(ctx, state.Subject())
}

// follow takes in the settings that a plan leaves and its claim, if it has one. It reports whether the reservation stands.
func (r *nodesRecord) follow(settings intent.Settings, claim *nodegroup.Claim) (stands bool) {
	var offered []provided
	if r.provided != nil {
		offered = *r.provided
	}
	own := r.ownClaim
	r.provided, r.ownClaim = nil, nil
	sameClaim := func(p provided) bool { return reflect.DeepEqual(p.claim, claim) }
	// The pods may stay smaller than their room, as they do where no actuator resizes them.
	taken := func(p provided) bool { return p.replicas == settings.Replicas && p.cpu >= settings.CPU && sameClaim(p) }
	switch i := slices.IndexFunc(offered, taken); {
	case i >= 0:
		r.departures = offered[i].departures
		return true
	case claim != nil && !slices.ContainsFunc(offered, sameClaim):
		r.ownClaim = &ownClaim{min(settings.Replicas, int32(claim.Pods)), max(settings.Replicas, int32(claim.Pods))}
		return true
	case claim == nil && own != nil && own.least <= settings.Replicas && settings.Replicas <= own.most:
		r.ownClaim = own
		return true
	}
	if len(offered) > 0 {
		r.declined, r.claimDropped = true, !slices.ContainsFunc(offered, sameClaim)
	}
	return false
}

func (n *nodes) cancelHeld(ctx context.Context, subject intent.Subject) error {
	demand := demandOf(subject)
	quote, err := n.capacity.Quote(ctx, demand)
	if errors.Is(err, nodegroup.ErrUnavailable) || err == nil && quote.Held.Pods == 0 && quote.Held.MilliCPU == 0 {
		return nil
	}
	if err == nil {
		err = n.capacity.Cancel(ctx, demand.Owner)
	}
	if err != nil {
		return fmt.Errorf("end a reservation that the plan does not follow: %w", err)
	}
	return nil
}
