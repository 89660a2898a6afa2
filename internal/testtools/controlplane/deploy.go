package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

const documentSeparator = "\n---\n"

// Kubectl runs kubectl as the administrator, in the module's directory, and returns its output.
func (cp *ControlPlane) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return cp.kubectl(t, "", args...)
}

// Apply applies YAML documents.
func (cp *ControlPlane) Apply(t testing.TB, manifests string) {
	t.Helper()
	cp.kubectl(t, manifests, "apply", "--validate=strict", "--warnings-as-errors", "-f", "-")
}

func (cp *ControlPlane) kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program(t, "kubectl"), append([]string{"--cache-dir=" + cp.path("kubectl")}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = Root(t), strings.NewReader(stdin), &stderr
	cmd.Env = append(cleanEnvironment(), "KUBECONFIG="+cp.Kubeconfig)
	output, err := cmd.Output()
	require.NoError(t, err, "kubectl %s:\n%s", strings.Join(args, " "), &stderr)
	return string(output)
}

// InstallCRDs applies examples/deploy/crds.yaml, and waits until both kinds are served.
func (cp *ControlPlane) InstallCRDs(t testing.TB) {
	t.Helper()
	cp.Kubectl(t, "apply", "-f", filepath.Join("examples", "deploy", "crds.yaml"))
	await(t, "the CRDs", func(ctx context.Context) error {
		_, intents := cp.Intents.Intents("").List(ctx, metav1.ListOptions{})
		_, profiles := cp.Intents.KPIProfiles("").List(ctx, metav1.ListOptions{})
		return errors.Join(intents, profiles)
	})
}

// Deploy applies a kustomization of examples/deploy, such as "autoscaler", and the CRDs if it
// needs them. Its Deployment gets no replicas: the test runs the program itself, with the
// returned kubeconfig of its service account. Any request that RBAC denies it fails the test.
func (cp *ControlPlane) Deploy(t testing.TB, name string) (kubeconfig string) {
	t.Helper()
	manifests := cp.Kubectl(t, "kustomize", filepath.Join("examples", "deploy", name))
	if strings.Contains(manifests, "kpiprofiles") {
		cp.InstallCRDs(t)
	}
	manifests, deployment := withoutReplicas(t, manifests)
	cp.Apply(t, cp.withLoopbackWebhook(t, manifests))
	return cp.accountKubeconfig(t, deployment)
}

// accountKubeconfig returns a kubeconfig of a Deployment's service account. Any request that RBAC denies it fails the test.
func (cp *ControlPlane) accountKubeconfig(t testing.TB, deployment *appsv1.Deployment) (kubeconfig string) {
	namespace, account := deployment.Namespace, deployment.Spec.Template.Spec.ServiceAccountName
	token, err := cp.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	user := fmt.Sprintf("system:serviceaccount:%s:%s", namespace, account)
	await(t, "the roles of "+user, func(ctx context.Context) error { return cp.mayListPods(ctx, user) })

	kubeconfig = cp.writeKubeconfig(t, token.Status.Token)
	cp.users.Store(kubeconfig, user)
	t.Cleanup(func() {
		denied := sets.New[string]()
		for _, r := range cp.Requests(t, kubeconfig) {
			if r.Denied && !slices.Contains(cp.MayDeny, r.Resource) {
				denied.Insert(fmt.Sprintf("%s %s %s/%s", r.Verb, r.Resource, r.Namespace, r.Name))
			}
		}
		assert.Empty(t, sets.List(denied), "%s lacks permissions", user)
	})
	return kubeconfig
}

// withoutReplicas returns the manifests with their one Deployment scaled to 0, and that Deployment.
func withoutReplicas(t testing.TB, manifests string) (string, *appsv1.Deployment) {
	documents := strings.Split(manifests, documentSeparator)
	for i, document := range documents {
		if !strings.Contains(document, "\nkind: Deployment\n") {
			continue
		}
		var deployment appsv1.Deployment
		require.NoError(t, yaml.UnmarshalStrict([]byte(document), &deployment))
		deployment.Spec.Replicas = new(int32(0))
		scaled, err := yaml.Marshal(deployment)
		require.NoError(t, err)
		documents[i] = string(scaled)
		return strings.Join(documents, documentSeparator), &deployment
	}
	require.FailNow(t, "the manifests have no Deployment")
	return "", nil
}

func (cp *ControlPlane) mayListPods(ctx context.Context, user string) error {
	review, err := cp.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "pods"}},
	}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return errors.New("it may not list pods")
	}
	return err
}
