package lke_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
)

func TestAnEmptyGroupsTemplateComesFromTheCatalogue(t *testing.T) {
	w := newWorld(t, fake.LKEOptions{}, emptyGroup+`
		[nodegroup "g1-gpu-rtx6000-1"]
		resource = example.com/encoder=2
		disk = raw:327680
		label = team=vision`)
	require.Equal(t, map[string]int{"linodebs.csi.linode.com": 7}, w.group(small).Template().VolumeLimits)
	require.NotContains(t, w.group(small).Template().Allocatable, corev1.ResourceName("nvidia.com/gpu"))

	gpu := w.group("g1-gpu-rtx6000-1").Template()
	amount := func(name corev1.ResourceName) int64 { return gpu.Allocatable.Name(name, "").Value() }
	require.EqualValues(t, 8, amount("cpu"))
	require.EqualValues(t, 1, amount("nvidia.com/gpu"))
	require.EqualValues(t, 2, amount("example.com/encoder"))
	require.InEpsilon(t, 0.88*(320<<30), amount("ephemeral-storage"), 0.01, "the extra disk takes half")
	require.Equal(t, 30, gpu.VolumeLimits["linodebs.csi.linode.com"])
	require.Equal(t, "vision", gpu.Labels["team"])
	require.Equal(t, 1.5, gpu.HourlyCost)
}

func TestTheTemplateIsJustUnderARecordedNode(t *testing.T) {
	data, err := os.ReadFile("../../../shared/lke/recorded/k8s-node.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the recorded LKE node is not on this machine")
	}
	require.NoError(t, err)
	var node corev1.Node
	require.NoError(t, json.Unmarshal(data, &node))

	template := newWorld(t, fake.LKEOptions{Region: "au-mel"}, emptyGroup).group(small).Template()
	delete(node.Labels, corev1.LabelHostname)
	delete(node.Labels, "lke.linode.com/pool-id")
	require.Equal(t, node.Labels, template.Labels)
	for name, promised := range template.Allocatable {
		actual := node.Status.Allocatable[name]
		require.LessOrEqual(t, promised.Value(), actual.Value(), name)
		require.InEpsilon(t, actual.Value(), promised.Value(), 0.005, name)
	}
}
