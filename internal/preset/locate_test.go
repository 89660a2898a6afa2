package preset_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	kubefake "k8s.io/client-go/kubernetes/fake"
	kubetesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/internal/preset"
	"github.com/trimtab-go/trimtab/kpi"
)

func service(name, app string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
}

func locate(t *testing.T, locator preset.Locator) (preset.Target, error) {
	return locator.Locate(t.Context(), kpi.Workload{Kind: "Deployment", Namespace: "shop", Name: "web"}, []labels.Set{{"app": "web", "tier": "front"}})
}

func TestLocateFollowsSelectorsAndBackends(t *testing.T) {
	external := service("external", "")
	external.Spec.Selector = nil
	client := kubefake.NewClientset(service("site", "web"), service("web", "other"), external)
	client.Resources = []*metav1.APIResourceList{
		{GroupVersion: "gateway.networking.k8s.io/v1", APIResources: []metav1.APIResource{{Name: "httproutes"}}},
		{GroupVersion: "traefik.io/v1alpha1", APIResources: []metav1.APIResource{{Name: "ingressroutes"}}},
	}
	var routes []runtime.Object
	for _, manifest := range []string{
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {namespace: shop, name: front}, spec: {rules: [
			{backendRefs: [{name: web}]}, {backendRefs: [{name: site, port: 80}]}, {backendRefs: [{name: site, namespace: other}]}, {backendRefs: [{name: site, kind: Backend}]}, {}]}}`,
		`{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {namespace: shop, name: edge}, spec: {routes: [
			{match: a, services: [{name: site, port: http}]}, {match: b, services: [{name: web}]}]}}`,
	} {
		route := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(manifest), route))
		routes = append(routes, route)
	}
	target, err := locate(t, preset.Locator{Client: client, Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), routes...)})
	require.NoError(t, err)
	assert.Equal(t, []preset.Service{{Name: "site", Ports: []string{"80", "http"}}}, target.Services)
	assert.Equal(t, []preset.Route{
		{Kind: preset.HTTPRoute, Name: "front", Rule: 1},
		{Kind: preset.GRPCRoute, Name: "web", Rule: preset.EveryRule}, {Kind: preset.GRPCRoute, Name: "site", Rule: preset.EveryRule},
		{Kind: preset.IngressRoute, Name: "edge", Match: "a"},
	}, target.Routes)
}

func TestLocateGuessesOnlyWhatNothingContradicts(t *testing.T) {
	client := kubefake.NewClientset(service("web", "other"))
	target, err := locate(t, preset.Locator{Client: client})
	require.NoError(t, err)
	assert.Empty(t, target.Services, "the Service web leads to other pods")
	assert.Empty(t, target.Routes)

	client.PrependReactor("list", "services", func(action kubetesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("RBAC"))
	})
	target, err = locate(t, preset.Locator{Client: client})
	require.EqualError(t, err, "no permission to list services")
	assert.Equal(t, []preset.Service{{Name: "web"}}, target.Services)
	assert.Contains(t, target.Routes, preset.Route{Kind: preset.HTTPRoute, Name: "web", Rule: preset.EveryRule})
}
