package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/planner"
	"github.com/trimtab-go/trimtab/pool"
)

func dailyAt(at time.Time) string { return at.UTC().Format("4 15 * * *") }

// Nodes and pods are both slower here than the controller's first guesses, so only measured times get them ready.
func TestNodesFollowSchedules(t *testing.T) {
	const nodeBoot, podStartup = 9 * time.Minute, 6 * time.Minute
	for name, newPlanner := range map[string]func([]actuator.Actuator) planner.Planner{"astar": newAStar, "a planner that does nothing": scripted(doNothing).NewPlanner} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := testenv.New(fake.LKEOptions{BootTime: nodeBoot}, fake.ClusterOptions{PodStartup: podStartup})
			e.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
			start := e.Clock.Now().UTC().Truncate(time.Minute)
			night, morning, sale := start.Add(time.Hour), start.Add(4*time.Hour), start.Add(5*time.Hour)
			web := testenv.Intent("web", 200*time.Millisecond, v1alpha1.Limits{MinReplicas: new(int32(4))})
			web.Spec.Schedules = []v1alpha1.Schedule{
				{Name: "night", Start: dailyAt(night), Duration: morning.Sub(night).String(), MaxReplicas: new(int32(0))},
				{Name: "sale", Start: dailyAt(sale), Duration: "30m", MinReplicas: new(int32(12))},
			}
			e.Cluster.Add(fake.Deployment("web", 4, "1", "128Mi"), web)
			e.KPIs.Set(testenv.Latency, 20)
			e.KPIs.Set(testenv.Throughput, 1)
			ctx := e.Logging(t.Context(), nil, 0)
			var process *testenv.Process
			restart := func() {
				if process != nil {
					require.NoError(t, process.Controller.Stop(ctx))
				}
				var err error
				process, err = e.Launch(testenv.Config{Cloud: lke.Config{DefaultLimits: nodegroup.Limits{Max: 20}}, NewPlanner: newPlanner})
				require.NoError(t, err)
			}
			runUntil := func(at time.Time) {
				e.Cluster.Advance(at.Sub(e.Clock.Now()), func() {
					require.NoError(t, process.Autoscaler.Scan(ctx))
					require.NoError(t, process.Controller.Step(ctx))
				})
			}
			restart()
			defer func() { assert.NoError(t, process.Controller.Stop(ctx)) }()

			runUntil(night.Add(-time.Minute))
			require.GreaterOrEqual(t, len(e.Cluster.ReadyPods("web")), 4)
			require.Greater(t, len(e.Cloud.Machines()), 1)
			runUntil(night.Add(2 * time.Hour))
			assert.Len(t, e.Cloud.Machines(), 1, "only the cluster's last node stays")
			restart()
			runUntil(morning.Add(-time.Minute))
			assert.Empty(t, e.Cluster.Pods(), "a maximum holds to its end")
			runUntil(morning.Add(podStartup + 30*time.Second))
			assert.GreaterOrEqual(t, len(e.Cluster.ReadyPods("web")), 4, "their nodes were waiting")
			runUntil(sale)
			assert.GreaterOrEqual(t, len(e.Cluster.ReadyPods("web")), 12)
		})
	}
}

func TestAWindowsMaximumFreesNodesWhileObjectivesAreUnknown(t *testing.T) {
	e := testenv.New(fake.LKEOptions{}, fake.ClusterOptions{})
	e.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	web := testenv.Intent("web", 200*time.Millisecond, v1alpha1.Limits{MinReplicas: new(int32(6))})
	web.Spec.Schedules = []v1alpha1.Schedule{{Name: "quiet", Start: dailyAt(e.Clock.Now().Add(30 * time.Minute)), Duration: "8h", MaxReplicas: new(int32(1))}}
	e.Cluster.Add(fake.Deployment("web", 6, "1", "128Mi"), web)
	process, err := e.Launch(testenv.Config{Cloud: lke.Config{DefaultLimits: nodegroup.Limits{Max: 20}}, NewPlanner: newAStar})
	require.NoError(t, err)
	ctx := e.Logging(t.Context(), nil, 0)
	defer func() { assert.NoError(t, process.Controller.Stop(ctx)) }()
	step := func() {
		require.NoError(t, process.Autoscaler.Scan(ctx))
		require.NoError(t, process.Controller.Step(ctx))
	}
	e.Cluster.Advance(25*time.Minute, step)
	require.Len(t, e.Cluster.ReadyPods("web"), 6)
	e.Cluster.Advance(2*time.Hour, step)
	assert.Len(t, e.Cluster.ReadyPods("web"), 1)
	assert.Len(t, e.Cloud.Machines(), 1)
}
