package cluster

import (
	"maps"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// The informers may be shared, so the names of our indexes carry our prefix.
const (
	byOwner    = "trimtab.dev/owner"
	byWorkload = "trimtab.dev/workload"
	byProfile  = "trimtab.dev/profile"
	byLabel    = "trimtab.dev/label"
)

// addIndex does nothing if another controller on the same informer has added the index.
func addIndex[T metav1.Object](informer cache.SharedIndexInformer, name string, keys func(T) []string) error {
	if _, exists := informer.GetIndexer().GetIndexers()[name]; exists {
		return nil
	}
	return informer.AddIndexers(cache.Indexers{name: indexFunc(keys)})
}

func indexFunc[T metav1.Object](keys func(T) []string) cache.IndexFunc {
	return func(object any) ([]string, error) {
		if typed, ok := object.(T); ok {
			return keys(typed), nil
		}
		return nil, nil
	}
}

func ownerKeys[T metav1.Object](object T) []string {
	if owner := ownerOf(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

func profileKeys(object *v1alpha1.Intent) []string {
	keys := make([]string, len(object.Spec.Objectives))
	for i, objective := range object.Spec.Objectives {
		keys[i] = names.Parse(objective.MeasuredBy, object.Namespace).String()
	}
	return keys
}

// budgetKeys files a budget under one label that it requires, so that a workload
// need not try every budget in its namespace. One that requires none is filed under the namespace.
func budgetKeys(budget *policyv1.PodDisruptionBudget) []string {
	selector := budget.Spec.Selector
	switch {
	case selector == nil:
		return nil
	case len(selector.MatchLabels) == 0:
		return []string{budget.Namespace}
	}
	name := slices.Max(slices.Collect(maps.Keys(selector.MatchLabels)))
	return []string{labelKey(budget.Namespace, name, selector.MatchLabels[name])}
}

func labelKey(namespace, name, value string) string { return namespace + "/" + name + "=" + value }

// ScaledBy returns the workload that a HorizontalPodAutoscaler targets.
func ScaledBy(object *autoscalingv2.HorizontalPodAutoscaler) intent.Workload {
	target := object.Spec.ScaleTargetRef
	return names.Workload(target.APIVersion, target.Kind, object.Namespace, target.Name)
}

func get[T metav1.Object](informer cache.SharedIndexInformer, name types.NamespacedName) (T, bool) {
	// A cache's lookups return no errors.
	object, _, _ := informer.GetIndexer().GetByKey(name.String())
	typed, ok := object.(T)
	return typed, ok
}

func all[T metav1.Object](informer cache.SharedIndexInformer) []T {
	return typedList[T](informer.GetIndexer().List())
}

// indexed returns the objects under a key, in no order.
func indexed[T metav1.Object](informer cache.SharedIndexInformer, index, key string) []T {
	// ByIndex fails only for an index that was never added.
	objects, _ := informer.GetIndexer().ByIndex(index, key)
	return typedList[T](objects)
}

func typedList[T metav1.Object](objects []any) []T {
	typed := make([]T, 0, len(objects))
	for _, object := range objects {
		if each, ok := object.(T); ok {
			typed = append(typed, each)
		}
	}
	return typed
}

// verticalKeys leaves out an autoscaler that only recommends.
func verticalKeys(object *unstructured.Unstructured) []string {
	field := func(path ...string) string {
		// A field that is missing or of another type reads as empty.
		value, _, _ := unstructured.NestedString(object.Object, path...)
		return value
	}
	if field("spec", "updatePolicy", "updateMode") == "Off" {
		return nil
	}
	target := names.Workload(field("spec", "targetRef", "apiVersion"), field("spec", "targetRef", "kind"), object.GetNamespace(), field("spec", "targetRef", "name"))
	return []string{target.String()}
}
