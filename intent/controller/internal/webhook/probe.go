package webhook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trimtab-go/trimtab/intent/controller/internal/newpods"
)

// probeKey is the label that sends a ConfigMap to the webhook, and the annotation with which it answers.
// The value of both is the name of its configuration.
const probeKey = "trimtab.dev/webhook-probe"

// probe has the API server call the webhook. A webhook that fails open hides every fault from the
// creator of a pod, so only this shows a wrong Service, a firewall or a certificate that is not trusted.
// It is the dry run of a ConfigMap, since one of a pod would need the right to create pods.
func (s *Server) probe(ctx context.Context) error {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "trimtab-webhook-probe-", Labels: map[string]string{probeKey: s.Configuration}}}
	answer, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err != nil:
		return fmt.Errorf("send its probe: %w", err)
	case answer.Annotations[probeKey] != s.Configuration:
		return fmt.Errorf("the API server got no answer from it: check MutatingWebhookConfiguration %s, its Service, and any firewall or NetworkPolicy", s.Configuration)
	}
	return nil
}

func (s *Server) answerProbe(object *metav1.PartialObjectMetadata) []addition {
	if object.Labels[probeKey] != s.Configuration || s.Admitter.Ready() != nil {
		return nil
	}
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, probeKey, s.Configuration)
	return []addition{add("/metadata/annotations", object.Annotations)}
}

// scope is the pods that the API server sends to the webhook.
type scope struct{ namespaces, pods labels.Selector }

func scopeOf(configuration *admissionregistrationv1.MutatingWebhookConfiguration) (scope, error) {
	forPods := func(rule admissionregistrationv1.RuleWithOperations) bool {
		return slices.Contains(rule.Resources, "pods")
	}
	for _, each := range configuration.Webhooks {
		if slices.ContainsFunc(each.Rules, forPods) {
			namespaces, namespacesErr := selectorOf(each.NamespaceSelector)
			pods, podsErr := selectorOf(each.ObjectSelector)
			return scope{namespaces, pods}, errors.Join(namespacesErr, podsErr)
		}
	}
	return scope{}, fmt.Errorf("MutatingWebhookConfiguration %s has no rule for pods", configuration.Name)
}

// selectorOf differs from the usual conversion: a webhook with no selector takes everything.
func selectorOf(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

func (s scope) includes(namespace, pod labels.Set) error {
	switch {
	case !s.namespaces.Matches(namespace):
		return fmt.Errorf("%w: its namespaceSelector leaves their namespace out", newpods.ErrExcluded)
	case !s.pods.Matches(pod):
		return fmt.Errorf("%w: its objectSelector leaves them out", newpods.ErrExcluded)
	}
	return nil
}
