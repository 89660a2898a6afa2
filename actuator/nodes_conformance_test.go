package actuator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/actuator/actuatortest"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
	"github.com/trimtab-go/trimtab/nodegroup/lke"
)

func TestNodesConforms(t *testing.T) {
	actuatortest.Run(t, func(cluster *fake.Cluster) actuator.Actuator {
		provider, err := fake.NewLKE(fake.LKEOptions{Clock: cluster.Clock()}).Provider(lke.Config{})
		require.NoError(t, err)
		nodes, err := autoscaler.New(cluster.Client(), provider, autoscaler.Options{Clock: cluster.Clock(), Informers: cluster.Informers(), Workers: 1})
		require.NoError(t, err)
		require.NoError(t, nodes.Scan(t.Context()))
		return actuator.NewNodes(nodes)
	}, actuatortest.Options{Actions: func(state intent.State) []actuator.Action {
		claim := &nodegroup.Claim{Pods: 6, MilliCPU: 500}
		return []actuator.Action{{Actuator: actuator.NodesName, Settings: state.Settings(), Claim: claim}}
	}})
}
