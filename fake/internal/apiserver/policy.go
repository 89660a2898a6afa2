package apiserver

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	ranges := store.ListIn[*corev1.LimitRange](s.limitRanges, pod.Namespace)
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
	if err := s.checkQuotas(old, pod); err != nil {
		return forbidden(err)
	}
	return nil
}
