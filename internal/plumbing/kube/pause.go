package kube

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The switch that pauses every Trimtab in a cluster is an annotation on a namespace that every cluster has.
const (
	PauseNamespace  = metav1.NamespaceSystem
	PauseAnnotation = "trimtab.dev/paused"
)

// PausedBy returns what pauses Trimtab, as a clause, or "" if nothing does. The namespace may be nil.
//
// Whoever sets the switch is probably in a hurry, and wants a pause. So any value but "false"
// is one, and so is a key that is nearly right or that was set as a label.
func PausedBy(namespace *corev1.Namespace) (cause string) {
	if namespace == nil {
		return ""
	}
	// The least text is taken, so that it does not depend on the order of a map.
	note := func(kind string, entries map[string]string) {
		for key, value := range entries {
			word := strings.ToLower(strings.TrimSpace(value))
			if !strings.HasPrefix(strings.ToLower(key), strings.TrimSuffix(PauseAnnotation, "d")) || word == "false" {
				continue
			}
			found := fmt.Sprintf("namespace %s has the %s %s=%.64q", namespace.Name, kind, key, value)
			if word != "true" {
				found += `, which is neither "true" nor "false" and is taken for a pause`
			}
			if cause == "" || found < cause {
				cause = found
			}
		}
	}
	note("annotation", namespace.Annotations)
	note("label", namespace.Labels)
	return cause
}
