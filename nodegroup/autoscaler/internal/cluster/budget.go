package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	// Name is namespace/name.
	Name     string
	Selector census.Selector
	// Allowed is how many ready pods may be evicted now.
	Allowed int
	// UnreadyMayGo is true if evicting a pod that is not ready takes nothing from Allowed.
	UnreadyMayGo bool
	// SurgeHelps is true if it would allow an eviction were there one more ready pod.
	SurgeHelps bool
}

// classBudgets are the budgets that select a class: how many there are, and one of them.
type classBudgets struct {
	budget *Budget
	count  int
}

func (o *observer) matchBudgets() {
	o.budgets = make([]classBudgets, o.Pods.Slots())
	for i := range o.Budgets {
		for class := range o.Pods.Select(o.Budgets[i].Selector) {
			matched := &o.budgets[class.Slot]
			matched.budget = &o.Budgets[i]
			matched.count++
		}
	}
}

// BudgetOf returns the budget that covers a class, or nil.
func (v *View) BudgetOf(class *census.Class) *Budget { return v.budgets[class.Slot].budget }

// charges reports whether evicting the pod uses up some of the budget. A nil budget charges nothing.
func (b *Budget) charges(pod *corev1.Pod) bool {
	return b != nil && pod.Status.Phase != corev1.PodPending && (!b.UnreadyMayGo || census.IsReady(pod))
}

// Disruptions counts the evictions that one scan has charged to each budget.
type Disruptions map[*Budget]int

// Take charges a pod's eviction to its budget, which may be nil, and reports whether the budget allows it.
func (d Disruptions) Take(b *Budget, pod *corev1.Pod) bool {
	if !b.charges(pod) {
		return true
	}
	if d[b] >= b.Allowed {
		return false
	}
	d[b]++
	return true
}
