package apiserver

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake/internal/store"
)

// budgetIndex finds a pod's disruption budgets without trying every one. Each budget is filed
// under one label that its pods must have, or under its namespace alone if there is none.
type budgetIndex map[labelKey][]indexedBudget

type labelKey struct{ namespace, key, value string }

type indexedBudget struct {
	name     types.NamespacedName
	selector labels.Selector
}

func indexBudgets(budgets []*policyv1.PodDisruptionBudget) budgetIndex {
	index := budgetIndex{}
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			continue
		}
		for _, key := range index.leastUsed(budget.Namespace, selector) {
			index[key] = append(index[key], indexedBudget{store.Key(budget), selector})
		}
	}
	return index
}

// leastUsed picks the requirement under which the fewest budgets are filed, since many may
// share a label such as a release's name. It returns a key for each value that it allows.
func (index budgetIndex) leastUsed(namespace string, selector labels.Selector) []labelKey {
	best, fewest := []labelKey{{namespace: namespace}}, -1
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if operator := requirement.Operator(); operator != selection.Equals && operator != selection.In {
			continue
		}
		var keys []labelKey
		filed := 0
		for value := range requirement.Values() {
			key := labelKey{namespace, requirement.Key(), value}
			keys, filed = append(keys, key), filed+len(index[key])
		}
		if fewest < 0 || filed < fewest {
			best, fewest = keys, filed
		}
	}
	return best
}

// covering yields the names of the budgets that select a pod, in no fixed order.
func (index budgetIndex) covering(pod *corev1.Pod) iter.Seq[types.NamespacedName] {
	return func(yield func(types.NamespacedName) bool) {
		try := func(key labelKey) bool {
			for _, budget := range index[key] {
				if budget.selector.Matches(labels.Set(pod.Labels)) && !yield(budget.name) {
					return false
				}
			}
			return true
		}
		for key, value := range pod.Labels {
			if !try(labelKey{pod.Namespace, key, value}) {
				return
			}
		}
		try(labelKey{namespace: pod.Namespace})
	}
}

// currentBudgets returns the index, which is built again after a budget's spec has changed.
func (s *Server) currentBudgets() budgetIndex {
	if s.budgetIndex == nil {
		s.budgetIndex = indexBudgets(store.List[*policyv1.PodDisruptionBudget](s.Budgets))
	}
	return s.budgetIndex
}

func (s *Server) budgetChanged(old, next store.Object) {
	if old == nil || next == nil || old.GetGeneration() != next.GetGeneration() {
		s.budgetIndex = nil
	}
}
