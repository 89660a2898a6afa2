package fake_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/trimtab-go/trimtab/fake"
)

// largeCluster has 2,000 Deployments of two pods on 100 nodes. Each has a budget, and one quota covers them all.
func largeCluster() *fake.Cluster {
	c := clusterWith(100, fake.ClusterOptions{})
	c.Add(quotaOf("requests.cpu", "400"))
	c.Add(fake.Deployment("web", 2, "50m", "64Mi"), fake.Budget("web", 1))
	for i := range 1999 {
		name := fmt.Sprint("app-", i)
		c.Add(fake.Deployment(name, 2, "50m", "64Mi"), fake.Budget(name, 1))
	}
	c.Step()
	return c
}

func BenchmarkLargeCluster(b *testing.B) {
	var c *fake.Cluster
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			c = largeCluster()
		}
		require.Len(b, c.ReadyPods("app-1998"), 2)
	})
	if c == nil {
		c = largeCluster()
	}
	b.Run("step", func(b *testing.B) {
		for i := int32(0); b.Loop(); i++ {
			scaleWeb(b, c, 3+i%2)
			c.Advance(15 * time.Second)
		}
		require.GreaterOrEqual(b, len(c.ReadyPods("web")), 3)
	})
	b.Run("evict", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			c.Step()
			eviction := &policyv1.Eviction{ObjectMeta: c.ReadyPods("web")[0].ObjectMeta}
			b.StartTimer()
			require.NoError(b, c.Client().PolicyV1().Evictions(ns).Evict(b.Context(), eviction))
		}
	})
}
