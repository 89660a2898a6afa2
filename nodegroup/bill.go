package nodegroup

import "context"

// Biller is implemented by a [Capacity] that knows what its nodes cost.
type Biller interface {
	// Bill returns the bill as of the last scan, or ErrUnavailable. It does no I/O.
	Bill(ctx context.Context, demand Demand) (Bill, error)
}

// Amounts are CPU in millicores and memory in bytes.
type Amounts struct{ MilliCPU, Memory int64 }

// Bill is what the managed nodes cost, and how much of them is requested.
type Bill struct {
	// HourlyCost is the sum of the nodes' list prices, in dollars.
	HourlyCost float64
	// Allocatable is the room that the nodes have for pods.
	Allocatable Amounts
	// Requested is what the pods on them request, and Own is the part of that which belongs to the demand's pods.
	Requested, Own Amounts
}

// Share returns what some requests cost an hour. Half of the bill pays for the allocatable CPU, and half for the
// memory. All nodes have one price for each, so the cost of a pod does not depend on where it runs, or on its neighbours.
func (b Bill) Share(requests Amounts) float64 {
	part := func(amount, whole int64) float64 {
		if whole <= 0 {
			return 0
		}
		return b.HourlyCost / 2 * float64(amount) / float64(whole)
	}
	return part(requests.MilliCPU, b.Allocatable.MilliCPU) + part(requests.Memory, b.Allocatable.Memory)
}
