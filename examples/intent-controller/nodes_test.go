//go:build controlplane

package main

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAnObjectiveBuysPools(t *testing.T) {
	env := newTestEnv(t, "intent-controller-with-nodes", "kube-system")
	cloud := env.StartLKE(t, fake.LKEOptions{BootTime: 2 * time.Second})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cloudConfig := cloud.CloudConfigFile(t, "\n[nodegroup \"g6-standard-4\"]\nmin-size=0\n")
	env.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 20)
	env.apply(t, "profiles.yaml", "web.yaml")
	var replicas [2]*controlplane.Process
	addresses := [...]string{controlplane.FreeAddress(t), controlplane.FreeAddress(t)}
	for i := range replicas {
		replicas[i] = env.run(t, cloud.Env, "--cloud-config", cloudConfig, "--scan-interval=1s", "--address", addresses[i])
	}
	env.awaitMet(t, "web", metav1.ConditionTrue)
	require.Len(t, cloud.Pools(), 1, "the first node is enough so far")

	// This takes seven pods of 500m, and the node holds three.
	env.service.setLoad("web", 450)
	env.awaitMet(t, "web", metav1.ConditionFalse)
	env.awaitMet(t, "web", metav1.ConditionTrue)
	assert.GreaterOrEqual(t, env.cores(t, "web"), 3.5)
	pools := cloud.Pools()
	assert.Greater(t, len(pools), 1)
	for _, each := range pools {
		assert.Equal(t, 1, each.Count)
	}
	assert.Positive(t, env.intent(t, t, "web").Status.LastPlan.HourlyCost)
	eventually(t, "a plan names the nodes and their price", func(c *assert.CollectT) {
		assert.Regexp(c, `\+\d+ g6-standard-\d.*\+\$0\.\d+/h`, env.Kubectl(t, "describe", "intent", "web"))
	})

	// One replica holds both Leases, and hands both over.
	leader := slices.IndexFunc(replicas[:], func(p *controlplane.Process) bool { return strings.Contains(p.Logs(), "Serving intents") })
	require.GreaterOrEqual(t, leader, 0)
	standby := replicas[1-leader]
	assert.NotContains(t, standby.Logs(), "cluster-autoscaler")
	require.NoError(t, replicas[leader].Stop())
	eventually(t, "the standby runs both loops", func(c *assert.CollectT) {
		metrics := get(c, addresses[1-leader], "/metrics")
		assert.Contains(c, metrics, `trimtab_intent_replicas{intent="web",namespace="default"}`)
		assert.Contains(c, metrics, "cluster_autoscaler_cluster_safe_to_autoscale 1")
	})
	assert.Equal(t, "ok\n", get(t, addresses[1-leader], "/healthz"))
	assert.NoError(t, standby.Stop())
	assert.NotContains(t, replicas[leader].Logs()+standby.Logs(), "fake-linode-token")
}

func get(c require.TestingT, address, path string) string {
	response, err := http.Get("http://" + address + path)
	require.NoError(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(c, err)
	return string(body)
}
