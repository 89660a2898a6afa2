package fit

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// podFromTemplate applies what the API server does to a new pod but not to a template.
func podFromTemplate(namespace string, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: template.Labels}, Spec: template.Spec}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i], pod.Spec.HostNetwork)
		}
	}
	if r := pod.Spec.Resources; r != nil && len(r.Limits) > 0 {
		requestMissing(r, resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}))
		requestMissing(r, r.Limits)
	}
	affinity, antiAffinity := requiredPodTerms(&pod.Spec)
	for _, terms := range [][]corev1.PodAffinityTerm{affinity, antiAffinity} {
		for i := range terms {
			term := &terms[i]
			narrow(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
			narrow(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
		}
	}
	return pod
}

func defaultContainer(container *corev1.Container, hostNetwork bool) {
	requestMissing(&container.Resources, container.Resources.Limits)
	for i := range container.Ports {
		if port := &container.Ports[i]; hostNetwork && port.HostPort == 0 {
			port.HostPort = port.ContainerPort
		}
	}
}

func requestMissing(r *corev1.ResourceRequirements, from corev1.ResourceList) {
	for name, quantity := range from {
		if _, set := r.Requests[name]; set {
			continue
		}
		if r.Requests == nil {
			r.Requests = corev1.ResourceList{}
		}
		r.Requests[name] = quantity
	}
}

// narrow adds to a selector the pod's own values for the keys. A nil selector matches nothing and stays so.
func narrow(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator, own map[string]string) {
	for _, key := range keys {
		if v, ok := own[key]; ok && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{v}})
		}
	}
}

// daemonTolerations are those that the DaemonSet controller gives to every pod.
func daemonTolerations(hostNetwork bool) []corev1.Toleration {
	tolerate := func(key string, effect corev1.TaintEffect) corev1.Toleration {
		return corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
	}
	tolerations := []corev1.Toleration{
		tolerate(corev1.TaintNodeNotReady, corev1.TaintEffectNoExecute),
		tolerate(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute),
		tolerate(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule),
		tolerate(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule),
	}
	if hostNetwork {
		tolerations = append(tolerations, tolerate(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule))
	}
	return tolerations
}
