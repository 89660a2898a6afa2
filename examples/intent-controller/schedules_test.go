//go:build controlplane

package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/testtools/controlplane"
	"github.com/trimtab-go/trimtab/pool"
)

func TestSchedulesAndZero(t *testing.T) {
	env := newTestEnv(t, "intent-controller-with-nodes", "kube-system")
	cloud := env.StartLKE(t, fake.LKEOptions{BootTime: time.Second})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cloudConfig := cloud.CloudConfigFile(t, "\n[nodegroup \"g6-standard-4\"]\nmin-size=0\n")
	env.create(t, fake.Deployment("web", 2, "500m", "128Mi"), 20)
	env.create(t, fake.Deployment("mail", 1, "100m", "128Mi"), 0)
	backlog := env.service.backlog.WithLabelValues("mail")
	env.apply(t, "profiles.yaml", "web.yaml", "worker.yaml")
	start := func() *controlplane.Process {
		return env.run(t, cloud.Env, "--cloud-config", cloudConfig,
			"--scan-interval=300ms", "--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=1s", "--keep-paid-hour=false")
	}
	zone, err := time.LoadLocation("Asia/Kolkata")
	require.NoError(t, err)
	schedule := func(opens time.Time, duration time.Duration, bound string) {
		env.Kubectl(t, "patch", "intent", "web", "--type=merge", "-p", fmt.Sprintf(
			`{"spec":{"schedules":[{"name":"test","start":%q,"duration":"%.0fs","timeZone":%q,%s}]}}`,
			opens.In(zone).Format("4 15 * * *"), duration.Seconds(), zone, bound))
	}
	awaitSleep := func(name string) {
		env.awaitPods(t, name, 0)
		eventually(t, name+" is recorded as asleep", func(c *assert.CollectT) {
			sleep := env.intent(t, c, name).Status.Sleep
			require.NotNil(c, sleep)
			require.Equal(c, v1alpha1.SleepAsleep, sleep.Phase)
		})
	}

	// Two minutes is the least lead, so this window is prepared for at once.
	opens := time.Now().Add(2 * time.Minute).Truncate(time.Minute)
	schedule(opens, time.Hour, `"minReplicas":9`)
	first := start()
	env.awaitPods(t, "web", 9)
	bought := len(cloud.Machines())
	assert.Greater(t, bought, 1)
	assert.Contains(t, env.Kubectl(t, "get", "intent", "web", "-o", "wide"), `at least 9 replicas (schedule "test")`)
	awaitSleep("mail")

	opened := time.Now().Add(-time.Minute).Truncate(time.Minute)
	schedule(opened, time.Hour, `"maxReplicas":0`)
	awaitSleep("web")
	eventually(t, "nodes go while both sleep", func(c *assert.CollectT) { assert.Less(c, len(cloud.Machines()), bought) })

	// A new process must wake both: work returns, and the window is about to end.
	require.NoError(t, first.Stop())
	schedule(opened, time.Since(opened)+3*time.Second, `"maxReplicas":0`)
	backlog.Set(5)
	second := start()
	env.awaitPods(t, "mail", 1)
	eventually(t, "web wakes", func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(env.readyPods(c, "web")), 2) })

	backlog.Set(0)
	awaitSleep("mail")
	env.Kubectl(t, "delete", "intent", "mail", "--timeout", patience.String())
	assert.EqualValues(t, 1, *env.deployment(t, t, "mail").Spec.Replicas, "a deleted intent first wakes its workload")
	assert.NoError(t, second.Stop())
}
