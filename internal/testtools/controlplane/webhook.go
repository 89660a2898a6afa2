package controlplane

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// withLoopbackWebhook returns the manifests with their webhook, if any, at WebhookAddress in place of its Service.
// No Service leads anywhere here, and the API server must not dial a cluster IP on this machine's network.
func (cp *ControlPlane) withLoopbackWebhook(t testing.TB, manifests string) string {
	documents, services := strings.Split(manifests, documentSeparator), map[string]bool{}
	// Kustomize puts Services before webhooks.
	for i, document := range documents {
		switch {
		case strings.Contains(document, "\nkind: Service\n"):
			var service corev1.Service
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &service))
			services[service.Namespace+"/"+service.Name] = true
		case strings.Contains(document, "\nkind: MutatingWebhookConfiguration\n"):
			var configuration admissionregistrationv1.MutatingWebhookConfiguration
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &configuration))
			cp.WebhookAddress = FreeAddress(t)
			for j := range configuration.Webhooks {
				client := &configuration.Webhooks[j].ClientConfig
				require.Contains(t, services, client.Service.Namespace+"/"+client.Service.Name, "the webhook's Service")
				client.Service, client.URL = nil, new("https://"+cp.WebhookAddress)
			}
			changed, err := yaml.Marshal(configuration)
			require.NoError(t, err)
			documents[i] = string(changed)
		}
	}
	return strings.Join(documents, documentSeparator)
}
