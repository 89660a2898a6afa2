//go:build controlplane

package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/gap"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

// impatientValues shorten the waits, and change nothing else.
const impatientValues = `extraArgs: [--interval=500ms, --settle=2s, --scan-interval=500ms,
  --scale-down-unneeded-time=1s, --scale-down-delay-after-add=1s, --keep-paid-hour=false, --blocking-system-pod-distruption-timeout=1s]
`

// newcomer follows the manual in a cluster that has never had Trimtab.
type newcomer struct {
	*cluster
	shop    *controlplane.Shop
	trimtab *controlplane.Installed
	values  string
}

// The commands and the files are the manual's, in its order.
func TestTheManualFromTheScanToTheWayBack(t *testing.T) {
	controlplane.Build(t, "./examples/scan")
	controlplane.Build(t, "./examples/intent-controller")
	t.Parallel()
	shop := controlplane.StartShop(t)
	require.True(t, shop.LKE.UpdatePool(shop.Pool.ID, func(p *pool.Pool) { p.Autoscaled = true }))
	n := &newcomer{shop: shop, cluster: &cluster{ControlPlane: shop.ControlPlane, cloud: shop.LKE, shell: shop.NewShell(t)}}
	n.shell.Write(t, "linode-token.txt", "0123abcd\n")

	n.scan(t)
	n.installInDryRun(t)
	n.adoptThePool(t)
	n.moveTheHPA(t)
	n.goBack(t)
}

// scan follows scan.md, with an account that may only read.
func (n *newcomer) scan(t *testing.T) {
	reader := n.Reader(t)
	run := func(flags string) (r scan.Result, causes []gap.Cause) {
		program := fmt.Sprintf("%q --json --overwrite --kubeconfig %q %s", controlplane.Build(t, "./examples/scan"), reader, flags)
		require.NoError(t, json.Unmarshal([]byte(n.follow(t, "scan.md", "--out", "go run ./examples/scan", program)), &r))
		for _, each := range r.Gaps {
			causes = append(causes, each.Cause)
		}
		return r, causes
	}

	// An endpoint may not be on loopback, so the proxy can reach no Prometheus here.
	n.Kubectl(t, "create", "service", "clusterip", "prometheus", "--tcp=9090")
	r, causes := run("")
	require.Equal(t, []gap.Cause{gap.NoPrometheus}, causes)
	assert.Contains(t, r.Gaps[0].Message, "default/prometheus")
	assert.Equal(t, 7*24.0, r.Current.Dollars)
	assert.Positive(t, r.Savings.Packing.Dollars)

	r, causes = run("--prometheus " + n.shop.Prometheus.URL)
	assert.Subset(t, causes, []gap.Cause{gap.ShortHistory, gap.CounterReset})
	assert.Subset(t, []gap.Cause{gap.ShortHistory, gap.CounterReset, gap.OtherPods}, causes)
	assert.InDelta(t, 6*24+0.036*730/2, r.Current.Dollars, 2.5, "six nodes all day, and one for half of it")
	assert.Positive(t, r.Savings.Packing.Dollars)
	require.Len(t, r.Workloads, 3)
	cache, web, worker := r.Workloads[0], r.Workloads[1], r.Workloads[2]
	assert.InDelta(t, 0.115, cache.Proposed.Cores, 0.01)
	require.NotNil(t, web.Latency)
	assert.Equal(t, 250.0, web.Latency.Objective)
	assert.InDelta(t, 29, web.Latency.PerPod, 1, "its HPA kept a pod below 30 requests a second")
	assert.Equal(t, "builtin:cpu", worker.Intent.Objectives[0].MeasuredBy)
	assert.FileExists(t, filepath.Join(n.shell.Dir, "scan.html"))

	n.checkOnlyRead(t, reader, "get", "list")
	assert.Zero(t, n.cloud.Requests(fake.LKEAnyCall))
}

