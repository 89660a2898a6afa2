package fake_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	clientfake "k8s.io/client-go/kubernetes/fake"

	"github.com/trimtab-go/trimtab/fake"
)

// Users' tests assert the client to this type, to add reactors.
func TestTheClientIsClientGosOwnUnlessMoreIsAskedFor(t *testing.T) {
	cluster := fake.NewCluster(fake.ClusterOptions{})
	assert.IsType(t, &clientfake.Clientset{}, cluster.Client())
	assert.PanicsWithValue(t, "fake: custom kinds and the metrics API need ClusterOptions.ExtraAPIs", func() { cluster.SetCPUUse(nil) })
}
