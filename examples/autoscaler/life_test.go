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

// life is one cluster's story. Each step starts where the last one ended.
type life struct {
	*rig
	scaler *instance
}

func TestLifeOfACluster(t *testing.T) {
	t.Parallel()
	l := &life{rig: newRig(t, 8*time.Second, 0, small, large, dedicated)}
	l.addPod(t, fake.Pod("anchor", "1000m", "128Mi")) // It has no owner, so the base stays.
	l.awaitReady(t, "anchor", 1)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a dry run writes nothing", l.dryRun},
		{"the cheapest mix is bought once", l.scaleUp},
		{"steady scans read nothing from the API server", l.steady},
		{"health, metrics and status", l.report},
		{"a pod that no type can host is told why", l.unhostable},
		{"a sold-out type gives way to the next", l.soldOut},
		{"nothing is deleted while Linode is down", l.linodeOutage},
		{"a drain obeys the budget", l.drain},
		{"SIGTERM gives up the Lease", l.terminate},
		{"nothing is deleted while the API server is down", l.apiOutage},
		{"an unschedulable pod brings the scan forward", l.promptOrder},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (l *life) dryRun(t *testing.T) {
	l.deploy(t, fake.Deployment("web", 7, "1000m", "512Mi"))
	scaler := l.run(append([]string{"--dry-run"}, hurried...)...)
	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, scaler.Logs(), "would order 2 of "+large)
		assert.Contains(t, scaler.Logs(), "would order 1 of "+small)
	})
	scaler.awaitScans(t, 3)
	require.NoError(t, scaler.Stop())

	requests := l.Requests(t, l.kubeconfig)
	require.NotEmpty(t, requests)
	for _, request := range requests {
		assert.Contains(t, []string{"get", "list", "watch"}, request.Verb, "%+v", request)
	}
	assert.Zero(t, l.cloud.Requests(fake.LKECreatePool))
}

func (l *life) scaleUp(t *testing.T) {
	nodes, err := l.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	time.AfterFunc(patience, nodes.Stop)
	l.scaler = l.run(hurried...)
	staged := false
	for event := range nodes.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && len(node.Spec.Taints) > 0 {
			staged = true
			nodes.Stop()
		}
	}
	assert.True(t, staged, "no node was seen with a start-up taint")

	l.awaitReady(t, "web", 7)
	assert.Equal(t, map[string]int{small: 2, large: 2}, l.mix())
	assert.Equal(t, 3, l.cloud.Requests(fake.LKECreatePool))
	l.awaitEvent(t, metav1.NamespaceDefault, "reason=TriggeredScaleUp", "ordered")
}

func (l *life) steady(t *testing.T) {
	l.awaitReady(t, "agent", 4)
	l.scaler.awaitScans(t, 3)
	firstScan, asked, calls := l.scaler.metric(t, scans), len(l.Requests(t, l.kubeconfig)), l.cloud.Requests(fake.LKEAnyCall)
	l.scaler.awaitScans(t, 10)
	calls = l.cloud.Requests(fake.LKEAnyCall) - calls
	assert.LessOrEqual(t, float64(calls), l.scaler.metric(t, scans)-firstScan+1, "one Linode request a scan, and one may be under way")
	for _, request := range l.Requests(t, l.kubeconfig)[asked:] {
		// Events of the scale-up may still be on their way.
		assert.Contains(t, []string{"leases", "events"}, request.Resource, "%+v", request)
	}
}

func (l *life) report(t *testing.T) {
	l.scaler.get(t, "/healthz")
	l.scaler.get(t, "/health-check")
	for series, want := range map[string]float64{
		`nodes_count{state="ready"}`:                     4,
		`unschedulable_pods_count{type="unschedulable"}`: 0,
		`cluster_safe_to_autoscale`:                      1,
		`scaled_up_nodes_total`:                          3,
		`scaled_down_nodes_total{reason="empty"}`:        0,
		`failed_scale_ups_total{reason="soldOut"}`:       0,
		`unneeded_nodes_count`:                           0,
	} {
		assert.Equal(t, want, l.scaler.metric(t, "cluster_autoscaler_"+series), series)
	}
	status := l.status(t)
	assert.Equal(t, "Healthy", status.ClusterWide.Health.Status)
	assert.Len(t, status.NodeGroups, 3)
	for _, group := range status.NodeGroups {
		assert.Equal(t, l.mix()[group.Name], group.Size, group.Name)
	}
	assert.ElementsMatch(t, []string{"Utilized", "Utilized", "NoController", "NoPlaceToMove"}, status.reasons())
}

func (l *life) unhostable(t *testing.T) {
	l.addPod(t, fake.Pod("giant", "3900m", "128Mi")) // It would fit a large node but for the DaemonSet.
	l.awaitEvent(t, metav1.NamespaceDefault, "involvedObject.name=giant,reason=NotTriggerScaleUp", "insufficient cpu: the pod needs 3900m and 3650m is free")
	l.scaler.awaitScans(t, 2)
	assert.Equal(t, 3, l.cloud.Requests(fake.LKECreatePool))
	l.Kubectl(t, "delete", "pod", "giant")
}

