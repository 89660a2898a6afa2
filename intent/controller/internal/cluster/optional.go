package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	// optionalRetry is how often a kind that is not installed, or may not be listed, is asked for again.
	optionalRetry = 10 * time.Minute
	// optionalWait bounds the wait for a first list, and for the cache to fill.
	optionalWait = 10 * time.Second
)

// optionalInformer caches a kind that the controller can work without. It is made only once
// a list has succeeded, so that nobody who shares the factory waits for it for ever.
type optionalInformer struct {
	informer atomic.Pointer[cache.SharedIndexInformer]
}

// get returns nil unless the cache is filled and kept up to date.
func (o *optionalInformer) get() cache.SharedIndexInformer {
	if informer := o.informer.Load(); informer != nil && (*informer).HasSynced() && !(*informer).IsStopped() {
		return *informer
	}
	return nil
}

// use takes an informer that has been started, and waits a little for it to fill.
func (o *optionalInformer) use(ctx context.Context, informer cache.SharedIndexInformer) {
	ctx, cancel := context.WithTimeout(ctx, optionalWait)
	defer cancel()
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	o.informer.Store(&informer)
}

// inNamespace returns the cached objects of a namespace in order of name.
func inNamespace[T metav1.Object](o *optionalInformer, namespace string) []T {
	informer := o.get()
	if informer == nil {
		return nil
	}
	objects := indexed[T](informer, cache.NamespaceIndex, namespace)
	slices.SortFunc(objects, byName)
	return objects
}

// optionalKind says how to begin watching one kind.
type optionalKind struct {
	// missing is logged if the kind cannot be listed.
	missing string
	list    func(context.Context, metav1.ListOptions) (runtime.Object, error)
	start   func()
}

// WatchOptional returns once each optional cache is filled, or is known to be unavailable for
// now. It keeps trying in the background, at the interval after an error that may pass.
func (c *Caches) WatchOptional(ctx context.Context, timer clock.Clock, interval time.Duration, running *sync.WaitGroup) {
	kinds := append([]optionalKind{c.namespaceKind(ctx)}, c.policyKinds(ctx)...)
	if c.options.Dynamic != nil {
		kinds = append(kinds, c.verticalKind(ctx, running))
	}
	watchKinds(ctx, kinds, timer, interval, running)
}

// WatchPolicies is WatchOptional for ResourceQuotas and LimitRanges alone, which the webhook needs on a standby too.
func (c *Caches) WatchPolicies(ctx context.Context, timer clock.Clock, interval time.Duration, running *sync.WaitGroup) {
	watchKinds(ctx, c.policyKinds(ctx), timer, interval, running)
}

func (c *Caches) policyKinds(ctx context.Context) []optionalKind {
	core, namespace := c.client.CoreV1(), c.options.WorkloadNamespace
	return []optionalKind{
		{"Cannot list ResourceQuotas; learning of them from refusals", asObjects(core.ResourceQuotas(namespace).List), func() { c.useQuotas(ctx) }},
		{"Cannot list LimitRanges; learning of them from refusals", asObjects(core.LimitRanges(namespace).List), func() { c.useLimitRanges(ctx) }},
	}
}

func watchKinds(ctx context.Context, kinds []optionalKind, timer clock.Clock, interval time.Duration, running *sync.WaitGroup) {
	for _, kind := range kinds {
		wait := kind.try(ctx, interval)
		running.Go(func() {
			for wait > 0 {
				select {
				case <-ctx.Done():
					return
				case <-timer.After(wait):
					wait = kind.try(ctx, interval)
				}
			}
		})
	}
}

func asObjects[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error)) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	}
}

// try returns how long to wait before the next try, or 0 after a success.
func (k optionalKind) try(ctx context.Context, interval time.Duration) time.Duration {
	probe, cancel := context.WithTimeout(ctx, optionalWait)
	defer cancel()
	_, err := k.list(probe, metav1.ListOptions{Limit: 1})
	switch {
	case err == nil:
		k.start()
		return 0
	case apierrors.IsNotFound(err):
		return optionalRetry
	}
	klog.FromContext(ctx).Error(err, k.missing)
	if apierrors.IsForbidden(err) {
		return optionalRetry
	}
	return interval
}

// UsePolicies takes namespaces, ResourceQuotas and LimitRanges from the factory without asking whether they may be listed.
func (c *Caches) UsePolicies(ctx context.Context) {
	c.useNamespaces(ctx)
	c.useQuotas(ctx)
	c.useLimitRanges(ctx)
}

func (c *Caches) useQuotas(ctx context.Context) {
	c.quotas.use(ctx, c.started(ctx, c.factory.Core().V1().ResourceQuotas().Informer()))
}

func (c *Caches) useLimitRanges(ctx context.Context) {
	c.limitRanges.use(ctx, c.started(ctx, c.factory.Core().V1().LimitRanges().Informer()))
}

// started runs an informer that joins the factory late, unless it is running already.
func (c *Caches) started(ctx context.Context, informer cache.SharedIndexInformer) cache.SharedIndexInformer {
	if !informer.HasSynced() {
		c.factory.StartWithContext(ctx)
	}
	return informer
}

func (c *Caches) verticalKind(ctx context.Context, running *sync.WaitGroup) optionalKind {
	resource := c.options.Dynamic.
		Resource(schema.GroupVersionResource{Group: "autoscaling.k8s.io", Version: "v1", Resource: "verticalpodautoscalers"}).
		Namespace(c.options.WorkloadNamespace)
	source := &cache.ListWatch{ListWithContextFunc: asObjects(resource.List), WatchFuncWithContext: resource.Watch}
	return optionalKind{"Cannot list VerticalPodAutoscalers; going by the annotations on pods", source.ListWithContextFunc, func() {
		informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, c.options.Dynamic),
			&unstructured.Unstructured{}, 0, cache.Indexers{byWorkload: indexFunc(verticalKeys)})
		running.Go(func() { informer.RunWithContext(ctx) })
		c.verticals.use(ctx, informer)
	}}
}
