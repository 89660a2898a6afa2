package fake

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/fake/internal/scheduler"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scheduling/fit"
)

// Informers returns a factory whose informers need no starting: each write updates
// their caches and runs their handlers before it returns. That holds for workloads,
// pods, nodes, storage, intents and the other kinds that Trimtab reads. Informers of
// any further kind are client-go's own, on Client.
func (c *Cluster) Informers() (factory informers.SharedInformerFactory) {
	c.api.Do(func() { factory = c.informers })
	return factory
}

// ResetInformers cuts off the present informers, with their handlers and indexes, as if
// the process that used them had ended. Informers then returns a new factory.
func (c *Cluster) ResetInformers() {
	c.api.Do(func() {
		c.informers = informers.NewSharedInformerFactory(c.client, 0)
		for _, kind := range append(steppedKinds(), otherInformedKinds()...) {
			table := c.tableFor(kind)
			table.DropInformer()
			c.informers.InformerFor(kind, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return table.Informer() })
		}
		core, storage := c.informers.Core().V1(), c.informers.Storage().V1()
		c.scheduler = scheduler.New(c.api, fit.Cluster{
			Namespaces:     core.Namespaces().Lister(),
			Claims:         core.PersistentVolumeClaims().Lister(),
			Volumes:        core.PersistentVolumes().Lister(),
			StorageClasses: storage.StorageClasses().Lister(),
			CSINodes:       storage.CSINodes().Lister(),
		})
	})
}

// steppedKinds are those whose changes can give Step work.
func steppedKinds() []runtime.Object {
	return []runtime.Object{
		&corev1.Pod{}, &corev1.Node{}, &corev1.Namespace{}, &corev1.PersistentVolumeClaim{}, &corev1.PersistentVolume{},
		&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{},
		&policyv1.PodDisruptionBudget{}, &storagev1.StorageClass{}, &storagev1.CSINode{},
		&corev1.LimitRange{}, &corev1.ResourceQuota{},
	}
}

func otherInformedKinds() []runtime.Object {
	return []runtime.Object{
		&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{},
		&storagev1.VolumeAttachment{}, &storagev1.CSIDriver{}, &schedulingv1.PriorityClass{},
		&autoscalingv2.HorizontalPodAutoscaler{}, &v1alpha1.Intent{}, &v1alpha1.KPIProfile{},
	}
}
