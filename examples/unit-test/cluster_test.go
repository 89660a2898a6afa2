package unittest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
)

func TestAQuotaHoldsBackPodsUntilAJobEnds(t *testing.T) {
	oneCore := corev1.ResourceList{"cpu": resource.MustParse("1")}
	team := metav1.ObjectMeta{Namespace: "default", Name: "team"}
	cluster := fake.NewCluster(fake.ClusterOptions{})
	cluster.Add(
		fake.Node("node", "8", "16Gi"),
		&corev1.LimitRange{ObjectMeta: team, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: "Container", DefaultRequest: oneCore}}}},
		&corev1.ResourceQuota{ObjectMeta: team, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.cpu": resource.MustParse("3")}}},
		fake.Job("report", 2, "", "", 10*time.Minute),
	)
	cluster.Step()
	cluster.Add(fake.WithStartup(fake.Deployment("web", 3, "", ""), time.Minute))

	cluster.Advance(10 * time.Minute)
	require.Len(t, cluster.ReadyPods("web"), 1)
	cluster.Advance(time.Minute)
	require.Len(t, cluster.ReadyPods("web"), 3)
}

func TestTwoThousandDeploymentsWithBudgets(t *testing.T) {
	cluster := fake.NewCluster(fake.ClusterOptions{})
	for i := range 2000 {
		name := fmt.Sprint("app-", i)
		cluster.Add(fake.Deployment(name, 2, "50m", "64Mi"), fake.Budget(name, 1))
		if i%40 == 0 {
			cluster.Add(fake.Node(fmt.Sprint("node-", i), "8", "16Gi"))
		}
	}
	cluster.Step()
	budgets, err := cluster.Client().PolicyV1().PodDisruptionBudgets("default").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	var allowed int32
	for _, budget := range budgets.Items {
		allowed += budget.Status.DisruptionsAllowed
	}
	require.EqualValues(t, 2000, allowed)
}
