package actuator

import (
	"context"
	"errors"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/internal/plumbing/unwrap"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Biller is an Actuator that knows what the nodes cost. The controller reports each intent's share.
type Biller interface {
	// Bill does no I/O. It returns errors.ErrUnsupported if there is no bill, and nodegroup.ErrUnavailable if there is none yet.
	Bill(ctx context.Context, subject intent.Subject) (nodegroup.Bill, error)
}

func (n *nodes) Bill(ctx context.Context, subject intent.Subject) (nodegroup.Bill, error) {
	biller, ok := unwrap.As[nodegroup.Biller](n.capacity)
	if !ok {
		return nodegroup.Bill{}, errors.ErrUnsupported
	}
	return biller.Bill(ctx, demandOf(subject))
}
