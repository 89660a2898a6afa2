package lke_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/internal/testtools/lkefacts"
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

func TestTheTemplateIsJustUnderARealNode(t *testing.T) {
	template := newWorld(t, fake.LKEOptions{Region: "eu-west"}, emptyGroup).group(small).Template()
	labels := lkefacts.NodeLabels("", "", small, "eu-west")
	delete(labels, corev1.LabelHostname)
	delete(labels, "lke.linode.com/pool-id")
	require.Equal(t, labels, template.Labels)
	require.Len(t, template.Allocatable, len(lkefacts.Allocatable))
	for name, promised := range template.Allocatable {
		actual := lkefacts.Allocatable[string(name)]
		require.LessOrEqual(t, promised.Value(), actual, name)
		require.InEpsilon(t, actual, promised.Value(), 0.005, name)
	}
}
