package autoscaler

import (
	"context"
	"fmt"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// Quote describes the room open to a workload as of the last scan. In a large cluster it
// offers the nodes that the workload is on and some dozens more, not every node with room.
// It does not wait for a scan that is under way. It returns nodegroup.ErrUnavailable before
// the first scan, and on a standby.
func (a *Autoscaler) Quote(_ context.Context, demand nodegroup.Demand) (nodegroup.Quote, error) {
	workload, held, err := a.ledger.lookUp(demand, a.options.Clock.Now())
	if err != nil {
		return nodegroup.Quote{}, fmt.Errorf("quoting for %q: %w", demand.Owner, err)
	}
	a.quoting.Lock()
	defer a.quoting.Unlock()
	if a.quoter == nil {
		return nodegroup.Quote{}, nodegroup.ErrUnavailable
	}
	quote := a.quoter.Quote(workload)
	quote.Held = held
	return quote, nil
}

// Bill implements [nodegroup.Biller]. Like Quote, it returns nodegroup.ErrUnavailable before the first scan, and on a standby.
func (a *Autoscaler) Bill(_ context.Context, demand nodegroup.Demand) (nodegroup.Bill, error) {
	workload, _, err := a.ledger.lookUp(demand, a.options.Clock.Now())
	if err != nil {
		return nodegroup.Bill{}, fmt.Errorf("billing %q: %w", demand.Owner, err)
	}
	a.quoting.Lock()
	defer a.quoting.Unlock()
	if a.quoter == nil {
		return nodegroup.Bill{}, nodegroup.ErrUnavailable
	}
	return a.quoter.Bill(workload.Selector), nil
}

// publishQuotes has quotes answered from the decider's last scan.
func (a *Autoscaler) publishQuotes() {
	a.quoting.Lock()
	defer a.quoting.Unlock()
	a.quoter = a.decider.Quoter()
}

// Reserve replaces the owner's reservation, once it has stored it in a ConfigMap. On an
// error the old one stands. Repeating a reservation writes about twice in each TTL.
func (a *Autoscaler) Reserve(ctx context.Context, reservation nodegroup.Reservation) error {
	grew, err := a.ledger.reserve(ctx, reservation, a.options.Clock.Now())
	if err != nil {
		return fmt.Errorf("reserving for %q: %w", reservation.Owner, err)
	}
	if grew {
		a.scanSoon()
	}
	return nil
}

// Cancel ends the owner's reservation, if it has one.
func (a *Autoscaler) Cancel(ctx context.Context, owner string) error {
	if err := a.ledger.cancel(ctx, owner); err != nil {
		return fmt.Errorf("cancelling the reservation of %q: %w", owner, err)
	}
	return nil
}
