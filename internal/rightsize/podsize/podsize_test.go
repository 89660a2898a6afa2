package podsize_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/trimtab-go/trimtab/intent/v1alpha1"
	"github.com/trimtab-go/trimtab/internal/rightsize/podsize"
)

func TestAnySizeLeavesAPodThatTheAPIServerTakes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Few values make requests and limits meet often.
	amount := func() int64 { return int64(random.IntN(3)) * podsize.Mi }
	for range 5000 {
		var pod corev1.PodSpec
		var sizes []v1alpha1.ContainerSizing
		for _, name := range []string{"app", "proxy"}[:1+random.IntN(2)] {
			entry := v1alpha1.ContainerSizing{Name: name}
			for _, resource := range podsize.Names() {
				limit := amount()
				podsize.Store(&entry.Original, resource, podsize.Size{Request: max(limit-amount(), min(limit, podsize.Mi)), Limit: limit})
				podsize.Store(&entry.Chosen, resource, podsize.Size{Request: amount(), Limit: amount()})
			}
			sizes = append(sizes, entry)
			pod.Containers = append(pod.Containers, corev1.Container{
				Name: name, Resources: corev1.ResourceRequirements{Requests: entry.Original.Requests, Limits: entry.Original.Limits},
			})
		}
		before := pod.DeepCopy()
		sized := podsize.ApplyToNew(&pod, sizes)
		require.Equal(t, before, &pod, "the pod may be a cache's")
		require.Equal(t, podsize.QoS(&pod), podsize.QoS(sized))
		for i := range sizes {
			for _, resource := range podsize.Names() {
				own, got := podsize.Of(pod.Containers[i].Resources, resource), podsize.Of(sized.Containers[i].Resources, resource)
				require.Equal(t, own.Limit == 0, got.Limit == 0)
				require.True(t, got.Limit == 0 || got.Request <= got.Limit)
				require.True(t, got.Limit >= own.Limit || podsize.Stored(sizes[i].Chosen, resource).Limit > 0)
				require.Equal(t, own, podsize.Of(podsize.Undo(sized, sizes).Containers[i].Resources, resource))
			}
		}
	}
}
