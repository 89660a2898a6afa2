package autoscaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-go/trimtab/fake"
	"github.com/trimtab-go/trimtab/pool"
)

func container(name, cpu, memory string) corev1.Container {
	c := fake.Pod("", cpu, memory).Spec.Containers[0]
	c.Name = name
	return c
}

func TestAReservationHasTheShapeOfItsPodsAsAdmitted(t *testing.T) {
	type containers = []corev1.Container
	small, large, proxy := container("app", "100m", "128Mi"), container("app", "500m", "1Gi"), container("proxy", "50m", "512Mi")
	bare, resized := container("app", "", ""), container("app", "900m", "1Gi")
	for name, c := range map[string]struct {
		template, admitted containers
		resize             *corev1.Container
		restart            bool
		// pods is how many fit on a node by their memory.
		milliCPU, pods int
	}{
		"defaults":                    {template: containers{bare}, admitted: containers{large}, milliCPU: 500, pods: 3},
		"raised":                      {template: containers{small}, admitted: containers{large}, milliCPU: 500, pods: 3},
		"already in the template":     {template: containers{large, proxy}, admitted: containers{large, proxy}, milliCPU: 550, pods: 2},
		"raised, then resized":        {template: containers{small}, admitted: containers{large}, resize: &resized, milliCPU: 500, pods: 3},
		"only resized":                {template: containers{small}, admitted: containers{small}, resize: &resized, milliCPU: 100, pods: 29},
		"only resized, unseen":        {template: containers{small}, admitted: containers{small}, resize: &resized, restart: true, milliCPU: 100, pods: 29},
		"injected, resized unseen":    {template: containers{large}, admitted: containers{large, proxy}, resize: &resized, restart: true, milliCPU: 550, pods: 2},
		"in template, resized unseen": {template: containers{large, proxy}, admitted: containers{large, proxy}, resize: &resized, restart: true, milliCPU: 550, pods: 2},
		"defaults, resized unseen":    {template: containers{container("app", "100m", "")}, admitted: containers{large}, resize: &resized, restart: true, milliCPU: 100, pods: 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := smallWorld(t), fake.Deployment("web", 1, "", "")
			w.addPool("a", pool.Spec{Type: "g6-standard-2"})
			web.Spec.Template.Spec.Containers = c.admitted
			w.cluster.Add(web)
			w.run(15 * time.Second)
			if c.resize != nil {
				pod := w.cluster.ReadyPods("web")[0].DeepCopy()
				pod.Spec.Containers[0].Resources = c.resize.Resources
				_, err := w.cluster.Client().CoreV1().Pods(pod.Namespace).UpdateResize(w.ctx, pod.Name, pod, metav1.UpdateOptions{})
				require.NoError(t, err)
			}
			if c.restart {
				w.kill()
			}
			w.run(30 * time.Second)
			r := reservationFor("web", 1+c.pods)
			r.Template.Spec.Containers = c.template
			quote := w.quote(r)
			assert.EqualValues(t, c.milliCPU, quote.TemplateMilliCPU)
			assert.Equal(t, c.pods, quote.Groups[0].Room.Pods)

			require.NoError(t, w.scaler.Reserve(w.ctx, r))
			w.scan()
			assert.Len(t, w.cloud.Pools(), 2)
		})
	}
}