// installInDryRun follows deploying.md, and adopting.md up to the end of the dry run.
func (n *newcomer) installInDryRun(t *testing.T) {
	n.values = impatientValues + strings.ReplaceAll("\n"+documented(t, "deploying.md", "dryRun: true",
		"http://prometheus-operated.monitoring:9090", n.shop.Prometheus.URL,
		"webhook: {enabled: true}\n", n.WebhookValues(t)), "\n   ", "\n")
	n.shell.Write(t, "values.yaml", n.values)
	n.follow(t, "deploying.md", "create secret")
	n.follow(t, "deploying.md", "helm upgrade")
	n.follow(t, "deploying.md", "create -f intents.yaml")
	limits := n.web(t).Spec.Limits
	assert.Equal(t, [2]int32{2, 8}, [2]int32{*limits.MinReplicas, *limits.MaxReplicas}, "the HPA's bounds")

	machines := n.cloud.Machines()
	dry := n.RunInstalled(t, "kube-system", n.cloud.Env)
	awaitLog := func(text string) {
		require.EventuallyWithT(t, func(check *assert.CollectT) { assert.True(check, strings.Contains(dry.Logs(), text)) }, timeout, tick, "the log says %q", text)
	}
	awaitLog("LKE's own autoscaler manages it")
	awaitLog(`"Proposed" intent="default/web"`)
	awaitLog(`"Decided" intent="default/web"`)
	awaitLog(`"Recommended" intent="default/cache"`)
	// Only the dry run keeps an active intent from resizing its pods.
	n.Kubectl(t, "patch", "intent", "cache", "--type=merge", "-p", `{"spec": {"active": true}}`)
	awaitLog("the controller is in a dry run")
	n.follow(t, "adopting.md", `"autoscaler"`, "https://api.linode.com", n.linodeURL(), "881", strconv.Itoa(n.shop.Pool.ID))
	awaitLog("Dry run: would drain and delete node")
	checkProbe(t, dry.Pod.Containers[0].ReadinessProbe.HTTPGet, map[string]string{"http": dry.Address})
	require.NoError(t, dry.Stop())

	n.checkOnlyRead(t, dry.Kubeconfig, "get", "list", "watch")
	assert.Equal(t, machines, n.cloud.Machines())
	n.Kubectl(t, "patch", "intent", "cache", "--type=merge", "-p", `{"spec": {"active": false}}`)
}

// adoptThePool follows the rest of adopting.md.
func (n *newcomer) adoptThePool(t *testing.T) {
	n.shell.Write(t, "values.yaml", strings.Replace(n.values, "dryRun: true", "", 1))
	n.follow(t, "deploying.md", "helm upgrade")
	n.trimtab = n.RunInstalled(t, "kube-system", n.cloud.Env)
	// Each of cache's pods fills a node, and the other six need two.
	require.EventuallyWithT(t, func(check *assert.CollectT) { assert.Len(check, n.cloud.Machines(), 4) }, timeout, tick, "the pods are packed")
	assert.Contains(t, n.follow(t, "adopting.md", "cluster-autoscaler-status"), fmt.Sprint("pool-", n.shop.Pool.ID))
	for _, name := range []string{"web", "worker", "cache"} {
		n.awaitReason(t, name, v1alpha1.ConditionActing, "Inactive")
	}
	n.awaitPods(t, "web", 4, "500m")
	n.awaitPods(t, "worker", 2, "500m")
	n.awaitPods(t, "cache", 2, "1500m")
}

// moveTheHPA follows from-hpa.md, and then monitoring.md to learn why web grew.
func (n *newcomer) moveTheHPA(t *testing.T) {
	fewest := n.watchReplicas(t)
	n.follow(t, "from-hpa.md", `"active": true`)
	n.awaitReason(t, "web", v1alpha1.ConditionActing, "Conflict")
	n.awaitReason(t, "web", v1alpha1.ConditionMet, "Met")
	n.follow(t, "from-hpa.md", "delete hpa")
	n.awaitReason(t, "web", v1alpha1.ConditionActing, "Active")
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		assert.NotContains(check, n.Kubectl(t, "get", "pods", "-l", "app=web", "-o", "jsonpath={..spec..memory}"), "512Mi")
	}, timeout, 5*tick, "the pods are sized")

	n.shop.SetLoad(260) // Only all 8 replicas serve it in time.
	require.EventuallyWithT(t, func(check *assert.CollectT) { assert.Len(check, n.readyPods(t, check, "web"), 8) }, timeout, tick, "web grows")
	n.awaitReason(t, "web", v1alpha1.ConditionMet, "Met")
	assert.Equal(t, 4, fewest(), "the handover loses no replica")
	n.follow(t, "from-hpa.md", `"minReplicas": 2`)
	assert.EqualValues(t, 2, *n.web(t).Spec.Limits.MinReplicas)

	// The record has the first decision at once, and later ones within two minutes.
	assert.Regexp(t, `"Decided" .*replicas \d→8`, n.trimtab.Logs())
	assert.Contains(t, n.follow(t, "monitoring.md", "trimtab-decisions", "shop.web", "default.web", "T03:0", "T"), `"outcome":"performed"`)
}

