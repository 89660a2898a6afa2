package autoscaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/nodegroup"
	"github.com/trimtab-go/trimtab/nodegroup/autoscaler"
)

// limitedCloud is a provider with a node limit of its own.
type limitedCloud struct {
	nodegroup.Provider
	limit int
}

func (c limitedCloud) MaxNodes() int { return c.limit }

func TestTheLowerOfTheCloudsAndTheOperatorsNodeLimitIsPlannedFor(t *testing.T) {
	for name, test := range map[string]struct{ clouds, operators, nodes int }{
		"neither":                 {0, 0, 6},
		"the cloud's":             {4, 0, 4},
		"the operator's":          {0, 5, 5},
		"a lower cloud's":         {4, 5, 4},
		"a lower operator's":      {5, 4, 4},
		"one that makes no sense": {-1, 5, 5},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, fake.ClusterOptions{})
			w.group("g6-standard-4", 10)
			w.group("g6-standard-6", 10)
			provider, err := w.cloud.Provider(w.config)
			require.NoError(t, err)
			w.scaler, err = autoscaler.New(w.cluster.Client(), limitedCloud{provider, test.clouds}, autoscaler.Options{
				Clock: w.cluster.Clock(), Informers: w.cluster.Informers(), Recorder: recorder{world: w}, MaxNodesTotal: test.operators,
			})
			require.NoError(t, err)
			w.cluster.Add(fake.Deployment("web", 24, "1", ""))
			w.run(5 * time.Minute)
			assert.Len(t, w.cluster.ReadyPods("web"), 24)
			assert.Len(t, w.cloud.Machines(), test.nodes)
		})
	}
}
