package autoscaler

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/census"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/cluster"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler/internal/marks"
)

const (
	// servicesMaxAge is how long a list of Services counts as current.
	servicesMaxAge  = 10 * time.Second
	servicesTimeout = 5 * time.Second
)

// listedServices is the last attempt to list Services. They have no informer: only drains need
// them, and an informer that may not list would hold up everyone who waits for its factory.
type listedServices struct {
	at        time.Time
	balancers cluster.LoadBalancers
	forbidden bool
}

// loadBalancers lists Services in the first scan, and while any node is being drained.
func (a *Autoscaler) loadBalancers(ctx context.Context, now time.Time, nodes []cluster.NodeInfo) cluster.LoadBalancers {
	last := &a.services
	switch {
	case now.Sub(last.at) < servicesMaxAge:
	case last.at.IsZero() || slices.ContainsFunc(nodes, func(n cluster.NodeInfo) bool { return marks.HasOwnMarks(n.Object) }):
		balancers, err := a.listLoadBalancers(ctx)
		if apierrors.IsForbidden(err) && !last.forbidden {
			const message = "Services may not be listed, so every drain waits for load balancers; apply the RBAC rules again"
			klog.FromContext(ctx).Error(err, message)
			a.reporter.event(a.reporter.subject, corev1.EventTypeWarning, "ServicesForbidden", message)
		} else if err != nil {
			klog.FromContext(ctx).V(1).Info("Cannot list Services, so drains wait for load balancers", "err", err)
		}
		*last = listedServices{now, balancers, apierrors.IsForbidden(err)}
	default:
		last.balancers.Current = false
	}
	return last.balancers
}

func (a *Autoscaler) listLoadBalancers(ctx context.Context) (cluster.LoadBalancers, error) {
	ctx, cancel := context.WithTimeout(ctx, servicesTimeout)
	defer cancel()
	services, err := a.client.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return cluster.LoadBalancers{}, err
	}
	balancers := cluster.LoadBalancers{Current: true, None: true}
	for i := range services.Items {
		service := &services.Items[i]
		if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
			continue
		}
		if balancers.None = false; service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
			continue
		}
		// One with no selector may send traffic to any pod of its namespace.
		selector, err := census.NewSelector(service.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
		if err != nil {
			return cluster.LoadBalancers{}, err
		}
		balancers.Local = append(balancers.Local, selector)
	}
	return balancers, nil
}