// goBack follows leaving.md.
func (n *newcomer) goBack(t *testing.T) {
	assert.Regexp(t, `web .* true .*memory:`, n.follow(t, "leaving.md", "saved-intents.yaml"))
	n.follow(t, "leaving.md", "hpa.yaml")
	n.awaitReason(t, "web", v1alpha1.ConditionActing, "Conflict")
	// The planner may have been trying fewer than 8 as the page's commands read the replicas.
	floor := n.number(t, "hpa/web", "{.spec.minReplicas}")
	require.Greater(t, floor, 4)
	var replicas int
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		replicas = n.number(t, "deployment/web", "{.spec.replicas}")
		assert.GreaterOrEqual(check, replicas, floor)
	}, timeout, 5*tick)
	fewest := n.watchReplicas(t)
	size := strings.Fields(n.Kubectl(t, "get", "pods", "-l", "app=web", "-o", "jsonpath={.items[0].spec.containers[0].resources.requests['cpu','memory']}"))
	require.Len(t, size, 2)
	n.follow(t, "leaving.md", "set resources", "750m", size[0], "128Mi", size[1])
	n.follow(t, "leaving.md", "delete intents")
	n.awaitPods(t, "web", replicas, size[0])

	require.NoError(t, n.trimtab.Stop()) // as the kubelet would during the uninstall
	pods := n.awaitPods(t, "web", replicas, size[0])
	machines := n.cloud.Pools()[0].Count
	n.follow(t, "leaving.md", "helm uninstall")
	n.removeWhatIsLeft(t)
	n.pointAtLinode()
	n.follow(t, "leaving.md", `"autoscaler"`, "881", strconv.Itoa(n.shop.Pool.ID), `"min": 3`, fmt.Sprint(`"min": `, machines))

	pools := n.cloud.Pools()
	require.Len(t, pools, 1)
	assert.True(t, pools[0].Autoscaled)
	assert.Empty(t, pools[0].Tags)
	assert.Equal(t, machines, pools[0].Count)
	assert.Equal(t, pods, n.readyPods(t, t, "web"))
	n.awaitPods(t, "worker", 2, "500m")
	n.awaitPods(t, "cache", 2, "1500m")
	assert.Equal(t, replicas, fewest(), "the way back loses no replica")
	assert.Equal(t, fmt.Sprintf("web %d 8\nworker 1 5\n", floor),
		n.Kubectl(t, "get", "hpa", "-o", `jsonpath={range .items[*]}{.metadata.name} {.spec.minReplicas} {.spec.maxReplicas}{"\n"}{end}`))
}

func (n *newcomer) web(t *testing.T) *v1alpha1.Intent {
	web, err := n.Intents.Intents("default").Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	return web
}

func (n *newcomer) number(t *testing.T, object, path string) int {
	number, err := strconv.Atoi(n.Kubectl(t, "get", object, "-o", "jsonpath="+path))
	require.NoError(t, err)
	return number
}

func (n *newcomer) checkOnlyRead(t *testing.T, kubeconfig string, verbs ...string) {
	requests := n.Requests(t, kubeconfig)
	require.NotEmpty(t, requests)
	for _, request := range requests {
		assert.Contains(t, verbs, request.Verb, request)
	}
}

// watchReplicas returns a function that ends the watch, and gives the fewest replicas that web was set to.
func (n *newcomer) watchReplicas(t *testing.T) func() int {
	deployments := n.Client.AppsV1().Deployments("default")
	web, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	watcher, err := deployments.Watch(t.Context(), metav1.SingleObject(web.ObjectMeta))
	require.NoError(t, err)
	fewest, changes, done := *web.Spec.Replicas, 0, make(chan struct{})
	go func() {
		defer close(done)
		for event := range watcher.ResultChan() {
			if changed, ok := event.Object.(*appsv1.Deployment); ok {
				fewest, changes = min(fewest, *changed.Spec.Replicas), changes+1
			}
		}
	}()
	return func() int {
		watcher.Stop()
		<-done
		require.Positive(t, changes, "the watch works")
		return int(fewest)
	}
}
