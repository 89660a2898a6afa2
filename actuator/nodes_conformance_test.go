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
		few := lke.GroupConfig{Limits: nodegroup.Limits{Max: 5}}
		config := lke.Config{Groups: map[string]lke.GroupConfig{"g6-standard-2": few, "g6-standard-6": few}}
		provider, err := fake.NewLKE(fake.LKEOptions{Clock: cluster.Clock()}).Provider(config)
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
