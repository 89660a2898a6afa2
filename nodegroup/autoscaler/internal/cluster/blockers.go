package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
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
	if kept := n.Kept(); kept.Code != "" {
		return kept
	}
	for _, cohort := range n.Cohorts {
		if code := v.Unevictable(cohort.Class); code != "" && MustLeave(cohort.Class) {
			return verdict.OfPod(code, cohort.Pods[0])
		}
	}
	return verdict.Reason{}
}

// Blocked is why a cohort's pods do not let their node's drain begin now, or zero.
// Surge is true if their owner adds a pod when the drain begins.
func (v *View) Blocked(n *Node, cohort *census.Cohort, surge bool) verdict.Reason {
	class := cohort.Class
	if b := v.BudgetOf(class); b != nil && b.Allowed == 0 && (!surge || !b.SurgeHelps) && slices.ContainsFunc(cohort.Pods, b.charges) {
		return verdict.Reason{Code: verdict.BudgetExhausted, Subject: b.Name}
	}
	for _, pod := range cohort.Pods {
		if until := v.SystemPodStays(n, class, pod); !until.IsZero() {
			return verdict.OfPod(verdict.SystemPod, pod).Till(until)
		}
	}
	if !v.KeepsServing(class) || v.servesTwice(class) {
		return verdict.Reason{}
	}
	if replicas := v.ReplicasOf(class); replicas.Serving == 1 && replicas.Active > 1 {
		if i := slices.IndexFunc(cohort.Pods, n.Serves); i >= 0 {
			return verdict.OfPod(verdict.LastReplica, cohort.Pods[i])
		}
	}
	return verdict.Reason{}
}

// Guarded reports whether a class is of system pods that go one at a time, and not at once if they have no other replica.
func (v *View) Guarded(class *census.Class) bool {
	return class.Namespace == metav1.NamespaceSystem && !v.EvictSystemPods && class.Consent != census.Given &&
		v.BudgetOf(class) == nil && !v.Expendable(class)
}

// SystemPodStays is until when a guarded pod with no other serving replica may not be evicted, or zero if it may.
// One on a dead node serves nobody, and gains by the move.
func (v *View) SystemPodStays(n *Node, class *census.Class, pod *corev1.Pod) time.Time {
	if !n.Ready || !v.Guarded(class) {
		return time.Time{}
	}
	others, until := v.ReplicasOf(class).Serving, pod.CreationTimestamp.Add(v.SystemPodTimeout)
	if n.Serves(pod) {
		others--
	}
	if others > 0 || !v.Now.Before(until) {
		return time.Time{}
	}
	return until
}

// MayFinish reports whether a class is of Jobs that the node's drain gives time to finish.
func (v *View) MayFinish(n *Node, class *census.Class) bool {
	return class.Job && n.Ready && MustLeave(class) && class.Consent != census.Given && !v.Expendable(class)
}

// Controlled counts a controller's pods that are not being deleted, and those of them that have a node.
func (v *View) Controlled(controller types.UID) (all, bound int) {
	for _, class := range v.Pods.Controlled(controller) {
		if class.Leaving {
			continue
		}
		for _, cohort := range class.Cohorts {
			if all += len(cohort.Pods); cohort.Stage == census.Bound {
				bound += len(cohort.Pods)
			}
		}
	}
	return all, bound
}
