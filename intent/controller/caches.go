package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/kube"
)

// The informers may be shared, so the names of our indexes carry our prefix.
const (
	byOwner    = "trimtab.dev/owner"
	byWorkload = "trimtab.dev/workload"
	byProfile  = "trimtab.dev/profile"
	byLabel    = "trimtab.dev/label"
)

// caches are all that a pass reads of the cluster.
type caches struct {
	factory informers.SharedInformerFactory
	// own is true if nobody else uses the factory.
	own bool

	intents, profiles                      cache.SharedIndexInformer
	deployments, replicaSets, statefulSets cache.SharedIndexInformer
	pods, budgets, horizontals             cache.SharedIndexInformer
	verticals, quotas, limitRanges         optionalInformer

	mu       sync.Mutex
	handlers []handler
}

type handler struct {
	informer     cache.SharedIndexInformer
	registration cache.ResourceEventHandlerRegistration
}

func newCaches(client kubernetes.Interface, intents v1alpha1.Interface, options Options) (*caches, error) {
	c := &caches{factory: options.Informers, own: options.Informers == nil}
	if c.own {
		c.factory = kube.NewInformers(client, informers.WithNamespace(options.workloadNamespace()))
	}
	// Both kinds are watched everywhere. A profile may be in any namespace, and an
	// intent that another controller serves may own a workload that one of ours wants.
	c.intents = informerFor(c.factory, &v1alpha1.Intent{}, intents.Intents(metav1.NamespaceAll))
	c.profiles = informerFor(c.factory, &v1alpha1.KPIProfile{}, intents.KPIProfiles(metav1.NamespaceAll))
	apps := c.factory.Apps().V1()
	c.deployments, c.replicaSets, c.statefulSets = apps.Deployments().Informer(), apps.ReplicaSets().Informer(), apps.StatefulSets().Informer()
	c.pods = c.factory.Core().V1().Pods().Informer()
	c.budgets = c.factory.Policy().V1().PodDisruptionBudgets().Informer()
	c.horizontals = c.factory.Autoscaling().V2().HorizontalPodAutoscalers().Informer()
	return c, errors.Join(
		addIndex(c.intents, byWorkload, func(object *v1alpha1.Intent) []string { return []string{targetOf(object).String()} }),
		addIndex(c.intents, byProfile, profileKeys),
		addIndex(c.pods, byOwner, ownerKeys[*corev1.Pod]),
		addIndex(c.replicaSets, byOwner, ownerKeys[*appsv1.ReplicaSet]),
		addIndex(c.budgets, byLabel, budgetKeys),
		addIndex(c.horizontals, byWorkload, func(object *autoscalingv2.HorizontalPodAutoscaler) []string {
			return []string{scaledBy(object).String()}
		}),
	)
}

// workloadNamespace is the only namespace that workloads can be in, or "" for all.
func (o Options) workloadNamespace() string {
	if o.AllowCrossNamespace {
		return metav1.NamespaceAll
	}
	return o.WatchNamespace
}

func informerFor[T, L runtime.Object](factory informers.SharedInformerFactory, kind T, resource v1alpha1.Resource[T, L]) cache.SharedIndexInformer {
	return factory.InformerFor(kind, func(_ kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		source := plainLists{&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: resource.Watch,
		}}
		return cache.NewSharedIndexInformer(source, kind, resync, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	})
}

// plainLists turns streaming lists off. These kinds are small, and an informer would wait for ever on a fake that cannot stream.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// start runs the informers, and returns what stops them. Shared ones run until ctx ends.
func (c *caches) start(ctx context.Context) (stop func()) {
	if !c.own {
		c.factory.Start(ctx.Done())
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	c.factory.StartWithContext(ctx)
	return func() {
		cancel()
		c.factory.Shutdown()
	}
}

func (c *caches) synced() bool {
	for _, informer := range [...]cache.SharedIndexInformer{
		c.intents, c.profiles, c.deployments, c.replicaSets, c.statefulSets, c.pods, c.budgets, c.horizontals,
	} {
		if !informer.HasSynced() {
			return false
		}
	}
	return true
}

func (c *caches) handlersSynced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(c.handlers, func(each handler) bool { return !each.registration.HasSynced() })
}

func (c *caches) removeHandlers() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	for _, each := range c.handlers {
		err = errors.Join(err, each.informer.RemoveEventHandler(each.registration))
	}
	c.handlers = nil
	return err
}

// onChange calls changed for each event. Before is nil for an addition, and after for a deletion.
func onChange[T any](c *caches, informer cache.SharedIndexInformer, changed func(before, after *T)) error {
	typed := func(object any) *T {
		if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		value, _ := object.(*T)
		return value
	}
	notify := func(before, after any) {
		if from, to := typed(before), typed(after); from != to {
			changed(from, to)
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { notify(nil, after) },
		UpdateFunc: notify,
		DeleteFunc: func(before any) { notify(before, nil) },
	})
	if err != nil {
		return fmt.Errorf("watch %T: %w", new(T), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers = append(c.handlers, handler{informer, registration})
	return nil
}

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
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

func profileKeys(object *v1alpha1.Intent) []string {
	keys := make([]string, len(object.Spec.Objectives))
	for i, objective := range object.Spec.Objectives {
		keys[i] = qualify(objective.MeasuredBy, object.Namespace).String()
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

func scaledBy(object *autoscalingv2.HorizontalPodAutoscaler) intent.Workload {
	target := object.Spec.ScaleTargetRef
	return intent.Workload{Kind: intent.Kind(target.Kind), Namespace: object.Namespace, Name: target.Name}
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

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func matches(selector labels.Selector, set map[string]string) bool {
	return selector.Matches(labels.Set(set))
}
