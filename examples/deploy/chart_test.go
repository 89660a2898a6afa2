//go:build controlplane

package deploy

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

const (
	deploymentKey = "Deployment/trimtab-intent-controller"
	withNodes     = "--namespace=kube-system --set=linode.existingSecret=linode-token --set-file=cloudConfig=examples/deploy/parts/node-access/cloud-config"
)

// objects are manifests by kind and name.
type objects map[string]*unstructured.Unstructured

func parse(t *testing.T, manifests string) objects {
	parsed := objects{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.UnmarshalStrict([]byte(document), &object.Object))
		if object.Object != nil {
			parsed[object.GetKind()+"/"+object.GetName()] = object
		}
	}
	return parsed
}

func template(t *testing.T, flags string) (string, error) {
	return controlplane.Helm(t, append([]string{"template", "trimtab", controlplane.Chart}, strings.Fields(flags)...)...)
}

func render(t *testing.T, flags string) objects {
	manifests, err := template(t, flags)
	require.NoError(t, err)
	return parse(t, manifests)
}

func (o objects) deployment(t *testing.T) (deployment appsv1.Deployment) {
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o[deploymentKey].Object, &deployment, true))
	return deployment
}

func TestTheChartPassesLint(t *testing.T) {
	_, err := controlplane.Helm(t, "lint", "--strict", controlplane.Chart)
	assert.NoError(t, err)
}

func TestTheChartAgreesWithTheManifests(t *testing.T) {
	crds, err := os.ReadFile("crds.yaml")
	require.NoError(t, err)
	for kustomization, flags := range map[string]string{
		"intent-controller":              "--namespace=trimtab",
		"intent-controller-with-nodes":   withNodes,
		"intent-controller-with-webhook": withNodes + " --set=webhook.enabled=true",
	} {
		t.Run(kustomization, func(t *testing.T) {
			want := parse(t, controlplane.Kustomize(t, kustomization)+"\n"+string(crds))
			got := render(t, flags+" --set=prometheus.url=http://prometheus.monitoring:9090")

			// They differ only in how they get the token, and in the Service for metrics.
			wantSpec, gotSpec := want.deployment(t).Spec, got.deployment(t).Spec
			for _, spec := range []*appsv1.DeploymentSpec{&wantSpec, &gotSpec} {
				delete(spec.Template.Annotations, "checksum/cloud-config")
				container := &spec.Template.Spec.Containers[0]
				container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "linode" })
				spec.Template.Spec.Volumes = nil
			}
			assert.Equal(t, wantSpec, gotSpec)
			for _, each := range []objects{want, got} {
				maps.DeleteFunc(each, func(key string, o *unstructured.Unstructured) bool {
					return slices.Contains([]string{"Deployment", "Secret", "Namespace"}, o.GetKind()) || key == "Service/trimtab-metrics"
				})
			}
			for _, object := range got {
				object.SetLabels(nil)
				if object.GetKind() == "CustomResourceDefinition" {
					assert.Equal(t, "keep", object.GetAnnotations()["helm.sh/resource-policy"])
					unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "helm.sh/resource-policy")
				}
			}
			assert.Equal(t, want, got, "run go generate ./...")
		})
	}
}

