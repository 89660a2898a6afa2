package podpolicy

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Milli returns a quantity in thousandths. It is a float, since a quota of exabytes would overflow an integer.
func Milli(quantity resource.Quantity) float64 {
	return math.Round(1000 * quantity.AsApproximateFloat64())
}

// Usage returns what one pod takes of a quota's resource, such as "pods" or "limits.cpu", in thousandths.
func Usage(pod corev1.ResourceRequirements, name corev1.ResourceName) float64 {
	if name == corev1.ResourcePods || name == "count/pods" {
		return 1000
	}
	if limited, isLimit := strings.CutPrefix(string(name), "limits."); isLimit {
		return Milli(pod.Limits[corev1.ResourceName(limited)])
	}
	return Milli(pod.Requests[corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))])
}

// InScope reports whether a quota counts the pod.
func InScope(spec *corev1.PodSpec, quota *corev1.ResourceQuota) bool {
	for _, scope := range quota.Spec.Scopes {
		if !matches(spec, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	return quota.Spec.ScopeSelector == nil || !slices.ContainsFunc(quota.Spec.ScopeSelector.MatchExpressions,
		func(each corev1.ScopedResourceSelectorRequirement) bool { return !matches(spec, each) })
}

func matches(spec *corev1.PodSpec, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(spec)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(spec)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return hasCrossNamespaceAffinity(spec.Affinity)
	case corev1.ResourceQuotaScopePriorityClass:
		hasClass := spec.PriorityClassName != ""
		switch scope.Operator {
		case corev1.ScopeSelectorOpExists:
			return hasClass
		case corev1.ScopeSelectorOpDoesNotExist:
			return !hasClass
		}
		return (hasClass && slices.Contains(scope.Values, spec.PriorityClassName)) == (scope.Operator == corev1.ScopeSelectorOpIn)
	}
	return false
}

func isBestEffort(spec *corev1.PodSpec) bool {
	// A runtime's overhead does not count towards the QoS class.
	pod := Resources(&corev1.PodSpec{InitContainers: spec.InitContainers, Containers: spec.Containers, Resources: spec.Resources})
	return pod.Requests.Cpu().IsZero() && pod.Requests.Memory().IsZero() && pod.Limits.Cpu().IsZero() && pod.Limits.Memory().IsZero()
}

func hasCrossNamespaceAffinity(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	for _, rules := range [...]*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms := slices.Clone(rules.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, preferred := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.PodAffinityTerm)
		}
		if slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		}) {
			return true
		}
	}
	return false
}
