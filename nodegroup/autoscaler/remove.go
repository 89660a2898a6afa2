package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/plumbing/fence"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/decide"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/scaledown"
)

// removeAll takes each removal's next steps, and records the deletions that the provider refused.
func (a *Autoscaler) removeAll(ctx context.Context, removals []scaledown.Removal) error {
	// Every taint goes on before any pod is evicted, or the pod could land on the next node to go.
	marked, refusals := make([]bool, len(removals)), make([][]decide.Refusal, len(removals))
	markErr := inParallel(a.options.Workers, removals, func(i int, r scaledown.Removal) error {
		err := a.mark(ctx, r)
		marked[i] = err == nil
		return err
	})
	removeErr := inParallel(a.options.Workers, removals, func(i int, r scaledown.Removal) error {
		if !marked[i] {
			return nil
		}
		refusal, err := a.remove(ctx, r)
		if refusal == "" {
			return err
		}
		refusals[i] = []decide.Refusal{{Instance: r.Instance, At: a.options.Clock.Now(), Why: refusal}}
		if r.Node == nil {
			return nil
		}
		return a.undo(ctx, r.Node, refusal)
	})
	a.record(decide.Outcome{Refusals: slices.Concat(refusals...)})
	return errors.Join(markErr, removeErr)
}

// mark changes a node's marks, if the removal calls for that.
func (a *Autoscaler) mark(ctx context.Context, r scaledown.Removal) error {
	switch {
	case r.Undo != "":
		return a.undo(ctx, r.Node, r.Undo)
	case !r.Begin && !r.Exclude:
		return nil
	}
	err := a.updateNode(ctx, r.Node, func(node *corev1.Node) error {
		switch _, marking := marks.ReadDrain(node); {
		case marks.IsKept(node) || marking == marks.MarkedByNewer:
			return errors.New("it has just been annotated")
		case !r.Begin && marking != marks.Marked:
			return errors.New("its drain has just been stopped")
		}
		return r.Drain.Mark(node)
	})
	if err == nil && r.Begin {
		a.reporter.draining(ctx, r)
	}
	return err
}

func (a *Autoscaler) undo(ctx context.Context, node *corev1.Node, why string) error {
	err := a.updateNode(ctx, node, func(node *corev1.Node) error {
		marks.Unmark(node)
		return nil
	})
	if err == nil {
		a.reporter.kept(ctx, node, why)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// remove evicts a node's next pods, or deletes its machine. If the provider will not delete it, it returns why.
func (a *Autoscaler) remove(ctx context.Context, r scaledown.Removal) (refusal string, err error) {
	var errs []error
	for _, pod := range r.Evict {
		errs = append(errs, a.evict(ctx, pod, "ScaleDown", "evicted from node "+r.Node.Name+", which is "+string(r.Drain.Cause)))
	}
	if err := errors.Join(errs...); err != nil || !r.Delete {
		return "", err
	}
	inUse, err := a.stillInUse(ctx, r)
	if err != nil {
		return "", fmt.Errorf("keeping machine %s, as the API server does not confirm that it is unused: %w", r.Instance, err)
	}
	if inUse != "" {
		klog.FromContext(ctx).V(1).Info("A machine is not deleted yet", "instance", r.Instance, "because", inUse)
		return "", nil
	}
	if err := fence.Check(ctx); err != nil {
		return "", err
	}
	switch err := a.group(r.Group).Remove(ctx, r.Instance); {
	case errors.Is(err, nodegroup.ErrSpared) || errors.Is(err, nodegroup.ErrNotFound):
		return err.Error(), nil
	case err != nil:
		return "", fmt.Errorf("deleting machine %s: %w", r.Instance, err)
	}
	a.metrics.removed(r)
	a.reporter.removed(ctx, r)
	return "", nil
}

// stillInUse returns why a machine must not be deleted yet, or nothing. It asks the API server, since a cache may be behind.
func (a *Autoscaler) stillInUse(ctx context.Context, r scaledown.Removal) (string, error) {
	if r.Node == nil {
		return a.registered(ctx, r.Instance)
	}
	node, err := a.liveNode(ctx, r.Node)
	if err != nil {
		return "", err
	}
	if _, marking := marks.ReadDrain(node); marking != marks.Marked || marks.IsKept(node) {
		return "its node is no longer marked for removal", nil
	}
	pods, err := a.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String(),
	})
	if err != nil {
		return "", err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName == node.Name && r.Drain.WaitsFor(pod, cluster.IsReady(node), a.options.Clock.Now()) {
			return "pod " + pod.Namespace + "/" + pod.Name + " is still on it", nil
		}
	}
	return "", nil
}

func (a *Autoscaler) registered(ctx context.Context, instance nodegroup.InstanceID) (string, error) {
	nodes, err := a.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for i := range nodes.Items {
		if id, ok := a.provider.Identify(&nodes.Items[i]); ok && id == instance {
			return "it has registered as node " + nodes.Items[i].Name, nil
		}
	}
	return "", nil
}
