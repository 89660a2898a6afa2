package reconcile

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller/internal/mode"
	"github.com/trimtab-go/trimtab/intent/controller/internal/status"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// observeCost enters the workload's requests in the ledger.
func (p *pass) observeCost(ctx context.Context) (found status.Cost) {
	var err error
	if p.result.Measured && p.paysForPods() {
		found.Bill, err = p.parts.Actuators.Bill(ctx, p.result.Snapshot.Subject)
	}
	switch {
	case err != nil:
		if found.Pending = true; !errors.Is(err, nodegroup.ErrUnavailable) {
			klog.FromContext(ctx).Error(err, "Cannot tell what the workload costs")
		}
	case found.Bill == nil:
		p.parts.Costs.Forget(p.name)
	default:
		found.Split = p.parts.Costs.Record(p.name, *found.Bill)
	}
	return found
}

// paysForPods is false if another intent covers the same pods, so that none is counted twice.
func (p *pass) paysForPods() bool {
	caches := p.parts.Caches
	for _, owner := range caches.WorkloadsOf(p.workload.Object) {
		if len(caches.ServedFor(owner)) > 0 {
			return false
		}
	}
	for _, name := range caches.ServedFor(p.spec.Workload) {
		if other, ok := caches.Intent(name); ok && name != p.name && mode.PaysBefore(other, p.object, p.parts.Policy) {
			return false
		}
	}
	return true
}
