package kube

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

// NewInformers returns a factory whose caches hold trimmed objects, and never resync.
func NewInformers(client kubernetes.Interface, options ...informers.SharedInformerOption) informers.SharedInformerFactory {
	return informers.NewSharedInformerFactoryWithOptions(client, 0, slices.Concat(options, []informers.SharedInformerOption{informers.WithTransform(new(transformer).transform)})...)
}

// transformer makes the objects of one factory's caches small.
type transformer struct {
	pods  podDeduplicator
	lists resourceLists
}

// transform is Trim, followed by compacting and sharing.
func (t *transformer) transform(obj any) (any, error) {
	obj, err := Trim(obj)
	switch obj := obj.(type) {
	case *corev1.Pod:
		compact(obj)
		t.lists.internSpec(&obj.Spec)
		t.lists.internStatus(&obj.Status)
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			t.pods.share(owner.UID, obj)
		}
	case *appsv1.Deployment:
		t.lists.internSpec(&obj.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		t.lists.internSpec(&obj.Spec.Template.Spec)
	}
	return obj, err
}
