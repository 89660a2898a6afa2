package actuator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trimtab-go/trimtab/actuator"
	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/intent"
	"github.com/trimtab-go/trimtab/nodegroup"
)

func TestChosenMemoryDecidesTheTypeOfNode(t *testing.T) {
	m := marketOf()
	m.quote.TemplateMemory = 1 << 30
	m.quote.Groups = []nodegroup.GroupOffer{
		{Group: "standard", Room: nodegroup.Room{MilliCPU: 2000, Memory: 4 << 30, Pods: 4}, HourlyCost: 0.036, Available: 50},
		{Group: "highmem", Room: nodegroup.Room{MilliCPU: 2000, Memory: 24 << 30, Pods: 24}, HourlyCost: 0.06, Available: 50},
	}
	for memory, want := range map[string]string{"256Mi": "+2 standard", "2Gi": "+2 standard", "3Gi": "+2 highmem"} {
		snapshot := m.servingPods(4, 1000)
		snapshot.Subject.Sized = &fake.Deployment("web", 1, "1", memory).Spec.Template
		provision := pricesOf(t, m, snapshot).Provide(intent.Settings{Replicas: 4, CPU: 1000})
		assert.Equal(t, []string{want}, provision.Notes, memory)
		assert.Equal(t, snapshot.Subject.Sized.Spec.Containers[0].Resources.Requests.Memory().Value(), provision.Actions[0].Claim.Memory)
	}
	assert.Equal(t, 4, m.quote.Groups[0].Room.Pods, "the quote is shared, and stays as it was")
}

func TestAStatedSizeEndsWithSizing(t *testing.T) {
	m := marketOf()
	nodes, snapshot := actuator.NewNodes(m).(actuator.Maintainer), m.servingPods(2, 100)
	snapshot.Subject.Sized = &fake.Deployment("web", 1, "100m", "256Mi").Spec.Template
	require.NoError(t, nodes.Maintain(t.Context(), snapshot.State()))
	require.Len(t, m.reserved, 1)
	assert.True(t, m.reserved[0].SizeOnly && m.reserved[0].Sized)
	assert.Equal(t, nodegroup.Claim{MilliCPU: 100, Memory: 256 << 20}, m.reserved[0].Claim)

	snapshot.Subject.Sized = nil
	require.NoError(t, nodes.Maintain(t.Context(), snapshot.State()))
	assert.Empty(t, m.reserved)
}
