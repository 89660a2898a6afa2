package autoscaler_test

import (
	"fmt"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-go/trimtab/nodegroup"
)

// resizePods gives an app's pods other requests in place.
func (s *story) resizePods(l *line) {
	patch := fmt.Appendf(nil, `{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":%q,"memory":%q}}}]}}`, l.text("cpu", ""), l.text("memory", ""))
	for _, pod := range s.cluster.ReadyPods(l.words[0]) {
		_, err := s.cluster.Client().CoreV1().Pods(pod.Namespace).Patch(s.ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "resize")
		require.NoError(s.t, err)
	}
	s.cluster.Step()
}

// setWebhook has every new pod start with the requests.
func (s *story) setWebhook(l *line) {
	requests := requestsOf(l.text("cpu", ""), l.text("memory", ""))
	s.cluster.SetAdmission(func(old, pod *corev1.Pod) error {
		if old == nil {
			pod.Spec.Containers[0].Resources.Requests = requests
		}
		return nil
	})
}

// sizeReservation reads memory=, and owner=sizes or owner=only-sizes. With starts=CPU,MEMORY new pods differ from the template.
func (s *story) sizeReservation(l *line, r *nodegroup.Reservation) {
	memory, owner := resource.MustParse(l.text("memory", "0")), l.text("owner", "")
	r.Memory, r.Sized, r.SizeOnly = memory.Value(), owner != "", owner == "only-sizes"
	if starts := l.list("starts"); len(starts) > 0 {
		r.Template = r.Template.DeepCopy()
		r.Template.Spec.Containers[0].Resources.Requests = requestsOf(starts[0], starts[1])
	}
}

func requestsOf(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}
