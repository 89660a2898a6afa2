package fake_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/fake"
)

const ns = metav1.NamespaceDefault

// clusterWith returns a cluster of four-core nodes, named n0, n1 and so on.
func clusterWith(nodes int, options fake.ClusterOptions) *fake.Cluster {
	c := fake.NewCluster(options)
	for i := range nodes {
		c.Add(fake.Node(fmt.Sprint("n", i), "4", "8Gi"))
	}
	return c
}

func scaleWeb(t testing.TB, c *fake.Cluster, replicas int32) {
	t.Helper()
	deployments := c.Client().AppsV1().Deployments(ns)
	scale, err := deployments.GetScale(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	scale.Spec.Replicas = replicas
	_, err = deployments.UpdateScale(t.Context(), "web", scale, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func podsByNode(c *fake.Cluster) map[string]int {
	counts := map[string]int{}
	for _, pod := range c.Pods() {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

func podNames(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func TestPodsSpreadAndTheRestAreUnschedulable(t *testing.T) {
	c := clusterWith(2, fake.ClusterOptions{})
	c.Add(fake.DaemonSet("agent", "350m", "100Mi"), fake.Deployment("web", 2, "1", "512Mi"))
	c.Step()
	assert.Equal(t, map[string]int{"n0": 2, "n1": 2}, podsByNode(c))

	scaleWeb(t, c, 7)
	c.Step()
	assert.Equal(t, map[string]int{"n0": 4, "n1": 4, "": 1}, podsByNode(c))
	for _, pod := range c.Pods() {
		unschedulable := podCondition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
		assert.Equal(t, pod.Spec.NodeName == "", unschedulable, pod.Name)
	}

	c.Add(fake.Node("n2", "4", "8Gi"))
	c.Step()
	assert.Len(t, c.ReadyPods("web"), 7)
	assert.Len(t, c.ReadyPods("agent"), 3)
}

func TestSchedulerHonoursTaintsAndPriority(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	hard, soft := fake.Node("hard", "64", "64Gi"), fake.Node("soft", "2", "64Gi")
	hard.Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
	soft.Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectPreferNoSchedule}}
	urgent := fake.Pod("urgent", "1", "")
	urgent.Spec.Priority = new(int32(1))
	c.Add(hard, soft, fake.Node("plain", "1", "1Gi"), fake.Deployment("a", 3, "1", ""), urgent)
	c.Step()
	assert.Equal(t, map[string]int{"plain": 1, "soft": 2, "": 1}, podsByNode(c))
	assert.Equal(t, "plain", c.ReadyPods("urgent")[0].Spec.NodeName)
}

func TestPodsTakeTheirTimeToStartAndEnd(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{PodStartup: 30 * time.Second, PodShutdown: time.Hour})
	c.Add(fake.Deployment("web", 1, "1", ""))
	c.Step()
	c.Advance(29 * time.Second)
	assert.Empty(t, c.ReadyPods("web"))
	c.Advance(time.Second)
	assert.Len(t, c.ReadyPods("web"), 1)

	scaleWeb(t, c, 0)
	c.Step()
	c.Advance(29 * time.Second)
	assert.NotNil(t, c.Pods()[0].DeletionTimestamp)
	c.Advance(time.Second)
	assert.Empty(t, c.Pods(), "killed at the end of its grace period")
}

func TestScaleDownOrder(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	c.Add(fake.Deployment("web", 4, "1", ""))
	c.Step()
	crowded := podNames(c.Pods())
	c.Add(fake.Node("small", "1", "1Gi"))
	scaleWeb(t, c, 6)
	c.Step()
	require.NoError(t, c.Crash(ns, crowded[3], fake.Crash{For: time.Hour}))
	_, err := c.Client().CoreV1().Pods(ns).Patch(t.Context(), crowded[2], types.MergePatchType,
		[]byte(`{"metadata":{"annotations":{"`+corev1.PodDeletionCost+`":"-1"}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	c.Step()

	shrinkTo := func(replicas int32) []string {
		scaleWeb(t, c, replicas)
		c.Step()
		return podNames(c.Pods())
	}
	shrinkTo(5)
	assert.Equal(t, map[string]int{"n0": 4, "small": 1}, podsByNode(c), "the unbound pod goes first")
	assert.NotContains(t, shrinkTo(4), crowded[3], "then the unready one")
	assert.NotContains(t, shrinkTo(3), crowded[2], "then the cheapest")
	shrinkTo(2)
	assert.Equal(t, map[string]int{"n0": 1, "small": 1}, podsByNode(c), "then one of the fullest node's")
}

func TestRolloutKeepsWithinItsBounds(t *testing.T) {
	for strategy, leastReady := range map[appsv1.DeploymentStrategyType]int{"": 6, appsv1.RecreateDeploymentStrategyType: 0} {
		c := clusterWith(4, fake.ClusterOptions{PodStartup: 30 * time.Second})
		web := fake.Deployment("web", 8, "1", "")
		web.Spec.Strategy.Type = strategy
		c.Add(web)
		c.Advance(time.Minute)
		web.Spec.Template.Spec.Containers[0].Image = "v2"
		c.Add(web)

		fewest := 8
		c.Advance(5*time.Minute, func() {
			fewest = min(fewest, len(c.ReadyPods("web")))
			assert.LessOrEqual(t, len(c.Pods()), 10)
		})
		assert.Equal(t, leastReady, fewest)
		for _, pod := range c.Pods() {
			assert.Equal(t, "v2", pod.Spec.Containers[0].Image)
		}
		got, err := c.Client().AppsV1().Deployments(ns).Get(t.Context(), "web", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 8, UpdatedReplicas: 8, ReadyReplicas: 8, AvailableReplicas: 8}, got.Status)
	}
}

func TestStatefulSetMovesInOrder(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{PodStartup: 15 * time.Second})
	db := fake.StatefulSet("db", 3, "1", "")
	c.Add(db)
	c.Advance(30 * time.Second)
	assert.Equal(t, []string{"db-0", "db-1"}, podNames(c.Pods()))
	c.Advance(time.Minute)

	db.Spec.Replicas, db.Spec.Template.Spec.Containers[0].Image = new(int32(2)), "v2"
	c.Add(db)
	c.Step()
	assert.Equal(t, []string{"db-0"}, podNames(c.ReadyPods("db")))
	c.Advance(time.Minute)
	require.Equal(t, []string{"db-0", "db-1"}, podNames(c.ReadyPods("db")))
	assert.Equal(t, "v2", c.Pods()[0].Spec.Containers[0].Image)
}

func TestDeletionsCascade(t *testing.T) {
	c := clusterWith(2, fake.ClusterOptions{})
	c.Add(fake.Deployment("web", 2, "1", ""))
	c.Step()
	require.NoError(t, c.Client().CoreV1().Nodes().Delete(t.Context(), "n0", metav1.DeleteOptions{}))
	c.Step()
	assert.Equal(t, map[string]int{"n1": 2}, podsByNode(c))
	require.NoError(t, c.Client().AppsV1().Deployments(ns).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	c.Step()
	assert.Empty(t, c.Pods())
}

func TestResizeNeedsRoom(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	c.Add(fake.Pod("a", "1", ""), fake.Pod("b", "2", ""))
	c.Step()
	resize := func(name, cpu string) {
		_, err := c.Client().CoreV1().Pods(ns).Patch(t.Context(), name, types.StrategicMergePatchType,
			[]byte(`{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"`+cpu+`"}}}]}}`), metav1.PatchOptions{}, "resize")
		require.NoError(t, err)
	}
	inForce := func() [2]string {
		pod := c.Pods()[0]
		return [2]string{pod.Status.ContainerStatuses[0].Resources.Requests.Cpu().String(), podCondition(pod, corev1.PodResizePending).Reason}
	}

	resize("a", "2")
	assert.Equal(t, [2]string{"1", ""}, inForce())
	c.Step()
	assert.Equal(t, [2]string{"2", ""}, inForce())
	resize("a", "5")
	c.Step()
	assert.Equal(t, [2]string{"2", corev1.PodReasonInfeasible}, inForce())
	resize("a", "3")
	c.Step()
	assert.Equal(t, [2]string{"2", corev1.PodReasonDeferred}, inForce())
	resize("b", "1")
	c.Step()
	assert.Equal(t, [2]string{"3", ""}, inForce())
}

func TestCrashedContainerRestarts(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	c.Add(fake.Pod("a", "1", ""))
	require.ErrorContains(t, c.Crash(ns, "a", fake.Crash{}), "not running")
	c.Step()
	require.ErrorContains(t, c.Crash(ns, "a", fake.Crash{Container: "proxy"}), "no container")
	require.NoError(t, c.Crash(ns, "a", fake.Crash{Reason: "OOMKilled", For: time.Minute}))
	c.Advance(45 * time.Second)
	assert.Empty(t, c.ReadyPods("a"))
	c.Advance(15 * time.Second)
	require.Len(t, c.ReadyPods("a"), 1)
	status := c.Pods()[0].Status.ContainerStatuses[0]
	assert.EqualValues(t, 1, status.RestartCount)
	assert.Equal(t, "OOMKilled", status.LastTerminationState.Terminated.Reason)
}

func TestFailedNodeServesNothingUntilItRecovers(t *testing.T) {
	c := clusterWith(1, fake.ClusterOptions{})
	c.Add(fake.Deployment("web", 1, "1", ""))
	c.Step()
	require.Error(t, c.SetNodeReady("absent", false))
	require.NoError(t, c.SetNodeReady("n0", false))
	scaleWeb(t, c, 2)
	c.Step()
	assert.Empty(t, c.ReadyPods("web"))
	assert.Equal(t, map[string]int{"n0": 1, "": 1}, podsByNode(c))
	require.NoError(t, c.SetNodeReady("n0", true))
	c.Step()
	assert.Len(t, c.ReadyPods("web"), 2)
}

func TestInterceptedRequests(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	fault := errors.New("scripted")
	var seen []fake.Request
	fail := func(r fake.Request) error {
		seen = append(seen, r)
		return fault
	}
	create := func(name string) error {
		_, err := c.Client().CoreV1().Pods(ns).Create(t.Context(), fake.Pod(name, "", ""), metav1.CreateOptions{})
		return err
	}

	remove := c.Intercept(fail)
	require.ErrorIs(t, create("refused"), fault)
	remove()
	remove = c.InterceptReplies(fail)
	require.ErrorIs(t, create("unanswered"), fault)
	remove()
	require.NoError(t, create("served"))
	assert.Equal(t, []string{"served", "unanswered"}, podNames(c.Pods()))
	require.Len(t, seen, 2)
	assert.Equal(t, fake.Request{Verb: "create", Resource: "pods", Namespace: ns, Name: "refused"}, seen[0])
}

func busyCluster() *fake.Cluster {
	c := clusterWith(10, fake.ClusterOptions{PodStartup: 30 * time.Second})
	c.Add(fake.DaemonSet("agent", "350m", "100Mi"), fake.Deployment("web", 20, "1", "512Mi"), fake.Budget("web", 1))
	c.Advance(time.Minute)
	return c
}

func churn(t testing.TB, c *fake.Cluster, steps int) {
	for i := range steps {
		scaleWeb(t, c, int32(18+i%5))
		c.Advance(15 * time.Second)
	}
}

func TestSameCallsGiveSameObjects(t *testing.T) {
	a, b := busyCluster(), busyCluster()
	churn(t, a, 20)
	churn(t, b, 20)
	assert.Equal(t, a.Pods(), b.Pods())
}

func TestMemoryStaysFlat(t *testing.T) {
	c := busyCluster()
	heapAfter := func(steps int) float64 {
		churn(t, c, steps)
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	assert.InDelta(t, heapAfter(300), heapAfter(1500), 1<<20)
	runtime.KeepAlive(c)
}

func BenchmarkIdleStep(b *testing.B) {
	c := busyCluster()
	for b.Loop() {
		c.Advance(15 * time.Second)
	}
}

func BenchmarkScalingStep(b *testing.B) {
	c := busyCluster()
	for b.Loop() {
		churn(b, c, 5)
	}
}
