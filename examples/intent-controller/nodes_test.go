//go:build controlplane

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

func TestAnObjectiveBuysPools(t *testing.T) {
	r := newRig(t, "intent-controller-with-nodes", "kube-system")
	cloud := r.StartLKE(t, fake.LKEOptions{BootTime: 2 * time.Second})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cloudConfig := cloud.CloudConfigFile(t, "\n[nodegroup \"g6-standard-4\"]\nmin-size=0\n")
	r.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 20)
	r.apply(t, "profiles.yaml", "web.yaml")
	var replicas [2]*controlplane.Process
	for i := range replicas {
		replicas[i] = r.run(t, cloud.Env, "--cloud-config", cloudConfig, "--scan-interval=1s")
	}
	r.awaitMet(t, "web", metav1.ConditionTrue)
	require.Len(t, cloud.Pools(), 1, "the first node is enough so far")

	// This takes seven pods of 500m, and the node holds three.
	r.service.setLoad("web", 450)
	r.awaitMet(t, "web", metav1.ConditionFalse)
	r.awaitMet(t, "web", metav1.ConditionTrue)
	assert.GreaterOrEqual(t, r.cores(t, "web"), 3.5)
	pools := cloud.Pools()
	assert.Greater(t, len(pools), 1)
	for _, each := range pools {
		assert.Equal(t, 1, each.Count)
	}
	assert.Positive(t, r.intent(t, t, "web").Status.LastPlan.HourlyCost)
	eventually(t, "a plan names the nodes and their price", func(c *assert.CollectT) {
		assert.Regexp(c, `\+\d+ g6-standard-\d.*\+\$0\.\d+/h`, r.Kubectl(t, "describe", "intent", "web"))
	})

	leading := 0
	for _, replica := range replicas {
		logs := replica.Logs()
		assert.Equal(t, strings.Contains(logs, "Serving intents"), strings.Contains(logs, "cluster-autoscaler"), "one replica holds both Leases")
		assert.NotContains(t, logs, "fake-linode-token")
		if strings.Contains(logs, "Serving intents") {
			leading++
		}
	}
	assert.Equal(t, 1, leading)
	for _, replica := range replicas {
		assert.NoError(t, replica.Stop())
	}
}
