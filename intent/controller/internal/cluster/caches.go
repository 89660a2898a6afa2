// Package cluster is the controller's view of Kubernetes: the informers, their indexes, and the
// lookups that a pass makes in them. It reads, and decides nothing.
package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/intent/controller/internal/spec"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

// Options say what to cache, and which intents are this controller's.
type Options struct {
	// Factory is shared with the rest of the program. If it is nil, the caches make their own.
	Factory informers.SharedInformerFactory
	// Dynamic watches VerticalPodAutoscalers. It may be nil.
	Dynamic dynamic.Interface
	// IntentNamespace and Selector choose the intents to serve. An empty namespace is all.
	IntentNamespace string
	Selector        labels.Selector
	// WorkloadNamespace is the only namespace that workloads can be in, or "" for all.
	WorkloadNamespace string
}

// Caches hold all that a pass reads of the cluster.
type Caches struct {
	client  kubernetes.Interface
	options Options
	factory informers.SharedInformerFactory

	intents, profiles                          cache.SharedIndexInformer
	deployments, replicaSets, statefulSets     cache.SharedIndexInformer
	pods, budgets, horizontals                 cache.SharedIndexInformer
	verticals, quotas, limitRanges, namespaces optionalInformer
	// pauseReadable is true once namespaces have been asked for, unless that is forbidden.
	pauseAsked, pauseReadable atomic.Bool

	customs customs

	mu       sync.Mutex
	handlers []handler
}

// New registers the informers and their indexes. It does no I/O.
func New(client kubernetes.Interface, intents v1alpha1.Interface, options Options) (*Caches, error) {
	c := &Caches{client: client, options: options, factory: options.Factory, customs: customs{byName: map[string]*custom{}}}
	if c.factory == nil {
		c.factory = kube.NewInformers(client, informers.WithNamespace(options.WorkloadNamespace))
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
		addIndex(c.intents, byWorkload, func(object *v1alpha1.Intent) []string { return []string{spec.Target(object).String()} }),
		addIndex(c.intents, byProfile, profileKeys),
		addIndex(c.pods, byOwner, ownerKeys[*corev1.Pod]),
		addIndex(c.replicaSets, byOwner, ownerKeys[*appsv1.ReplicaSet]),
		addIndex(c.deployments, byOwner, ownerKeys[*appsv1.Deployment]),
		addIndex(c.statefulSets, byOwner, ownerKeys[*appsv1.StatefulSet]),
		addIndex(c.budgets, byLabel, budgetKeys),
		addIndex(c.horizontals, byWorkload, func(object *autoscalingv2.HorizontalPodAutoscaler) []string {
			return []string{ScaledBy(object).String()}
		}),
	)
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

// Start runs the informers, and returns what stops them. Shared ones run until ctx ends.
func (c *Caches) Start(ctx context.Context) (stop func()) {
	if c.options.Factory != nil {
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

// Synced reports whether the caches that a pass cannot do without are filled.
func (c *Caches) Synced() bool {
	for _, informer := range [...]cache.SharedIndexInformer{
		c.intents, c.profiles, c.deployments, c.replicaSets, c.statefulSets, c.pods, c.budgets, c.horizontals,
	} {
		if !informer.HasSynced() {
			return false
		}
	}
	return true
}

// WaitForSync reports whether the caches filled before ctx ended, and says meanwhile what it waits for.
func (c *Caches) WaitForSync(ctx context.Context) bool {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		synced := cache.WaitForCacheSync(attempt.Done(), c.Synced, c.handlersSynced)
		cancel()
		if synced {
			return true
		}
		if ctx.Err() == nil {
			klog.FromContext(ctx).Info("Still waiting for the API server. Are the CRDs installed, and may the controller list and watch?")
		}
	}
	return false
}
