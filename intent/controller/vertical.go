package controller

import (
	"context"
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

	"github.com/trimtab-go/trimtab/intent"
)

// verticalRetry is how often a cluster without the VerticalPodAutoscaler's CRD is asked again.
const verticalRetry = 10 * time.Minute

// verticals caches VerticalPodAutoscalers, on clusters that have them.
type verticals struct {
	informer atomic.Pointer[cache.SharedIndexInformer]
}

// of names a VerticalPodAutoscaler that acts on the workload, and says whether they are being watched at all.
func (v *verticals) of(workload string) (name string, watched bool) {
	informer := v.informer.Load()
	if informer == nil {
		return "", false
	}
	return firstName(indexed[*unstructured.Unstructured](*informer, byWorkload, workload)), true
}

// watch returns once the cache is filled, or is known to be unavailable for now.
func (v *verticals) watch(ctx context.Context, options Options, running *sync.WaitGroup) {
	if options.Dynamic == nil {
		return
	}
	wait, done := v.try(ctx, options, running)
	running.Go(func() {
		for !done {
			select {
			case <-ctx.Done():
				return
			case <-options.Clock.After(wait):
				wait, done = v.try(ctx, options, running)
			}
		}
	})
}

func (v *verticals) try(ctx context.Context, options Options, running *sync.WaitGroup) (retry time.Duration, done bool) {
	resource := options.Dynamic.
		Resource(schema.GroupVersionResource{Group: "autoscaling.k8s.io", Version: "v1", Resource: "verticalpodautoscalers"}).
		Namespace(options.workloadNamespace())
	probe, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, err := resource.List(probe, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) {
		return verticalRetry, false
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list VerticalPodAutoscalers; going by the annotations on pods")
		if apierrors.IsForbidden(err) {
			return verticalRetry, false
		}
		return options.Interval, false
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return resource.List(ctx, options)
		},
		WatchFuncWithContext: resource.Watch,
	}
	informer := cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, options.Dynamic),
		&unstructured.Unstructured{}, 0, cache.Indexers{byWorkload: indexFunc(verticalKeys)})
	running.Go(func() { informer.RunWithContext(ctx) })
	cache.WaitForCacheSync(probe.Done(), informer.HasSynced)
	v.informer.Store(&informer)
	return 0, true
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
	target := intent.Workload{
		Kind: intent.Kind(field("spec", "targetRef", "kind")), Namespace: object.GetNamespace(), Name: field("spec", "targetRef", "name"),
	}
	return []string{target.String()}
}
