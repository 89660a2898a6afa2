package actuator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// NodesName is the name of the actuator that NewNodes returns.
const NodesName = "nodes"

// reservationTTL outlasts a restart or a change of leader, yet frees the room of an intent that nobody serves.
const reservationTTL = 30 * time.Minute

// NewNodes returns the actuator that reserves room ahead of the load and releases
// nodes as their paid hours end. It proposes no steps: it is a [Pricer], so every
// state that a planner considers is priced in nodes.
func NewNodes(capacity nodegroup.Capacity) Actuator { return &nodes{capacity: capacity} }

type nodes struct{ capacity nodegroup.Capacity }

func (*nodes) Name() string { return NodesName }

func (*nodes) Next(context.Context, intent.State, Goal) ([]Step, error) { return nil, nil }

func (n *nodes) Prices(ctx context.Context, state intent.State) (PriceList, error) {
	quote, err := n.capacity.Quote(ctx, demandOf(state.Subject()))
	if err != nil {
		return nil, fmt.Errorf("quote nodes: %w", err)
	}
	return newNodePrices(state, quote), nil
}

func (n *nodes) Perform(ctx context.Context, state intent.State, action Action) error {
	if action.Claim == nil {
		return errors.New("an action of the nodes actuator needs a Claim")
	}
	return n.reserve(ctx, state.Subject(), *action.Claim)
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
	case quote.Held.Pods == 0:
		return nil
	}
	claim := quote.Held
	if !state.Observation().MayShrink {
		claim.Pods = max(claim.Pods, int(scheduledPods(state)-strandedPods(state, quote)))
		claim.Release = nil
	}
	return n.reserve(ctx, state.Subject(), claim)
}

func (n *nodes) Forget(ctx context.Context, subject intent.Subject) error {
	return n.capacity.Cancel(ctx, demandOf(subject).Owner)
}

func (n *nodes) reserve(ctx context.Context, subject intent.Subject, claim nodegroup.Claim) error {
	err := n.capacity.Reserve(ctx, nodegroup.Reservation{
		Demand:   demandOf(subject),
		Claim:    claim,
		Priority: subject.Priority,
		MinPods:  min(int(subject.Limits.MinReplicas), claim.Pods),
		TTL:      reservationTTL,
	})
	if err != nil {
		return fmt.Errorf("reserve room for %d pods: %w", claim.Pods, err)
	}
	return nil
}

func demandOf(subject intent.Subject) nodegroup.Demand {
	return nodegroup.Demand{
		Owner:     subject.Intent.String(),
		Namespace: subject.Workload.Namespace,
		Selector:  subject.Selector,
		Template:  subject.Template,

		WorkloadKind: string(subject.Workload.Kind),
		WorkloadName: subject.Workload.Name,
	}
}

func scheduledPods(state intent.State) int32 {
	var count int32
	for _, pod := range state.Pods() {
		if pod.Node != "" {
			count++
		}
	}
	return count
}

// strandedPods counts the pods on nodes that are not on offer.
func strandedPods(state intent.State, quote nodegroup.Quote) (pods int32) {
	offered := make(map[string]bool, len(quote.Nodes))
	for i := range quote.Nodes {
		node := &quote.Nodes[i]
		if node.Usable && node.Name == "" {
			return 0 // Any pod might be on it.
		}
		offered[node.Name] = true
	}
	for _, pod := range state.Pods() {
		if pod.Node != "" && !offered[pod.Node] {
			pods++
		}
	}
	return pods
}
