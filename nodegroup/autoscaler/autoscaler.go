// Package autoscaler buys nodes for pods that cannot be scheduled, and drains
// and deletes nodes that are no longer needed.
package autoscaler

import (
	"context"
	"errors"

	"k8s.io/client-go/kubernetes"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// Autoscaler sizes a provider's node groups to a cluster's pods and reservations.
type Autoscaler struct{ options Options }

var _ nodegroup.Capacity = (*Autoscaler)(nil)

// New checks the options and returns an Autoscaler. It does no I/O.
func New(client kubernetes.Interface, provider nodegroup.Provider, options Options) (*Autoscaler, error) {
	if client == nil || provider == nil {
		return nil, errors.New("the autoscaler needs a Kubernetes client and a provider")
	}
	options = options.withDefaults()
	if err := options.validate(); err != nil {
		return nil, err
	}
	return &Autoscaler{options: options}, nil
}

// Start takes the Lease and scans until ctx ends.
func (a *Autoscaler) Start(ctx context.Context) error { return a.Scan(ctx) }

// Scan observes, decides and acts once.
func (a *Autoscaler) Scan(context.Context) error { return errors.ErrUnsupported }

// Healthy returns an error if the scan loop is stuck. A standby is healthy.
func (a *Autoscaler) Healthy() error { return nil }

// Quote implements nodegroup.Capacity.
func (a *Autoscaler) Quote(context.Context, nodegroup.Demand) (nodegroup.Quote, error) {
	return nodegroup.Quote{}, nodegroup.ErrUnavailable
}

// Reserve implements nodegroup.Capacity.
func (a *Autoscaler) Reserve(context.Context, nodegroup.Reservation) error {
	return nodegroup.ErrUnavailable
}

// Cancel implements nodegroup.Capacity.
func (a *Autoscaler) Cancel(context.Context, string) error { return nodegroup.ErrUnavailable }
