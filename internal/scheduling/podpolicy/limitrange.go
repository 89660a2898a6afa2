// Package podpolicy applies LimitRanges and ResourceQuotas to a pod, as the API
// server's admission does. The intent controller uses it to foresee a refusal, and
// the fake cluster to make one.
package podpolicy

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// ApplyDefaults fills in the requests and limits that a pod gets on admission: first a
// container's own limit as its request, and then the defaults of the LimitRanges.
func ApplyDefaults(spec *corev1.PodSpec, ranges []*corev1.LimitRange) {
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			resources.Requests = withDefaults(resources.Requests, resources.Limits)
			for _, limitRange := range ranges {
				for _, item := range limitRange.Spec.Limits {
					if item.Type == corev1.LimitTypeContainer {
						// The API server derives the defaults that a LimitRange leaves out in this order.
						resources.Limits = withDefaults(resources.Limits, item.Default, item.Max)
						resources.Requests = withDefaults(resources.Requests, item.DefaultRequest, item.Default, item.Max, item.Min)
					}
				}
			}
		}
	}
}

// withDefaults never modifies list, which may be shared with a cache.
func withDefaults(list corev1.ResourceList, defaults ...corev1.ResourceList) corev1.ResourceList {
	for _, each := range defaults {
		for name, quantity := range each {
			if _, given := list[name]; !given {
				extended := corev1.ResourceList{name: quantity}
				maps.Copy(extended, list)
				list = extended
			}
		}
	}
	return list
}

// CheckLimitRange returns the first rule of the LimitRange that the pod breaks, or nil.
func CheckLimitRange(spec *corev1.PodSpec, limitRange *corev1.LimitRange) error {
	for _, item := range limitRange.Spec.Limits {
		var subjects []corev1.ResourceRequirements
		switch item.Type {
		case corev1.LimitTypeContainer:
			for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
				subjects = append(subjects, container.Resources)
			}
		case corev1.LimitTypePod:
			subjects = append(subjects, Resources(spec))
		}
		for _, resources := range subjects {
			if err := check(resources, item); err != nil {
				return err
			}
		}
	}
	return nil
}

// Resources returns the requests and limits of a whole pod.
func Resources(spec *corev1.PodSpec) corev1.ResourceRequirements {
	pod, options := &corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}
	return corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
}

func check(resources corev1.ResourceRequirements, item corev1.LimitRangeItem) error {
	for _, rule := range [...]struct {
		name   string
		bounds corev1.ResourceList
		holds  func(request, limit, bound float64) bool
	}{
		{"min", item.Min, func(request, limit, bound float64) bool { return request >= bound && (limit == 0 || limit >= bound) }},
		{"max", item.Max, func(request, limit, bound float64) bool { return limit > 0 && max(request, limit) <= bound }},
		{"maxLimitRequestRatio", item.MaxLimitRequestRatio, func(request, limit, bound float64) bool {
			return request > 0 && limit > 0 && 1000*limit <= bound*request
		}},
	} {
		for _, name := range slices.Sorted(maps.Keys(rule.bounds)) {
			bound := rule.bounds[name]
			if !rule.holds(Milli(resources.Requests[name]), Milli(resources.Limits[name]), Milli(bound)) {
				return fmt.Errorf("%s %s per %s: %s", rule.name, name, item.Type, &bound)
			}
		}
	}
	return nil
}

// ScaledLimit returns the CPU limit that keeps its ratio to the request when the request
// becomes size, or 0 for none. A limit that equals the request stays equal and one above
// it stays above, which keeps the QoS class. Rounding down keeps a maxLimitRequestRatio.
func ScaledLimit[T ~int64](request, limit, size T) T {
	switch {
	case limit == 0:
		return 0
	case limit <= request || request <= 0:
		return size
	}
	return max(size+1, size*limit/request)
}
