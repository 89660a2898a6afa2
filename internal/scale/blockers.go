package scale

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/internal/census"
)

// budget is a disruption budget in one scan.
type budget struct {
	*Budget
	// left is how many evictions this scan may still ask for.
	left int
	// backlog is how many of its pods are on nodes that could be removed.
	backlog int
	// claimed is how many of its pods are on draining nodes.
	claimed int
}

func (s *scan) noteBudgets() {
	s.budgets = make([]budget, len(s.Budgets))
	for i := range s.Budgets {
		b := &s.budgets[i]
		b.Budget, b.left = &s.Budgets[i], s.Budgets[i].Allowed
		for class := range s.Pods.Select(b.Selector) {
			notes := &s.notes[class.Slot]
			notes.budget = b
			notes.budgets++
		}
	}
}

// charges reports whether evicting the pod uses up some of the budget. A nil budget charges nothing.
func (b *budget) charges(pod *corev1.Pod) bool {
	return b != nil && pod.Status.Phase != corev1.PodPending && (!b.UnreadyMayGo || census.IsReady(pod))
}

// spend takes a pod's eviction from its budget, and reports whether there was enough.
func (s *scan) spend(class *census.Class, pod *corev1.Pod) bool {
	b := s.notes[class.Slot].budget
	if !b.charges(pod) {
		return true
	}
	if b.left <= 0 {
		return false
	}
	b.left--
	return true
}

// mustLeave reports whether a drain has to evict the class.
func mustLeave(class *census.Class) bool { return !class.Daemon && !class.Leaving }

// pin is why no pod of a class may ever be evicted, or empty.
func (s *scan) pin(class *census.Class) Code {
	switch {
	case class.Consent == census.Refused:
		return NotSafeToEvict
	case s.notes[class.Slot].budgets > 1:
		return BudgetsOverlap
	case class.Consent == census.Given || s.expendable(class):
		return ""
	case class.Controller == "":
		return NoController
	case class.LocalStorage && !s.EvictLocalStorage:
		return LocalStorage
	}
	return ""
}

// pinned is why a node can never be drained of the pods that it has, or zero.
func (s *scan) pinned(n *node) Reason {
	if n.object != nil && IsKept(n.object) {
		return Reason{Code: Annotated}
	}
	for _, cohort := range n.cohorts {
		if code := s.pin(cohort.Class); code != "" && mustLeave(cohort.Class) {
			return Reason{Code: code, Subject: podName(cohort.Pods[0])}
		}
	}
	return Reason{}
}

// blocked is why a node's drain may not begin now, or zero.
func (s *scan) blocked(n *node) Reason {
	if reason := s.pinned(n); reason.Code != "" {
		return reason
	}
	for _, cohort := range n.cohorts {
		class := cohort.Class
		if !mustLeave(class) {
			continue
		}
		if b := s.notes[class.Slot].budget; b != nil && b.Allowed == 0 {
			for _, pod := range cohort.Pods {
				if b.charges(pod) {
					return Reason{Code: BudgetExhausted, Subject: b.Name}
				}
			}
		}
		if s.guarded(class) && !s.hasOtherReplica(class, cohort.Pods[0]) {
			return Reason{Code: SystemPod, Subject: podName(cohort.Pods[0])}
		}
		if loop := s.memory.Loops[class.Controller]; loop.active(s.Now) {
			return Reason{Code: WouldLoop, Subject: podName(cohort.Pods[0]), Until: loop.Until}
		}
	}
	return Reason{}
}

// guarded reports whether a class is of system pods that may go only while another replica is ready.
func (s *scan) guarded(class *census.Class) bool {
	return class.Namespace == metav1.NamespaceSystem && !s.EvictSystemPods && class.Consent != census.Given &&
		s.notes[class.Slot].budget == nil && !s.expendable(class)
}

func (s *scan) hasOtherReplica(class *census.Class, pod *corev1.Pod) bool {
	ready := s.readyPods(class.Controller)
	if n := s.byName[pod.Spec.NodeName]; n.ready && census.IsReady(pod) {
		ready--
	}
	return ready > 0
}
