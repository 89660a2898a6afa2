//go:build controlplane

package main

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// leaderAndStandby returns once the first scans and the second is up.
func (r *rig) leaderAndStandby(t *testing.T) (leader, standby *instance) {
	leader = r.run(hurried...)
	leader.awaitFirstScan(t)
	standby = r.run(hurried...)
	eventually(t, func(t *assert.CollectT) { standby.get(t, "/healthz") })
	return leader, standby
}

func TestTheStandbyFinishesAPurchase(t *testing.T) {
	t.Parallel()
	// Booting outlasts the Lease, so the standby must count a machine that has no node yet.
	r := newRig(t, 25*time.Second, 0, large)
	leader, standby := r.leaderAndStandby(t)

	// The first order takes effect, but the leader dies before the reply. Its other orders are lost.
	var mu sync.Mutex
	var killed time.Time
	r.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case call.Op != fake.LKECreatePool:
		case killed.IsZero():
			leader.Kill()
			killed = time.Now()
			return fake.LKELostReply()
		case time.Since(killed) < 5*time.Second:
			return fake.LKELostRequest()
		}
		return fake.LKEFault{}
	})
	r.deploy(t, fake.Deployment("web", 3, "3000m", "512Mi"))
	r.awaitMix(t, map[string]int{small: 1, large: 1})
	assert.False(t, leader.Running())
	assert.Zero(t, standby.metric(t, scans), "the standby acted while another held the Lease")

	r.awaitReady(t, "web", 3)
	assert.Equal(t, 2.0, standby.metric(t, "cluster_autoscaler_scaled_up_nodes_total"))
	assert.Equal(t, 3, r.mix()[large])
	require.NoError(t, standby.Stop())
}

func TestTheStandbyFinishesADrain(t *testing.T) {
	t.Parallel()
	// Each eviction must wait for the last one's replacement to start.
	r := newRig(t, time.Minute, 3*time.Second, large)
	r.cloud.AddPool(pool.Spec{Type: large})
	r.deployOffBase(t, fake.Deployment("api", 3, "200m", "128Mi"))
	r.addBudget(t, "api", 2)
	r.Kubectl(t, "annotate", "nodes", "--all", "cluster-autoscaler.kubernetes.io/scale-down-disabled=true")
	leader, standby := r.leaderAndStandby(t)

	victim := r.cloud.Machines()[1].Name
	r.Kubectl(t, "annotate", "node", victim, "cluster-autoscaler.kubernetes.io/scale-down-disabled-")
	eventually(t, func(t *assert.CollectT) { assert.Less(t, len(r.readyPods(t, "app=api")), 3) })
	leader.Kill()
	require.Less(t, r.evictions(t), 3, "the drain was over before the leader died")
	require.Equal(t, []string{victim}, r.tainted(t, drainTaint))

	eventually(t, func(c *assert.CollectT) {
		assert.GreaterOrEqual(t, len(r.readyPods(c, "app=api")), 2, "the budget was passed")
		assert.Equal(c, map[string]int{small: 1}, r.mix())
		assert.Empty(c, r.tainted(c, drainTaint))
	})
	r.awaitReady(t, "api", 3)
	assert.Equal(t, 3, r.evictions(t))
	assert.Zero(t, r.cloud.Requests(fake.LKECreatePool))
	require.NoError(t, standby.Stop())
}
