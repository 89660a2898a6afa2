package controlplane

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Chart is the Helm chart's path from the module's directory.
const Chart = "examples/deploy/chart"

// Helm runs a command that needs no cluster, such as lint or template, in the module's directory.
// The error holds what helm said.
func Helm(t testing.TB, args ...string) (string, error) {
	t.Helper()
	return runOffline(t, "helm", args...)
}

// Kustomize returns the manifests of a kustomization of examples/deploy, such as "autoscaler".
func Kustomize(t testing.TB, name string) string {
	t.Helper()
	manifests, err := runOffline(t, "kubectl", "kustomize", filepath.Join("examples", "deploy", name))
	require.NoError(t, err)
	return manifests
}

func runOffline(t testing.TB, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program(t, name), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = Root(t), toolEnvironment(t.TempDir(), os.DevNull), &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, output, &stderr)
	}
	return string(output), nil
}

// toolEnvironment keeps helm and kubectl to one kubeconfig, and their files in dir.
func toolEnvironment(dir, kubeconfig string) []string {
	env := append(cleanEnvironment(), "KUBECONFIG="+kubeconfig)
	for _, name := range []string{"KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		env = append(env, name+"="+filepath.Join(dir, name))
	}
	return env
}

// WebhookValues returns the chart's values that turn the webhook on, at WebhookAddress. Turn it on in no
// other way: no Service leads anywhere here, and the API server must not dial a cluster IP on this machine's network.
func (cp *ControlPlane) WebhookValues(t testing.TB) string {
	t.Helper()
	if cp.WebhookAddress == "" {
		cp.WebhookAddress = FreeAddress(t)
	}
	return fmt.Sprintf("webhook: {enabled: true, url: %q}\n", "https://"+cp.WebhookAddress)
}
