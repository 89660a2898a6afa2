package autoscaler

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/internal/scale"
	"github.com/trimtab-go/trimtab/nodegroup"
)

// mark begins or undoes a drain, if the removal calls for either.
func (a *Autoscaler) mark(ctx context.Context, r scale.Removal) error {
	switch {
	case r.Undo != "":
		return a.undo(ctx, r.Node, r.Undo)
	case !r.Begin:
		return nil
	}
	err := a.updateNode(ctx, r.Node, func(node *corev1.Node) error {
		if _, marking := scale.ReadDrain(node); scale.IsKept(node) || marking == scale.MarkedByNewer {
			return errors.New("it has just been annotated")
		}
		return r.Drain.Mark(node)
	})
	if err == nil {
		a.reporter.draining(ctx, r)
	}
	return err
}

func (a *Autoscaler) undo(ctx context.Context, node *corev1.Node, why string) error {
	err := a.updateNode(ctx, node, func(node *corev1.Node) error {
		scale.Unmark(node)
		return nil
	})
	if err == nil {
		a.reporter.kept(ctx, node, why)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// remove evicts a node's next pods, or deletes its machine.
func (a *Autoscaler) remove(ctx context.Context, r scale.Removal) error {
	var errs []error
	for _, pod := range r.Evict {
		errs = append(errs, a.evict(ctx, pod, "ScaleDown", "evicted from node "+r.Node.Name+", which is "+string(r.Drain.Cause)))
	}
	if err := errors.Join(errs...); err != nil || !r.Delete {
		return err
	}
	objection, err := a.objection(ctx, r)
	if err != nil {
		return fmt.Errorf("keeping machine %s, as the API server does not confirm that it is unused: %w", r.Instance, err)
	}
	if objection != "" {
		klog.FromContext(ctx).V(1).Info("A machine is not deleted yet", "instance", r.Instance, "because", objection)
		return nil
	}
	err = a.group(r.Group).Remove(ctx, r.Instance)
	switch {
	case err == nil:
		a.metrics.removed(r)
		a.reporter.removed(ctx, r)
		return nil
	case !errors.Is(err, nodegroup.ErrSpared) && !errors.Is(err, nodegroup.ErrNotFound):
		return fmt.Errorf("deleting machine %s: %w", r.Instance, err)
	}
	a.remember(func(m *scale.Memory) { m.NotRemoved(a.options.Clock.Now(), r.Instance, err.Error()) })
	if r.Node == nil {
		return nil
	}
	return a.undo(ctx, r.Node, err.Error())
}

// objection asks the API server itself whether a machine is still in use, for a cache may be behind.
func (a *Autoscaler) objection(ctx context.Context, r scale.Removal) (string, error) {
	if r.Node == nil {
		return a.registered(ctx, r.Instance)
	}
	node, err := a.liveNode(ctx, r.Node)
	if err != nil {
		return "", err
	}
	if _, marking := scale.ReadDrain(node); marking != scale.Marked || scale.IsKept(node) {
		return "its node is no longer marked for removal", nil
	}
	pods, err := a.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String(),
	})
	if err != nil {
		return "", err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName == node.Name && r.Drain.WaitsFor(pod, scale.IsReady(node), a.options.Clock.Now()) {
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
