//go:build controlplane

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/plumbing/untyped"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
)

const cpuIntents = `
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: web}
spec:
  targetRef: {name: web}
  objectives: [{name: cpu, value: 50, measuredBy: "builtin:cpu"}]
---
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: shop}
spec:
  targetRef: {apiVersion: example.com/v1, kind: WebApp, name: shop}
  objectives: [{name: cpu, value: 50, measuredBy: "builtin:cpu"}]
---
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: legacy}
spec:
  targetRef: {apiVersion: v1, kind: ReplicationController, name: legacy}
  objectives: [{name: cpu, value: 50, measuredBy: "builtin:cpu"}]
`

// The controller has no Prometheus, and runs once while all that it lacks is supplied.
func TestACPUObjectiveScalesADeploymentAndCustomKinds(t *testing.T) {
	controlplane.Build(t, program)
	t.Parallel()
	env := &testEnv{ControlPlane: controlplane.Start(t), service: startService(t), prometheus: &controlplane.Prometheus{}}
	env.service.runOn(t, env.Client)
	env.MayDeny = []string{"webapps/scale", "replicationcontrollers/scale"}
	env.account = env.Deploy(t, "intent-controller")
	env.StartKubelet(t, fake.KubeletOptions{})
	_, err := env.Client.CoreV1().Nodes().Create(t.Context(), fake.Node("a", "64", "256Gi"), metav1.CreateOptions{})
	require.NoError(t, err)
	env.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 0)
	// A ReplicationController makes its pods itself.
	_, err = env.Client.CoreV1().ReplicationControllers("default").Create(t.Context(), &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: "legacy"},
		Spec:       corev1.ReplicationControllerSpec{Template: &fake.Deployment("legacy", 1, "500m", "128Mi").Spec.Template},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	env.Apply(t, cpuIntents)
	controlplane.Run(t, program, nil, "-kubeConfig", env.account, "--namespace", "trimtab", "--address=", "--interval=500ms", "--settle=1s", "--v=2")

	env.awaitCondition(t, "web", v1alpha1.ConditionMet, v1alpha1.ReasonNotMeasured, "install metrics-server")
	env.awaitCondition(t, "shop", v1alpha1.ConditionActing, v1alpha1.ReasonTargetNotFound, "CRD")
	env.apply(t, "webapps.yaml")
	env.awaitCondition(t, "shop", v1alpha1.ConditionActing, v1alpha1.ReasonTargetNotScalable, "no scale subresource")
	env.Kubectl(t, "patch", "crd", "webapps.example.com", "--type=json", "-p",
		`[{"op": "add", "path": "/spec/versions/0/subresources", "value": {"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}}]`)
	env.Apply(t, "{apiVersion: example.com/v1, kind: WebApp, metadata: {name: shop}, spec: {replicas: 2}}")
	for _, name := range []string{"shop", "legacy"} {
		refusal := env.awaitCondition(t, name, v1alpha1.ConditionActing, v1alpha1.ReasonForbidden, "needs the rule")
		env.Kubectl(t, "patch", "clusterrole", "trimtab-intents", "--type=json", "-p",
			"[{op: add, path: /rules/-, value: "+regexp.MustCompile(`\{apiGroups.*\}`).FindString(refusal)+"}]")
	}
	env.operate(t, "shop")

	var milliCores atomic.Int64
	milliCores.Store(900)
	env.ServeMetrics(t, func(pod *corev1.Pod, all []*corev1.Pod) float64 {
		var sharing float64
		for _, other := range all {
			if other.Labels["app"] == pod.Labels["app"] && other.DeletionTimestamp == nil {
				sharing++
			}
		}
		return float64(milliCores.Load()) / 1000 / max(sharing, 1)
	})
	workloads := []string{"web", "shop", "legacy"}
	for _, name := range workloads {
		env.awaitPods(t, name, 4)
		env.awaitMet(t, name, metav1.ConditionTrue)
		assert.InDelta(t, 2, env.cores(t, name), 1e-9, "the pods keep their size")
	}
	milliCores.Store(400)
	for _, name := range workloads {
		env.awaitPods(t, name, 2)
	}

	env.Kubectl(t, "autoscale", "deployment", "shop", "--min=2", "--max=2")
	env.awaitCondition(t, "shop", v1alpha1.ConditionActing, v1alpha1.ReasonConflict, "HorizontalPodAutoscaler shop scales Deployment default/shop")

	// The CRDs take the intents and profiles of the page on moving from an HPA.
	page, err := os.ReadFile("../../docs/from-hpa.md")
	require.NoError(t, err)
	documents := regexp.MustCompile("(?s)(apiVersion: ido.*?)(---|```)").FindAllStringSubmatch(string(page), -1)
	require.Len(t, documents, 4)
	for _, document := range documents {
		env.Apply(t, document[1])
	}
}

// awaitCondition waits until a condition has the reason and a message with the text, and returns that message.
func (env *testEnv) awaitCondition(t *testing.T, name, kind, reason, text string) (message string) {
	t.Helper()
	eventually(t, name+" has "+reason, func(c *assert.CollectT) {
		condition := meta.FindStatusCondition(env.intent(t, c, name).Status.Conditions, kind)
		require.NotNil(c, condition)
		require.Equal(c, reason, condition.Reason, condition.Message)
		require.Contains(c, condition.Message, text)
		message = condition.Message
	})
	return message
}

// operate is the operator of one WebApp: it makes a Deployment, and keeps its replicas at the WebApp's.
func (env *testEnv) operate(t *testing.T, name string) {
	resource, err := untyped.FindScalable(t.Context(), env.Client, "example.com/v1", "WebApp")
	require.NoError(t, err)
	scale, err := resource.Scales("default").GetScale(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	deployment := fake.Deployment(name, scale.Spec.Replicas, "500m", "128Mi")
	deployment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(scale, resource.GroupVersion().WithKind("WebApp"))}
	env.create(t, deployment, 0)
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			// A failure is tried again, and one that lasts leaves the test without the pods that it waits for.
			if scale, err := resource.Scales("default").GetScale(ctx, name, metav1.GetOptions{}); err == nil {
				patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, scale.Spec.Replicas)
				_, _ = env.Client.AppsV1().Deployments("default").Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
		}, poll)
	}()
}
