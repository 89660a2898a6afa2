package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/sim/testenv"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestASingleReplicaUnderABudgetMoves(t *testing.T) {
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
	}
	for name, c := range map[string]struct {
		change        func(*testenv.Env, *v1alpha1.Intent)
		startup       time.Duration
		nodes, surges int
	}{
		"freely":                         {nodes: 1, surges: 1},
		"with a slow successor":          {startup: 4 * time.Minute, nodes: 1, surges: 1},
		"not if no successor gets ready": {startup: 100 * time.Hour, nodes: 2, surges: 2},
		"not above maxReplicas":          {change: func(_ *testenv.Env, i *v1alpha1.Intent) { i.Spec.Limits.MaxReplicas = new(int32(1)) }, nodes: 2},
		"not above a quota":              {change: func(e *testenv.Env, _ *v1alpha1.Intent) { e.Cluster.Add(quota) }, nodes: 2},
		"not for an inactive intent":     {change: func(_ *testenv.Env, i *v1alpha1.Intent) { i.Spec.Active = new(false) }, nodes: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := testenv.New(fake.LKEOptions{}, fake.ClusterOptions{PodStartup: c.startup})
			e.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
			e.Cluster.Add(fake.Deployment("web", 1, "500m", "128Mi"), fake.Budget("web", 1))
			e.Cluster.Step()
			// The first pod is ready, however long the next will take.
			first := e.Cluster.Pods()[0].DeepCopy()
			first.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			e.Cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
			anchor, web := fake.Pod("anchor", "1", ""), testenv.Intent("web", 200*time.Millisecond, v1alpha1.Limits{MinReplicas: new(int32(1))})
			anchor.Namespace = "other"
			if c.change != nil {
				c.change(e, web)
			}
			e.Cluster.Add(first, anchor, web)
			e.KPIs.Set(testenv.Latency, 20)
			e.KPIs.Set(testenv.Throughput, 1)
			process, err := e.Launch(testenv.Config{Cloud: lke.Config{DefaultLimits: nodegroup.Limits{Max: 5}}, NewPlanner: newAStar})
			require.NoError(t, err)
			ctx := e.Logging(t.Context(), nil, 0)
			defer func() { assert.NoError(t, process.Controller.Stop(ctx)) }()

			replicas, surges, drained := int32(1), 0, false
			e.Cluster.Advance(150*time.Minute, func() {
				require.NoError(t, process.Autoscaler.Scan(ctx))
				require.NoError(t, process.Controller.Step(ctx))
				require.NotEmpty(t, e.Cluster.ReadyPods("web"))
				deployment, err := e.Cluster.Client().AppsV1().Deployments(metav1.NamespaceDefault).Get(ctx, "web", metav1.GetOptions{})
				require.NoError(t, err)
				surges += int(max(*deployment.Spec.Replicas-replicas, 0))
				replicas = *deployment.Spec.Replicas
				for _, node := range e.Cluster.Nodes() {
					drained = drained || node.Annotations["trimtab.dev/drain"] != ""
				}
			})
			assert.Len(t, e.Cloud.Machines(), c.nodes)
			assert.Equal(t, c.surges, surges, "replicas added")
			assert.Equal(t, c.surges > 0, drained, "a drain begins only if it can end")
			assert.EqualValues(t, 1, replicas)
		})
	}
}
