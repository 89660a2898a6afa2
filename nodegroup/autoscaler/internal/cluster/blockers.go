package cluster

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/backoff"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/verdict"
)

// MustLeave reports whether a drain has to evict the class.
func MustLeave(class *census.Class) bool { return !class.Daemon && !class.Leaving }

// Expendable reports whether a class's priority is too low to get or keep a node.
func (v *View) Expendable(class *census.Class) bool { return class.Priority < v.ExpendableCutoff }

// Unevictable is why no pod of a class may ever be evicted, or empty.
func (v *View) Unevictable(class *census.Class) verdict.Code {
	switch {
	case class.Consent == census.Refused:
		return verdict.NotSafeToEvict
	case v.budgets[class.Slot].count > 1:
		return verdict.BudgetsOverlap
	case class.Consent == census.Given || v.Expendable(class):
		return ""
	case class.Controller == "":
		return verdict.NoController
	case class.LocalStorage && !v.EvictLocalStorage:
		return verdict.LocalStorage
	}
	return ""
}

// Undrainable is why a node can never be drained of the pods that it has, or zero.
func (v *View) Undrainable(n *Node) verdict.Reason {
	if n.Object != nil && marks.IsKept(n.Object) {
		return verdict.Reason{Code: verdict.Annotated}
	}
	for _, cohort := range n.Cohorts {
		if code := v.Unevictable(cohort.Class); code != "" && MustLeave(cohort.Class) {
			return verdict.OfPod(code, cohort.Pods[0])
		}
	}
	return verdict.Reason{}
}

// Blocked is why a node's drain may not begin now, or zero. Loops are the controllers whose pods are not to be moved for a time.
func (v *View) Blocked(n *Node, loops map[types.UID]backoff.Backoff) verdict.Reason {
	if reason := v.Undrainable(n); reason.Code != "" {
		return reason
	}
	for _, cohort := range n.Cohorts {
		class := cohort.Class
		if !MustLeave(class) {
			continue
		}
		if b := v.BudgetOf(class); b != nil && b.Allowed == 0 && slices.ContainsFunc(cohort.Pods, b.charges) {
			return verdict.Reason{Code: verdict.BudgetExhausted, Subject: b.Name}
		}
		if v.Guarded(class) && !v.HasOtherReplica(class, cohort.Pods[0]) {
			return verdict.OfPod(verdict.SystemPod, cohort.Pods[0])
		}
		if loop := loops[class.Controller]; loop.Active(v.Now) {
			reason := verdict.OfPod(verdict.WouldLoop, cohort.Pods[0])
			reason.Until = loop.Until
			return reason
		}
	}
	return verdict.Reason{}
}

// Guarded reports whether a class is of system pods that may go only while another replica is ready.
func (v *View) Guarded(class *census.Class) bool {
	return class.Namespace == metav1.NamespaceSystem && !v.EvictSystemPods && class.Consent != census.Given &&
		v.BudgetOf(class) == nil && !v.Expendable(class)
}

// HasOtherReplica reports whether a bound pod's controller has a ready pod besides it.
func (v *View) HasOtherReplica(class *census.Class, pod *corev1.Pod) bool {
	ready := v.ReadyReplicas(class.Controller)
	if n := v.byName[pod.Spec.NodeName]; n.Ready && census.IsReady(pod) {
		ready--
	}
	return ready > 0
}

// cohortsOf yields a controller's pods that are not being deleted.
func (v *View) cohortsOf(controller types.UID) iter.Seq[*census.Cohort] {
	return func(yield func(*census.Cohort) bool) {
		for _, class := range v.Pods.Controlled(controller) {
			for _, cohort := range class.Cohorts {
				if !class.Leaving && !yield(cohort) {
					return
				}
			}
		}
	}
}

// Replicas counts a controller's pods that are not being deleted, and those of them that have a node.
func (v *View) Replicas(controller types.UID) (all, bound int) {
	for cohort := range v.cohortsOf(controller) {
		if all += len(cohort.Pods); cohort.Stage == census.Bound {
			bound += len(cohort.Pods)
		}
	}
	return all, bound
}

// ReadyReplicas counts a controller's ready pods on ready nodes.
func (v *View) ReadyReplicas(controller types.UID) (count int) {
	for cohort := range v.cohortsOf(controller) {
		if n := v.byName[cohort.Node]; n == nil || !n.Ready {
			continue
		}
		for _, pod := range cohort.Pods {
			if census.IsReady(pod) {
				count++
			}
		}
	}
	return count
}
