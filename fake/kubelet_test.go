//go:build controlplane

package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/fake/internal/apitest"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 100*time.Millisecond)
}

func TestFakeKubeletServesARealControlPlane(t *testing.T) {
	cp := controlplane.Start(t)
	cloud := cp.StartLKE(t, fake.LKEOptions{BootTime: 3 * time.Second})
	ctx, pods, nodes := t.Context(), cp.Client.CoreV1().Pods("default"), cp.Client.CoreV1().Nodes()
	web := func(c *assert.CollectT) *corev1.Pod {
		pod, err := pods.Get(ctx, "web", metav1.GetOptions{})
		require.NoError(c, err)
		require.NotEmpty(c, pod.Status.ContainerStatuses)
		return pod
	}

	foreign, bystander := fake.Node("foreign", "1", "1Gi"), fake.Pod("bystander", "1", "")
	foreign.Annotations, bystander.Spec.NodeName = nil, foreign.Name
	_, err := nodes.Create(ctx, foreign, metav1.CreateOptions{})
	require.NoError(t, err)
	for _, pod := range []*corev1.Pod{bystander, fake.Pod("web", "1", "")} {
		_, err = pods.Create(ctx, pod, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	bought, err := cloud.Client().Create(ctx, pool.Spec{Type: "g6-standard-2", Count: 1})
	require.NoError(t, err)
	eventually(t, func(c *assert.CollectT) { assert.True(c, web(c).Status.ContainerStatuses[0].Ready) })

	_, err = pods.Patch(ctx, "web", types.StrategicMergePatchType,
		[]byte(`{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"2"}}}]}}`), metav1.PatchOptions{}, "resize")
	require.NoError(t, err)
	require.NoError(t, cloud.Kubelet.Crash(ctx, "default", "web", fake.Crash{}))
	eventually(t, func(c *assert.CollectT) {
		status := web(c).Status.ContainerStatuses[0]
		assert.Equal(c, "2", status.Resources.Requests.Cpu().String())
		assert.EqualValues(c, 1, status.RestartCount)
		assert.True(c, status.Ready)
	})

	cloud.DeletePool(bought.ID)
	eventually(t, func(c *assert.CollectT) {
		left, err := pods.List(ctx, metav1.ListOptions{})
		require.NoError(c, err)
		require.Len(c, left.Items, 1)
		assert.Equal(c, corev1.PodPending, left.Items[0].Status.Phase, "a pod of a real node is left alone")
		remaining, err := nodes.List(ctx, metav1.ListOptions{})
		require.NoError(c, err)
		assert.Len(c, remaining.Items, 1)
	})

	t.Run("the rules that the fake API keeps are the real ones", func(t *testing.T) {
		_, err := nodes.Create(ctx, fake.Node("hand-made", "4", "8Gi"), metav1.CreateOptions{})
		require.NoError(t, err)
		require.NoError(t, nodes.Delete(ctx, foreign.Name, metav1.DeleteOptions{}))
		apitest.Run(t, cp.Client, func(t *testing.T, done func() bool) {
			require.Eventually(t, done, time.Minute, 50*time.Millisecond)
		})
	})

	t.Run("a Job runs to its end", func(t *testing.T) {
		jobs := cp.Client.BatchV1().Jobs("default")
		_, err := jobs.Create(ctx, fake.Job("work", 2, "10m", "", time.Second), metav1.CreateOptions{})
		require.NoError(t, err)
		eventually(t, func(c *assert.CollectT) {
			job, err := jobs.Get(ctx, "work", metav1.GetOptions{})
			require.NoError(c, err)
			assert.EqualValues(c, 2, job.Status.Succeeded)
			assert.NotNil(c, job.Status.CompletionTime)
		})
	})
}
