package apiserver

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trimtab-go/trimtab/fake/internal/store"
	"github.com/trimtab-go/trimtab/internal/scheduling/podpolicy"
)

// podUsage is what pods take of one quota, in thousandths. It is kept up to date as they
// change, because adding them up for each new pod would be quadratic.
type podUsage struct {
	quota  *corev1.ResourceQuota
	totals map[corev1.ResourceName]float64
}

func (u podUsage) add(obj store.Object, sign float64) {
	if pod, _ := obj.(*corev1.Pod); pod != nil && !IsTerminal(pod) && podpolicy.InScope(&pod.Spec, u.quota) {
		resources := podpolicy.Resources(&pod.Spec)
		for name := range u.quota.Spec.Hard {
			u.totals[name] += sign * podpolicy.Usage(resources, name)
		}
	}
}

// usageIn returns the usage of each quota of a namespace.
func (s *Server) usageIn(namespace string) []podUsage {
	usages, known := s.usage[namespace]
	if known {
		return usages
	}
	for _, quota := range store.ListIn[*corev1.ResourceQuota](s.quotas, namespace) {
		usage := podUsage{quota, map[corev1.ResourceName]float64{}}
		for _, pod := range store.ListIn[store.Object](s.Pods, namespace) {
			usage.add(pod, 1)
		}
		usages = append(usages, usage)
	}
	s.usage[namespace] = usages
	return usages
}

func (s *Server) podChanged(old, next store.Object) {
	for _, usage := range s.usage[namespaceOf(old, next)] {
		usage.add(old, -1)
		usage.add(next, 1)
	}
}

func (s *Server) quotaChanged(old, next store.Object) {
	if old == nil || next == nil || old.GetGeneration() != next.GetGeneration() {
		delete(s.usage, namespaceOf(old, next))
	}
}

func namespaceOf(old, next store.Object) string {
	if next == nil {
		return old.GetNamespace()
	}
	return next.GetNamespace()
}

func exceeded(quota *corev1.ResourceQuota, name corev1.ResourceName) error {
	hard := quota.Spec.Hard[name]
	return fmt.Errorf("exceeded quota: %s, limited: %s=%s", quota.Name, name, &hard)
}

// checkQuotas returns why the quotas refuse a pod, or nil. Old is nil for a new pod.
func (s *Server) checkQuotas(old, pod *corev1.Pod) error {
	for _, usage := range s.usageIn(pod.Namespace) {
		quota := usage.quota
		if !podpolicy.InScope(&pod.Spec, quota) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			more := podpolicy.Usage(podpolicy.Resources(&pod.Spec), name)
			if old != nil {
				more -= podpolicy.Usage(podpolicy.Resources(&old.Spec), name)
			} else if container := containerWithout(&pod.Spec, name); container != "" {
				return fmt.Errorf("failed quota: %s: must specify %s for: %s", quota.Name, name, container)
			}
			if more > 0 && usage.totals[name]+more > podpolicy.Milli(quota.Spec.Hard[name]) {
				return exceeded(quota, name)
			}
		}
	}
	return nil
}

// containerWithout names a container that fails to state CPU or memory which a quota bounds.
func containerWithout(spec *corev1.PodSpec, bounded corev1.ResourceName) string {
	limited, isLimit := strings.CutPrefix(string(bounded), "limits.")
	name := corev1.ResourceName(strings.TrimPrefix(limited, corev1.DefaultResourceRequestsPrefix))
	if spec.Resources != nil || name != corev1.ResourceCPU && name != corev1.ResourceMemory {
		return ""
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		stated := container.Resources.Requests
		if isLimit {
			stated = container.Resources.Limits
		}
		if _, ok := stated[name]; !ok {
			return container.Name
		}
	}
	return ""
}

// countedBy returns the kind of object, other than pods, that an entry of a quota counts.
func countedBy(name corev1.ResourceName) (counted schema.GroupResource, ok bool) {
	switch name {
	case corev1.ResourceConfigMaps, corev1.ResourceSecrets, corev1.ResourceServices, corev1.ResourcePersistentVolumeClaims, corev1.ResourceQuotas:
		return schema.GroupResource{Resource: string(name)}, true
	}
	kind, ok := strings.CutPrefix(string(name), "count/")
	return schema.ParseGroupResource(kind), ok && kind != "pods"
}

func (s *Server) countObjects(kind schema.GroupResource, namespace string) (count int64) {
	for _, table := range s.Tables() {
		if table.Resource.GroupResource() == kind {
			count += int64(len(store.ListIn[store.Object](table, namespace)))
		}
	}
	return count
}

// admitObject refuses a new object if a quota allows no more of its kind.
func (s *Server) admitObject(table *store.Table, obj store.Object) error {
	kind := table.Resource.GroupResource()
	for _, quota := range store.ListIn[*corev1.ResourceQuota](s.quotas, obj.GetNamespace()) {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			hard := quota.Spec.Hard[name]
			if counted, ok := countedBy(name); ok && counted == kind && s.countObjects(kind, quota.Namespace) >= hard.Value() {
				return apierrors.NewForbidden(kind, obj.GetName(), exceeded(quota, name))
			}
		}
	}
	return nil
}

// SyncQuotas brings the status of every ResourceQuota up to date.
func (s *Server) SyncQuotas() {
	for _, quota := range store.List[*corev1.ResourceQuota](s.quotas) {
		usages := s.usageIn(quota.Namespace)
		totals := usages[slices.IndexFunc(usages, func(u podUsage) bool { return u.quota.Name == quota.Name })].totals
		next := *quota
		next.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: corev1.ResourceList{}}
		for name, hard := range quota.Spec.Hard {
			used := int64(totals[name])
			if kind, ok := countedBy(name); ok {
				used = 1000 * s.countObjects(kind, quota.Namespace)
			}
			next.Status.Used[name] = *resource.NewMilliQuantity(used, hard.Format)
		}
		if !equality.Semantic.DeepEqual(next.Status, quota.Status) {
			s.quotas.Put(&next)
		}
	}
}
