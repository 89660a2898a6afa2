//go:build controlplane

package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

const sizedIntent = `
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: web}
spec:
  targetRef: {name: web}
  sizing: {cpu: true, memory: true, minHistory: 1s}
`

func TestAnOversizedDeploymentGivesBackNodes(t *testing.T) {
	env := newTestEnv(t, "intent-controller-with-webhook", "kube-system")
	cloud := env.StartLKE(t, fake.LKEOptions{})
	for range 3 {
		cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	}
	oversized := fake.Deployment("web", 3, "1500m", "2Gi")
	oversized.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	env.create(t, oversized, 30)
	original, template := env.awaitPods(t, "web", 3), env.deployment(t, t, "web").Spec.Template
	env.Apply(t, sizedIntent)

	start := func(webhook string) *controlplane.Process {
		return env.run(t, cloud.Env, "--cloud-config", cloud.CloudConfigFile(t, ""), "--webhook-address", webhook,
			"--scan-interval=300ms", "--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=1s", "--keep-paid-hour=false")
	}
	awaitWebhook := func(reason string) (message string) {
		eventually(t, "NewPodsSized is "+reason, func(c *assert.CollectT) {
			condition := meta.FindStatusCondition(env.intent(t, c, "web").Status.Conditions, v1alpha1.ConditionNewPodsSized)
			require.NotNil(c, condition)
			require.Equal(c, reason, condition.Reason, condition.Message)
			message = condition.Message
		})
		return message
	}
	isSmall := func(pod *corev1.Pod) bool {
		requests := pod.Spec.Containers[0].Resources.Requests
		return requests.Cpu().MilliValue() < 200 && requests.Memory().Value() < 200<<20
	}
	// awaitSmall waits for three small pods, of which none is one of the earlier ones.
	awaitSmall := func(what string, earlier []*corev1.Pod) (pods []*corev1.Pod) {
		eventually(t, what, func(c *assert.CollectT) {
			pods = env.readyPods(c, "web")
			require.Len(c, pods, 3)
			for _, pod := range pods {
				require.True(c, isSmall(pod), "%v; the status: %+v", pod.Spec.Containers[0].Resources, env.intent(t, c, "web").Status.Sizing)
				require.False(c, slices.ContainsFunc(earlier, func(each *corev1.Pod) bool { return each.UID == pod.UID }))
			}
		})
		return pods
	}

	// The API server cannot reach the leader, so the pods shrink in place and the nodes stay.
	leader := start(controlplane.FreeAddress(t))
	awaitWebhook(v1alpha1.ReasonWebhookDown)
	awaitSmall("the pods are resized in place", nil)
	// That many scans take longer than a node must be unneeded for.
	scans := cloud.Requests(fake.LKEAnyCall)
	eventually(t, "the autoscaler has scanned", func(c *assert.CollectT) { require.Greater(c, cloud.Requests(fake.LKEAnyCall), scans+6) })
	assert.Len(t, cloud.Pools(), 3)
	assert.ElementsMatch(t, podNames(original), podNames(env.readyPods(t, "web")), "none was evicted")

	// The replica that it can reach is a standby.
	standby := start(env.WebhookAddress)
	awaitWebhook(v1alpha1.ReasonWebhook)
	eventually(t, "two nodes have gone", func(c *assert.CollectT) { require.Len(c, cloud.Pools(), 1) })
	moved := awaitSmall("the pods have moved", nil)
	assert.NotContains(t, standby.Logs(), "Serving intents")
	assert.Equal(t, template, env.deployment(t, t, "web").Spec.Template)

	env.Kubectl(t, "set", "image", "deployment/web", "app=example.com/web:v2")
	for _, pod := range awaitSmall("a rollout keeps the size", moved) {
		assert.EqualValues(t, 1, pod.Generation, "it started small, and was never resized")
	}
	assert.Zero(t, cloud.Requests(fake.LKECreatePool))
	assert.Regexp(t, `SHARE/H(.|\n)* 0\.0\d+ `, env.Kubectl(t, "get", "intents", "-o", "wide"))

	require.NoError(t, standby.Stop())
	assert.Contains(t, awaitWebhook(v1alpha1.ReasonWebhookDown), "the webhook would free")
	// With the leader gone too, nothing resizes the next pod before it is seen.
	require.NoError(t, leader.Stop())
	env.Kubectl(t, "scale", "deployment/web", "--replicas=4")
	eventually(t, "a pod is created while the webhook is down", func(c *assert.CollectT) {
		pods, err := env.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		require.True(c, slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Spec.Containers[0].Resources.Requests.Memory().String() == "2Gi"
		}))
	})
}

func podNames(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}
