package cluster

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Intent returns an intent, whichever controller serves it.
func (c *Caches) Intent(name types.NamespacedName) (*v1alpha1.Intent, bool) {
	return get[*v1alpha1.Intent](c.intents, name)
}

// Profile returns a KPIProfile.
func (c *Caches) Profile(name types.NamespacedName) (*v1alpha1.KPIProfile, bool) {
	return get[*v1alpha1.KPIProfile](c.profiles, name)
}

// Serves reports whether an intent is in this controller's share of the cluster.
func (c *Caches) Serves(object *v1alpha1.Intent) bool {
	return object.DeletionTimestamp == nil && c.selects(object)
}

func (c *Caches) selects(object *v1alpha1.Intent) bool {
	return c.Watches(object.Namespace) && c.options.Selector.Matches(labels.Set(object.Labels))
}

// Finalizing returns the deleted intents that wait for this controller to wake their workloads.
func (c *Caches) Finalizing() []*v1alpha1.Intent {
	return slices.DeleteFunc(all[*v1alpha1.Intent](c.intents), func(each *v1alpha1.Intent) bool {
		return each.DeletionTimestamp == nil || !c.selects(each) || !slices.Contains(each.Finalizers, v1alpha1.FinalizerWake)
	})
}

// Watches reports whether this controller may serve intents in a namespace.
func (c *Caches) Watches(namespace string) bool {
	return c.options.IntentNamespace == "" || c.options.IntentNamespace == namespace
}

// Served names this controller's intents, in order of priority and then of name.
func (c *Caches) Served() []types.NamespacedName {
	return c.served(all[*v1alpha1.Intent](c.intents), func(a, b *v1alpha1.Intent) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), byName(a, b))
	})
}

// ServedFor names this controller's intents that target a workload, in order of name.
func (c *Caches) ServedFor(target intent.Workload) []types.NamespacedName {
	return c.served(indexed[*v1alpha1.Intent](c.intents, byWorkload, target.String()), byName)
}

// ServedUsing names this controller's intents that are measured by a profile, in order of name.
func (c *Caches) ServedUsing(profile types.NamespacedName) []types.NamespacedName {
	return c.served(indexed[*v1alpha1.Intent](c.intents, byProfile, profile.String()), byName)
}

func (c *Caches) served(objects []*v1alpha1.Intent, order func(a, b *v1alpha1.Intent) int) []types.NamespacedName {
	objects = slices.DeleteFunc(objects, func(each *v1alpha1.Intent) bool { return !c.Serves(each) })
	slices.SortFunc(objects, order)
	served := make([]types.NamespacedName, len(objects))
	for i, each := range objects {
		served[i] = names.Of(each)
	}
	return served
}

func byName[T metav1.Object](a, b T) int { return names.Compare(names.Of(a), names.Of(b)) }

// Workload finds a workload that exists and is not being deleted. Its pods are found by
// ownership, so another workload's pod with the same labels is never counted or touched.
func (c *Caches) Workload(target intent.Workload) (workload.Workload, bool) {
	if target.Custom() {
		return c.customWorkload(target)
	}
	name, w := types.NamespacedName{Namespace: target.Namespace, Name: target.Name}, workload.Workload{Workload: target}
	switch target.Kind {
	case intent.Deployment:
		if o, ok := get[*appsv1.Deployment](c.deployments, name); ok {
			w.Object, w.Replicas, w.Selector, w.Template = o, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template
			w.ReplicaSets = indexed[*appsv1.ReplicaSet](c.replicaSets, byOwner, string(o.UID))
		}
	case intent.ReplicaSet:
		if o, ok := get[*appsv1.ReplicaSet](c.replicaSets, name); ok {
			w.Object, w.Replicas, w.Selector, w.Template = o, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template
			w.ReplicaSets = []*appsv1.ReplicaSet{o}
		}
	case intent.StatefulSet:
		if o, ok := get[*appsv1.StatefulSet](c.statefulSets, name); ok {
			w.Object, w.Replicas, w.Selector, w.Template = o, ptr.Deref(o.Spec.Replicas, 1), o.Spec.Selector, &o.Spec.Template
			c.addPods(&w, o.UID)
		}
	}
	for _, set := range w.ReplicaSets {
		c.addPods(&w, set.UID)
	}
	w.Source = w.Object
	w.SortPods()
	return w, w.Object != nil && w.Object.GetDeletionTimestamp() == nil
}

func (c *Caches) addPods(w *workload.Workload, owner types.UID) {
	// ByIndex fails only for an index that was never added.
	owned, _ := c.pods.GetIndexer().ByIndex(byOwner, string(owner))
	w.Pods = slices.Grow(w.Pods, len(owned))
	for _, object := range owned {
		w.AddPod(object.(*corev1.Pod))
	}
}

// Budgets returns the disruption budgets that may select a workload's pods.
func (c *Caches) Budgets(w workload.Workload) []*policyv1.PodDisruptionBudget {
	budgets := indexed[*policyv1.PodDisruptionBudget](c.budgets, byLabel, w.Namespace)
	for name, value := range w.Template.Labels {
		budgets = append(budgets, indexed[*policyv1.PodDisruptionBudget](c.budgets, byLabel, labelKey(w.Namespace, name, value))...)
	}
	return budgets
}

// Quotas returns a namespace's ResourceQuotas in order of name, or none if they may not be listed.
func (c *Caches) Quotas(namespace string) []*corev1.ResourceQuota {
	return inNamespace[*corev1.ResourceQuota](&c.quotas, namespace)
}

// LimitRanges returns a namespace's LimitRanges in order of name, or none if they may not be listed.
func (c *Caches) LimitRanges(namespace string) []*corev1.LimitRange {
	return inNamespace[*corev1.LimitRange](&c.limitRanges, namespace)
}

// FailedCreateEvents asks the API server, since there are too many Events to cache. An error is only logged.
func (c *Caches) FailedCreateEvents(ctx context.Context, target intent.Workload) []corev1.Event {
	about := fields.Set{"involvedObject.kind": string(target.Kind), "involvedObject.name": target.Name, "reason": workload.FailedCreate}
	found, err := c.client.CoreV1().Events(target.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read why the workload creates no pod")
		return nil
	}
	return found.Items
}
