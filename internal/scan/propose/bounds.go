package propose

import (
	"math"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
	"github.com/trimtab-go/trimtab/internal/scan/inventory"
)

const (
	// fewestReplicas is what a service with no HPA keeps, so that it survives the loss of a pod.
	fewestReplicas = 2
	// mostReplicas is the default of the controller's --max-replicas.
	mostReplicas = 128
	// quietShare of the steps are taken for outages or restarts, in a search for a workload's quietest.
	quietShare = 0.05
)

// MayScale reports whether a latency objective could choose the workload's replicas. With no HPA, that is only
// a Deployment whose replicas no operator sets, and that nothing has moved both up and down or below the fewest.
func MayScale(w *inventory.Workload, ran []int32) bool {
	if ran == nil || w.HPA != nil {
		return ran != nil && ruleOf(w).stays == ""
	}
	sinceMade := slices.Clone(ran[max(slices.IndexFunc(ran, func(replicas int32) bool { return replicas > 0 }), 0):])
	onlyRose := slices.IsSorted(sinceMade)
	slices.Reverse(sinceMade)
	return w.Kind == inventory.Deployment && w.Operator == nil && (onlyRose || slices.IsSorted(sinceMade)) &&
		slices.Max(ran) > fewestReplicas && slices.Min(sinceMade) >= fewestReplicas
}

// bound gives the intent the HPA's bounds. One with no HPA gets bounds only if it has a latency objective.
func (p *Proposal) bound(in *Input, spec *v1alpha1.IntentSpec) {
	var least, most int32
	switch {
	case in.HPA != nil:
		least = max(ptr.Deref(in.HPA.Spec.MinReplicas, 1), 1)
		most = max(in.HPA.Spec.MaxReplicas, least)
	case p.Latency != nil:
		most = slices.Max(in.Ran)
		least = min(max(fewestReplicas, busyPods(in)), most)
		for least < most && !mayLosePod(in, least) {
			least++
		}
	default:
		return
	}
	if spec.Limits.MinReplicas, spec.Limits.MaxReplicas = &least, &most; most > mostReplicas {
		p.note("the controller needs --max-replicas=%d", most)
	}
}

// busyPods is how many pods the workload's quietest time would keep as busy as one has ever been. Latency says nothing
// of work that no request asks for, such as a queue's, so that alone could take away the pods that do it.
func busyPods(in *Input) int32 {
	main := podsize.MainContainer(&in.Template).Name
	cores, peak := slices.DeleteFunc(slices.Clone(in.Past.Cores[main]), math.IsNaN), in.Past.Use[main].PeakCPU
	if len(cores) == 0 || peak == 0 {
		return 0
	}
	slices.Sort(cores)
	return int32(math.Round(cores[int(quietShare*float64(len(cores)))] / peak))
}

// mayLosePod is false if a disruption budget would let no pod of so many be evicted, which would stop drains and upgrades.
func mayLosePod(in *Input, replicas int32) bool {
	return !slices.ContainsFunc(in.Budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || budget.Namespace != in.Namespace || !selector.Matches(labels.Set(in.Template.Labels)) {
			return false
		}
		needed, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, int(replicas), true)
		return err == nil && needed >= int(replicas)
	})
}