func TestTheChartRefusesMistakes(t *testing.T) {
	config := func(text string) string {
		path := filepath.Join(t.TempDir(), "cloud-config")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return "--namespace=kube-system --set=linode.existingSecret=a --set-file=cloudConfig=" + path
	}
	for _, tc := range []struct{ flags, says string }{
		{"--set=dryrun=true", "dryrun"},
		{"--set=webhook.enable=true", "enable"},
		{"--set=rbac.extraRules[0].verb[0]=get", "verb"},
		{"--set-string=dryRun=false", "dryRun"},
		{"--set=prometheus.url=prometheus:9090", "url"},
		{"--set=prometheus.tokenKey=token", "prometheus.existingSecret"},
		{"--set=prometheus.existingSecret=a", "prometheus.tokenKey"},
		{"--set=linode.existingSecret=a", "without cloudConfig"},
		{"--set=cloudConfig=cloud-config.ini", "--set-file"},
		{withNodes + " --set=linode.existingSecret=", "needs linode.existingSecret"},
		{withNodes + " --namespace=trimtab", "--namespace kube-system"},
		{config("[global]\nlinode-token = 0123\n"), "take linode-token"},
		{config("[global]\r  Linode-Token-File='token'\r"), "take linode-token"},
		{config("\xff\xfe[\x00g\x00"), "UTF-8"},
	} {
		_, err := template(t, tc.flags)
		require.Error(t, err, tc.flags)
		_, said, _ := strings.Cut(err.Error(), "\n")
		assert.Contains(t, said, tc.says)
	}
}

func TestTheChartsOptions(t *testing.T) {
	got := render(t, withNodes+" --set=dryRun=true,webhook.enabled=true,crds.install=false,resources.limits.memory=2Gi --set-json=image.tag=20260101"+
		" --set=monitoring.serviceMonitor.enabled=true,monitoring.labels.release=stack"+
		" --set=prometheus.existingSecret=a,prometheus.username=me,prometheus.passwordKey=word,prometheus.caKey=ca.crt,prometheus.tenant=shop")
	deployment := got.deployment(t)
	container := deployment.Spec.Template.Spec.Containers[0]
	assert.EqualValues(t, 1, *deployment.Spec.Replicas)
	assert.Equal(t, "registry.example.com/trimtab:20260101", container.Image)
	assert.Contains(t, container.Env, corev1.EnvVar{Name: "GOMEMLIMIT", Value: "1800MiB"})
	assert.Subset(t, container.Args, []string{
		"--dry-run", "--prometheus-username=me", "--prometheus-tenant=shop",
		"--prometheus-password-file=/etc/prometheus/word", "--prometheus-ca-file=/etc/prometheus/ca.crt",
	})
	assert.Equal(t, "http", container.ReadinessProbe.HTTPGet.Port.StrVal, "a dry run serves no webhook")
	assert.NotContains(t, got, "MutatingWebhookConfiguration/trimtab-sizing")
	assert.NotContains(t, got, "CustomResourceDefinition/intents.ido.intel.com")

	monitor := got["ServiceMonitor/trimtab"]
	assert.Equal(t, "stack", monitor.GetLabels()["release"])
	selector, _, err := unstructured.NestedStringMap(monitor.Object, "spec", "selector", "matchLabels")
	require.NoError(t, err)
	assert.Subset(t, got["Service/trimtab-metrics"].GetLabels(), selector)
	assert.NotContains(t, deployment.Spec.Template.Annotations, "prometheus.io/scrape", "or it could be scraped twice")
}

func TestTheChartHoldsTheDashboardAndTheAlerts(t *testing.T) {
	got := render(t, "--set=monitoring.prometheusRule.enabled=true,monitoring.labels.release=stack,monitoring.dashboard.enabled=true,monitoring.dashboard.namespace=grafana")

	alerts, err := os.ReadFile("chart/monitoring/alerts.yaml")
	require.NoError(t, err)
	rule := got["PrometheusRule/trimtab"]
	spec, err := yaml.Marshal(rule.Object["spec"])
	require.NoError(t, err)
	assert.YAMLEq(t, string(alerts), string(spec))
	assert.Equal(t, "stack", rule.GetLabels()["release"])

	dashboard, err := os.ReadFile("chart/monitoring/dashboard.json")
	require.NoError(t, err)
	configMap := got["ConfigMap/trimtab-dashboard"]
	text, _, err := unstructured.NestedString(configMap.Object, "data", "trimtab.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(dashboard), text)
	assert.Equal(t, "grafana", configMap.GetNamespace())
	assert.Equal(t, "1", configMap.GetLabels()["grafana_dashboard"])
}
