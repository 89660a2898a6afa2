package controller

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
)

// startMonitors turns events into work. The handlers never block, and never wait for a pass.
func (c *Controller) startMonitors() error {
	caches := c.caches
	return errors.Join(
		onChange(caches, caches.intents, c.intentChanged),
		onChange(caches, caches.profiles, c.profileChanged),
		onChange(caches, caches.pods, c.podChanged),
		onChange(caches, caches.horizontals, c.horizontalChanged),
		onChange(caches, caches.deployments, workloadCameOrWent[appsv1.Deployment](c, intent.Deployment)),
		onChange(caches, caches.replicaSets, workloadCameOrWent[appsv1.ReplicaSet](c, intent.ReplicaSet)),
		onChange(caches, caches.replicaSets, c.replicaSetChanged),
		onChange(caches, caches.statefulSets, workloadCameOrWent[appsv1.StatefulSet](c, intent.StatefulSet)),
	)
}

func (c *Controller) intentChanged(before, after *v1alpha1.Intent) {
	// Our own reports must not start another pass.
	if before != nil && after != nil && sameSpec(before, after) && maps.Equal(before.Labels, after.Labels) {
		return
	}
	for _, object := range []*v1alpha1.Intent{before, after} {
		if object == nil {
			continue
		}
		if c.serves(object) {
			c.schedule.passNow(nameOf(object))
			c.schedule.sweepSoon(c.options.Clock.Now())
		}
		// The workload may have a new owner.
		c.evaluate(byWorkload, targetOf(object).String())
	}
}

// sameSpec reports whether two versions of an object ask for the same.
func sameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration()
}

func (c *Controller) profileChanged(before, after *v1alpha1.KPIProfile) {
	if before != nil && after != nil && sameSpec(before, after) {
		return
	}
	name := nameOf(cmp.Or(after, before))
	c.schedule.now(task{name: name, profile: true})
	c.evaluate(byProfile, name.String())
	c.schedule.sweepSoon(c.options.Clock.Now())
}

func (c *Controller) podChanged(before, after *corev1.Pod) {
	if after == nil {
		c.health.Forget(before)
		return
	}
	if metav1.GetControllerOfNoCopy(after) == nil {
		return
	}
	now := c.options.Clock.Now()
	failed := c.health.Observe(after, now)
	if !failed && !needsUpkeep(before, after) {
		return
	}
	for _, workload := range c.caches.workloadsOf(after) {
		for _, object := range c.served(byWorkload, workload.String()) {
			if failed {
				c.schedule.passForError(nameOf(object), now)
				c.schedule.sweepSoon(now)
			} else {
				c.schedule.now(task{name: nameOf(object)})
			}
		}
	}
}

// needsUpkeep is true for a new pod, and at each stage from which it may newly be resized.
func needsUpkeep(before, after *corev1.Pod) bool {
	return live(after) && (before == nil || before.UID != after.UID ||
		before.Spec.NodeName != after.Spec.NodeName || before.Status.Phase != after.Status.Phase)
}

func (c *Controller) horizontalChanged(before, after *autoscalingv2.HorizontalPodAutoscaler) {
	if before != nil && after != nil && scaledBy(before) == scaledBy(after) {
		return
	}
	for _, object := range []*autoscalingv2.HorizontalPodAutoscaler{before, after} {
		if object != nil {
			c.evaluate(byWorkload, scaledBy(object).String())
		}
	}
}

// replicaSetChanged brings a pass when pods begin to be refused, before nodes are bought for them.
func (c *Controller) replicaSetChanged(before, after *appsv1.ReplicaSet) {
	if before == nil || after == nil || createFailure(before) != "" || createFailure(after) == "" {
		return
	}
	target := intent.Workload{Kind: intent.ReplicaSet, Namespace: after.Namespace, Name: after.Name}
	if owner := metav1.GetControllerOfNoCopy(after); owner != nil {
		target.Kind, target.Name = intent.Kind(owner.Kind), owner.Name
	}
	c.evaluate(byWorkload, target.String())
}

func workloadCameOrWent[T any, P interface {
	*T
	metav1.Object
}](c *Controller, kind intent.Kind) func(before, after *T) {
	return func(before, after *T) {
		if before == nil || after == nil {
			object := P(cmp.Or(before, after))
			c.evaluate(byWorkload, intent.Workload{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}.String())
		}
	}
}

// evaluate queues a pass at once for each served intent under an index's key.
func (c *Controller) evaluate(index, key string) {
	for _, object := range c.served(index, key) {
		c.schedule.passNow(nameOf(object))
	}
}

// served returns this controller's intents under an index's key, in order of name.
func (c *Controller) served(index, key string) []*v1alpha1.Intent {
	objects := slices.DeleteFunc(indexed[*v1alpha1.Intent](c.caches.intents, index, key),
		func(each *v1alpha1.Intent) bool { return !c.serves(each) })
	slices.SortFunc(objects, func(a, b *v1alpha1.Intent) int { return compareNames(nameOf(a), nameOf(b)) })
	return objects
}