func (l *life) soldOut(t *testing.T) {
	l.cloud.SetSoldOut(large, true)
	l.deploy(t, fake.Deployment("batch", 1, "3500m", "512Mi"))
	l.awaitReady(t, "batch", 1)
	assert.Equal(t, map[string]int{small: 2, large: 2, dedicated: 1}, l.mix())
	assert.Equal(t, 1.0, l.scaler.metric(t, `cluster_autoscaler_failed_scale_ups_total{reason="soldOut"}`))
	l.awaitEvent(t, metav1.NamespaceSystem, "reason=FailedToScaleUpGroup", large)
}

func (l *life) linodeOutage(t *testing.T) {
	l.cloud.Fail(fake.LKEAnyCall, -1, fake.LKEEmptyReply(http.StatusOK))
	eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, l.status(t).Problem) })
	l.scale(t, "batch", 0)
	l.awaitReady(t, "batch", 0)
	overdue := time.Now().Add(3 * time.Second)
	for time.Now().Before(overdue) {
		l.scaler.awaitScans(t, 1)
	}
	l.scaler.awaitScans(t, 1)
	assert.Empty(t, l.tainted(t, drainTaint))
	assert.Zero(t, l.cloud.Requests(fake.LKEDeletePool))
	l.scaler.get(t, "/healthz")

	l.cloud.Heal()
	eventually(t, func(t *assert.CollectT) {
		assert.Empty(t, l.status(t).Problem)
		assert.Len(t, l.cloud.Pools(), 4)
	})
	l.awaitReady(t, "web", 7)
}

func (l *life) drain(t *testing.T) {
	l.deployOffBase(t, fake.Deployment("api", 2, "300m", "128Mi"))
	l.addBudget(t, "api", 2)
	evicted := l.evictions(t)
	l.scale(t, "web", 0)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, []string{"BudgetExhausted", "NoController"}, slices.Compact(slices.Sorted(slices.Values(l.status(t).reasons()))))
	})
	assert.Equal(t, evicted, l.evictions(t))

	l.Kubectl(t, "patch", "pdb", "api", "-p", `{"spec":{"minAvailable":1}}`)
	eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(t, l.readyPods(c, "app=api"), "the budget was passed")
		assert.Equal(c, map[string]int{small: 1}, l.mix())
	})
	l.awaitReady(t, "api", 2)
	assert.Equal(t, evicted+2, l.evictions(t))
	assert.Equal(t, l.base, l.cloud.Machines()[0].Name)
	l.awaitEvent(t, metav1.NamespaceDefault, "involvedObject.kind=Pod,reason=ScaleDown", "evicted")
}

func (l *life) terminate(t *testing.T) {
	require.NotEmpty(t, l.leader(t))
	require.NoError(t, l.scaler.Stop())
	assert.Empty(t, l.leader(t))
	assert.NotContains(t, l.scaler.Logs(), "fake-linode-token")
}

// apiOutage lasts until the Lease is lost, which the process must survive.
func (l *life) apiOutage(t *testing.T) {
	l.cloud.AddPool(pool.Spec{Type: small})
	l.awaitReady(t, "agent", 2)
	scaler := l.run(slices.Concat(hurried, []string{"--scale-down-unneeded-time=4s"})...)
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, 1.0, scaler.metric(t, "cluster_autoscaler_unneeded_nodes_count"))
	})

	require.NoError(t, l.APIServer.Signal(syscall.SIGSTOP))
	pools := len(l.cloud.Pools())
	assert.Never(t, func() bool { return len(l.cloud.Pools()) != pools }, 15*time.Second, glance)
	scaler.get(t, "/healthz")
	require.NoError(t, l.APIServer.Signal(syscall.SIGCONT))

	l.awaitMix(t, map[string]int{small: 1})
	require.NoError(t, scaler.Stop())
}

// promptOrder logs the time from the scheduler's refusal to the order reaching LKE.
func (l *life) promptOrder(t *testing.T) {
	ordered := make(chan time.Time, 100)
	l.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		if call.Op == fake.LKECreatePool {
			ordered <- time.Now()
		}
		return fake.LKEFault{}
	})
	l.run("--scan-interval=1h").awaitFirstScan(t)
	for i := range 5 {
		pod := fake.Pod(fmt.Sprint("urgent-", i), "1500m", "128Mi")
		refused := l.addUnschedulablePod(t, pod)
		select {
		case at := <-ordered:
			t.Logf("the order reached LKE %v after %s turned unschedulable", at.Sub(refused).Round(time.Millisecond), pod.Name)
		case <-time.After(patience):
			require.FailNow(t, "no node was ordered")
		}
	}
}

func (l *life) addUnschedulablePod(t *testing.T, pod *corev1.Pod) time.Time {
	updates, err := l.Client.CoreV1().Pods(pod.Namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=" + pod.Name})
	require.NoError(t, err)
	defer updates.Stop()
	time.AfterFunc(patience, updates.Stop)
	l.addPod(t, pod)
	for event := range updates.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && hasCondition(pod, corev1.PodScheduled, corev1.ConditionFalse) {
			return time.Now()
		}
	}
	require.FailNow(t, "the pod did not turn unschedulable")
	return time.Time{}
}
