package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/census"
	"github.com/trimtab-go/trimtab/internal/scale"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// act carries out a scan's decisions, and goes on after a failure.
func (a *Autoscaler) act(ctx context.Context, d *scale.Decisions) error {
	ordered, buyErr := a.buy(ctx, d.Purchases)
	a.reporter.notify(d.Notices, ordered)
	yieldErr := inParallel(a.options.Workers, d.Yields, func(pod *corev1.Pod) error {
		return a.evict(ctx, pod, "SpareEvicted", "this spare pod gives way to another workload")
	})
	steerErr := inParallel(a.options.Workers, d.Steering, func(steer scale.Steer) error {
		return a.updateNode(ctx, steer.Node, func(node *corev1.Node) error {
			steer.Mark(node)
			return nil
		})
	})
	// Every taint goes on before any pod is evicted, or the pod could land on the next node to go.
	removals, begun := d.Removals, make([]bool, len(d.Removals))
	indexes := make([]int, len(removals))
	for i := range indexes {
		indexes[i] = i
	}
	markErr := inParallel(a.options.Workers, indexes, func(i int) error {
		err := a.mark(ctx, removals[i])
		begun[i] = err == nil
		return err
	})
	removeErr := inParallel(a.options.Workers, indexes, func(i int) error {
		if !begun[i] {
			return nil
		}
		return a.remove(ctx, removals[i])
	})
	return errors.Join(buyErr, yieldErr, steerErr, markErr, removeErr)
}

// inParallel returns every error, in the order of the items. With one worker it starts no goroutine.
func inParallel[T any](workers int, items []T, do func(T) error) error {
	if len(items) == 0 {
		return nil
	}
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, item := range items {
		if workers == 1 || len(items) == 1 {
			errs[i] = do(item)
			continue
		}
		group.Go(func() error {
			errs[i] = do(item)
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

// buy returns the groups that grew.
func (a *Autoscaler) buy(ctx context.Context, purchases []scale.Purchase) (grown []string, err error) {
	if len(purchases) == 0 {
		return nil, nil
	}
	a.remember(func(m *scale.Memory) { m.BeginOrders(a.options.Clock.Now()) })
	defer a.remember((*scale.Memory).EndOrders)
	// The write also proves that the API server is there. Caches go on answering
	// during an outage, with pods that may have gone and without nodes that have come.
	if err = a.save(ctx); a.keepStored {
		_, _, err = a.store().read(ctx, memoryName, memoryKey)
	}
	if err != nil {
		a.remember(func(*scale.Memory) {
			for _, p := range purchases {
				p.Withdraw(0)
			}
		})
		return nil, fmt.Errorf("buying nothing: %w", err)
	}
	err = inParallel(a.options.Workers, purchases, func(p scale.Purchase) error {
		ordered := a.options.Clock.Now()
		made, err := a.group(p.Group).Grow(ctx, p.Count)
		a.remember(func(m *scale.Memory) {
			m.Bought(ordered, p, made, errors.Join(err, ctx.Err()))
			if len(made) > 0 {
				grown = append(grown, p.Group)
			}
		})
		a.metrics.bought(len(made), err)
		a.reporter.bought(ctx, p, len(made), err)
		if err != nil {
			a.scanSoon() // Another type may do.
			return fmt.Errorf("ordering %d of %s: %w", p.Count, p.Group, err)
		}
		return nil
	})
	return grown, err
}

// group finds one of the groups that the decisions were made from.
func (a *Autoscaler) group(id string) nodegroup.NodeGroup {
	return a.inventory.Groups[slices.IndexFunc(a.inventory.Groups, func(g nodegroup.NodeGroup) bool { return g.ID() == id })]
}

// evict leaves a pod that its budget holds back for a later scan.
func (a *Autoscaler) evict(ctx context.Context, pod *corev1.Pod, reason, message string) error {
	if a.writes.wasEvicted(pod) {
		return nil
	}
	// A StatefulSet's next pod has the same name.
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	if census.Grace(pod) > a.settings.MaxGrace {
		options.GracePeriodSeconds = new(int64(a.settings.MaxGrace.Seconds()))
	}
	err := a.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: options,
	})
	switch {
	case err == nil:
		a.writes.evictedPod(a.options.Clock.Now(), pod)
		a.metrics.evicted.Inc()
		a.reporter.event(pod, corev1.EventTypeNormal, reason, message)
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err):
		klog.FromContext(ctx).V(2).Info("A pod was not evicted this time", "pod", klog.KObj(pod), "err", err)
	default:
		return fmt.Errorf("evicting pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// updateNode changes the live node, as a cached one may be trimmed or old.
func (a *Autoscaler) updateNode(ctx context.Context, seen *corev1.Node, change func(*corev1.Node) error) (err error) {
	nodes := a.client.CoreV1().Nodes()
	for range 3 {
		var node *corev1.Node
		if node, err = a.liveNode(ctx, seen); err != nil {
			break
		}
		if err = change(node); err != nil {
			break
		}
		if node, err = nodes.Update(ctx, node, metav1.UpdateOptions{}); err == nil {
			a.writes.wroteNode(a.options.Clock.Now(), node)
			return nil
		}
		if !apierrors.IsConflict(err) {
			break
		}
	}
	return fmt.Errorf("updating node %s: %w", seen.Name, err)
}

func (a *Autoscaler) liveNode(ctx context.Context, seen *corev1.Node) (*corev1.Node, error) {
	node, err := a.client.CoreV1().Nodes().Get(ctx, seen.Name, metav1.GetOptions{})
	if err == nil && node.UID != seen.UID {
		return nil, errors.New("another node has taken its name")
	}
	return node, err
}
