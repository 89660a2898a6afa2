package fake_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/cache"

	"github.com/trimtab-go/trimtab/fake"
)

func TestHeldInformersCatchUp(t *testing.T) {
	c := fake.NewCluster(fake.ClusterOptions{})
	pods, added := c.Informers().Core().V1().Pods().Informer(), 0
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(any) { added++ }})
	require.NoError(t, err)

	release := c.HoldInformers()
	c.Add(fake.Pod("a", "", ""), fake.Pod("b", "", ""))
	assert.Len(t, c.Pods(), 2)
	assert.Empty(t, pods.GetStore().List())
	assert.Zero(t, added)

	release()
	release()
	c.Add(fake.Pod("c", "", ""))
	assert.Len(t, pods.GetStore().List(), 3)
	assert.Equal(t, 3, added)

	release = c.HoldInformers()
	c.Add(fake.Pod("d", "", ""))
	c.ResetInformers()
	release()
	assert.Equal(t, 3, added, "informers that were reset stay cut off")
}
