package cluster

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/intent/controller/internal/names"
	"github.com/trimtab-go/trimtab/intent/controller/internal/workload"
)

// maxOwners bounds a chain of owners, which anyone may write as a cycle.
const maxOwners = 8

// ownerOf returns an object's controller. Some operators mark none on the workloads that
// they make, so a sole owner counts too, except for a pod: nothing else takes that for a replica.
func ownerOf(object metav1.Object) *metav1.OwnerReference {
	owners := object.GetOwnerReferences()
	if _, isPod := object.(*corev1.Pod); len(owners) == 1 && !isPod {
		return &owners[0]
	}
	return metav1.GetControllerOfNoCopy(object)
}

func workloadOf(namespace string, owner *metav1.OwnerReference) intent.Workload {
	return names.Workload(owner.APIVersion, owner.Kind, namespace, owner.Name)
}

// WorkloadsOf returns an object's owners, from its own to the last that is known. It stops
// at a custom kind that owns the object but does not scale it, such as a cache beside a server.
func (c *Caches) WorkloadsOf(object metav1.Object) (workloads []intent.Workload) {
	namespace := object.GetNamespace()
	owner := cmp.Or(ownerOf(object), c.customs.ownerOf(object.GetUID()))
	for ; owner != nil && len(workloads) < maxOwners; owner = c.nextOwner(namespace, owner) {
		target := workloadOf(namespace, owner)
		if target.Custom() && c.customs.excludes(target, object) {
			break
		}
		workloads = append(workloads, target)
	}
	return workloads
}

// nextOwner returns the owner of an owner, if that is known.
func (c *Caches) nextOwner(namespace string, owner *metav1.OwnerReference) *metav1.OwnerReference {
	target := workloadOf(namespace, owner)
	if target.Custom() {
		return c.customs.ownerOf(owner.UID)
	}
	if object := c.builtIn(target); object != nil {
		return ownerOf(object)
	}
	return nil
}

// builtIn returns a Deployment, ReplicaSet or StatefulSet, or nil.
func (c *Caches) builtIn(target intent.Workload) (object metav1.Object) {
	name := types.NamespacedName{Namespace: target.Namespace, Name: target.Name}
	switch target.Kind {
	case intent.Deployment:
		object, _ = get[metav1.Object](c.deployments, name)
	case intent.ReplicaSet:
		object, _ = get[metav1.Object](c.replicaSets, name)
	case intent.StatefulSet:
		object, _ = get[metav1.Object](c.statefulSets, name)
	}
	return object
}

// addOwned adds what an object owns, and what that owns in turn. It leaves out Jobs and DaemonSets, whose pods are no replicas.
func (c *Caches) addOwned(owned *workload.Owned, namespace string, uid types.UID, between links, depth int) {
	add := func(kind intent.Kind, objects []metav1.Object) {
		for _, object := range objects {
			if object.GetNamespace() != namespace {
				continue
			}
			if w, ok := c.Workload(intent.Workload{Kind: kind, Namespace: namespace, Name: object.GetName()}); ok {
				owned.Workloads = append(owned.Workloads, w)
			}
		}
	}
	add(intent.Deployment, indexed[metav1.Object](c.deployments, byOwner, string(uid)))
	add(intent.StatefulSet, indexed[metav1.Object](c.statefulSets, byOwner, string(uid)))
	add(intent.ReplicaSet, indexed[metav1.Object](c.replicaSets, byOwner, string(uid)))
	owned.Pods = append(owned.Pods, indexed[*corev1.Pod](c.pods, byOwner, string(uid))...)
	for child, link := range between {
		if link.owner != nil && link.owner.UID == uid && depth < maxOwners {
			owned.Custom = append(owned.Custom, link.object)
			c.addOwned(owned, namespace, child, between, depth+1)
		}
	}
}

// podLabels returns the labels of a pod, or of those that a workload makes.
func podLabels(object metav1.Object) map[string]string {
	switch object := object.(type) {
	case *appsv1.Deployment:
		return object.Spec.Template.Labels
	case *appsv1.ReplicaSet:
		return object.Spec.Template.Labels
	case *appsv1.StatefulSet:
		return object.Spec.Template.Labels
	}
	return object.GetLabels()
}
