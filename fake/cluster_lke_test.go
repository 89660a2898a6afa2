package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func clusterOnLKE() (*fake.Cluster, *fake.LKE) {
	cloud := fake.NewLKE(fake.LKEOptions{Clock: fake.NewClock()})
	return fake.NewCluster(fake.ClusterOptions{LKE: cloud}), cloud
}

func taintKeys(node *corev1.Node) (keys []string) {
	for _, taint := range node.Spec.Taints {
		keys = append(keys, taint.Key)
	}
	return keys
}

func TestNodesRegisterInStagesAndGoWithTheirPools(t *testing.T) {
	c, cloud := clusterOnLKE()
	c.Add(fake.Deployment("web", 1, "1", ""))
	bought, err := cloud.Client().Create(t.Context(), pool.Spec{Type: "g6-standard-2", Count: 1})
	require.NoError(t, err)

	var stages [][]string
	for range 180 {
		assert.Empty(t, c.ReadyPods("web"))
		c.Advance(time.Second)
		for _, node := range c.Nodes() {
			if keys := taintKeys(node); len(stages) == 0 || !assert.ObjectsAreEqual(stages[len(stages)-1], keys) {
				stages = append(stages, keys)
			}
		}
	}
	assert.Equal(t, [][]string{
		{"node.cloudprovider.kubernetes.io/uninitialized", corev1.TaintNodeNotReady},
		{"lke.linode.com/labels-taints"},
		nil,
	}, stages)
	assert.Len(t, c.ReadyPods("web"), 1)
	csi, err := c.Client().StorageV1().CSINodes().Get(t.Context(), c.Nodes()[0].Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotEmpty(t, csi.Spec.Drivers)

	cloud.DeletePool(bought.ID)
	c.Step()
	assert.Empty(t, c.Nodes())
	assert.Equal(t, map[string]int{"": 1}, podsByNode(c))
}

func TestPoolChangesKeepOthersChangesToItsNode(t *testing.T) {
	c, cloud := clusterOnLKE()
	id := cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1, Labels: map[string]string{"old": "x"}}).ID
	c.Step()
	node := c.Nodes()[0].DeepCopy()
	node.Labels["mine"] = "x"
	node.Spec.Taints = []corev1.Taint{{Key: "mine", Effect: corev1.TaintEffectNoSchedule}}
	c.Add(node)

	cloud.UpdatePool(id, func(p *pool.Pool) { p.Labels = map[string]string{"new": "x"} })
	c.Step()
	node = c.Nodes()[0]
	assert.Subset(t, node.Labels, map[string]string{"mine": "x", "new": "x"})
	assert.NotContains(t, node.Labels, "old")
	assert.Equal(t, []string{"mine"}, taintKeys(node))

	cloud.RecyclePool(id)
	c.Advance(5 * time.Minute)
	require.Len(t, c.Nodes(), 1)
	assert.NotEqual(t, node.Spec.ProviderID, c.Nodes()[0].Spec.ProviderID)
	assert.Empty(t, taintKeys(c.Nodes()[0]))
}
