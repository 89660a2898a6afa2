package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// Handlers receive changes to the cached objects. Before is nil for an addition, and after for a deletion.
type Handlers struct {
	Intent     func(before, after *v1alpha1.Intent)
	Profile    func(before, after *v1alpha1.KPIProfile)
	Pod        func(before, after *corev1.Pod)
	Horizontal func(before, after *autoscalingv2.HorizontalPodAutoscaler)
	ReplicaSet func(before, after *appsv1.ReplicaSet)
	// Workload is called when one is created or deleted.
	Workload func(intent.Workload)
}

type handler struct {
	informer     cache.SharedIndexInformer
	registration cache.ResourceEventHandlerRegistration
}

// AddHandlers registers the handlers, until RemoveHandlers.
func (c *Caches) AddHandlers(h Handlers) error {
	return errors.Join(
		onChange(c, c.intents, h.Intent),
		onChange(c, c.profiles, h.Profile),
		onChange(c, c.pods, h.Pod),
		onChange(c, c.horizontals, h.Horizontal),
		onChange(c, c.replicaSets, h.ReplicaSet),
		onChange(c, c.deployments, createdOrDeleted[appsv1.Deployment](intent.Deployment, h.Workload)),
		onChange(c, c.replicaSets, createdOrDeleted[appsv1.ReplicaSet](intent.ReplicaSet, h.Workload)),
		onChange(c, c.statefulSets, createdOrDeleted[appsv1.StatefulSet](intent.StatefulSet, h.Workload)),
	)
}

func createdOrDeleted[T any, P interface {
	*T
	metav1.Object
}](kind intent.Kind, notify func(intent.Workload)) func(before, after *T) {
	return func(before, after *T) {
		if before == nil || after == nil {
			object := P(cmp.Or(before, after))
			notify(intent.Workload{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()})
		}
	}
}

func (c *Caches) handlersSynced() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.ContainsFunc(c.handlers, func(each handler) bool { return !each.registration.HasSynced() })
}

// RemoveHandlers detaches the controller from informers that may outlive it.
func (c *Caches) RemoveHandlers() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	for _, each := range c.handlers {
		err = errors.Join(err, each.informer.RemoveEventHandler(each.registration))
	}
	c.handlers = nil
	return err
}

func onChange[T any](c *Caches, informer cache.SharedIndexInformer, changed func(before, after *T)) error {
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
