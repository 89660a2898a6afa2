package actuator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// NodesName is the name of the actuator that NewNodes returns.
const NodesName = "nodes"

// reservationTTL outlasts a restart or a change of leader, yet frees the room of an intent that nobody serves.
const reservationTTL = 30 * time.Minute

// NewNodes returns the actuator that reserves room ahead of the load and releases
// nodes as their paid hours end. It proposes no steps: it is a [Pricer], so every
// state that a planner considers is priced in nodes. It is also a [Follower], so no
// reservation outlasts the plans that it was made for.
func NewNodes(capacity nodegroup.Capacity) Actuator { return &nodes{capacity: capacity} }

type nodes struct {
	capacity nodegroup.Capacity
	records  perIntent[nodesRecord]
}

// nodesRecord is what the nodes actuator remembers of one intent.
type nodesRecord struct {
	// leftOver is since when the pods could have grown into CPU that nobody used, or zero.
	leftOver time.Time
	// provided is what the last price list has provided, until its plan is followed.
	provided *[]provided
	// ownClaim is nil unless the planner wrote the claim itself.
	ownClaim *ownClaim
	// declined is true if the last plan did not take what was provided, and claimDropped if it left out the claim.
	declined, claimDropped bool
	// sizeStated is true if there may be a reservation of sizes alone.
	sizeStated bool
	departures departures
}

func (*nodes) Name() string { return NodesName }

func (*nodes) Next(context.Context, intent.State, Goal) ([]Step, error) { return nil, nil }

// Apply changes no setting, whatever a wrapper has written into the action.
func (*nodes) Apply(from, _ intent.Settings) intent.Settings { return from }

func (n *nodes) Prices(ctx context.Context, state intent.State) (PriceList, error) {
	quote, err := n.capacity.Quote(ctx, demandOf(state.Subject()))
	if err != nil {
		return nil, fmt.Errorf("quote nodes: %w", err)
	}
	prices, now := newNodePrices(state, quote), state.Observation().Time
	size := prices.fillingSize()
	n.records.update(state.Subject(), func(r *nodesRecord) {
		r.departures.observe(state.Settings().Replicas)
		prices.declined, prices.claimDropped, prices.departures = r.declined, r.claimDropped, r.departures
		r.provided, r.declined, r.claimDropped = prices.provided, false, false
		if size <= 0 {
			r.leftOver = time.Time{}
		} else if r.leftOver = cmp.Or(r.leftOver, now); !sharesNodes(quote) || now.Sub(r.leftOver) >= unusedFor {
			prices.freeSize = size
		}
	})
	return prices, nil
}

func (n *nodes) Perform(ctx context.Context, state intent.State, action Action) error {
	if action.Claim == nil {
		return errors.New("an action of the nodes actuator needs a Claim")
	}
	return n.reserve(ctx, state, *action.Claim)
}

// Maintain renews the reservation. While an objective is unknown it also takes back
// released nodes, since losing their spare pods would be shrinking.
func (n *nodes) Maintain(ctx context.Context, state intent.State) error {
	quote, err := n.capacity.Quote(ctx, demandOf(state.Subject()))
	switch {
	case errors.Is(err, nodegroup.ErrUnavailable):
		return nil
	case err != nil:
		return fmt.Errorf("read the reservation: %w", err)
	case quote.Held.Pods == 0, onlySizes(state):
		return n.stateSize(ctx, state)
	}
	claim := quote.Held
	claim.Memory = cmp.Or(sizedPodOf(state.Subject()).memory, claim.Memory)
	if !state.Observation().MayShrink {
		pods := placePods(state, quote, 0, quote.TemplateMilliCPU)
		// A rollout's surge above the maximum gets no room, which would have to be given up again while still unknown.
		claim.Pods = max(claim.Pods, min(len(pods.names)-int(pods.moving), mostReplicas(state)))
		claim.Release = nil
	}
	return n.reserve(ctx, state, claim)
}

// mostReplicas is how many replicas the workload has or may have. Room beyond them serves nobody, whatever is unknown.
func mostReplicas(state intent.State) int {
	return int(max(state.Settings().Replicas, state.Subject().Limits.MaxReplicas))
}

func (n *nodes) Forget(ctx context.Context, subject intent.Subject) error {
	n.records.take(subject)
	return n.capacity.Cancel(ctx, demandOf(subject).Owner)
}

func (n *nodes) reserve(ctx context.Context, state intent.State, claim nodegroup.Claim) error {
	subject := state.Subject()
	err := n.capacity.Reserve(ctx, nodegroup.Reservation{
		Demand:   demandOf(subject),
		Claim:    claim,
		Priority: subject.Priority,
		MinPods:  min(int(subject.Limits.MinReplicas), claim.Pods),
		MaySurge: startsSuccessors(state) && claim.Pods < int(subject.Limits.MaxReplicas),
		TTL:      reservationTTL,
	})
	if err != nil {
		return fmt.Errorf("reserve room for %d pods: %w", claim.Pods, err)
	}
	return nil
}

func demandOf(subject intent.Subject) nodegroup.Demand {
	demand := nodegroup.Demand{
		Owner:     subject.Intent.String(),
		Namespace: subject.Workload.Namespace,
		Selector:  subject.Selector,
		Template:  subject.Template,
		Sized:     subject.Sized != nil,

		WorkloadKind: string(subject.Workload.Kind),
		WorkloadName: subject.Workload.Name,
	}
	if subject.Ownership != nil {
		through := make(nodegroup.Owners, len(subject.Ownership.Through))
		for i, each := range subject.Ownership.Through {
			through[i] = nodegroup.Owner{Kind: string(each.Kind), Name: each.Name}
		}
		demand.Through, demand.Selector = &through, cmp.Or(subject.Selector, &metav1.LabelSelector{})
	}
	return demand
}
