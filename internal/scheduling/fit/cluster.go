package fit

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
)

const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// Cluster is what the scheduler reads besides nodes and pods. A nil lister lists nothing.
type Cluster struct {
	// DaemonSets come from [Shapes.OfDaemonSet].
	DaemonSets     []*Shape
	Namespaces     corelisters.NamespaceLister
	Claims         corelisters.PersistentVolumeClaimLister
	Volumes        corelisters.PersistentVolumeLister
	StorageClasses storagelisters.StorageClassLister
	CSINodes       storagelisters.CSINodeLister
}

func (c *Cluster) namespaceLabels(name string) labels.Set {
	if c.Namespaces != nil {
		if namespace, err := c.Namespaces.Get(name); err == nil {
			return namespace.Labels
		}
	}
	return labels.Set{corev1.LabelMetadataName: name}
}

// A lister's only error is that the object is missing, which the look-ups below give as nil.

func (c *Cluster) claim(namespace, name string) *corev1.PersistentVolumeClaim {
	if c.Claims == nil || name == "" {
		return nil
	}
	pvc, _ := c.Claims.PersistentVolumeClaims(namespace).Get(name)
	return pvc
}

func (c *Cluster) volume(name string) *corev1.PersistentVolume {
	if c.Volumes == nil || name == "" {
		return nil
	}
	pv, _ := c.Volumes.Get(name)
	return pv
}

func (c *Cluster) class(name string) *storagev1.StorageClass {
	if c.StorageClasses == nil || name == "" {
		return nil
	}
	class, _ := c.StorageClasses.Get(name)
	return class
}

// defaultClass picks as the API server does: the newest, then the first by name.
func (c *Cluster) defaultClass() *storagev1.StorageClass {
	if c.StorageClasses == nil {
		return nil
	}
	var best *storagev1.StorageClass
	classes, _ := c.StorageClasses.List(labels.Everything())
	for _, class := range classes {
		if class.Annotations[defaultClassAnnotation] != "true" {
			continue
		}
		if best == nil || best.CreationTimestamp.Before(&class.CreationTimestamp) ||
			(best.CreationTimestamp.Equal(&class.CreationTimestamp) && class.Name < best.Name) {
			best = class
		}
	}
	return best
}

func (c *Cluster) volumeLimits(node string) map[string]int {
	if c.CSINodes == nil {
		return nil
	}
	csiNode, _ := c.CSINodes.Get(node)
	if csiNode == nil {
		return nil
	}
	limits := map[string]int{}
	for _, driver := range csiNode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
	return limits
}
