package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Trim is an informer transform that drops the bulky fields that nothing reads: managed
// fields, a node's images, and what a pod's containers need only in order to run.
//
// A trimmed pod must be changed by patch. Any other object may still be sent in an update.
func Trim(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	switch obj := obj.(type) {
	case *corev1.Pod:
		trimPod(obj)
	case *corev1.Node:
		obj.Status.Images = nil
	}
	return obj, nil
}

func trimPod(pod *corev1.Pod) {
	// An informer may transform a pod twice. By then its maps and containers are shared, and must not be written.
	if pod.Annotations[corev1.LastAppliedConfigAnnotation] != "" {
		delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	}
	spec, status := &pod.Spec, &pod.Status
	spec.EphemeralContainers, spec.ImagePullSecrets, spec.SecurityContext, spec.DNSConfig, spec.HostAliases = nil, nil, nil, nil, nil
	status.EphemeralContainerStatuses, status.PodIPs, status.HostIPs = nil, nil, nil
	spec.InitContainers = trimContainers(slices.Clone(spec.InitContainers), status.InitContainerStatuses)
	spec.Containers = trimContainers(slices.Clone(spec.Containers), status.ContainerStatuses)
	// These conditions are only stages on the way to Ready.
	status.Conditions = slices.Clone(slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers || c.Type == corev1.PodInitialized || c.Type == corev1.ContainersReady
	}))

	// These volumes hold no data and count towards no attach limit. A new slice lets the old one be freed.
	var volumes []corev1.Volume
	for _, v := range spec.Volumes {
		if v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil {
			volumes = append(volumes, v)
		}
	}
	spec.Volumes = volumes
}

func trimContainers(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.Container {
	for i, c := range containers {
		containers[i] = corev1.Container{
			Name: c.Name, Image: c.Image, Ports: c.Ports,
			Resources: c.Resources, ResizePolicy: c.ResizePolicy, RestartPolicy: c.RestartPolicy,
		}
	}
	for i := range statuses {
		s := &statuses[i]
		s.Image, s.ImageID, s.ContainerID, s.VolumeMounts, s.User = "", "", "", nil, nil
	}
	return containers
}
