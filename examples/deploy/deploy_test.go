//go:build controlplane

package deploy

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

const timeout, tick = time.Minute, 100 * time.Millisecond

// No image is built here, so each program runs as a process, with its manifest's arguments and account.
func TestManifests(t *testing.T) {
	cp := controlplane.Start(t)
	cloud := cp.StartLKE(t, fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-4", Count: 1})
	prometheus := controlplane.StartPrometheus(t)

	for _, tc := range []struct {
		kustomization, namespace, deployment string
		leases                               []string
	}{
		{"autoscaler", "kube-system", "trimtab-autoscaler", []string{"cluster-autoscaler"}},
		{"intent-controller", "trimtab", "trimtab-intent-controller", []string{"trimtab-intent-controller"}},
		{"intent-controller-with-nodes", "kube-system", "trimtab-intent-controller", []string{"trimtab-intent-controller", "cluster-autoscaler"}},
		{"intent-controller-with-webhook", "kube-system", "trimtab-intent-controller", []string{"trimtab-intent-controller", "cluster-autoscaler"}},
	} {
		t.Run(tc.kustomization, func(t *testing.T) {
			kubeconfig := cp.Deploy(t, tc.kustomization)
			deployment, err := cp.Client.AppsV1().Deployments(tc.namespace).Get(t.Context(), tc.deployment, metav1.GetOptions{})
			require.NoError(t, err)
			spec := deployment.Spec.Template.Spec
			checkPodIsRestricted(t, cp, spec)
			checkLeastPrivilege(t, cp, tc.namespace, spec.ServiceAccountName)

			container, address := spec.Containers[0], controlplane.FreeAddress(t)
			args := []string{"--kubeconfig=" + kubeconfig, "--address=" + address}
			for _, arg := range container.Args {
				switch name, value, _ := strings.Cut(arg, "="); name {
				case "--prometheus":
					arg = name + "=" + prometheus.URL
				case "--webhook-address":
					arg = name + "=" + cp.WebhookAddress
				case "--cloud-config":
					arg = name + "=" + filledCloudConfig(t, cp, cloud, tc.namespace, spec, value)
				}
				args = append(args, strings.ReplaceAll(arg, "$(NAMESPACE)", tc.namespace))
			}
			process := controlplane.Run(t, "./examples"+container.Command[0], cloud.Env, args...)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				for _, name := range tc.leases {
					lease, err := cp.Client.CoordinationV1().Leases(tc.namespace).Get(t.Context(), name, metav1.GetOptions{})
					require.NoError(c, err)
					assert.NotEmpty(c, *lease.Spec.HolderIdentity)
				}
			}, timeout, tick)
			for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
				checkProbe(t, probe.HTTPGet, map[string]string{"http": address, "webhook": cp.WebhookAddress})
			}
			if tc.kustomization != "autoscaler" {
				checkSamples(t, cp)
			}
			require.NoError(t, process.Stop())
		})
	}
}

// checkProbe asks as the kubelet does, which checks no certificate. The addresses are by the name of their port.
func checkProbe(t *testing.T, probe *corev1.HTTPGetAction, addresses map[string]string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		reply, err := client.Get(strings.ToLower(string(probe.Scheme)) + "://" + addresses[probe.Port.StrVal] + probe.Path)
		require.NoError(c, err)
		require.NoError(c, reply.Body.Close())
		assert.Equal(c, http.StatusOK, reply.StatusCode, probe.Path)
	}, timeout, tick)
}

func checkPodIsRestricted(t *testing.T, cp *controlplane.ControlPlane, spec corev1.PodSpec) {
	cp.Apply(t, "apiVersion: v1\nkind: Namespace\nmetadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}")
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", ""
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trimtab"}, Spec: spec}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := cp.Client.CoreV1().Pods("strict").Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.NoError(c, err)
	}, timeout, tick)
	assert.True(t, *spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}

func checkLeastPrivilege(t *testing.T, cp *controlplane.ControlPlane, namespace, account string) {
	for _, forbidden := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "secrets", Namespace: namespace},
		{Verb: "create", Resource: "pods", Namespace: namespace},
		{Verb: "delete", Resource: "pods", Namespace: namespace},
		{Verb: "delete", Resource: "nodes"},
		{Verb: "update", Resource: "configmaps", Namespace: "default"},
		{Verb: "patch", Group: "apps", Resource: "deployments", Namespace: namespace},
		{Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations", Name: "another"},
		{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system", Name: "kube-scheduler"},
	} {
		review, err := cp.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":" + account, ResourceAttributes: &forbidden},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.False(t, review.Status.Allowed, "%s %s", forbidden.Verb, forbidden.Resource)
	}
}

// filledCloudConfig finds the file that the pod would see at path, and fills it in as a user would.
func filledCloudConfig(t *testing.T, cp *controlplane.ControlPlane, cloud *controlplane.LKE, namespace string, spec corev1.PodSpec, path string) string {
	require.Equal(t, filepath.Dir(path), spec.Containers[0].VolumeMounts[0].MountPath)
	secret, err := cp.Client.CoreV1().Secrets(namespace).Get(t.Context(), spec.Volumes[0].Secret.SecretName, metav1.GetOptions{})
	require.NoError(t, err)
	const blanks = "[global]\nlinode-token =\nlke-cluster-id =\n"
	template := string(secret.Data[filepath.Base(path)])
	require.Contains(t, template, blanks)
	filled := filepath.Join(t.TempDir(), "cloud-config")
	require.NoError(t, os.WriteFile(filled, []byte(strings.Replace(template, blanks, cloud.CloudConfig(), 1)), 0o600))
	return filled
}

func checkSamples(t *testing.T, cp *controlplane.ControlPlane) {
	const samples = "examples/deploy/samples"
	cp.Kubectl(t, "apply", "--validate=strict", "-k", samples)
	defer cp.Kubectl(t, "delete", "-k", samples)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		intent, err := cp.Intents.Intents("default").Get(t.Context(), "web", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Contains(c, fmt.Sprint(intent.Status.Conditions), "Deployment default/web", "all that it lacks is its workload")
	}, timeout, tick)
}
