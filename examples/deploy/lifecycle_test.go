//go:build controlplane

package deploy

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/pool"
)

// web must grow past its template and its node, and mail goes to sleep.
const intents = `
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {name: p95}
spec: {type: latency, query: vector(180)}
---
apiVersion: ido.intel.com/v1alpha1
kind: KPIProfile
metadata: {name: backlog}
spec: {type: backlog, query: vector(0)}
---
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: web}
spec:
  targetRef: {name: web}
  objectives: [{name: p95, value: 200, measuredBy: p95}]
  limits: {minReplicas: 3, maxReplicas: 3, minCPU: 750m, maxCPU: 750m}
  sizing: {memory: true}
---
apiVersion: ido.intel.com/v1alpha1
kind: Intent
metadata: {name: mail}
spec:
  targetRef: {name: mail}
  objectives: [{name: backlog, value: 100, measuredBy: backlog}]
  idleAfter: 2s
`

const hpa = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 20
`

// It leaves from a harder place than the manual's own path: with a workload asleep, pods enlarged and pools bought.
func TestInstallPauseAndLeave(t *testing.T) {
	c := newCluster(t, "adopt-pools = all\n[pool \"101\"]\nmax-size = 1\n[nodegroup \"g6-standard-2\"]\nmin-size = 0\n")
	own := c.cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	require.Equal(t, 101, own.ID)
	c.create(t, fake.Deployment("web", 2, "500m", "128Mi"))
	c.create(t, fake.Deployment("mail", 1, "100m", "128Mi"))
	c.Kubectl(t, "-n", "kube-system", "create", "secret", "generic", "prometheus", "--from-literal=bearer=s3cret")
	values := quickValues + c.WebhookValues(t) +
		fmt.Sprintf("prometheus: {url: %q, existingSecret: prometheus, tokenKey: bearer}\n", behindToken(t, c.prometheus.URL, "s3cret")) +
		"rbac: {extraRules: [{apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [get, update]}]}\n"

	c.shell.Write(t, "values.yaml", values)
	c.follow(t, "deploying.md", "create secret")
	c.follow(t, "deploying.md", "helm upgrade")
	c.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	trimtab := c.RunInstalled(t, "kube-system", c.cloud.Env)
	// A pass before the first scan has no quote, and would put web's third pod where it cannot grow.
	c.Kubectl(t, "-n", "kube-system", "wait", "--for=create", "configmap/cluster-autoscaler-status", "--timeout="+timeout.String())
	c.Apply(t, intents)
	checkPodIsRestricted(t, c.ControlPlane, trimtab.Pod)
	checkLeastPrivilege(t, c.ControlPlane, "kube-system", trimtab.Pod.ServiceAccountName)
	assert.Contains(t, c.Kubectl(t, "get", "clusterrole", "trimtab-intents", "-o", "yaml"), "rollouts/scale")
	for _, probe := range []*corev1.Probe{trimtab.Pod.Containers[0].LivenessProbe, trimtab.Pod.Containers[0].ReadinessProbe} {
		checkProbe(t, probe.HTTPGet, map[string]string{"http": trimtab.Address, "webhook": c.WebhookAddress})
	}
	c.awaitPods(t, "web", 3, "750m")
	c.awaitReason(t, "web", v1alpha1.ConditionNewPodsSized, "Webhook")
	c.awaitReason(t, "mail", v1alpha1.ConditionMet, "Asleep")
	require.Greater(t, len(c.cloud.Pools()), 1, "it has bought a pool")

	c.follow(t, "pausing.md", "paused=true")
	c.awaitReason(t, "web", v1alpha1.ConditionActing, "Paused")
	c.follow(t, "pausing.md", "paused-")
	c.awaitReason(t, "web", v1alpha1.ConditionActing, "Active")

	c.handWorkloadsBack(t)
	require.NoError(t, trimtab.Stop()) // as the kubelet would during the uninstall
	c.Kubectl(t, "-n", "kube-system", "delete", "secret", "prometheus")
	c.removeTrimtab(t)
	c.handPoolsBack(t, own.ID)
}

// behindToken returns the URL of a proxy that demands a bearer token.
func behindToken(t *testing.T, address, token string) string {
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "no token", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (c *cluster) handWorkloadsBack(t *testing.T) {
	held := c.follow(t, "leaving.md", "intents.yaml")
	assert.Regexp(t, `mail .* Asleep `, held)
	assert.Regexp(t, `web .* 750m `, held)
	c.shell.Write(t, "hpa.yaml", hpa)
	c.follow(t, "leaving.md", "hpa.yaml")
	c.awaitReason(t, "web", v1alpha1.ConditionActing, "Conflict")
	assert.Contains(t, c.follow(t, "leaving.md", "set resources"), "cpu:750m")
	c.follow(t, "leaving.md", "delete intents")
	c.awaitPods(t, "web", 3, "750m")
	c.awaitPods(t, "mail", 1, "100m")
}

func (c *cluster) removeTrimtab(t *testing.T) {
	// These are the marks of a Trimtab that is stopped in the middle of its work, beside some of the user's own.
	web := slices.Sorted(maps.Keys(c.readyPods(t, t, "web")))
	node := strings.Fields(c.Kubectl(t, "get", "nodes", "-o", "name"))[0]
	c.Kubectl(t, "patch", node, "-p", `{
		"metadata": {"annotations": {"trimtab.dev/drain": "{}"}, "labels": {"node.kubernetes.io/exclude-from-external-load-balancers": "trimtab"}},
		"spec": {"taints": [
			{"key": "own", "effect": "PreferNoSchedule"}, {"key": "trimtab.dev/steering", "effect": "PreferNoSchedule"},
			{"key": "ToBeDeletedByClusterAutoscaler", "value": "1", "effect": "NoSchedule"}]}}`)
	c.Kubectl(t, "annotate", "--overwrite", "pod", web[0], "trimtab.dev/sized=[]", corev1.PodDeletionCost+"=-2147483647")
	c.Kubectl(t, "annotate", "--overwrite", "pod", web[1], corev1.PodDeletionCost+"=5")
	c.follow(t, "pausing.md", "paused=true")
	machines := len(c.cloud.Machines())

	c.follow(t, "leaving.md", "helm uninstall")
	assert.Contains(t, c.Kubectl(t, "get", "kpiprofiles", "-o", "name"), "p95", "an uninstall keeps the CRDs")
	everything := c.removeWhatIsLeft(t)
	assert.Contains(t, everything, "key: own")
	assert.Contains(t, everything, corev1.PodDeletionCost+`: "5"`)
	assert.ElementsMatch(t, web, slices.Collect(maps.Keys(c.readyPods(t, t, "web"))))
	assert.Len(t, c.cloud.Machines(), machines)
}

func (c *cluster) handPoolsBack(t *testing.T, own int) {
	c.pointAtLinode()
	assert.Contains(t, c.follow(t, "leaving.md", "page_size"), `"trimtab"`)
	bought := slices.DeleteFunc(c.cloud.Pools(), func(p pool.Pool) bool { return p.ID == own })
	for _, each := range bought {
		c.follow(t, "leaving.md", `"tags"`, "902", strconv.Itoa(each.ID))
	}
	for _, each := range c.cloud.Pools() {
		assert.Empty(t, each.Tags)
		assert.Equal(t, 1, each.Count)
	}

	c.follow(t, "leaving.md", `"count"`, "881", strconv.Itoa(own))
	require.EventuallyWithT(t, func(check *assert.CollectT) {
		assert.Equal(check, 3, strings.Count(c.Kubectl(t, "get", "nodes", "-l", fmt.Sprint("lke.linode.com/pool-id=", own)), " Ready "))
	}, timeout, 5*tick)
	for _, each := range bought {
		c.follow(t, "leaving.md", "kubectl drain", "901", strconv.Itoa(each.ID))
	}
	c.follow(t, "leaving.md", `"autoscaler"`, "881", strconv.Itoa(own))
	pools := c.cloud.Pools()
	require.Len(t, pools, 1)
	assert.True(t, pools[0].Autoscaled)
	assert.Equal(t, 3, pools[0].Count)
	c.awaitPods(t, "web", 3, "750m") // its new pods have the size with no Trimtab to give it
	c.awaitPods(t, "mail", 1, "100m")
}
