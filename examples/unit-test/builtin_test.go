package unittest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/controller"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/kpi"
	"github.com/trimtab-go/trimtab/planner/astar"
)

func TestABuiltInLatencyIsMetWithNoProfile(t *testing.T) {
	cluster, source := fake.NewCluster(fake.ClusterOptions{}), fake.NewKPISource()
	cluster.Add(fake.Node("node", "32", "32Gi"), fake.Deployment("web", 2, "1", "512Mi"), fake.Intent("web", map[string]float64{"builtin:p95": 250}))
	source.SetRequests(func(kpi.Workload) (fake.Requests, bool) {
		pods := len(cluster.ReadyPods("web"))
		return fake.Requests{Load: 100, P95: 900 / float64(pods)}, pods > 0
	})
	actuators := actuator.Defaults(cluster.Client())
	loop, err := controller.New(cluster.Client(), cluster.Intents(), source, astar.New(actuators, astar.Options{}), actuators,
		controller.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)

	cluster.Advance(10*time.Minute, func() { require.NoError(t, loop.Step(t.Context())) })
	require.GreaterOrEqual(t, len(cluster.ReadyPods("web")), 4)
	web, err := cluster.Intents().Intents("default").Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	require.True(t, meta.IsStatusConditionTrue(web.Status.Conditions, v1alpha1.ConditionMet))
}
