package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trimtab-go/trimtab/internal/plumbing/kube"
)

// PausedBy returns what pauses the controller, as a clause, or "". A switch that cannot be read yet may
// be on. One that the controller is forbidden to read is off, as its roles may be those of an earlier release.
func (c *Caches) PausedBy() string {
	informer := c.namespaces.get()
	if informer == nil {
		if c.pauseReadable.Load() {
			return "the annotation " + kube.PauseAnnotation + " of namespace " + kube.PauseNamespace + " cannot be read yet"
		}
		return ""
	}
	object, _, _ := informer.GetStore().GetByKey(kube.PauseNamespace)
	namespace, _ := object.(*corev1.Namespace)
	return kube.PausedBy(namespace)
}

func (c *Caches) namespaceKind(ctx context.Context) optionalKind {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		namespaces, err := c.client.CoreV1().Namespaces().List(ctx, options)
		// A passing error changes nothing for a controller that is known to lack the permission.
		if first := !c.pauseAsked.Swap(true); first || err == nil || apierrors.IsForbidden(err) {
			c.pauseReadable.Store(!apierrors.IsForbidden(err))
		}
		return namespaces, err
	}
	return optionalKind{"Cannot list namespaces, so the annotation " + kube.PauseAnnotation + " cannot pause this controller", list, func() { c.useNamespaces(ctx) }}
}

func (c *Caches) useNamespaces(ctx context.Context) {
	c.namespaces.use(ctx, c.started(ctx, c.factory.Core().V1().Namespaces().Informer()))
}
