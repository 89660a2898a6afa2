package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/fake/internal/store"
)

func (s *Server) evict(t target, eviction *policyv1.Eviction) error {
	options := ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	obj, err := t.findToDelete(options)
	if err != nil {
		return err
	}
	pod := obj.(*corev1.Pod)
	covering := s.budgetsOf(pod)
	if err := s.checkBudgets(pod, covering); err != nil || isDry(options.DryRun) {
		return err
	}
	s.Delete(s.Pods, pod, options.GracePeriodSeconds)
	for _, budget := range covering {
		s.syncBudget(budget, s.podsOf(budget))
	}
	return nil
}

// budgetsOf returns the budgets that select a pod, sorted by name.
func (s *Server) budgetsOf(pod *corev1.Pod) (budgets []*policyv1.PodDisruptionBudget) {
	for name := range s.currentBudgets().covering(pod) {
		budgets = append(budgets, store.Get[*policyv1.PodDisruptionBudget](s.Budgets, name.Namespace, name.Name))
	}
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

func (s *Server) podsOf(budget *policyv1.PodDisruptionBudget) []*corev1.Pod {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return slices.DeleteFunc(store.ListIn[*corev1.Pod](s.Pods, budget.Namespace), func(pod *corev1.Pod) bool {
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
}

func (s *Server) checkBudgets(pod *corev1.Pod, covering []*policyv1.PodDisruptionBudget) error {
	if len(covering) == 0 || !IsActive(pod) || pod.Status.Phase == corev1.PodPending {
		return nil
	}
	if len(covering) > 1 {
		return apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget, which the eviction subresource does not support"))
	}
	budget := covering[0]
	status := s.budgetStatus(budget, s.podsOf(budget))
	unhealthyMayGo := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow || status.CurrentHealthy >= status.DesiredHealthy
	if status.DisruptionsAllowed > 0 || (!IsReady(pod) && unhealthyMayGo) {
		return nil
	}
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    policyv1.DisruptionBudgetCause,
		Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently", budget.Name, status.DesiredHealthy, status.CurrentHealthy),
	}}
	return refusal
}

// SyncBudgets brings the status of every disruption budget up to date.
func (s *Server) SyncBudgets() {
	if s.Budgets.Len() == 0 {
		return
	}
	index, selected := s.currentBudgets(), make(map[types.NamespacedName][]*corev1.Pod, s.Budgets.Len())
	for _, pod := range store.List[*corev1.Pod](s.Pods) {
		for name := range index.covering(pod) {
			selected[name] = append(selected[name], pod)
		}
	}
	for _, budget := range store.List[*policyv1.PodDisruptionBudget](s.Budgets) {
		s.syncBudget(budget, selected[store.Key(budget)])
	}
}

func (s *Server) syncBudget(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) {
	status, old := s.budgetStatus(budget, pods), &budget.Status
	if status.ObservedGeneration != old.ObservedGeneration || status.ExpectedPods != old.ExpectedPods ||
		status.CurrentHealthy != old.CurrentHealthy || status.DesiredHealthy != old.DesiredHealthy {
		next := *budget
		next.Status = status
		s.Budgets.Put(&next)
	}
}

// budgetStatus works out a budget's status from the pods that it selects.
func (s *Server) budgetStatus(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) policyv1.PodDisruptionBudgetStatus {
	status := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation}
	var wanted int32
	counted := map[types.UID]bool{}
	for _, pod := range pods {
		status.ExpectedPods++
		if pod.DeletionTimestamp == nil && IsReady(pod) {
			status.CurrentHealthy++
		}
		owner := s.workloadOf(pod)
		if w, ok := scalableOf(owner); ok && !counted[owner.GetUID()] {
			counted[owner.GetUID()] = true
			wanted += **w.replicas
		}
	}
	switch spec := budget.Spec; {
	case spec.MaxUnavailable != nil:
		status.ExpectedPods = wanted
		status.DesiredHealthy = max(0, wanted-Share(spec.MaxUnavailable, wanted, true))
	case spec.MinAvailable != nil:
		if spec.MinAvailable.Type == intstr.String {
			status.ExpectedPods = wanted
		}
		status.DesiredHealthy = Share(spec.MinAvailable, wanted, true)
	}
	if status.ExpectedPods > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-status.DesiredHealthy)
	}
	return status
}

// workloadOf follows an object's controllers to the last that exists, which may be the object itself.
func (s *Server) workloadOf(obj store.Object) store.Object {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return obj
	}
	for _, table := range []*store.Table{s.ReplicaSets, s.Deployments, s.StatefulSets} {
		if owner := table.Get(obj.GetNamespace(), ref.Name); owner != nil && owner.GetUID() == ref.UID {
			return s.workloadOf(owner)
		}
	}
	return obj
}

// Share resolves a number or a percentage of total. A malformed one is 0.
func Share(amount *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(total), roundUp)
	return int32(n)
}
