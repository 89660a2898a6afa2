package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// KnowsPolicies reports whether the caches of LimitRanges and ResourceQuotas are filled.
func (c *Caches) KnowsPolicies() bool { return c.limitRanges.get() != nil && c.quotas.get() != nil }

// HasReplicaSet reports whether the cache has one.
func (c *Caches) HasReplicaSet(namespace, name string) bool {
	_, ok := get[metav1.Object](c.replicaSets, types.NamespacedName{Namespace: namespace, Name: name})
	return ok
}

// SizesIn reports whether one of this controller's intents asks for the sizing of a workload in a namespace.
func (c *Caches) SizesIn(namespace string) bool {
	return slices.ContainsFunc(all[*v1alpha1.Intent](c.intents), func(each *v1alpha1.Intent) bool {
		return each.Spec.Sizing != nil && c.Serves(each) && spec.Target(each).Namespace == namespace
	})
}

// NamespaceLabels returns a namespace's labels. If it cannot be read, they are the one that every namespace has.
func (c *Caches) NamespaceLabels(name string) labels.Set {
	known := labels.Set{corev1.LabelMetadataName: name}
	if informer := c.namespaces.get(); informer != nil {
		object, _, _ := informer.GetStore().GetByKey(name)
		if namespace, ok := object.(*corev1.Namespace); ok {
			return labels.Merge(namespace.Labels, known)
		}
	}
	return known
}
