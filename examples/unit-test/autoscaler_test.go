package unittest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
	"github.com/trimtab-go/trimtab/pool"
)

func TestLostReplyBuysNoSecondNode(t *testing.T) {
	cloud := fake.NewLKE(fake.LKEOptions{})
	cloud.AddPool(pool.Spec{Type: "g6-standard-2", Count: 1})
	cloud.Fail(fake.LKECreatePool, 1, fake.LKELostReply())
	cluster := fake.NewCluster(fake.ClusterOptions{LKE: cloud})
	cluster.Add(fake.Deployment("web", 4, "1", "512Mi"))
	provider, err := cloud.Provider(lke.Config{})
	require.NoError(t, err)
	scaler, err := autoscaler.New(cluster.Client(), provider, autoscaler.Options{Clock: cluster.Clock(), Informers: cluster.Informers()})
	require.NoError(t, err)

	cluster.Advance(5*time.Minute, func() { require.NoError(t, scaler.Scan(t.Context())) })
	require.Len(t, cluster.ReadyPods("web"), 4)
	require.Len(t, cloud.Pools(), 2)
}
