// Package cost divides the bill for the nodes among the intents, the other pods and the idle room. It does no I/O.
package cost

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// Split is the whole bill, in dollars an hour. Its parts add up to it.
type Split struct {
	// Intents is what all the intents' pods request, Other what the remaining pods do, and Idle the rest.
	Intents, Other, Idle float64
}

// Ledger holds what each intent's pods request, and prices them all by the latest bill.
// The zero value is ready, and it is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	bill     nodegroup.Bill
	requests map[types.NamespacedName]nodegroup.Amounts
	sum      nodegroup.Amounts
}

// Record takes an intent's bill, and returns the split as it now stands.
func (l *Ledger) Record(name types.NamespacedName, bill nodegroup.Bill) Split {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests == nil {
		l.requests = map[types.NamespacedName]nodegroup.Amounts{}
	}
	l.remove(name)
	l.bill, l.requests[name] = bill, bill.Own
	l.sum = nodegroup.Amounts{MilliCPU: l.sum.MilliCPU + bill.Own.MilliCPU, Memory: l.sum.Memory + bill.Own.Memory}
	return l.split()
}

// Forget has an intent's pods count among the others.
func (l *Ledger) Forget(name types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(name)
}

func (l *Ledger) remove(name types.NamespacedName) {
	own := l.requests[name]
	l.sum = nodegroup.Amounts{MilliCPU: l.sum.MilliCPU - own.MilliCPU, Memory: l.sum.Memory - own.Memory}
	delete(l.requests, name)
}

// Shares returns each intent's cost and the split, of one moment. With no intent there is no current bill, and the map is empty.
func (l *Ledger) Shares() (map[types.NamespacedName]float64, Split) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares := make(map[types.NamespacedName]float64, len(l.requests))
	for name, own := range l.requests {
		shares[name] = l.bill.Share(own)
	}
	return shares, l.split()
}

func (l *Ledger) split() Split {
	// An intent whose pass is still to come may count pods that have gone.
	other := nodegroup.Amounts{MilliCPU: max(l.bill.Requested.MilliCPU-l.sum.MilliCPU, 0), Memory: max(l.bill.Requested.Memory-l.sum.Memory, 0)}
	split := Split{Intents: l.bill.Share(l.sum), Other: l.bill.Share(other)}
	split.Idle = l.bill.HourlyCost - split.Intents - split.Other
	return split
}
