package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestNodesFollowAProvidersInstances(t *testing.T) {
	clock := fake.NewClock()
	cloud := fake.NewLKE(fake.LKEOptions{Clock: clock})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Labels: map[string]string{"team": "a"}})
	provider, err := cloud.Provider(lke.Config{})
	require.NoError(t, err)
	assert.Panics(t, func() { fake.NewCluster(fake.ClusterOptions{LKE: cloud, Provider: provider}) })
	c := fake.NewCluster(fake.ClusterOptions{Clock: clock, Provider: provider})
	c.Add(fake.Deployment("web", 2, "1500m", ""))
	inventory, err := provider.Refresh(t.Context())
	require.NoError(t, err)
	group := inventory.Groups[0]
	made, err := group.Grow(t.Context(), 1)
	require.NoError(t, err)
	c.Advance(time.Minute)
	assert.Len(t, c.Nodes(), 1, "an instance has no node until it runs")
	c.Advance(3 * time.Minute)
	assert.Len(t, c.ReadyPods("web"), 2)
	for _, node := range c.Nodes() {
		_, known := provider.Identify(node)
		assert.True(t, known, node.Name)
		assert.Empty(t, validation.IsDNS1123Subdomain(node.Name))
		assert.Equal(t, "a", node.Labels["team"])
	}

	cloud.Fail(fake.LKEAnyCall, -1, fake.LKEStatus(500))
	c.Advance(time.Minute)
	assert.Len(t, c.Nodes(), 2, "nodes outlive a failure of the cloud's API")
	cloud.Heal()
	require.NoError(t, group.Remove(t.Context(), made[0].ID))
	c.Advance(time.Minute)
	assert.Len(t, c.Nodes(), 1)
	assert.Len(t, c.ReadyPods("web"), 1)
}
