//go:build controlplane

package main

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// suite runs the end-to-end steps on one cluster. Each step starts where the last one ended.
type suite struct {
	*testEnv
	scaler *instance
}

func TestEndToEnd(t *testing.T) {
	t.Parallel()
	s := &suite{testEnv: newTestEnv(t, 8*time.Second, 0, small, large, dedicated)}
	s.addPod(t, fake.Pod("anchor", "1000m", "128Mi")) // It has no owner, so the base stays.
	s.awaitReady(t, "anchor", 1)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a dry run writes nothing", s.dryRun},
		{"the cheapest mix is bought once", s.scaleUp},
		{"steady scans read nothing from the API server", s.steady},
		{"health, metrics and status", s.report},
		{"a pod that no type can host is told why", s.unhostable},
		{"a sold-out type gives way to the next", s.soldOut},
		{"nothing is deleted while Linode is down", s.linodeOutage},
		{"a drain obeys the budget", s.drain},
		{"SIGTERM gives up the Lease", s.terminate},
		{"nothing is deleted while the API server is down", s.apiOutage},
		{"an unschedulable pod brings the scan forward", s.promptOrder},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (s *suite) dryRun(t *testing.T) {
	s.deploy(t, fake.Deployment("web", 7, "1000m", "512Mi"))
	scaler := s.run(append([]string{"--dry-run"}, shortWaits...)...)
	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, scaler.Logs(), "would order 2 of "+large)
		assert.Contains(t, scaler.Logs(), "would order 1 of "+small)
	})
	scaler.awaitScans(t, 3)
	require.NoError(t, scaler.Stop())

	requests := s.Requests(t, s.kubeconfig)
	require.NotEmpty(t, requests)
	for _, request := range requests {
		assert.Contains(t, []string{"get", "list", "watch"}, request.Verb, "%+v", request)
	}
	assert.Zero(t, s.cloud.Requests(fake.LKECreatePool))
}

func (s *suite) scaleUp(t *testing.T) {
	nodes, err := s.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	time.AfterFunc(patience, nodes.Stop)
	s.scaler = s.run(shortWaits...)
	staged := false
	for event := range nodes.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && len(node.Spec.Taints) > 0 {
			staged = true
			nodes.Stop()
		}
	}
	assert.True(t, staged, "no node was seen with a start-up taint")

	s.awaitReady(t, "web", 7)
	assert.Equal(t, map[string]int{small: 2, large: 2}, s.mix())
	assert.Equal(t, 3, s.cloud.Requests(fake.LKECreatePool))
	s.awaitEvent(t, metav1.NamespaceDefault, "reason=TriggeredScaleUp", "ordered")
}

func (s *suite) steady(t *testing.T) {
	s.awaitReady(t, "agent", 4)
	s.scaler.awaitScans(t, 3)
	firstScan, asked, calls := s.scaler.metric(t, scans), len(s.Requests(t, s.kubeconfig)), s.cloud.Requests(fake.LKEAnyCall)
	s.scaler.awaitScans(t, 10)
	calls = s.cloud.Requests(fake.LKEAnyCall) - calls
	assert.LessOrEqual(t, float64(calls), s.scaler.metric(t, scans)-firstScan+1, "one Linode request a scan, and one may be under way")
	for _, request := range s.Requests(t, s.kubeconfig)[asked:] {
		// Events of the scale-up may still be on their way.
		assert.Contains(t, []string{"leases", "events"}, request.Resource, "%+v", request)
	}
}

func (s *suite) report(t *testing.T) {
	s.scaler.get(t, "/healthz")
	s.scaler.get(t, "/health-check")
	for series, want := range map[string]float64{
		`nodes_count{state="ready"}`:                     4,
		`unschedulable_pods_count{type="unschedulable"}`: 0,
		`cluster_safe_to_autoscale`:                      1,
		`scaled_up_nodes_total`:                          3,
		`scaled_down_nodes_total{reason="empty"}`:        0,
		`failed_scale_ups_total{reason="soldOut"}`:       0,
		`unneeded_nodes_count`:                           0,
	} {
		assert.Equal(t, want, s.scaler.metric(t, "cluster_autoscaler_"+series), series)
	}
	status := s.status(t)
	assert.Equal(t, "Healthy", status.ClusterWide.Health.Status)
	assert.Len(t, status.NodeGroups, 3)
	for _, group := range status.NodeGroups {
		assert.Equal(t, s.mix()[group.Name], group.Size, group.Name)
	}
	assert.ElementsMatch(t, []string{"Utilized", "Utilized", "NoController", "NoPlaceToMove"}, status.reasons())
}

func (s *suite) unhostable(t *testing.T) {
	s.addPod(t, fake.Pod("giant", "3900m", "128Mi")) // It would fit a large node but for the DaemonSet.
	s.awaitEvent(t, metav1.NamespaceDefault, "involvedObject.name=giant,reason=NotTriggerScaleUp", "insufficient cpu: the pod needs 3900m and 3650m is free")
	s.scaler.awaitScans(t, 2)
	assert.Equal(t, 3, s.cloud.Requests(fake.LKECreatePool))
	s.Kubectl(t, "delete", "pod", "giant")
}

