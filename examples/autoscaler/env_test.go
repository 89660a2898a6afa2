//go:build controlplane

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

const (
	patience = 90 * time.Second
	glance   = 200 * time.Millisecond

	small, large, dedicated = "g6-standard-2", "g6-standard-4", "g6-dedicated-4"

	drainTaint = "ToBeDeletedByClusterAutoscaler"
	scans      = `cluster_autoscaler_function_duration_seconds_count{function="main"}`
)

// shortWaits are the flags that shorten every wait.
var shortWaits = []string{"--scan-interval=300ms", "--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=2s", "--keep-paid-hour=false"}

// testEnv is a real control plane on a fake LKE. It starts with one small node, the base, and a DaemonSet of 350m.
type testEnv struct {
	*controlplane.ControlPlane
	cloud                   *controlplane.LKE
	kubeconfig, cloudConfig string
	base                    string
	// owner is the test that the autoscaler's processes live as long as.
	owner *testing.T
}

func newTestEnv(t *testing.T, boot, podStartup time.Duration, groups ...string) *testEnv {
	controlplane.Build(t, "./examples/autoscaler")
	env := &testEnv{ControlPlane: controlplane.Start(t), owner: t}
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock.RealClock{}, BootTime: boot})
	cloud.AddPool(pool.Spec{Type: small})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	env.StartKubelet(t, fake.KubeletOptions{LKE: cloud, PodStartup: podStartup})
	env.cloud, env.base = &controlplane.LKE{LKE: cloud, Env: []string{"LINODE_URL=" + server.URL}}, cloud.Machines()[0].Name

	var sections strings.Builder
	for _, group := range groups {
		fmt.Fprintf(&sections, "\n[nodegroup %q]\nmin-size = 0\n", group)
	}
	env.cloudConfig, env.kubeconfig = env.cloud.CloudConfigFile(t, sections.String()), env.Deploy(t, "autoscaler")
	_, err := env.Client.AppsV1().DaemonSets(metav1.NamespaceDefault).Create(t.Context(), fake.DaemonSet("agent", "350m", "100Mi"), metav1.CreateOptions{})
	require.NoError(t, err)
	env.awaitReady(t, "agent", 1)
	return env
}

// instance is one run of the built program, as its service account.
type instance struct {
	*controlplane.Process
	address string
}

func (env *testEnv) run(flags ...string) *instance {
	address := controlplane.FreeAddress(env.owner)
	args := append([]string{"--kubeconfig", env.kubeconfig, "--cloud-config", env.cloudConfig, "--address", address, "--v=1"}, flags...)
	return &instance{controlplane.Run(env.owner, "./examples/autoscaler", env.cloud.Env, args...), address}
}

func (i *instance) get(t require.TestingT, path string) string {
	response, err := http.Get("http://" + i.address + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

func (i *instance) metric(t require.TestingT, series string) float64 {
	_, rest, found := strings.Cut(i.get(t, "/metrics"), "\n"+series+" ")
	require.True(t, found, "there is no series %s", series)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return value
}

func (i *instance) awaitFirstScan(t *testing.T) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Positive(t, i.metric(t, scans)) })
}

func (i *instance) awaitScans(t *testing.T, more float64) {
	t.Helper()
	var before float64
	eventually(t, func(t *assert.CollectT) { before = i.metric(t, scans) })
	eventually(t, func(t *assert.CollectT) { assert.GreaterOrEqual(t, i.metric(t, scans), before+more) })
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, glance)
}

func (env *testEnv) deploy(t *testing.T, deployment *appsv1.Deployment) {
	_, err := env.Client.AppsV1().Deployments(deployment.Namespace).Create(t.Context(), deployment, metav1.CreateOptions{})
	require.NoError(t, err)
}

func (env *testEnv) scale(t *testing.T, app string, replicas int) {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := env.Client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(t.Context(), app, types.MergePatchType, patch, metav1.PatchOptions{})
	require.NoError(t, err)
}

func (env *testEnv) addPod(t *testing.T, pod *corev1.Pod) {
	_, err := env.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
}

// deployOffBase runs pods that would fit on the base on other nodes.
func (env *testEnv) deployOffBase(t *testing.T, deployment *appsv1.Deployment) {
	env.Kubectl(t, "cordon", env.base)
	env.deploy(t, deployment)
	env.awaitReady(t, deployment.Name, int(*deployment.Spec.Replicas))
	env.Kubectl(t, "uncordon", env.base)
}

func (env *testEnv) addBudget(t *testing.T, app string, minAvailable int32) {
	budgets := env.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	_, err := budgets.Create(t.Context(), fake.Budget(app, minAvailable), metav1.CreateOptions{})
	require.NoError(t, err)
	eventually(t, func(t *assert.CollectT) {
		budget, err := budgets.Get(env.owner.Context(), app, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Positive(t, budget.Status.CurrentHealthy)
	})
}

func (env *testEnv) readyPods(t require.TestingT, selector string) []corev1.Pod {
	pods, err := env.Client.CoreV1().Pods(metav1.NamespaceDefault).List(env.owner.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !hasCondition(&pod, corev1.PodReady, corev1.ConditionTrue)
	})
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}

func (env *testEnv) awaitReady(t *testing.T, app string, pods int) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, pods, len(env.readyPods(t, "app="+app)), "ready pods of %s", app)
	})
}

// mix counts the pools of each type.
func (env *testEnv) mix() map[string]int {
	mix := map[string]int{}
	for _, p := range env.cloud.Pools() {
		mix[p.Type]++
	}
	return mix
}

func (env *testEnv) awaitMix(t *testing.T, want map[string]int) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Equal(t, want, env.mix()) })
}

func (env *testEnv) tainted(t require.TestingT, key string) (names []string) {
	nodes, err := env.Client.CoreV1().Nodes().List(env.owner.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, node := range nodes.Items {
		if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (env *testEnv) awaitEvent(t *testing.T, namespace, fields, says string) {
	t.Helper()
	eventually(t, func(t *assert.CollectT) {
		events, err := env.Client.CoreV1().Events(namespace).List(env.owner.Context(), metav1.ListOptions{FieldSelector: fields})
		require.NoError(t, err)
		require.NotEmpty(t, events.Items, "no Event has %s", fields)
		assert.Contains(t, events.Items[0].Message, says)
	})
}

type status struct {
	Problem     string
	ClusterWide struct{ Health struct{ Status string } }
	NodeGroups  []struct {
		Name string
		Size int
	}
	Nodes []struct{ Name, Reason, Message string }
}

func (s status) reasons() (reasons []string) {
	for _, node := range s.Nodes {
		reasons = append(reasons, node.Reason)
	}
	return reasons
}

func (env *testEnv) status(t require.TestingT) (s status) {
	configMap, err := env.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(env.owner.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal([]byte(configMap.Data["status"]), &s))
	return s
}

func (env *testEnv) leader(t require.TestingT) string {
	lease, err := env.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(env.owner.Context(), "cluster-autoscaler", metav1.GetOptions{})
	require.NoError(t, err)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

// evictions counts those that were granted.
func (env *testEnv) evictions(t *testing.T) (count int) {
	for _, request := range env.Requests(t, env.kubeconfig) {
		if request.Resource == "pods/eviction" && request.Status == http.StatusCreated {
			count++
		}
	}
	return count
}
