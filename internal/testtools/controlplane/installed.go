package controlplane

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Installed is a process that stands in for a pod of the chart's Deployment.
type Installed struct {
	*Process
	// Address serves its metrics and its health.
	Address string
	// Kubeconfig is that of its service account, for Requests.
	Kubeconfig string
	// Pod is the Deployment's template.
	Pod corev1.PodSpec
}

// RunInstalled starts the program of the Deployment that the chart made in a namespace, with that
// Deployment's arguments, environment, Secrets and service account. It listens on loopback, and env adds
// "NAME=value" pairs. Any request that RBAC denies it fails the test.
func (cp *ControlPlane) RunInstalled(t testing.TB, namespace string, env []string) *Installed {
	t.Helper()
	deployment, err := cp.Client.AppsV1().Deployments(namespace).Get(t.Context(), "trimtab-intent-controller", metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	installed := &Installed{Address: FreeAddress(t), Kubeconfig: cp.accountKubeconfig(t, deployment), Pod: pod}

	var variables, replacements []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			require.True(t, from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace", "cannot supply $%s", variable.Name)
			variable.Value = namespace
		}
		variables = append(variables, variable.Name+"="+variable.Value)
		replacements = append(replacements, "$("+variable.Name+")", variable.Value)
	}
	root := t.TempDir()
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name == mount.Name {
				cp.writeSecret(t, namespace, volume.Secret, filepath.Join(root, mount.MountPath))
			}
		}
		replacements = append(replacements, "="+mount.MountPath, "="+filepath.Join(root, mount.MountPath))
	}

	args := []string{"--kubeconfig=" + installed.Kubeconfig, "--address=" + installed.Address}
	replacer := strings.NewReplacer(replacements...)
	for _, arg := range container.Args {
		if strings.HasPrefix(arg, "--webhook-address=") {
			require.NotEmpty(t, cp.WebhookAddress, "turn the webhook on with WebhookValues")
			arg = "--webhook-address=" + cp.WebhookAddress
		}
		require.False(t, strings.HasPrefix(arg, "--cloud-config=") && !strings.Contains(strings.Join(env, " "), "LINODE_URL="), "env must name a fake LKE")
		args = append(args, replacer.Replace(arg))
	}
	installed.Process = Run(t, "./examples"+container.Command[0], append(variables, env...), args...)
	return installed
}

// writeSecret fills a directory as the kubelet fills a Secret's volume.
func (cp *ControlPlane) writeSecret(t testing.TB, namespace string, volume *corev1.SecretVolumeSource, dir string) {
	require.NotNil(t, volume, "only Secrets can be mounted")
	secret, err := cp.Client.CoreV1().Secrets(namespace).Get(t.Context(), volume.SecretName, metav1.GetOptions{})
	require.NoError(t, err)
	files := secret.Data
	if len(volume.Items) > 0 {
		files = map[string][]byte{}
		for _, item := range volume.Items {
			require.Contains(t, secret.Data, item.Key)
			files[item.Path] = secret.Data[item.Key]
		}
	}
	require.NoError(t, os.MkdirAll(dir, 0o700))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}
