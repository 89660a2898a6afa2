// Package podresize reads what the API server and the kubelet answer to a resize in place.
package podresize

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// IsRefusal tells an answer that would be the same next time from a passing failure. A webhook may choose any status code.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err) ||
		strings.Contains(err.Error(), "denied the request")
}

// IsGone tells a pod that is not found from a resize subresource that is not found.
func IsGone(err error, pod *corev1.Pod) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == pod.Name && !apierrors.IsUnexpectedServerError(err)
}

// Condition returns PodResizePending or PodResizeInProgress if it holds for the pod's present spec, and otherwise nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if pod == nil {
		return nil
	}
	for i := range pod.Status.Conditions {
		condition := &pod.Status.Conditions[i]
		current := condition.ObservedGeneration == 0 || condition.ObservedGeneration >= pod.Generation
		if condition.Type == kind && condition.Status == corev1.ConditionTrue && current {
			return condition
		}
	}
	return nil
}