func (s *suite) soldOut(t *testing.T) {
	s.cloud.SetSoldOut(large, true)
	s.deploy(t, fake.Deployment("batch", 1, "3500m", "512Mi"))
	s.awaitReady(t, "batch", 1)
	assert.Equal(t, map[string]int{small: 2, large: 2, dedicated: 1}, s.mix())
	assert.Equal(t, 1.0, s.scaler.metric(t, `cluster_autoscaler_failed_scale_ups_total{reason="soldOut"}`))
	s.awaitEvent(t, metav1.NamespaceSystem, "reason=FailedToScaleUpGroup", large)
}

func (s *suite) linodeOutage(t *testing.T) {
	s.cloud.Fail(fake.LKEAnyCall, -1, fake.LKEEmptyReply(http.StatusOK))
	eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, s.status(t).Problem) })
	s.scale(t, "batch", 0)
	s.awaitReady(t, "batch", 0)
	overdue := time.Now().Add(3 * time.Second)
	for time.Now().Before(overdue) {
		s.scaler.awaitScans(t, 1)
	}
	s.scaler.awaitScans(t, 1)
	assert.Empty(t, s.tainted(t, drainTaint))
	assert.Zero(t, s.cloud.Requests(fake.LKEDeletePool))
	s.scaler.get(t, "/healthz")

	s.cloud.Heal()
	eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, s.status(t).Problem)
		assert.Len(t, s.cloud.Pools(), 4)
	})
	s.awaitReady(t, "web", 7)
}

func (s *suite) drain(t *testing.T) {
	s.deployOffBase(t, fake.Deployment("api", 2, "300m", "128Mi"))
	s.addBudget(t, "api", 2)
	evicted := s.evictions(t)
	s.scale(t, "web", 0)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"BudgetExhausted", "NoController"}, slices.Compact(slices.Sorted(slices.Values(s.status(t).reasons()))))
	})
	assert.Equal(t, evicted, s.evictions(t))

	s.Kubectl(t, "create", "service", "loadbalancer", "api", "--tcp", "80")
	s.Kubectl(t, "patch", "pdb", "api", "-p", `{"spec":{"minAvailable":1}}`)
	eventually(t, func(c *assert.CollectT) {
		excluded, err := s.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: corev1.LabelNodeExcludeBalancers})
		require.NoError(c, err)
		assert.NotEmpty(c, excluded.Items, "a node waits outside the load balancer")
		assert.Equal(c, evicted+2, s.evictions(t))
	})
	s.Kubectl(t, "delete", "service", "api")
	eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(t, s.readyPods(c, "app=api"), "the budget was passed")
		assert.Equal(c, map[string]int{small: 1}, s.mix())
	})
	s.awaitReady(t, "api", 2)
	assert.Equal(t, evicted+2, s.evictions(t))
	assert.Equal(t, s.base, s.cloud.Machines()[0].Name)
	s.awaitEvent(t, metav1.NamespaceDefault, "involvedObject.kind=Pod,reason=ScaleDown", "evicted")
}

func (s *suite) terminate(t *testing.T) {
	require.NotEmpty(t, s.leader(t))
	require.NoError(t, s.scaler.Stop())
	assert.Empty(t, s.leader(t))
	assert.NotContains(t, s.scaler.Logs(), "fake-linode-token")
}

// apiOutage lasts until the Lease is lost, which the process must survive.
func (s *suite) apiOutage(t *testing.T) {
	s.cloud.AddPool(pool.Spec{Type: small})
	s.awaitReady(t, "agent", 2)
	scaler := s.run(slices.Concat(shortWaits, []string{"--scale-down-unneeded-time=4s"})...)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, 1.0, scaler.metric(t, "cluster_autoscaler_unneeded_nodes_count"))
	})

	require.NoError(t, s.APIServer.Signal(syscall.SIGSTOP))
	pools := len(s.cloud.Pools())
	assert.Never(t, func() bool { return len(s.cloud.Pools()) != pools }, 15*time.Second, glance)
	scaler.get(t, "/healthz")
	require.NoError(t, s.APIServer.Signal(syscall.SIGCONT))

	s.awaitMix(t, map[string]int{small: 1})
	require.NoError(t, scaler.Stop())
}

// promptOrder logs the time from the scheduler's refusal to the order reaching LKE.
func (s *suite) promptOrder(t *testing.T) {
	ordered := make(chan time.Time, 100)
	s.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			ordered <- time.Now()
		}
		return fake.LKEFault{}
	})
	s.run("--scan-interval=1h").awaitFirstScan(t)
	for i := range 5 {
		pod := fake.Pod(fmt.Sprint("urgent-", i), "1500m", "128Mi")
		refused := s.addUnschedulablePod(t, pod)
		select {
		case at := <-ordered:
			t.Logf("the order reached LKE %v after %s turned unschedulable", at.Sub(refused).Round(time.Millisecond), pod.Name)
		case <-time.After(patience):
			require.FailNow(t, "no node was ordered")
		}
	}
}

func (s *suite) addUnschedulablePod(t *testing.T, pod *corev1.Pod) time.Time {
	updates, err := s.Client.CoreV1().Pods(pod.Namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=" + pod.Name})
	require.NoError(t, err)
	defer updates.Stop()
	time.AfterFunc(patience, updates.Stop)
	s.addPod(t, pod)
	for event := range updates.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && hasCondition(pod, corev1.PodScheduled, corev1.ConditionFalse) {
			return time.Now()
		}
	}
	require.FailNow(t, "the pod did not turn unschedulable")
	return time.Time{}
}
