package plugin

import (
	"context"
	"errors"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// Bill asks the first Biller that has one. It returns nil if none has.
func (a *Actuators) Bill(ctx context.Context, subject intent.Subject) (*nodegroup.Bill, error) {
	for _, each := range a.all {
		biller, ok := actuator.As[actuator.Biller](each.own)
		if !ok {
			continue
		}
		var bill nodegroup.Bill
		err := a.guard.Call(ctx, each.name, func() (err error) {
			bill, err = biller.Bill(ctx, subject)
			return err
		})
		if err == nil {
			return &bill, nil
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
	}
	return nil, nil
}
