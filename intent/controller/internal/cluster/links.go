package cluster

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
	"github.com/trimtab-go/trimtab/internal/plumbing/untyped"
)

// links are objects that no informer holds and that may stand between a target and its pods,
// such as the Rollout that an operator makes. The map is replaced, and never changed.
type links map[types.UID]link

type link struct {
	object intent.Workload
	// owner is nil if the object has none.
	owner *metav1.OwnerReference
}

// findLinks looks further for a workload that seems to lack pods: it asks who owns the objects at which
// the owners of likely pods end. It returns the first error, which matters only if no pod is found at all.
func (c *Caches) findLinks(ctx context.Context, entry *custom, w workload.Workload) (err error) {
	scale := entry.scale
	selector, matcher := workload.SelectorOf(scale)
	lacksPods, ownsNothing := len(w.Pods) < int(max(scale.Spec.Replicas, scale.Status.Replicas)), len(w.Template.Spec.Containers) == 0
	worthAsking := lacksPods || ownsNothing
	if selector == nil {
		// Every pod in the namespace is then a likely one, so asking is a last resort.
		worthAsking = lacksPods && (ownsNothing || slices.ContainsFunc(w.Ownership.Through, intent.Workload.Custom))
	}
	if !worthAsking {
		return nil
	}
	found, failed := links{}, map[intent.Kind]bool{}
	for _, owner := range c.customOwners(w.Namespace, matcher) {
		for range maxOwners {
			object := workloadOf(w.Namespace, owner)
			if _, seen := found[owner.UID]; seen || object.Kind == w.Kind || failed[object.Kind] || !mayLink(object) {
				break
			}
			next, known := entry.between[owner.UID]
			if !known {
				var readErr error
				if next, readErr = c.readLink(ctx, object, owner.UID); readErr != nil {
					err, failed[object.Kind] = cmp.Or(err, readErr), true
					break
				}
			}
			if found[owner.UID], owner = next, next.owner; owner == nil {
				break
			}
		}
	}
	c.customs.locked(func() { entry.between = found })
	return err
}

// mayLink is false for the kinds of Kubernetes itself, such as a Job, whose pods are no replicas.
func mayLink(object intent.Workload) bool {
	group := schema.FromAPIVersionAndKind(object.APIVersion, string(object.Kind)).Group
	return !slices.Contains([]string{"", "apps", "batch"}, group)
}

// customOwners returns, in a fixed order, the owners of custom kinds that the selected pods and their workloads have.
func (c *Caches) customOwners(namespace string, selector labels.Selector) (owners []*metav1.OwnerReference) {
	for _, informer := range []cache.SharedIndexInformer{c.pods, c.replicaSets, c.deployments, c.statefulSets} {
		for _, object := range indexed[metav1.Object](informer, cache.NamespaceIndex, namespace) {
			if owner := ownerOf(object); owner != nil && workloadOf(namespace, owner).Custom() && selector.Matches(labels.Set(podLabels(object))) {
				owners = append(owners, owner)
			}
		}
	}
	slices.SortFunc(owners, func(a, b *metav1.OwnerReference) int { return cmp.Compare(a.UID, b.UID) })
	return owners
}

func (c *Caches) readLink(ctx context.Context, object intent.Workload, uid types.UID) (link, error) {
	resource, err := untyped.Find(ctx, c.client, object.APIVersion, string(object.Kind))
	if err != nil {
		return link{}, err
	}
	var read metav1.PartialObjectMetadata
	if err := resource.Get(ctx, object.Namespace, object.Name, &read); err != nil && !apierrors.IsNotFound(err) {
		return link{}, err
	}
	if read.UID != uid {
		return link{object: object}, nil
	}
	return link{object, ownerOf(&read)}, nil
}
