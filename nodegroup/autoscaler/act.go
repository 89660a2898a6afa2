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
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaleup"
)

// act carries out a scan's decisions, and goes on after a failure.
func (a *Autoscaler) act(ctx context.Context, d *decide.Decisions) error {
	orders, buyErr := a.buy(ctx, d.Purchases)
	a.record(decide.Outcome{Orders: orders})
	a.reporter.notify(d.Notices, orders)
	spareErr := inParallel(a.options.Workers, d.SpareEvictions, func(_ int, pod *corev1.Pod) error {
		return a.evict(ctx, pod, "SpareEvicted", "this spare pod gives way to another workload")
	})
	steerErr := inParallel(a.options.Workers, d.Steering, func(_ int, steer marks.Steer) error {
		return a.updateNode(ctx, steer.Node, func(node *corev1.Node) error {
			steer.Mark(node)
			return nil
		})
	})
	return errors.Join(buyErr, spareErr, steerErr, a.removeAll(ctx, d.Removals))
}

// inParallel returns every error, in the order of the items. With one worker it starts no goroutine.
func inParallel[T any](workers int, items []T, do func(int, T) error) error {
	if len(items) == 0 {
		return nil
	}
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, item := range items {
		if workers == 1 || len(items) == 1 {
			errs[i] = do(i, item)
			continue
		}
		group.Go(func() error {
			errs[i] = do(i, item)
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(errs...))
}

// buy returns a result for each purchase that it sent.
func (a *Autoscaler) buy(ctx context.Context, purchases []scaleup.Purchase) (results []scaleup.Result, err error) {
	if len(purchases) == 0 {
		return nil, nil
	}
	// The write also proves that the API server is there. Caches go on answering
	// during an outage, with pods that may have gone and without nodes that have come.
	if err = a.save(ctx); a.keepStored {
		_, _, err = a.store().read(ctx, stateName, stateKey)
	}
	if err != nil {
		return nil, fmt.Errorf("buying nothing: %w", err)
	}
	results = make([]scaleup.Result, len(purchases))
	err = inParallel(a.options.Workers, purchases, func(i int, p scaleup.Purchase) error {
		sent := a.options.Clock.Now()
		made, err := a.grow(ctx, p)
		results[i] = scaleup.Result{Group: p.Group, At: sent, Made: made, Err: errors.Join(err, ctx.Err())}
		a.metrics.bought(len(made), err)
		a.reporter.bought(ctx, p, len(made), err)
		if err != nil {
			a.scanSoon() // Another type may do.
			return fmt.Errorf("ordering %d of %s: %w", p.Count, p.Group, err)
		}
		return nil
	})
	return results, err
}

func (a *Autoscaler) grow(ctx context.Context, p scaleup.Purchase) ([]nodegroup.Instance, error) {
	if err := fence.Check(ctx); err != nil {
		return nil, err
	}
	return a.group(p.Group).Grow(ctx, p.Count)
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
	if err := fence.Check(ctx); err != nil {
		return err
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
		a.reporter.evicted(ctx, pod, reason, message)
	case apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err):
		klog.FromContext(ctx).V(2).Info("A pod was not evicted this time", "pod", klog.KObj(pod), "err", err)
	default:
		return fmt.Errorf("evicting pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// updateNode changes the live node, as a cached one may be trimmed or old.
func (a *Autoscaler) updateNode(ctx context.Context, seen *corev1.Node, change func(*corev1.Node) error) error {
	// Each try reads the node again, so there is nothing to wait for between them.
	err := retry.RetryOnConflict(wait.Backoff{Steps: 3}, func() error {
		node, err := a.liveNode(ctx, seen)
		if err != nil {
			return err
		}
		if err := change(node); err != nil {
			return err
		}
		if err := fence.Check(ctx); err != nil {
			return err
		}
		if node, err = a.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err == nil {
			a.writes.wroteNode(a.options.Clock.Now(), node)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("updating node %s: %w", seen.Name, err)
	}
	return nil
}

func (a *Autoscaler) liveNode(ctx context.Context, seen *corev1.Node) (*corev1.Node, error) {
	node, err := a.client.CoreV1().Nodes().Get(ctx, seen.Name, metav1.GetOptions{})
	if err == nil && node.UID != seen.UID {
		return nil, errors.New("another node has taken its name")
	}
	return node, err
}
