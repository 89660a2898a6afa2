//go:build controlplane

package main

import (
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

// leaderAndStandby returns once the first scans and the second is up.
func (env *testEnv) leaderAndStandby(t *testing.T, flags ...string) (leader, standby *instance) {
	flags = append(flags, shortWaits...)
	leader = env.run(flags...)
	leader.awaitFirstScan(t)
	standby = env.run(flags...)
	eventually(t, func(t *assert.CollectT) { standby.get(t, "/healthz") })
	return leader, standby
}

func TestTheStandbyFinishesAPurchase(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, 5*time.Second, 0, large)
	// A new leader waits up to the provision time for orders of unknown outcome to show.
	leader, standby := env.leaderAndStandby(t, "--max-node-provision-time=30s")

	// Of the leader's three orders the first takes effect, and the others are lost with it.
	var orders atomic.Int32
	killed := make(chan struct{})
	env.cloud.OnCall(func(call fake.LKECall) fake.LKEFault {
		select {
		case <-killed:
		default:
			if call.Op == fake.LKECreatePool && orders.Add(1) > 1 {
				<-killed
				return fake.LKELostRequest()
			}
		}
		return fake.LKEFault{}
	})
	kill := sync.OnceFunc(func() { leader.Kill(); close(killed) })
	defer kill()
	env.deploy(t, fake.Deployment("web", 3, "3000m", "512Mi"))
	eventually(t, func(t *assert.CollectT) {
		assert.EqualValues(t, 3, orders.Load())
		assert.Equal(t, 1, env.mix()[large])
	})
	assert.Zero(t, standby.metric(t, scans), "the standby acted while another held the Lease")
	kill()

	env.awaitReady(t, "web", 3)
	assert.Equal(t, 2.0, standby.metric(t, "cluster_autoscaler_scaled_up_nodes_total"))
	assert.Equal(t, 3, env.mix()[large])
	require.NoError(t, standby.Stop())
}

func TestTheStandbyFinishesADrain(t *testing.T) {
	t.Parallel()
	// Each eviction must wait for the last one's replacement to start.
	env := newTestEnv(t, time.Minute, 3*time.Second, large)
	env.cloud.AddPool(pool.Spec{Type: large})
	env.deployOffBase(t, fake.Deployment("api", 3, "200m", "128Mi"))
	env.addBudget(t, "api", 2)
	env.Kubectl(t, "annotate", "nodes", "--all", "cluster-autoscaler.kubernetes.io/scale-down-disabled=true")
	leader, standby := env.leaderAndStandby(t)

	victim := env.cloud.Machines()[1].Name
	env.Kubectl(t, "annotate", "node", victim, "cluster-autoscaler.kubernetes.io/scale-down-disabled-")
	eventually(t, func(t *assert.CollectT) { assert.Less(t, len(env.readyPods(t, "app=api")), 3) })
	leader.Kill()
	require.Less(t, env.evictions(t), 3, "the drain was over before the leader died")
	require.Equal(t, []string{victim}, env.tainted(t, drainTaint))

	eventually(t, func(c *assert.CollectT) {
		assert.GreaterOrEqual(t, len(env.readyPods(c, "app=api")), 2, "the budget was passed")
		assert.Equal(c, map[string]int{small: 1}, env.mix())
		assert.Empty(c, env.tainted(c, drainTaint))
	})
	env.awaitReady(t, "api", 3)
	assert.Equal(t, 3, env.evictions(t))
	assert.Zero(t, env.cloud.Requests(fake.LKECreatePool))
	require.NoError(t, standby.Stop())
}

// The leader is stopped as it reads the pools, so it resumes in the middle of a scan, with caches that show waiting pods.
func TestAFrozenLeaderBuysNothingWhenItResumes(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, 2*time.Second, 0, large)
	env.Kubectl(t, "annotate", "namespace", "kube-system", "--overwrite", "trimtab.dev/paused=true")
	leader, standby := env.leaderAndStandby(t)
	env.deploy(t, fake.Deployment("web", 3, "3000m", "512Mi"))
	env.awaitEvent(t, "default", "reason=NotTriggerScaleUp", "Trimtab is paused")
	require.Zero(t, env.cloud.Requests(fake.LKECreatePool))

	var once sync.Once
	reading, resumed := make(chan struct{}), make(chan struct{})
	env.cloud.OnCall(func(fake.LKECall) fake.LKEFault {
		hold := false
		if once.Do(func() { hold = true }); hold {
			close(reading)
			<-resumed
		}
		return fake.LKEFault{}
	})
	resume := sync.OnceFunc(func() { close(resumed) })
	defer resume()
	<-reading
	env.Kubectl(t, "annotate", "namespace", "kube-system", "trimtab.dev/paused-")
	require.NoError(t, leader.Signal(syscall.SIGSTOP))

	eventually(t, func(t *assert.CollectT) { assert.Equal(t, 3, env.mix()[large]) })
	resume()
	require.NoError(t, leader.Signal(syscall.SIGCONT))
	eventually(t, func(t *assert.CollectT) { assert.Contains(t, leader.Logs(), "Standing by") })
	env.awaitReady(t, "web", 3)
	assert.Equal(t, 3, env.cloud.Requests(fake.LKECreatePool))
	assert.NotContains(t, leader.Logs()+standby.Logs(), "Another program")
	require.NoError(t, leader.Stop())
	require.NoError(t, standby.Stop())
}
