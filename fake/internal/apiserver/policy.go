package apiserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// Webhook may change a pod that is being created or resized, or refuse it. Old is nil for a new pod.
type Webhook func(old, pod *corev1.Pod) error

// CreatePod stores a workload controller's new pod, unless admission refuses it.
func (s *Server) CreatePod(pod *corev1.Pod) error {
	if err := s.admitPod(nil, pod); err != nil {
		return err
	}
	s.Insert(s.Pods, pod)
	return nil
}

// admitPod applies the webhook, the LimitRanges and the ResourceQuotas to a new or resized pod.
func (s *Server) admitPod(old, pod *corev1.Pod) error {
	forbidden := func(err error) error {
		return apierrors.NewForbidden(s.Pods.Resource.GroupResource(), cmp.Or(pod.Name, pod.GenerateName), err)
	}
	ranges := inNamespace[*corev1.LimitRange](s.limitRanges, pod.Namespace)
	podpolicy.ApplyDefaults(&pod.Spec, ranges)
	if s.Webhook != nil {
		if err := s.Webhook(old, pod); err != nil {
			return forbidden(err)
		}
	}
	for _, limitRange := range ranges {
		if err := podpolicy.CheckLimitRange(&pod.Spec, limitRange); err != nil {
			return forbidden(err)
		}
	}
	for _, quota := range inNamespace[*corev1.ResourceQuota](s.quotas, pod.Namespace) {
		if !podpolicy.InScope(&pod.Spec, quota) {
			continue
		}
		used := s.used(quota)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			more := podpolicy.Usage(podpolicy.Resources(&pod.Spec), name)
			if old != nil {
				more -= podpolicy.Usage(podpolicy.Resources(&old.Spec), name)
			}
			if hard := quota.Spec.Hard[name]; more > 0 && podpolicy.Milli(used[name])+more > podpolicy.Milli(hard) {
				return forbidden(fmt.Errorf("exceeded quota: %s, limited: %s=%s", quota.Name, name, &hard))
			}
		}
	}
	return nil
}

func inNamespace[T store.Object](table *store.Table, namespace string) []T {
	return slices.DeleteFunc(store.List[T](table), func(each T) bool { return each.GetNamespace() != namespace })
}

// used returns what pods take of a quota. The fake counts no other kind of object.
func (s *Server) used(quota *corev1.ResourceQuota) corev1.ResourceList {
	totals := map[corev1.ResourceName]float64{}
	for _, pod := range inNamespace[*corev1.Pod](s.Pods, quota.Namespace) {
		if !IsTerminal(pod) && podpolicy.InScope(&pod.Spec, quota) {
			resources := podpolicy.Resources(&pod.Spec)
			for name := range quota.Spec.Hard {
				totals[name] += podpolicy.Usage(resources, name)
			}
		}
	}
	used := corev1.ResourceList{}
	for name, hard := range quota.Spec.Hard {
		used[name] = *resource.NewMilliQuantity(int64(totals[name]), hard.Format)
	}
	return used
}

// SyncQuotas brings the status of every ResourceQuota up to date.
func (s *Server) SyncQuotas() {
	for _, quota := range store.List[*corev1.ResourceQuota](s.quotas) {
		next := *quota
		next.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: s.used(quota)}
		if !equality.Semantic.DeepEqual(next.Status, quota.Status) {
			s.quotas.Put(&next)
		}
	}
}
